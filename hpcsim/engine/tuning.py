"""Choices that affect speed and never results: skins, cells, kinds of list, and teams."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from hpcsim.backends import Backend
from hpcsim.engine.tables import System

_REBUILD_COST = {2: 4.0, 3: 6.0}  # in steps, by dimension; fitted to the best skins found
# More threads leave each fewer registers. These do not spill, by dimension and by whether a team is a grid.
_THREADS = {(2, False): 1024, (2, True): 768, (3, False): 768, (3, True): 512}


@dataclass(frozen=True)
class Tuning:
    """Overrides, for tests and experiments. None means the built-in choice."""

    skin: float | None = None
    capacity: int | None = None  # list entries a particle, to begin with
    team_blocks: int | None = None
    max_threads: int | None = None
    in_shared: int | None = None  # the most work arrays in shared memory
    half_lists: bool | None = None  # has no effect on a team of several blocks, or with diameters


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


@dataclass(frozen=True)
class Team:
    """How each run of a launch is worked on."""

    blocks: int
    max_threads: int
    in_shared: int | None
    half_lists: bool  # whether each pair is visited once, and not from both of its particles

    def capacity(self, lists: Lists) -> int:
        """List entries a particle, to begin with."""
        return min(lists.capacity, int(0.55 * lists.capacity) + 4) if self.half_lists else lists.capacity


def choose_team(backend: Backend, system: System, runs: int, units: int, tuning: Tuning) -> Team:
    """For each of `runs` runs that have `units` cores or multiprocessors to themselves."""
    blocks = tuning.team_blocks or _blocks(backend, system.n, units // runs)
    is_lean = system.interaction.species < system.dim and not (system.fields.sized and blocks > 1)
    threads = tuning.max_threads or (_THREADS[system.dim, blocks > 1] if is_lean else 512)
    # A typed potential may round differently when its two diameters change places.
    can_halve = blocks == 1 and not system.fields.sized
    # Reactions are stored lane by lane. With 16 lanes that costs as much as working the pairs out again.
    pays = backend.kind == "cpu" and backend.width <= 8
    halve = pays if tuning.half_lists is None else tuning.half_lists
    return Team(blocks, threads, tuning.in_shared, can_halve and halve)


def _blocks(backend: Backend, n: int, units: int) -> int:
    if backend.kind == "cpu":
        return max(1, min(units, n // 4096))
    blocks = min(units, math.ceil(n / 128))
    return blocks if blocks >= 2 and n > 1024 * blocks or blocks >= 4 else 1
