"""Many runs, advanced in the background and handed out a piece at a time."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from hpcsim.backends import Backend
from hpcsim.engine.launch import Leg, advance, runs_that_fit
from hpcsim.engine.ramps import Ramp
from hpcsim.engine.recording import Recording, record
from hpcsim.engine.schedule import Period
from hpcsim.engine.spec import RunSpec
from hpcsim.engine.state import State
from hpcsim.engine.tables import System
from hpcsim.engine.tuning import Tuning
from hpcsim.models.interaction import Floats

LARGE_RUN = 6000  # particles; a larger run on each multiprocessor would overflow a GPU's cache
_BYTES_A_COORDINATE = 12  # of a frame: its position, image and heading
_MOST_FRAMES_A_LEG = 4096


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    frames: int  # in all, counting those that it already has
    state: State | None = None  # None: from the start


@dataclass(frozen=True)
class Chunk(Recording):
    """The next frames of a job, and the state from which it can carry on. They all lie in one period."""

    job: int
    first_frame: int
    state: State
    work: int  # particle-steps
    failure: str | None
    boxes: Floats | None = None  # the edges at each frame


@dataclass(frozen=True)
class _Pace:
    """The size of launches on one kind of device."""

    launches: int  # under way at once
    particles: int  # in one launch, unless a single run has more
    work: float  # a launch, in `RunSpec.cost`
    frame_bytes: int  # a launch


def _pace(backend: Backend, largest: System) -> _Pace:
    most = runs_that_fit(backend, largest)
    if backend.kind == "cpu":
        return _Pace(launches=min(backend.units, most), particles=1, work=4e7, frame_bytes=2**24)
    return _Pace(
        launches=min(3, most), particles=2048 * backend.units, work=5e7 * backend.units, frame_bytes=2**28
    )


class _Live:
    """A job that has been started. A leg ends with its period at the latest."""

    period: Period
    system: System
    ramp: Ramp | None

    def __init__(self, index: int, job: Job, skin: float | None) -> None:
        self.index, self.job, self.state, self.capacity = index, job, job.state, 0
        self._skin, self._last_step = skin, job.spec.total_steps(job.frames)

    @property
    def step(self) -> int:
        return self.state.step if self.state else 0

    @property
    def work_left(self) -> float:
        return (self._last_step - self.step) * self.job.spec.system.step_cost

    def enter_period(self) -> None:
        self.period = self.job.spec.schedule.after(self.step)
        system_at = self.job.spec.systems_in(self.period)
        self.ramp = Ramp(self.period, system_at, self._skin) if self.period.stage.ramps else None
        self.system = self.ramp.system if self.ramp else system_at(0.0)

    def next_leg(self, work: float, frame_bytes: float) -> Leg:
        spec = self.job.spec
        last_step = self.step + work / max(self.system.step_cost, 200)
        bytes_a_frame = _BYTES_A_COORDINATE * spec.model.n * spec.model.dim
        frames_left = min(_MOST_FRAMES_A_LEG, frame_bytes // bytes_a_frame)
        stops = []
        for step, is_frame in self.period.stops(self.step, self.job.frames, spec.stretch):
            stops.append((step, is_frame))
            if is_frame:
                frames_left -= 1
            if step >= last_step or frames_left <= 0:
                break
        stops, moments = self.ramp.moments(self.step, stops) if self.ramp else (stops, None)
        return Leg(self.system, self.state or spec.initial_state(), stops, self.capacity, moments=moments)


def stream(
    jobs: Sequence[Job], backend: Backend, headings: bool = False, tuning: Tuning | None = None
) -> Generator[Chunk, None, None]:
    """Advance all jobs. A job's chunks come in order; the next launches run while the caller stores them."""
    runs = [_Live(index, job, tuning.skin if tuning else None) for index, job in enumerate(jobs)]
    waiting = deque(sorted((run for run in runs if run.work_left > 0), key=lambda run: -run.work_left))
    del runs
    if not waiting:
        return
    pace = _pace(backend, max((run.job.spec.system for run in waiting), key=lambda system: system.step_cost))
    ready: list[_Live] = []
    flying: dict[Future[list[Chunk]], list[_Live]] = {}

    def launch_more() -> None:
        while len(flying) < pace.launches and (ready or waiting):
            # A few more runs are live than are launched, so that they end together and no core idles.
            live = len(ready) + sum(map(len, flying.values()))
            while waiting and (
                not ready or live < 2 * pace.launches * _batch_size(backend, pace, waiting[0])
            ):
                ready.append(waiting.popleft())
                ready[-1].enter_period()
                live += 1
            batch = _take_batch(ready, backend, pace)
            units = backend.units if backend.kind == "cuda" else backend.units // min(live, pace.launches)
            flying[pool.submit(_advance, backend, batch, units, pace, headings, tuning)] = batch

    with ThreadPoolExecutor(pace.launches) as pool:
        launch_more()
        while flying:
            done = wait(flying, return_when=FIRST_COMPLETED).done
            future = next(future for future in flying if future in done)
            chunks, batch = future.result(), flying.pop(future)
            for run, chunk in zip(batch, chunks, strict=True):
                if run.work_left > 0 and not chunk.failure:
                    if run.step == run.period.end:
                        run.enter_period()
                    ready.append(run)
            launch_more()
            yield from chunks


def _batch_size(backend: Backend, pace: _Pace, run: _Live) -> int:
    """Runs a launch: on a GPU, one a multiprocessor; more if they are tiny and fewer if they are large."""
    n = run.job.spec.model.n
    if backend.kind == "cuda" and n <= LARGE_RUN:
        return backend.units * min(8, max(1, 512 // n))
    return max(1, pace.particles // n)


def _take_batch(ready: list[_Live], backend: Backend, pace: _Pace) -> list[_Live]:
    """Remove the run with the most work left from `ready`, with others of its shape."""
    ready.sort(key=lambda run: -run.work_left)
    alike = [run for run in ready if run.system.shape == ready[0].system.shape]
    batch = alike[: _batch_size(backend, pace, ready[0])]
    taken = {run.index for run in batch}
    ready[:] = [run for run in ready if run.index not in taken]
    return batch


def _advance(
    backend: Backend, batch: list[_Live], units: int, pace: _Pace, headings: bool, tuning: Tuning | None
) -> list[Chunk]:
    size = _batch_size(backend, pace, batch[0])
    legs = [run.next_leg(pace.work / size, pace.frame_bytes / size) for run in batch]
    with backend.queue():
        output = advance(backend, legs, units, headings=headings, tuning=tuning)
        recordings = record(backend, legs, output)
    chunks = []
    for run, leg, arrival, recording in zip(batch, legs, output.arrivals, recordings, strict=True):
        run.state, run.capacity = arrival.state, arrival.capacity
        timed = replace(arrival, state=replace(arrival.state, clock=run.period.clock))
        chunk = Chunk(
            **vars(recording),
            job=run.index,
            first_frame=run.job.spec.frames_at(leg.state.step),
            state=arrival.state,
            work=(arrival.state.step - leg.state.step) * leg.system.n,
            failure=timed.failure(leg.system.dt),
            boxes=leg.boxes(len(recording.positions)),
        )
        chunks.append(chunk)
    return chunks
