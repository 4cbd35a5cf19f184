"""Runs as GSD or extended XYZ, for OVITO, freud and other programs."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.files import replacing, user_path
from hpcsim.formats.choosing import matching
from hpcsim.formats.options import select_frames
from hpcsim.formats.writers import OutputFrame, write_gsd, write_xyz
from hpcsim.store import Dataset, disk
from hpcsim.trajectory import Run

_BLOCK_VALUES = 1 << 18


def export(
    source: str | os.PathLike[str] | Run,
    output: str | os.PathLike[str] | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    format: str | None = None,
    frames: slice | str = ":",
    values: Sequence[str] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a run, or those of a data set's runs that match ``where``, one file each.

    ``output`` is a folder (by default ``export`` in the data set's), or a .gsd, .xyz or .extxyz file.
    ``values`` names per-particle quantities to add: by default psi6 (in 2D), volume and neighbors.
    """
    if isinstance(source, Run):
        runs, folder = [source], Path()
    else:
        dataset = Dataset(source)
        runs, folder = matching(dataset, where or {}), dataset.path / "export"
    paths = _paths(runs, folder if output is None else user_path(output), format and format.lower())
    if not overwrite and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} exists. Choose another name, or pass overwrite (--overwrite).")
    plans = [(select_frames(run.frames, frames), _wanted(run, values)) for run in runs]
    sizes = (_least_bytes(run, *plan) for run, plan in zip(runs, plans, strict=True))
    disk.require_space(paths[0].parent, sum(sizes))
    for run, path, plan in zip(runs, paths, plans, strict=True):
        with replacing(path) as draft:
            (write_gsd if path.suffix.lower() == ".gsd" else write_xyz)(
                draft, run, _output_frames(run, *plan)
            )
    return paths


def _least_bytes(run: Run, chosen: np.ndarray, wanted: list[str]) -> int:
    """Four bytes a number. Camera data counts as nothing, since most of its places may be gaps."""
    columns = 3 * (1 + (run.images is not None) + (run.headings is not None)) + len(wanted)
    return 4 * columns * run.n * len(chosen) if run.periodic_axes.any() else 0


def _paths(runs: list[Run], output: Path, format: str | None) -> list[Path]:
    if format not in (None, "gsd", "xyz"):
        raise InputError(f"format must be gsd or xyz, not {format!r}.")
    if named := {".gsd": "gsd", ".xyz": "xyz", ".extxyz": "xyz"}.get(output.suffix.lower()):
        if format not in (None, named):
            raise InputError(f"{output} is not a name for the format {format}; leave one of them out.")
        if len(runs) > 1:
            more = "; ..." if len(runs) > 2 else ""
            raise InputError(
                f"{len(runs)} runs match ({runs[0].name}; {runs[1].name}{more}), and a "
                "file holds one. Narrow the choice, as with replica=0, or give a folder."
            )
        return [output]
    if (output.suffix[1:].isalpha() or output.exists()) and not output.is_dir():
        raise InputError(f"{output} should end in .gsd, .xyz or .extxyz, or be a folder.")
    paths, seen = [], Counter[str]()
    for run in runs:
        stem = re.sub(r"[^\w.=+-]+", "_", run.name).strip("._-")[-200:] or "run"
        seen[stem] += 1
        unique = stem if seen[stem] == 1 else f"{stem}~{seen[stem]}"
        paths.append(output / f"{unique}.{format or 'gsd'}")
    return paths


def _wanted(run: Run, values: Sequence[str] | None) -> list[str]:
    planar = ["psi6"] if run.dim == 2 else []
    known = [*planar, "local_density", *(name for name in structure.VORONOI_FEATURES if name != "type")]
    if unknown := [name for name in values or () if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is no per-particle value in {run.dim}D. Choose from {', '.join(known)}."
        )
    return [*planar, "volume", "neighbors"] if values is None else list(values)


def _measure(run: Run, positions: np.ndarray, box: np.ndarray, wanted: list[str]) -> dict[str, np.ndarray]:
    values: dict[str, np.ndarray] = {}
    where: dict[str, Any] = {"periodic": run.periodic, "walls": run.walls, "device": "cpu"}
    if "psi6" in wanted:
        q6 = structure.psi6(positions, box, **where)
        values |= {"psi6": np.abs(q6), "psi6_angle": np.angle(q6)}
    if "local_density" in wanted:
        values["local_density"] = structure.local_density(positions, box, **where)
    if of_cells := [name for name in wanted if name in structure.VORONOI_FEATURES]:
        cells = structure.voronoi(positions, box, **where)
        values |= {name: cells[name] for name in of_cells}
    return {name: np.ascontiguousarray(column, np.float32) for name, column in values.items()}


def _output_frames(run: Run, chosen: np.ndarray, wanted: list[str]) -> Iterator[OutputFrame]:
    step = max(1, _BLOCK_VALUES // run.n)
    for block in np.split(chosen, range(step, len(chosen), step)):
        positions, images, headings = (
            None if lazy is None else np.pad(lazy[block], ((0, 0), (0, 0), (0, 3 - run.dim)))
            for lazy in (run.positions, run.images, run.headings)
        )
        assert positions is not None
        for k, number in enumerate(block):
            seen = np.isfinite(positions[k, :, 0])  # Camera data has gaps.
            values = _measure(run, positions[k, seen, : run.dim], run.boxes[number], wanted)
            if run.active is not None:
                values["active"] = run.active[seen].astype(np.int32)
            if not seen.all() or not run.periodic_axes.any():
                values["track"] = np.flatnonzero(seen).astype(np.int32)
            yield OutputFrame(
                int(number),
                np.flatnonzero(seen),
                positions[k, seen],
                None if images is None else images[k, seen].astype(np.int32),
                None if headings is None else headings[k, seen],
                values,
            )
