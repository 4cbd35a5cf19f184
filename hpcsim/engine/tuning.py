"""Choices that affect speed and never results: skins, cells, teams, and where work arrays lie."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from hpcsim.backends import Backend
from hpcsim.engine.tables import System

GROUP = 4  # list entries are stored four at a time
_WARP = 32
_REBUILD_COST = {2: 4.0, 3: 6.0}  # in steps, by dimension; fitted to the best skins found
_CONSTANT_BYTES = 128  # at the start of shared memory
# More threads leave each fewer registers. These do not spill, by dimension and by whether a team is a grid.
_THREADS = {(2, False): 1024, (2, True): 768, (3, False): 768, (3, True): 512}
_SHAREABLE = 6  # the work arrays that gain from shared memory


@dataclass(frozen=True)
class Tuning:
    """Overrides, for tests and experiments. None means the built-in choice."""

    skin: float | None = None
    capacity: int | None = None  # list entries a particle, to begin with
    team_blocks: int | None = None
    max_threads: int | None = None
    in_shared: int | None = None


@dataclass(frozen=True)
class Lists:
    skin: float
    cells: tuple[int, ...]
    capacity: int
    row: bytes


def _best_skin(system: System, spacing: float) -> float:
    """Balances longer lists against more rebuilds. Caging makes rebuilds rare well before one spacing."""
    skins = np.linspace(0.05, 0.65, 25) * spacing
    lead = math.sqrt(2 * math.log(system.n + 10))  # of the fastest particle over the rms displacement
    diffusive = 2 * system.temperature * system.dt * (2 * lead / skins) ** 2
    rebuilds = np.maximum(diffusive, system.propulsion * system.dt / skins)  # a step
    lengths = np.array([system.neighbors(system.interaction.usual_range + skin) for skin in skins])
    return float(skins[np.argmin((10 + lengths) * (1 + _REBUILD_COST[system.dim] * rebuilds))])


@functools.lru_cache(maxsize=4096)
def choose_lists(system: System, skin: float | None) -> Lists:
    cutoff, spacing = system.interaction.range, (math.prod(system.box) / system.n) ** (1 / system.dim)
    skin = min(skin or (_best_skin(system, spacing) if cutoff else math.inf), system.box.min() / 4)
    reach = 1.001 * (cutoff + skin)
    # Cells hold about one particle, so a dilute system needs no more memory than a dense one.
    width = max(reach, spacing)
    across = [max(1, int(edge / width)) for edge in system.period[1:]]
    most = system.n * math.prod(system.fields.periods)  # Those beyond a wall are empty.
    along = max(1, min(int(5 * system.period[0] / reach), most // math.prod(across)))
    cells = (along, *across)
    widest = 1.001 * ((cutoff + system.interaction.usual_range) / 2 + skin)  # of the largest particle
    capacity = min(int(1.25 * system.neighbors(widest)) + 8, system.n) if cutoff else 1
    return Lists(skin, cells, capacity, system.row(skin, cells))


def team_size(backend: Backend, n: int, runs: int, units: int) -> int:
    """Blocks for each of `runs` runs that have `units` cores or multiprocessors to themselves."""
    if backend.kind == "cpu":
        return max(1, min(units // runs, n // 4096))
    blocks = min(units // runs, n // 128)
    return blocks if blocks >= 2 and n > 1024 * blocks or blocks >= 4 else 1


@dataclass(frozen=True)
class Layout:
    """One launch's geometry. The arrays are those of `WorkArray` in kernels/engine/run.cuh."""

    padded: int
    capacity: int
    offsets: tuple[int, ...]
    scratch_bytes: int
    shared_bytes: int
    threads: int
    defines: dict[str, int]


def _round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def _fewest_threads(particles: int, most: int) -> int:
    """The fewest whole warps that go through a block's particles in as few rounds as `most` threads would."""
    rounds = math.ceil(particles / most)
    return min(most, _round_up(math.ceil(particles / rounds), _WARP))


def lay_out(
    backend: Backend, system: System, cells: int, capacity: int, team_blocks: int, tuning: Tuning
) -> Layout:
    n, dim = system.n, system.dim
    padded = _round_up(n + 16, _WARP)  # whole tiles, and room for lanes that read past the end
    capacity = _round_up(capacity, GROUP)
    entry_bytes = 2 if n <= 2**16 else 4
    point_bytes, field_bytes = 8 if dim == 2 else 16, 4 * system.fields.working_rows
    arrays = {
        "POINTS": 2 * point_bytes * padded,
        "CELLS": 4 * (cells + 1),
        "FIELDS": field_bytes * padded,
        "ANCHORS": point_bytes * padded,
        "COUNTS": 4 * padded,
        "LISTS": entry_bytes * capacity * padded,
        "SPARE": field_bytes * padded,
        "IMAGES": 4 * dim * padded,
    }
    sizes = [_round_up(size, 128) for size in arrays.values()]

    is_lean = system.interaction.species < dim and not (system.fields.sized and team_blocks > 1)
    most = tuning.max_threads or (_THREADS[dim, team_blocks > 1] if is_lean else 512)
    threads = _fewest_threads(math.ceil(n / team_blocks), min(most, backend.max_threads))
    room = backend.shared_limit // (most // max(threads, 32)) if team_blocks == 1 else 0
    in_shared = int(np.sum(_CONSTANT_BYTES + np.cumsum(sizes[:_SHAREABLE]) <= room))
    if tuning.in_shared is not None:
        in_shared = min(in_shared, tuning.in_shared)
    offsets = [_CONSTANT_BYTES + sum(sizes[:k]) for k in range(in_shared)]
    offsets += [sum(sizes[in_shared:k]) for k in range(in_shared, len(sizes))]
    # A CPU thread collects each list in its block's buffer first.
    shared = _CONSTANT_BYTES + (
        sum(sizes[:in_shared]) if backend.kind == "cuda" else 4 * (capacity + backend.width)
    )
    defines = {
        "DIM": dim,
        "SPECIES": system.interaction.species,
        "PARAMETERS": system.interaction.parameters.shape[2],
        "ENTRY_BITS": 8 * entry_bytes,
        "IN_SHARED": in_shared,
        "THREADS": most,
    }
    return Layout(padded, capacity, tuple(offsets), sum(sizes[in_shared:]), shared, threads, defines)
