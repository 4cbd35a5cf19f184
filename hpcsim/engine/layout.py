"""A launch's geometry: its threads, and where each work array of kernels/engine/run.cuh lies."""

import math
from dataclasses import dataclass

import numpy as np

from hpcsim.backends import Backend
from hpcsim.engine.tables import System
from hpcsim.engine.tuning import Team

GROUP = 4  # list entries are stored four at a time
_WARP = 32
_CONSTANT_BYTES = 128  # at the start of shared memory
_WRITER_WORDS = 256  # what a CPU's `ListWriter` needs beyond one list
_SHAREABLE = 7  # the work arrays that gain from shared memory


@dataclass(frozen=True)
class Layout:
    padded: int  # the length of a work row
    capacity: int
    offsets: tuple[int, ...]
    scratch_bytes: int
    shared_bytes: int
    threads: int
    defines: dict[str, int]


def lay_out(backend: Backend, system: System, team: Team, cells: int, capacity: int) -> Layout:
    n, dim, on_cpu = system.n, system.dim, backend.kind == "cpu"
    padded = _round_up(n + 16, _WARP)  # whole tiles, and room for lanes that read past the end
    capacity = _round_up(capacity, GROUP)
    entry_scale = 2 if on_cpu and dim == 3 else 1  # as in kernels/engine/lists.cuh
    entry_bytes = 2 if n * entry_scale <= 2**16 else 4
    point_bytes, field_bytes = 8 if dim == 2 else 16, 4 * system.fields.working_rows
    arrays = {
        "POINTS": 2 * point_bytes * padded,
        "SUMS": (point_bytes if on_cpu else 12) * padded if team.half_lists else 0,
        "CELLS": 4 * (cells + 1),
        "FIELDS": field_bytes * padded,
        "ANCHORS": point_bytes * padded,
        "COUNTS": 4 * padded,
        "LISTS": entry_bytes * capacity * padded,
        "SPARE": field_bytes * padded,
        "IMAGES": 4 * dim * padded,
        "OWNERS": entry_bytes * GROUP * padded if team.half_lists else 0,
        "MEASURED_SUMS": 8 * (2 + dim) * padded if team.half_lists else 0,
    }
    sizes = [_round_up(size, 128) for size in arrays.values()]

    threads = _fewest_threads(math.ceil(n / team.blocks), min(team.max_threads, backend.max_threads))
    room = backend.shared_limit // (team.max_threads // max(threads, _WARP)) if team.blocks == 1 else 0
    in_shared = int(np.sum(_CONSTANT_BYTES + np.cumsum(sizes[:_SHAREABLE]) <= room))
    if team.in_shared is not None:
        in_shared = min(in_shared, team.in_shared)
    offsets = [_CONSTANT_BYTES + sum(sizes[:k]) for k in range(in_shared)]
    offsets += [sum(sizes[in_shared:k]) for k in range(in_shared, len(sizes))]
    shared = _CONSTANT_BYTES + (4 * (capacity + _WRITER_WORDS) if on_cpu else sum(sizes[:in_shared]))
    defines = {
        "DIM": dim,
        "SPECIES": system.interaction.species,
        "PARAMETERS": system.interaction.parameters.shape[2],
        "ENTRY_BITS": 8 * entry_bytes,
        "IN_SHARED": in_shared,
        "THREADS": team.max_threads,
        "HALF_LISTS": team.half_lists,
    }
    return Layout(padded, capacity, tuple(offsets), sum(sizes[in_shared:]), shared, threads, defines)


def _round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def _fewest_threads(particles: int, most: int) -> int:
    """The fewest whole warps that go through a block's particles in as few rounds as `most` threads would."""
    rounds = math.ceil(particles / most)
    return min(most, _round_up(math.ceil(particles / rounds), _WARP))
