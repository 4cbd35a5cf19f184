"""A run as the invariants of its particles: their means in each frame, and a sample of the particles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.geometry import GOLDEN
from hpcsim.measuring.cache import digest
from hpcsim.structure import INVARIANTS
from hpcsim.trajectory import Run
from mlrun.data.cache import LearningEntry
from mlrun.data.faults import numbered
from mlrun.data.sharing import for_each

PARTICLES_A_RUN = 250_000  # are described, in evenly spaced frames. Close frames add little.
FEWEST_FRAMES = 24
SAMPLED_A_RUN = 2048
_PARTICLES_AT_ONCE = 65_536

# By dimension. Bond order is counted against the cold crystal that has most of it: triangular and fcc for
# sixfold order, square and simple cubic for fourfold. Unevenness counts from that of an ideal gas.
_MOST_Q6 = {2: 1.0, 3: 0.575}
_MOST_Q4 = {2: 0.9, 3: 0.25}
_GAS_CONTRAST = {2: 0.09, 3: 0.055}
_GAS_FILLING = {2: 0.57, 3: 0.74}

# Among the `order_measures`:
BOND_ORDER = ("orientational order", "fourfold order")
SEPARATION = ("density contrast", "clustering")


def columns(*names: str) -> list[int]:
    return [INVARIANTS.index(name) for name in names]


def sixfold(table: np.ndarray, dim: int, scale: str) -> np.ndarray:
    """q6 at one scale, from 0 to 1."""
    return table[..., INVARIANTS.index(f"q6_{scale}")] / _MOST_Q6[dim]


def order_measures(means: np.ndarray, dim: int) -> dict[str, np.ndarray]:
    """The kinds of order in frames with these `frame_means`. Each runs from about 0 to about 1."""
    mean = dict(zip(INVARIANTS, means.T, strict=True))
    return {
        "density contrast": np.maximum(mean["density_long"] - _GAS_CONTRAST[dim], 0),
        "clustering": np.maximum(_GAS_FILLING[dim] - mean["filling"], 0),
        "mixing": mean["unlike"],
        "orientational order": sixfold(means, dim, "long"),
        "fourfold order": mean["q4_long"] / _MOST_Q4[dim],
        "positional order": mean["layers_far"] ** 2,  # an intensity, like the height of a Bragg peak
        "defects": mean["defect"],
    }


def tables(run: Run, frames: np.ndarray, device: str) -> Iterator[np.ndarray]:
    """The (frames, N, invariants) of these frames, a few at a time."""
    step = max(1, _PARTICLES_AT_ONCE // run.n)
    for part in np.split(frames, range(step, len(frames), step)):
        with numbered(part, run.name):
            table = structure.invariants(
                run.positions[part],
                run.boxes[part],
                run.types,
                periodic=run.periodic,
                walls=run.walls,
                device=device,
            )
        yield table


def frame_means(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's mean size of every invariant, over the particles that have them; and how many do."""
    known = np.count_nonzero(~np.isnan(table[..., 0]), axis=1)
    sizes = np.fmax(np.abs(table), 0)  # NaN becomes 0
    with np.errstate(invalid="ignore"):
        return np.einsum("fpc->fc", sizes, dtype=float) / known[:, None], known


@dataclass(frozen=True)
class Description:
    """The described frames of a run that have a particle clear of the edge."""

    frames: np.ndarray  # their numbers
    means: np.ndarray  # (frames, invariants), from `frame_means`
    sample: np.ndarray  # (frames, particles, invariants)


def describe(runs: Sequence[Run], cache: Path | None, device: str) -> list[Description]:
    """Collective. Each run is described once, by one rank, and remembered in `cache`."""

    def remembered(run: Run) -> Description:
        name = ("invariants", run.name, sorted(run.params.items()), run.replica, run.frames)
        entry = LearningEntry(cache, name, digest(run.fingerprint(), run.periodic, run.types, *run.walls))
        if (arrays := entry.load()) is None:
            entry.save(arrays := vars(_describe(run, device)))
        return Description(**arrays)

    return for_each(remembered, runs, device)


def _describe(run: Run, device: str) -> Description:
    count = min(run.frames, max(FEWEST_FRAMES, PARTICLES_A_RUN // run.n))
    frames, each = np.linspace(0, run.frames - 1, count).round().astype(int), max(SAMPLED_A_RUN // count, 8)
    kept, means, sample = [], [], []
    unread = iter(frames)
    for table in tables(run, frames, device):
        for particles, mean, known, frame in zip(table, *frame_means(table), unread, strict=False):
            if known:
                kept.append(frame)
                means.append(mean)
                sample.append(_spread(particles, known, each, offset=frame * GOLDEN % 1))
    if not kept:
        raise InputError(f"{run.name} has too few particles to describe: none is clear of the field's edge.")
    return Description(np.array(kept), np.array(means), np.array(sample))


def _spread(particles: np.ndarray, known: int, count: int, offset: float) -> np.ndarray:
    """Particles at even steps in their order, so that the sample does not depend on how they are numbered."""
    ranked = np.argsort(particles[:, INVARIANTS.index("q6_medium")])  # NaN goes last
    return particles[ranked[((np.arange(count) + offset) * known / count).astype(int)]]


def sampled_rows(described: Sequence[Description]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sampled particles of all runs as one table, and each row's run and frame."""
    values = np.concatenate([each.sample.reshape(-1, len(INVARIANTS)) for each in described])
    frames = [np.repeat(each.frames, each.sample.shape[1]) for each in described]
    return values, np.repeat(np.arange(len(frames)), [len(rows) for rows in frames]), np.concatenate(frames)


def standard_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the spread of each column. A column that hardly varies is not blown up."""
    centre, spread = values.mean(axis=0, dtype=float), np.maximum(values.std(axis=0, dtype=float), 0.02)
    return centre.astype(np.float32), spread.astype(np.float32)
