"""Adding runs that were made elsewhere to a data set."""

import json
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from hpcsim.errors import DataError, InputError
from hpcsim.store import disk, layout
from hpcsim.store.checkup import Restart
from hpcsim.store.dataset import Dataset
from hpcsim.store.folder import Chain, Folder, folder_path
from hpcsim.store.lease import Lease
from hpcsim.store.manifest import Entry, Manifest
from hpcsim.store.part import Part
from hpcsim.store.records import particle_table
from hpcsim.store.sinks import PositionalSink
from hpcsim.store.writer import ImagesOverflow, RunWriter, write_commit
from hpcsim.trajectory import Run

_BLOCK_VALUES = 1 << 18


def add_runs(path: str | os.PathLike[str], runs: Iterable[Run]) -> Dataset:
    """Copy runs into a new or an imported data set, a few frames at a time: all of them, or none.

    A run is known by its name, parameters and replica together. Call this on one rank only.
    """
    runs = list(runs)
    if not runs:
        raise InputError("There are no runs to add.")
    entries = [_entry(run) for run in runs]
    place = folder_path(path)
    with Lease(place):
        folder = Folder.scan(place)
        if folder.parts and not folder.is_imported:
            raise InputError(f"{place} holds a simulated study. Import into a folder of its own.")
        known = set(folder.chains)
        for entry in entries:
            if entry.key in known:
                raise InputError(
                    f"{entry.name} (replica {entry.replica}, {entry.params}) would be in {place} twice. "
                    "Nothing was added. Leave it out, or give it another replica number."
                )
            known.add(entry.key)
        with disk.published(folder.next_part) as scratch:
            try:
                _write(scratch, entries, runs)
            except ImagesOverflow:  # Too rare to be worth a pass over every file beforehand.
                _write(scratch, [replace(entry, wide_images=True) for entry in entries], runs)
    return Dataset(place)


def _entry(run: Run) -> Entry:
    if run.frames == 0 or run.n == 0:
        raise InputError(f"{run.name} has no frames or no particles.")
    arrays = ["positions"]
    with suppress(DataError):  # It cannot be unwrapped reliably, and will say so in the data set too.
        arrays += ["images"] if run.images is not None else []
    arrays += ["headings"] if run.headings is not None else []
    box_changes = bool((run.boxes != run.box).any())
    taken = {"time": True, "box": box_changes, "step": run.steps is not None}
    if reserved := [name for name in run.observables if taken.get(name) or name.endswith("checksum")]:
        raise InputError(f"{run.name}: an observable cannot be called {reserved[0]!r}. Rename it.")
    params = json.loads(json.dumps(dict(run.params), default=_plain))
    identity = json.dumps([run.name, params, int(run.replica)], sort_keys=True)
    return Entry(
        key=xxh3_128_hexdigest(identity.encode()),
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
        box_changes=box_changes,
        knows_active=run.active is not None,
        has_ids=run.ids is not None,
        has_steps=run.steps is not None,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"A run's parameters must be numbers or text, not {value!r}.")


def _write(path: Path, entries: list[Entry], runs: list[Run]) -> None:
    layout.create(path, Manifest(entries))
    with closing(PositionalSink()) as sink:
        for run, segment in zip(runs, Part(path).segments(), strict=True):
            writer = RunWriter(
                sink, Chain(run.name, (segment,)), particle_table(run.types, run.active, run.ids), Restart()
            )
            values = {
                "time": np.asarray(run.times),
                **{name: run.observable(name) for name in run.observables},
            }
            if segment.entry.box_changes:
                values["box"] = run.boxes
            if run.steps is not None:
                values["step"] = run.steps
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
