"""Simulating a study into a folder: advance, write, commit. Running it again resumes."""

import functools
import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from hpcsim import backends, engine, parallel, work
from hpcsim import study as studies
from hpcsim.errors import DeviceError, HpcsimError, SimulationError
from hpcsim.parallel import World
from hpcsim.progress import Progress, counted, first_few
from hpcsim.stopping import StopRequest
from hpcsim.store import Dataset, sinks
from hpcsim.store.checkup import examine
from hpcsim.store.folder import Chain, Folder, folder_path
from hpcsim.store.lease import Claim, Lease, this_process
from hpcsim.store.records import particle_table
from hpcsim.store.writer import Committer, ImagesOverflow, RunWriter
from hpcsim.work import Task

COMMIT_EVERY = 2.0  # seconds


class Unfinished(HpcsimError):
    """A signal stopped the sweep. All work is committed, and the same call resumes it."""

    exit_status = 75  # EX_TEMPFAIL


def simulate(
    study: str | os.PathLike[str] | studies.Study,
    output: str | os.PathLike[str],
    device: str = "auto",
    quiet: bool = False,
) -> Dataset:
    """Make every frame of `study` that the folder `output` lacks. Under MPI, every rank calls this.

    Raises `Unfinished` after SIGUSR1 or SIGTERM and `KeyboardInterrupt` after Ctrl-C, both once the work is
    committed; and `SimulationError` if runs failed, once the others have finished.
    """
    world = parallel.world()
    quiet = quiet or not world.is_root
    say: Callable[[str], None] = (lambda _: None) if quiet else functools.partial(print, flush=True)
    with StopRequest() as stop:
        study = work.study_for(study, output)
        specs = work.run_specs(study)
        backend = backends.get(device)
        path = folder_path(output)
        writer = sinks.choose_writer(path, world)
        say(_introduction(study, world.gather(backend.name), backend, writer))

        def prepare() -> None:
            engine.runs_that_fit(backend, max(specs.values(), key=lambda spec: spec.system.step_cost).system)
            work.prepare(path, study, specs, backend.name)

        with _prepared(path, world, prepare) as claim:
            stop.work_begins(claim)
            folder = Folder.scan(path)
            tasks, notes = _survey(folder, dict.fromkeys(specs, study.run.frames), world, stop)
            for note in notes:
                say(note)
            if tasks:
                with Progress(folder, tasks, quiet) if world.is_root else nullcontext() as progress:
                    sink = sinks.open_sink(writer, folder.parts, world)
                    _advance(folder, work.assign(tasks, world.size)[world.rank], backend, sink, stop)
                    world.barrier()
                if progress:
                    say(progress.summary())
        signals = world.allgather(stop.signal)
    if signal.SIGINT in signals:
        say(f"Everything so far is saved in {path}. The same command resumes.")
        raise KeyboardInterrupt
    if (number := next(filter(None, signals), None)) and (tasks is None or not Dataset(path).finished):
        raise Unfinished(
            f"Stopped by {signal.Signals(number).name}. Everything so far is saved in {path}. "
            "The same command resumes."
        )
    return _conclude(Dataset(path), say)


def _introduction(study: studies.Study, devices: list[str], backend: backends.Backend, writer: str) -> str:
    runs = len(study.points) * study.run.replicas
    lines = [
        f"Study: {counted(len(study.points), 'point')} x {counted(study.run.replicas, 'replica')} x "
        f"{counted(study.run.frames, 'frame')} = {counted(runs * study.run.frames, 'frame')}",
        f"Device: {backend.kind}, {backend.name}",
    ]
    if len(devices) > 1:
        ranks = "; ".join(f"{counted(count, 'rank')} on {name}" for name, count in Counter(devices).items())
        lines[-1] = f"Device: {backend.kind}, {ranks}; {writer} writes"
    return "\n".join([*lines, *(f"Note: {note}" for note in first_few(study.notes))])


@contextmanager
def _prepared(path: Path, world: World, prepare: Callable[[], None]) -> Iterator[Claim]:
    """Rank 0 takes the folder's lease and prepares it. If it refuses, so does every rank."""
    processes = world.gather(this_process())
    lease: Lease | None = None
    outcome: Claim | HpcsimError | None = None
    nobody_writes = True
    try:
        if world.is_root:
            try:
                lease = Lease(path, processes)
                prepare()
                outcome = lease.claim
            except HpcsimError as refusal:
                outcome = refusal
        if isinstance(outcome := world.bcast(outcome), HpcsimError):
            raise outcome
        assert outcome is not None
        nobody_writes = world.size == 1
        yield outcome
        world.barrier()
        nobody_writes = True
    finally:
        # If only this rank failed, the others write on until they are ended, and the lease ends with them.
        if lease and nobody_writes:
            lease.release()


