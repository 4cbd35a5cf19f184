"""Many runs, advanced in the background and handed out a piece at a time."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from hpcsim.backends import Backend
from hpcsim.engine.launch import Leg, advance, runs_that_fit
from hpcsim.engine.recording import Recording, record
from hpcsim.engine.spec import RunSpec
from hpcsim.engine.state import State
from hpcsim.engine.tables import System
from hpcsim.engine.tuning import Tuning

LARGE_RUN = 6000  # particles; a larger run on each multiprocessor would overflow a GPU's cache


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    frames: int  # in all, counting those that it already has
    state: State | None = None  # None: from the start


@dataclass(frozen=True)
class Chunk(Recording):
    """The next frames of a job, and the state from which it can carry on after them."""

    job: int
    first_frame: int
    state: State
    work: int  # particle-steps
    failure: str | None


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
        return _Pace(min(backend.units, most), 1, 4e7, 2**24)
    return _Pace(min(3, most), 2048 * backend.units, 5e7 * backend.units, 2**28)


@dataclass
class _Live:
    """A job that has been started."""

    index: int
    job: Job
    state: State | None
    capacity: int = 0

    @property
    def work_left(self) -> float:
        spec = self.job.spec
        return (
            spec.total_steps(self.job.frames) - (self.state.step if self.state else 0)
        ) * spec.system.step_cost


def stream(
    jobs: Sequence[Job], backend: Backend, headings: bool = False, tuning: Tuning | None = None
) -> Generator[Chunk, None, None]:
    """Advance all jobs. A job's chunks come in order; the next launches run while the caller stores them."""
    runs = [_Live(index, job, job.state) for index, job in enumerate(jobs)]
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
            ready.extend(
                run
                for run, chunk in zip(batch, chunks, strict=True)
                if run.work_left > 0 and not chunk.failure
            )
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
    shape = ready[0].job.spec.system.shape
    batch = [run for run in ready if run.job.spec.system.shape == shape][
        : _batch_size(backend, pace, ready[0])
    ]
    taken = {run.index for run in batch}
    ready[:] = [run for run in ready if run.index not in taken]
    return batch


def _next_leg(run: _Live, work: float, frame_bytes: float) -> Leg:
    spec = run.job.spec
    state = run.state or spec.initial_state()
    last_step = state.step + work / max(spec.system.step_cost, 200)
    frames = min(4096, frame_bytes // (12 * spec.model.n * spec.model.dim))
    stops = []
    for step, is_frame in spec.stops(state.step, run.job.frames):
        stops.append((step, is_frame))
        frames -= is_frame
        if step >= last_step or frames <= 0:
            break
    return Leg(spec.system, state, stops, run.capacity)


def _advance(
    backend: Backend, batch: list[_Live], units: int, pace: _Pace, headings: bool, tuning: Tuning | None
) -> list[Chunk]:
    size = _batch_size(backend, pace, batch[0])
    legs = [_next_leg(run, pace.work / size, pace.frame_bytes / size) for run in batch]
    with backend.queue():
        output = advance(backend, legs, units, headings=headings, tuning=tuning)
        recordings = record(backend, legs, output)
    chunks = []
    for run, leg, arrival, recording in zip(batch, legs, output.arrivals, recordings, strict=True):
        run.state, run.capacity = arrival.state, arrival.capacity
        chunk = Chunk(
            **vars(recording),
            job=run.index,
            first_frame=run.job.spec.frames_at(leg.state.step),
            state=arrival.state,
            work=(arrival.state.step - leg.state.step) * leg.system.n,
            failure=arrival.failure(leg.system.dt),
        )
        chunks.append(chunk)
    return chunks
