"""One rank's share of a sweep: advance, write, commit."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from hpcsim import engine
from hpcsim.backends import Backend
from hpcsim.errors import DeviceError
from hpcsim.store.checkup import Restart
from hpcsim.store.folder import Folder
from hpcsim.store.records import particle_table, varying_column
from hpcsim.store.sinks import PositionalSink
from hpcsim.store.storage import RunStorage
from hpcsim.store.writer import Committer, ImagesOverflow, RunWriter
from hpcsim.sweep.balance import PendingRun
from hpcsim.sweep.origins import Origins
from hpcsim.sweep.stopping import StopRequest

COMMIT_EVERY = 2.0  # seconds


def advance(
    folder: Folder, pending: Sequence[PendingRun], backend: Backend, sink: PositionalSink, stop: StopRequest
) -> None:
    """Carry these runs on until they are done or a stop is due, and close the sink."""
    try:
        jobs, writers = _begin(folder, pending, backend.name, sink)
        sink.sync()
        headings = "headings" in next(iter(folder.runs.values())).entry.arrays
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


def _begin(
    folder: Folder, pending: Sequence[PendingRun], device: str, sink: PositionalSink
) -> tuple[list[engine.Job], list[RunWriter]]:
    """Rewind each run to its restart. For some damage that is all that it takes."""
    jobs, writers, origins = [], [], Origins()
    for run in pending:
        storage = folder.runs[run.identity]
        spec = storage.entry.run_spec()
        state = _state(storage, run.restart, spec)
        if state is None and spec.origin:
            state = origins.first_state(spec)
        if state is None:
            particles = particle_table(
                spec.model.types, spec.model.active, diameters=spec.model.particle_diameters
            )
        else:
            particles = particle_table(
                state.types(spec.model.interaction.species), state.active, diameters=state.diameters
            )
        writer = RunWriter(sink, storage, particles, run.restart, device, state.retries if state else 0)
        if run.restart.frames < run.frames:
            jobs.append(engine.Job(spec, run.frames, state))
            writers.append(writer)
    return jobs, writers


def _state(storage: RunStorage, restart: Restart, spec: engine.RunSpec) -> engine.State | None:
    if restart.segment < 0:
        return None
    if not (checkpoint := storage.segments[restart.segment].checkpoint(restart.slot)):
        raise storage.damaged("its checkpoint")
    return engine.State.from_bytes(spec.model, checkpoint.state)


def _write(chunk: engine.Chunk, spec: engine.RunSpec, writer: RunWriter) -> None:
    if writer.failure:
        return
    failure, entry = chunk.failure, writer.entry
    if count := len(chunk.positions):
        period = spec.schedule.of_frame(chunk.first_frame)
        times, params = period.values(range(chunk.first_frame, chunk.first_frame + count))
        values = {"time": times, **chunk.observables}
        if entry.box_changes:
            values["box"] = np.asarray(chunk.boxes)
        if entry.has_stages:
            values["stage"] = np.full(count, period.number)
        if entry.varying:
            values["varying"] = varying_column({name: params[name] for name in entry.varying})
        arrays = {"positions": chunk.positions, "images": chunk.images, "headings": chunk.headings}
        try:
            writer.append(chunk.first_frame, arrays, values)
        except ImagesOverflow as overflow:
            failure = f"{overflow}, more than its file has room for; simulate it into a new folder"
    if failure:
        writer.fail(failure, chunk.state.retries)
    else:
        writer.reached(chunk.state.step, chunk.state.retries, chunk.state.to_bytes())