def _survey(
    folder: Folder, wanted: dict[str, int], world: World, stop: StopRequest
) -> tuple[list[Task] | None, list[str]]:
    """Check everything that is stored, each rank its share. The tasks are None if a signal cut that short."""
    tasks, damaged, stored = [], [], 0
    for key, chain in list(folder.chains.items())[world.rank :: world.size]:
        if stop.due():
            break
        checkup = examine(chain)
        stored += checkup.frames
        if task := work.task_for(key, chain.entry, checkup, wanted.get(key, 0)):
            tasks.append(task)
        if checkup.damage:
            damaged.append(f"Remaking {chain.name}, which is damaged: {', '.join(checkup.damage)}")
    shares = world.allgather((tasks, damaged, stored, stop.due()))
    if any(share[3] for share in shares):
        return None, []
    tasks = [task for share in shares for task in share[0]]
    notes = first_few([note for share in shares for note in share[1]])
    if stored := sum(share[2] for share in shares):
        notes.insert(0, f"Found {counted(stored, 'frame')}; {counted(len(tasks), 'run')} left to simulate.")
    return tasks, notes


def _advance(
    folder: Folder,
    tasks: list[Task],
    backend: backends.Backend,
    sink: sinks.PositionalSink,
    stop: StopRequest,
) -> None:
    """Do this rank's tasks, until they are done or a stop is due."""
    try:
        jobs, writers = [], []
        for task in tasks:
            chain = folder.chains[task.key]
            spec = work.stored_spec(chain.entry)
            particles = particle_table(spec.model.types, spec.model.active)
            writer = RunWriter(sink, chain, particles, task.restart, backend.name)
            if task.restart.frames < task.frames:
                jobs.append(engine.Job(spec, task.frames, _state(chain, task, spec)))
                writers.append(writer)
        sink.sync()
        headings = "headings" in next(iter(folder.chains.values())).entry.arrays
        with closing(Committer(sink, COMMIT_EVERY)) as committer:
            try:
                with closing(engine.stream(jobs, backend, headings=headings)) as chunks:
                    for chunk in chunks:
                        stopping = stop.due()
                        _write(chunk, jobs[chunk.job].spec, writers[chunk.job])
                        committer.note(writers[chunk.job])
                        if stopping:
                            break
            except DeviceError:
                if stop.signal is None:  # The same signal may have ended the compiler.
                    raise
            committer.flush()
    except BaseException:
        sink.abandon()
        raise
    sink.close()


def _state(chain: Chain, task: Task, spec: engine.RunSpec) -> engine.State | None:
    if task.restart.segment < 0:
        return None
    if not (checkpoint := chain.segments[task.restart.segment].checkpoint(task.restart.slot)):
        raise chain.damaged("its checkpoint")
    return engine.State.from_bytes(spec.model, checkpoint.state)


def _write(chunk: engine.Chunk, spec: engine.RunSpec, writer: RunWriter) -> None:
    if writer.failure:
        return
    failure = chunk.failure
    if count := len(chunk.positions):
        steps = spec.total_steps(1) + (chunk.first_frame + np.arange(count)) * spec.frame_steps
        arrays = {"positions": chunk.positions, "images": chunk.images, "headings": chunk.headings}
        try:
            writer.append(chunk.first_frame, arrays, {"time": steps * spec.dt, **chunk.observables})
        except ImagesOverflow as overflow:
            failure = f"{overflow}, more than its file has room for; simulate it into a new folder"
    if failure:
        writer.fail(failure, chunk.state.retries)
    else:
        writer.reached(chunk.state.step, chunk.state.retries, chunk.state.to_bytes())


def _conclude(dataset: Dataset, say: Callable[[str], None]) -> Dataset:
    if retried := sum(run.retries > 0 for run in dataset):
        say(f"{counted(retried, 'run')} blew up and carried on with a shorter step; see the observable 'dt'.")
    frames = sum(run.frames for run in dataset)
    say(f"{dataset.path} holds {counted(len(dataset), 'run')} with {counted(frames, 'frame')}.")
    if dataset.failed:
        lines = first_few([f"{name}: {why}" for name, why in dataset.failed.items()])
        raise SimulationError(
            "\n  ".join([f"{counted(len(dataset.failed), 'run')} failed; the others are complete.", *lines])
            + "\nLeave these points out, or simulate them into another folder with a smaller [run] dt."
        )
    return dataset
