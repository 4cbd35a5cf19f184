"""Making, checking, exchanging and reading data sets."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import hpcsim
from benchmarks.interfaces.inputs import dump_pieces, simulated, simulation
from benchmarks.interfaces.tasks import Task, command, copied, unless_there, without
from hpcsim import models, observables, structure
from hpcsim.trajectory import Run

_PIECES = {"small": [(10, 1, 100)], "large": [(1000, 1, 1000), (10, 100, 1000)]}  # files, frames, particles
_OF_A_RUN = ("msd", "diffusion", "lindemann", "stationarity")
# Each with its arguments after the positions and the box, and the stride between the frames that it gets.
_OF_FRAMES = {
    **dict.fromkeys(("psi6", "voronoi", "radial_distribution", "structure_factor", "local_density"), ((), 1)),
    "raster": ((112,), 1),
    "largest_cluster": ((1.2,), 1),
    "clusters": ((1.2,), 5),
    **dict.fromkeys(("invariants", "defects", "bragg_peak"), ((), 5)),
    **dict.fromkeys(("orientational_correlation", "positional_correlation", "shells"), ((), 50)),
}


def data(sizes: list[str]) -> Iterator[Task]:
    unless_there("warm", command("simulate melting-small.toml -o warm"))()
    for size in sizes:
        name = f"melting-{size}"
        for study in (name, f"loop-{size}", f"logarithmic-{size}"):
            yield Task("hpcsim simulate", study, simulation(study), [without(study)])
        yield from _upkeep(name)
        simulated(name)()
        run = hpcsim.Dataset(name)[0]
        yield from _exchange(name, run)
        yield from _reading(run)
        for pieces in _PIECES[size]:
            yield from _joining(*pieces)
    if "large" in sizes:
        yield Task("hpcsim simulate", "400-runs", simulation("400-runs"), [without("400-runs")])
        yield from _upkeep("400-runs")


def _upkeep(name: str) -> Iterator[Task]:
    there = [simulated(name)]
    yield Task("hpcsim simulate, all done", name, simulation(name), there)
    yield Task("hpcsim status", name, command(f"status {name}"), there)
    yield Task("hpcsim verify", name, command(f"verify {name}"), there)
    yield Task("Dataset", name, lambda: list(hpcsim.Dataset(name)), there)
    damaged = [*there, copied(name, "damaged"), partial(_damage, "damaged", name)]
    yield Task("hpcsim repair, one run", name, command("repair damaged"), damaged)


def _damage(folder: str, original: str) -> None:
    """Overwrite a few positions in the first frame of the first run."""
    frame = hpcsim.Dataset(original)[0].positions[0].tobytes()
    path = Path(folder, "data.h5")
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(frame))
        file.write(bytes(64))


def _exchange(name: str, run: Run) -> Iterator[Task]:
    shape = f"{run.frames} frames of {run.n}"
    for kind in ("gsd", "xyz"):
        file, folder = f"{name}.{kind}", f"{name}-{kind}"
        export = command(f"export {name} --where gamma=100,replica=0 -o {file}")
        yield Task(f"hpcsim export, {kind}", shape, export, [without(file)])
        before = [unless_there(file, export), without(folder)]
        yield Task(f"hpcsim import, {kind}", shape, command(f"import {file} -o {folder}"), before)


def _joining(pieces: int, frames: int, n: int) -> Iterator[Task]:
    folder, shape = f"dumps-{pieces}-{frames}", f"{pieces * frames} frames of {n} in {pieces} dumps"
    before = [dump_pieces(folder, pieces, frames, n), without("joined")]
    yield Task("hpcsim import, pieces", shape, command(f"import {folder}/* -o joined"), before)
    yield Task("read, pieces, positions[:]", shape, lambda: hpcsim.read(f"{folder}/*").positions[:], before)


def _reading(run: Run) -> Iterator[Task]:
    shape, positions = f"{run.frames} frames of {run.n}", run.positions[:]
    yield Task("run.positions[:]", shape, lambda: run.positions[:])
    yield Task("run.unwrapped[:]", shape, lambda: run.unwrapped[:])
    yield Task("run.positions[k], each k", shape, lambda: [run.positions[k] for k in range(run.frames)])
    for name in _OF_A_RUN:
        call = partial(getattr(observables, name), run)
        yield Task(f"observables.{name}", shape, call, [call])
    for name, (further, stride) in _OF_FRAMES.items():
        function, some = getattr(structure, name), positions[::stride]
        compiling = partial(function, some[0], run.box, *further)
        call = partial(function, some, run.box, *further)
        yield Task(f"structure.{name}", f"{len(some)} frames of {run.n}", call, [compiling])
    moving = hpcsim.Simulation(models.create(run.params))
    yield Task("advance(1), 100 times", f"N = {run.n}", lambda: list(map(moving.advance, [1] * 100)))
    forces = partial(hpcsim.pair_forces, moving.model, np.asarray(positions[0], float))
    yield Task("pair_forces", f"N = {run.n}", forces, [forces])
