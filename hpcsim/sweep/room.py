"""The room that a study's runs need in a folder."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from hpcsim import engine
from hpcsim.engine import RunSpec, State
from hpcsim.errors import DataError, InputError
from hpcsim.store.folder import Folder
from hpcsim.store.manifest import Entry
from hpcsim.study import PlannedRun, Study, run_name
from hpcsim.sweep.origins import Origins
from hpcsim.trajectory import periodicity

PointKey = tuple[int, str, int]


def point_of(run: PlannedRun) -> PointKey:
    """The same for runs that differ only in their replica. What is slow to work out is done once for each."""
    return id(run.model), run.settings["start"], run.frames


def run_specs(study: Study) -> dict[str, RunSpec]:
    """Every run of the study, by identity. An unsafe time step is refused here, before any work."""
    specs: dict[str, RunSpec] = {}
    first_replicas: dict[PointKey, RunSpec] = {}
    for identity, run in study.runs.items():
        if (point := point_of(run)) not in first_replicas:
            try:
                first_replicas[point] = run.spec()
            except InputError as error:
                raise InputError(f"[run] at {study.label(run)}: {error}") from None
        specs[identity] = dataclasses.replace(first_replicas[point], replica=run.replica)
    return specs


def missing_entries(study: Study, specs: Mapping[str, RunSpec], folder: Folder | None) -> list[Entry]:
    """For what the study asks for and the folder has no room for, and for frames whose file is lost."""
    stored, entries, origins = folder.runs if folder else {}, [], Origins()
    _refuse_two_meanings_of_start(study, [storage.entry for storage in stored.values()])
    first_replicas: dict[PointKey, Entry] = {}
    for identity in {**study.runs, **stored}:
        run = study.runs.get(identity)
        if storage := stored.get(identity):
            gaps = storage.gaps(run.frames if run else 0)
            entries += [_covering(storage.entry, storage.entry.run_spec(), gap) for gap in gaps]
        elif run and not run.source and (first := first_replicas.get(point_of(run))):
            name = run_name(run.params, study.swept, run.replica)
            entries.append(dataclasses.replace(first, key=identity, name=name, replica=run.replica))
        elif run:
            spec = specs[identity]
            if run.source:
                try:
                    spec = dataclasses.replace(
                        spec, start=str(run.source), origin=origins.find(run.source, run)
                    )
                except (InputError, DataError) as error:
                    raise InputError(f"the start {run.source} at {study.label(run)}: {error}") from None
            entries.append(_covering(_new_entry(identity, run, spec, study), spec, range(run.frames)))
            first_replicas[point_of(run)] = entries[-1]
    return entries


def missing_bytes(study: Study, specs: Mapping[str, RunSpec], folder: Folder | None) -> int:
    cut_off = sum(file.missing_bytes for file in folder.files) if folder else 0
    return cut_off + sum(entry.disk_bytes for entry in missing_entries(study, specs, folder))


def _refuse_two_meanings_of_start(study: Study, stored: Sequence[Entry]) -> None:
    starts = {run.settings["start"] for run in study.runs.values()} | {entry.start for entry in stored}
    if len(starts) > 1 and any("start" in model.params for model in study.points):
        raise InputError("`start` tells a folder's starts apart. Rename the potential's parameter.")


def _new_entry(identity: str, run: PlannedRun, spec: RunSpec, study: Study) -> Entry:
    model, sampled = run.model, spec.schedule.sampled
    first = sampled[0].stage.model_at(model, 1, sampled[0].stage.frames or 1)
    seen = [each for period in sampled for each in period.stage.probes(model)]
    return Entry(
        key=identity,
        name=run_name(run.params, study.swept, run.replica),
        params=model.params,
        replica=run.replica,
        n=model.n,
        box=first.box.tolist(),
        box_changes=any((each.box != first.box).any() for each in seen),
        has_stages=bool(spec.stages),
        varying=run.varying,
        frames=run.frames,
        arrays=["positions", "images", "headings"] if run.settings["headings"] else ["positions", "images"],
        observables=engine.observables_of(model),
        periodic=np.asarray(periodicity([axis not in model.wall_axes for axis in range(model.dim)])).tolist(),
        walls=list(model.wall_axes),
        has_diameters=model.sizes is not None,
        settings=run.settings,
        spec=spec.record(),
        state_bytes=State.nbytes(model),
    )


def _covering(entry: Entry, spec: RunSpec, frames: range) -> Entry:
    wide = spec.most_crossings(frames.stop) > 32_767
    return dataclasses.replace(entry, first_frame=frames.start, frames=len(frames), wide_images=wide)
