"""Simulating a study into a folder, on any number of ranks. Running it again resumes."""

import functools
import os
import signal
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from hpcsim import backends, engine, parallel
from hpcsim.errors import DataError, HpcsimError, SimulationError
from hpcsim.parallel import World
from hpcsim.store import Dataset, sinks
from hpcsim.store.folder import Folder, folder_path
from hpcsim.store.lease import Claim, Lease
from hpcsim.store.processes import this_process
from hpcsim.study import Study
from hpcsim.sweep import balance, preparation, room
from hpcsim.sweep.advancing import advance
from hpcsim.sweep.progress import Progress
from hpcsim.sweep.stopping import StopRequest, Unfinished
from hpcsim.sweep.wording import counted, first_few


def simulate(
    study: str | os.PathLike[str] | Study,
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
        study = preparation.study_for(study, output)
        specs = room.run_specs(study)
        backend = backends.get(device)
        path = folder_path(output)
        writer = sinks.choose_writer(path, world)
        say(_introduction(study, world.gather(backend.name), backend, writer))

        def prepare() -> None:
            engine.runs_that_fit(backend, max(specs.values(), key=lambda spec: spec.system.step_cost).system)
            for note in first_few(preparation.prepare(path, study, specs, backend.name)):
                say(note)

        with _prepared(path, world, prepare) as claim:
            stop.work_begins(claim)
            folder = Folder.scan(path)
            pending, notes = balance.what_is_left(folder, world, stop)
            for note in notes:
                say(note)
            if pending:
                _make(folder, pending, backend, writer, stop, quiet)
        signals = world.allgather(stop.signal)
    if signal.SIGINT in signals:
        say(f"Everything so far is saved in {path}. The same command resumes.")
        raise KeyboardInterrupt
    if (number := next(filter(None, signals), None)) and (pending is None or not Dataset(path).finished):
        raise Unfinished(
            f"Stopped by {signal.Signals(number).name}. Everything so far is saved in {path}. "
            "The same command resumes."
        )
    return _conclude(Dataset(path), say)


def _make(
    folder: Folder,
    pending: Sequence[balance.PendingRun],
    backend: backends.Backend,
    writer: str,
    stop: StopRequest,
    quiet: bool,
) -> None:
    world, mine = parallel.world(), []
    with Progress(folder, pending, quiet) if world.is_root else nullcontext() as progress:
        for batch in balance.sources_first(folder, pending):
            segments = (each for run in batch for each in folder.runs[run.identity].segments)
            sink = sinks.open_sink(writer, sorted({each.file.path for each in segments}), world)
            share = balance.assign(batch, world.size)[world.rank]
            advance(folder, share, backend, sink, stop)
            mine += share
            if any(world.allgather(stop.signal)):
                break
    readings = world.gather(Progress(folder, mine, quiet).read())
    if progress and not quiet:
        print(progress.summary(readings), flush=True)


def _introduction(study: Study, devices: list[str], backend: backends.Backend, writer: str) -> str:
    lines = [
        f"Study: {counted(len(study.points), 'point')}, {counted(len(study.runs), 'run')}, "
        f"{counted(study.frames, 'frame')}",
        f"Device: {backend.kind}, {backend.name}",
    ]
    if len(devices) > 1:
        ranks = "; ".join(f"{counted(count, 'rank')} on {name}" for name, count in Counter(devices).items())
        lines[-1] = f"Device: {backend.kind}, {ranks}; {writer} writes"
    return "\n".join([*lines, *(f"Note: {note}" for note in first_few(study.notes))])


@contextmanager
def _prepared(path: Path, world: World, prepare: Callable[[], None]) -> Iterator[Claim]:
    """Rank 0 takes the folder's lease and prepares it. If it refuses, so does every rank."""
    processes, clocks = world.gather(this_process()), world.gather(time.time())
    lease: Lease | None = None
    outcome: Claim | HpcsimError | None = None
    nobody_writes = True
    try:
        if world.is_root:
            try:
                lease = Lease(path, processes, since=min(clocks))
                prepare()
                outcome = lease.claim
            except HpcsimError as refusal:
                outcome = refusal
        if isinstance(outcome := world.bcast(outcome), HpcsimError):
            raise outcome
        assert outcome is not None
        _refuse_unshared(outcome, world)
        nobody_writes = world.size == 1
        yield outcome
        world.barrier()
        nobody_writes = True
    finally:
        # If only this rank failed, the others write on until they are ended, and the lease ends with them.
        if lease and nobody_writes:
            lease.release()


def _refuse_unshared(claim: Claim, world: World) -> None:
    blind = world.gather(None if world.nodes == 1 or claim.appears() else socket.gethostname())
    if node := world.bcast(next(filter(None, blind), None)):
        raise DataError(
            f"The node {node} does not see {claim.path.parent}: it is on another node's own disk. Choose a "
            "folder that all nodes share, such as your scratch space."
        )


def _conclude(dataset: Dataset, say: Callable[[str], None]) -> Dataset:
    if retried := sum(run.retries > 0 for run in dataset.without_failed()):
        say(f"{counted(retried, 'run')} blew up and carried on with a shorter step; see the observable 'dt'.")
    frames = sum(run.frames for run in dataset)
    say(f"{dataset.path} holds {counted(len(dataset), 'run')} with {counted(frames, 'frame')}.")
    if dataset.failed:
        lines = first_few([f"{name}: {why}" for name, why in dataset.failed.items()])
        raise SimulationError(
            "\n  ".join([f"{counted(len(dataset.failed), 'run')} failed; the others are complete.", *lines])
            + "\nTheir earlier frames can be read. "
            + "Leave these points out, or simulate them into another folder."
        )
    return dataset
