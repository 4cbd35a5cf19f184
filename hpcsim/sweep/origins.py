"""Starts that are a stored frame: of another program's file, or of a run in a data set.

A run's origin says which frame it was laid out with. That frame is read again whenever the run has no
checkpoint to carry on from.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpcsim import formats
from hpcsim.engine import RunSpec, State
from hpcsim.engine.particles import with_own_particles
from hpcsim.errors import DataError, HpcsimError, InputError
from hpcsim.files import real_path
from hpcsim.models import Model
from hpcsim.models.starts import count_buried
from hpcsim.store import Dataset, StoredRun
from hpcsim.study import PlannedRun, StoredStart, label
from hpcsim.sweep.wording import counted
from hpcsim.trajectory import Run

_MOST_STRAIN = 0.01  # between the shapes of the frame's box and the model's
_LEAST_GAP = 0.05  # between a wall and a particle's centre, in diameters


class Origins:
    """Opens each source once."""

    def __init__(self) -> None:
        self._sources: dict[str, Dataset | list[Run]] = {}

    def find(self, start: StoredStart, planned: PlannedRun) -> dict[str, Any]:
        """The origin of a new run. A frame that cannot start it is refused."""
        path = str(real_path(start.path))
        source = self._open(path)
        if isinstance(source, Dataset):
            if start.frame < 0 and not source.finished:
                raise InputError(f"{path} is unfinished. Finish it, or give the `frame` to start from")
            chosen = source.without_failed().select(**start.where)
            run = _matching([run for run in chosen if not _began_from(run, start, path)], planned)
        elif start.where:
            raise InputError(f"`where` chooses among the runs of a data set, but {path} is a file")
        else:
            (run,) = source
        if not -run.frames <= start.frame < run.frames:
            raise InputError(f"{run.name} has {run.frames} frames, so there is no frame {start.frame}")
        frame = start.frame % run.frames
        _check_fit(run, frame, planned.model)
        return {"path": path, "run": _key(run), "frame": frame, "fingerprint": run.fingerprint([frame])}

    def has_changed(self, origin: Mapping[str, Any]) -> bool:
        """False also if the source is gone or damaged, since a run that has begun does not need it."""
        try:
            source = self._open(origin["path"])
            being_remade = isinstance(source, Dataset) and not source.finished
            return not being_remade and self._run(origin) is None
        except HpcsimError:
            return False

    def first_state(self, spec: RunSpec) -> State:
        """The frame, scaled to the model's box. Its activity is kept if that suits the model."""
        origin, model = spec.origin or {}, spec.model
        try:
            run = self._run(origin)
        except HpcsimError as error:
            raise DataError(f"A run needs its start, {origin['path']}. Restore it. {error}") from error
        if run is None:
            raise DataError(f"A run needs its start, but {origin['path']} has changed. Restore it.")
        frame = origin["frame"]
        state = spec.initial_state(run.positions[frame] / run.boxes[frame] * model.box)
        headings = None if run.headings is None else run.headings[frame]
        if headings is not None:  # Other programs give passive particles none.
            headings = np.where(headings.any(axis=1, keepdims=True), headings, state.headings)
        return with_own_particles(
            state, model, run.types, _kept_activity(model, run), headings, _dealt_by_size(model, run)
        )

    def _run(self, origin: Mapping[str, Any]) -> Run | None:
        frame = origin["frame"]
        for run in self._open(origin["path"]):
            if _key(run) == origin["run"] and frame < run.frames:
                return run if run.fingerprint([frame]) == origin["fingerprint"] else None
        return None

    def _open(self, path: str) -> Dataset | list[Run]:
        if path not in self._sources:
            stored = real_path(path).is_dir() or real_path(path).name == "data.h5"
            self._sources[path] = Dataset(path) if stored else [formats.read(path)]
        return self._sources[path]


def _kept_activity(model: Model, run: Run) -> np.ndarray | None:
    if run.active is None or run.active.sum() != model.active.sum():
        return None
    return None if np.isin(run.types[run.active], model.unpropelled_species).any() else run.active


def _dealt_by_size(model: Model, run: Run) -> np.ndarray | None:
    """The model's diameters, with the smallest of each species for the frame's smallest, and so on."""
    if (own := model.particle_diameters) is None or run.diameters is None:
        return None
    dealt = np.empty(model.n)
    dealt[np.lexsort((run.diameters, run.types))] = own[np.lexsort((own, model.types))]
    return dealt


def _began_from(run: StoredRun, start: StoredStart, path: str) -> bool:
    """A folder that is its own source also holds the runs that this start has led to."""
    return run.spec is not None and run.spec["start"] == str(start) and run.spec["origin"]["path"] == path


def _key(run: Run) -> str | None:
    return getattr(run, "key", None)


def _matching(runs: Sequence[Run], planned: PlannedRun) -> Run:
    """Where the runs differ in a parameter or in their replica, the one that agrees with the new run."""
    if not runs:
        raise InputError("no run matches its `where`")
    for name, value in planned.params.items():
        if any(run.params.get(name) != runs[0].params.get(name) for run in runs):
            runs = [run for run in runs if run.params.get(name) == value]
            if not runs:
                raise InputError(
                    f"it has no run at {label({name: value}, [name])}. "
                    f"Choose one with where = {{ {name} = ... }}"
                )
    if len({run.replica for run in runs}) > 1:
        runs = [run for run in runs if run.replica == planned.replica]
        if not runs:
            raise InputError(
                f"it has no replica {planned.replica}. Choose one with where = {{ replica = 0 }}"
            )
    if len(runs) > 1:
        raise InputError(f"{runs[0].name} and {runs[1].name} both match. Choose one with `where`")
    return runs[0]


def _check_fit(run: Run, frame: int, model: Model) -> None:
    if (run.n, run.dim) != (model.n, model.dim):
        raise InputError(
            f"{run.name} has n = {run.n} and dim = {run.dim}, but the model has {model.n} and {model.dim}"
        )
    walls, positions = list(model.wall_axes), run.positions[frame]
    if np.flatnonzero(~run.periodic_axes).tolist() != walls or not np.isfinite(positions).all():
        but = f" except across the model's walls ({model.walls})" if walls else ""
        raise InputError(f"{run.name} must have a periodic box{but}, and a position for every particle")
    box, counts, expected = run.boxes[frame], np.bincount(run.types), np.bincount(model.types)
    scales = model.box / box
    if scales.max() > (1 + _MOST_STRAIN) * scales.min():
        raise InputError(
            f"the box of {run.name} is {np.round(box, 3).tolist()}, which has another shape than the model's "
            f"{np.round(model.box, 3).tolist()}. Set aspect = {box[0] / box[1]:.6g} in [model]"
        )
    gaps = (np.minimum(positions, box - positions) * scales)[:, walls]
    if gaps.min(initial=np.inf) < _LEAST_GAP * (model.sizes.smallest if model.sizes else 1):
        raise InputError(f"{run.name} has a particle whose centre is only {gaps.min():.2g} from a wall")
    if not np.array_equal(counts, expected):
        raise InputError(
            f"{run.name} has {counts.tolist()} particles of each species, "
            f"but the model has {expected.tolist()}"
        )
    if model.external:
        diameters = _dealt_by_size(model, run)
        if buried := count_buried(model, positions / box, run.types, diameters):
            raise InputError(
                f"{run.name} has {counted(buried, 'particle')} where the external potential is too steep to "
                "start from, as inside a hard obstacle. Soften it, or let a stage ramp it up from 0"
            )
