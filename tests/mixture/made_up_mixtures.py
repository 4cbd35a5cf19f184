"""Runs whose active particles stand further from their lattice sites than the passive ones."""

import sys

import numpy as np

from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import ArrayRun

SMALL = {"features": ["voronoi"], "trees": 40, "leaves": 6, "learning_rate": 0.3, "baseline": []}


def lattice(side=16):
    """Triangular, with neighbours 1 apart."""
    row, column = np.divmod(np.arange(side * side), side)
    return np.stack([column + row % 2 / 2, row * 0.75**0.5], axis=1), np.array([side, side * 0.75**0.5])


def made_up(seed, shift=0.25, frames=24, actives=16, frozen=False, **keywords):
    """With `frozen`, each particle keeps its own offset throughout the run, as in a glass."""
    rng = np.random.default_rng([seed, actives, round(100 * shift)])
    sites, box = lattice()
    active = rng.permutation(len(sites)) < actives
    offsets = rng.normal(0, 0.001 if frozen else 0.05, (frames, *sites.shape))
    if frozen:
        offsets += rng.normal(0, 0.08, sites.shape)
    angle = rng.uniform(0, 2 * np.pi, (frames, actives))
    offsets[:, active] += shift * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    defaults = {"types": rng.random(len(sites)) < 0.35, "active": active, "params": {"f": 100 * shift}}
    return ArrayRun.from_unwrapped(
        sites + offsets, box, replica=seed, name=f"run {seed}", **defaults | keywords
    )


def learn(runs, out, **changes):
    from mlrun import activity as mixture

    return mixture.learn(runs, MixtureSettings(**SMALL | changes), out, "cpu")


def three_uneven_runs(out):
    """On four ranks, one has no run to extract."""
    runs = [made_up(seed, 0.15, frames) for seed, frames in enumerate((150, 60, 30))]
    return learn(runs, out, trees=15, folds=3)


if __name__ == "__main__":  # under mpiexec
    from hpcsim import parallel
    from mlrun.learners.trees import division

    if sys.argv[2] == "shared":
        division.FEWEST_ROWS = 1
    with parallel.abort_on_error():
        result = three_uneven_runs(sys.argv[1])
    if parallel.world().is_root:
        print(result.model_dump_json())
