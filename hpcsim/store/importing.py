"""Adding runs that were made elsewhere to a data set."""

import json
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.store import changing, layout
from hpcsim.store.checkup import Restart, examine
from hpcsim.store.datafile import Segment
from hpcsim.store.dataset import Dataset
from hpcsim.store.folder import Folder, folder_path
from hpcsim.store.lease import Lease
from hpcsim.store.manifest import Entry, Manifest, imported_key
from hpcsim.store.records import Commit, checksum, particle_table, raw, varying_column
from hpcsim.store.sinks import PositionalSink
from hpcsim.store.storage import RunStorage
from hpcsim.store.writer import ImagesOverflow, RunWriter, write_commit
from hpcsim.trajectory import Run

_BLOCK_VALUES = 1 << 18


def add_runs(path: str | os.PathLike[str], runs: Iterable[Run]) -> Dataset:
    """Copy runs into a new or an imported data set, a few frames at a time: all of them, or none.

    A run is known by its name, parameters and replica together, and replaces a damaged one that is known by
    the same. Call this on one rank only.
    """
    runs = list(runs)
    if not runs:
        raise InputError("There are no runs to add.")
    entries = [_entry(run) for run in runs]
    place = folder_path(path)
    with Lease(place):
        folder = Folder.scan(place)
        if folder.files and not folder.is_imported:
            raise InputError(f"{place} holds a simulated study. Import into a folder of its own.")
        folder.refuse_strays()
        replaced = _damaged_namesakes(folder, entries)
        with changing.new_file(folder, None) as scratch:
            try:
                _write(scratch, entries, runs)
            except ImagesOverflow:  # Too rare to be worth a pass over every file beforehand.
                _write(scratch, [replace(entry, wide_images=True) for entry in entries], runs)
            for storage in replaced:
                _set_aside(storage.segments[0])
    return Dataset(place)


def mend_imported(path: Path) -> list[str]:
    """Mend the files, and set aside the runs that are beyond it. Returns what was done, as sentences."""
    with Lease(path):
        notes = changing.mend_files(Folder.scan(path))
        for storage in Folder.scan(path).runs.values():
            (segment,) = storage.segments
            if storage.committed() is None:  # The run was whole when its file appeared.
                table = segment.entry.particles_checksum or segment.claimed_particles_checksum()
                _commit(segment, Commit(frames=segment.entry.frames, particles_checksum=table))
                notes.append(f"Wrote the commit record of {storage.name} again.")
            if damage := examine(storage).damage:
                _set_aside(segment)
                notes.append(
                    f"Set aside {storage.name}, which is damaged: {', '.join(damage)}. Import it again."
                )
    return notes


def _damaged_namesakes(folder: Folder, entries: list[Entry]) -> list[RunStorage]:
    """The stored runs that these entries replace. A sound one is never replaced."""
    damaged, seen = [], set()
    for entry in entries:
        stored = folder.runs.get(entry.key)
        if entry.key in seen or (stored and not stored.set_aside and not examine(stored).damage):
            raise InputError(
                f"{entry.name} (replica {entry.replica}, {entry.params}) would be in {folder.path} twice. "
                "Nothing was added. Leave it out, or give it another replica number."
            )
        if stored and stored.committed():
            damaged.append(stored)
        seen.add(entry.key)
    return damaged


def _set_aside(segment: Segment) -> None:
    _commit(segment, Commit(failure="set aside because it is damaged"))


def _commit(segment: Segment, commit: Commit) -> None:
    with closing(PositionalSink()) as sink:
        write_commit(sink, segment, commit)
        sink.sync()


def _entry(run: Run) -> Entry:
    if run.frames == 0 or run.n == 0:
        raise InputError(f"{run.name} has no frames or no particles.")
    arrays = ["positions"]
    with suppress(DataError):  # It cannot be unwrapped reliably, and will say so in the data set too.
        arrays += ["images"] if run.images is not None else []
    arrays += ["headings"] if run.headings is not None else []
    taken = _frame_values(run)
    if reserved := [name for name in run.observables if name in taken or name.endswith("checksum")]:
        raise InputError(f"{run.name}: an observable cannot be called {reserved[0]!r}. Rename it.")
    params = json.loads(json.dumps(dict(run.params), default=_plain))
    return Entry(
        key=imported_key(run.name, params, int(run.replica)),
        name=run.name,
        params=params,
        replica=int(run.replica),
        n=run.n,
        box=[float(edge) for edge in run.box],
        frames=run.frames,
        arrays=arrays,
        observables=list(run.observables),
        periodic=np.asarray(run.periodic, bool).tolist(),
        tracked=bool(run.tracked),
        box_changes="box" in taken,
        knows_active=run.active is not None,
        has_ids=run.ids is not None,
        has_steps=run.steps is not None,
        particles_checksum=checksum(raw(_particles(run))),
        walls=[int(axis) for axis in run.walls],
        has_diameters=run.diameters is not None,
        species_diameters=[float(size) for size in run.species_diameters],
        has_stages=run.stages is not None,
        varying=list(run.varying),
    )


def _particles(run: Run) -> np.ndarray:
    return particle_table(run.types, run.active, run.ids, run.diameters)


def _frame_values(run: Run) -> dict[str, np.ndarray]:
    """The columns of its records, but for observables and checksums."""
    columns = {
        "time": np.asarray(run.times),
        "box": run.boxes if (run.boxes != run.box).any() else None,
        "step": run.steps,
        "stage": run.stages,
        "varying": varying_column(run.varying) if run.varying else None,
    }
    return {name: column for name, column in columns.items() if column is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"A run's parameters must be numbers or text, not {value!r}.")


def _write(path: Path, entries: list[Entry], runs: list[Run]) -> None:
    file = layout.create(path, Manifest(entries).encode())
    with closing(PositionalSink()) as sink:
        for run, segment in zip(runs, file.segments(), strict=True):
            writer = RunWriter(sink, RunStorage(run.name, run.params, (segment,)), _particles(run), Restart())
            values = _frame_values(run) | {name: run.observable(name) for name in run.observables}
            block = max(1, _BLOCK_VALUES // (run.n * run.dim))
            for first in range(0, run.frames, block):
                rows = slice(first, first + block)
                arrays = {name: _storable(run, name, rows) for name in segment.entry.arrays}
                writer.append(first, arrays, {name: column[rows] for name, column in values.items()})
            for record in writer.prepare():
                write_commit(sink, *record)


def _storable(run: Run, name: str, rows: slice) -> np.ndarray:
    array = getattr(run, name)[rows]
    if name == "images" and max(-int(array.min()), int(array.max())) >= 2**31:
        raise InputError(f"{run.name}: a particle crosses the box over 2e9 times, more than can be stored.")
    if name == "positions":  # Rounding to float32 must not carry a particle onto the far edge.
        single, edges = array.astype(np.float32), run.boxes[rows, None]
        return np.where((single >= edges) & (array < edges), np.nextafter(single, np.float32(0)), single)
    return array
