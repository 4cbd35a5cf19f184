"""Fs, the overlap, chi4 and their kin against closed forms, and against plain NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import spatial, stats
from walkers import brownian, in_blocks

import hpcsim
from hpcsim.errors import InputError
from hpcsim.trajectory import ArrayRun

CURVES = ["msd", "fs", "overlap", "chi4", "non_gaussian"]
K, REACH = 5.0, 0.4
SETTINGS = {"wavenumber": K, "overlap_distance": REACH}


def assert_within_errors(table, name, exact, floor=0.0):
    """Student's factor is in the errors, and each curve has dozens of points."""
    assert np.all(np.abs(table[name] - exact) <= 4.5 * table[f"{name}_error"] + floor), name


def plain(moves):
    """The curves at one lag, from displacements (origins, particles, dim)."""
    dim, r2 = moves.shape[2], (moves**2).sum(axis=2)
    overlap = (r2 < REACH**2).mean(axis=1)
    return {
        "msd": r2.mean(),
        "fs": np.exp(1j * K * moves).mean().real,
        "overlap": overlap.mean(),
        "chi4": moves.shape[1] * overlap.var(ddof=1),
        "non_gaussian": dim * (r2**2).mean() / ((dim + 2) * r2.mean() ** 2) - 1,
    }


def delaunay_neighbours(positions, box):
    n, shifts = len(positions), sorted(itertools.product((0, -1, 1), repeat=len(box)), key=np.count_nonzero)
    first, others = spatial.Delaunay(
        np.concatenate([positions + box * s for s in shifts])
    ).vertex_neighbor_vertices
    return [others[first[i] : first[i + 1]] % n for i in range(n)]


@pytest.mark.parametrize("dim", [2, 3])
def test_curves_match_plain_numpy(dim, device):
    rng, n = np.random.default_rng(dim), 60
    types = np.arange(n) % 2
    run = brownian(rng, 0.02 * np.arange(8), n, dim, diffusion=rng.uniform(0.2, 2, n), drift=3, types=types)
    names = CURVES + [f"{name}_relative" for name in CURVES]
    table = hpcsim.measure(run, names, species=1, device=device, **SETTINGS)
    assert_allclose(table["t"], [0.02, 0.04, 0.06])
    paths, cages = run.unwrapped[:], [delaunay_neighbours(frame, run.box) for frame in run.positions]
    for lag, (_, row) in enumerate(table.iterrows(), 1):
        moves = paths[lag:] - paths[:-lag]
        own = (moves - moves.mean(axis=1, keepdims=True)) * np.sqrt(n / (n - 1))
        relative = [
            [d[i] - d[cage[i]].mean(axis=0) for i in range(n)] for d, cage in zip(moves, cages, strict=False)
        ]
        for suffix, vectors in (("", own), ("_relative", np.array(relative))):
            for name, value in plain(vectors[:, types == 1]).items():
                tolerance = 5e-3 if name + suffix == "msd" else 1e-5  # whose drift is taken out exactly
                assert row[name + suffix] == pytest.approx(value, rel=tolerance, abs=1e-6), name + suffix


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("times", [0.004 * np.arange(200), in_blocks(24, 100, 0.002)], ids=["even", "blocks"])
def test_free_particles_follow_their_closed_forms_despite_a_drift(dim, times):
    run = brownian(np.random.default_rng(dim), times, 150, dim, drift=20)
    table = hpcsim.measure(run, [*CURVES, "relaxation_time", "overlap_time", "diffusion"], **SETTINGS)
    table = table[table["t"] <= 0.2]
    t = table["t"].to_numpy()
    assert t[0] == pytest.approx(times[1]) and len(t) > 12
    overlap = stats.chi2.cdf(REACH**2 / (2 * t), dim)
    assert_within_errors(table, "msd", 2 * dim * t)
    assert_within_errors(table, "fs", np.exp(-(K**2) * t))
    assert_within_errors(table, "overlap", overlap, floor=1e-3)
    assert_within_errors(table, "chi4", overlap * (1 - overlap), floor=0.03)
    assert_within_errors(table, "non_gaussian", 0, floor=0.01)
    assert_within_errors(table, "relaxation_time", 1 / K**2)
    assert_within_errors(table, "overlap_time", REACH**2 / (2 * stats.chi2.ppf(1 / np.e, dim)))
    assert_within_errors(table, "diffusion", 1)
    assert table["fs_error"].median() < 0.01 and (table["relaxation_time_error"] < 0.05 / K**2).all()


def test_fast_and_slow_particles_are_not_gaussian():
    diffusion = np.tile([1.0, 9.0], 200)
    table = hpcsim.measure(
        brownian(np.random.default_rng(0), np.arange(30), 400, diffusion=diffusion), "non_gaussian"
    )
    assert_within_errors(table, "non_gaussian", diffusion.var() / diffusion.mean() ** 2)
    assert (table["non_gaussian_error"] < 0.15).all()


def test_chi4_counts_the_particles_that_move_together():
    single = brownian(np.random.default_rng(1), 0.03 * np.arange(257), 100)
    fives = ArrayRun.from_unwrapped(np.repeat(single.unwrapped[:], 5, axis=1), single.box, times=single.times)
    first = hpcsim.measure(fives, ["chi4", "overlap"], **SETTINGS).iloc[0]
    assert abs(first["chi4"] - 5 * first["overlap"] * (1 - first["overlap"])) < 3 * first["chi4_error"] < 0.5


def test_a_long_wave_relaxes_only_the_plain_function():
    rng = np.random.default_rng(2)
    sites = np.indices((40, 8)).reshape(2, -1).T + 0.5 + rng.normal(0, 0.1, (320, 2))
    paths = np.repeat(sites[None], 20, axis=0)
    paths[..., 1] += np.sin(2 * np.pi * sites[:, 0] / 40) * rng.normal(0, 1, (20, 1))
    run = ArrayRun.from_unwrapped(paths, [40, 8])
    table = hpcsim.measure(run, ["overlap", "overlap_relative", "relaxation_time_relative"])
    assert (table["overlap"] < 0.6).all() and (table["overlap_relative"] > 0.99).all()
    assert table["relaxation_time_relative"].isna().all()  # It has not relaxed, so no time is made up.


def test_between_walls_only_the_motion_along_them_counts():
    free = brownian(np.random.default_rng(3), 0.01 * np.arange(100), 300)
    paths = free.unwrapped[:]
    paths[..., 1] = np.abs(paths[..., 1] % 0.6 - 0.3) + 0.5 * free.times[:, None]  # reflected, and rising
    run = ArrayRun.from_unwrapped(paths, [free.box[0], 1], times=free.times, periodic=(True, False))
    run.walls = (1,)
    table = hpcsim.measure(run, ["diffusion", "fs", "non_gaussian", "msd"], **SETTINGS)
    assert_within_errors(table, "diffusion", 1)
    assert_within_errors(table, "fs", np.exp(-(K**2) * table["t"]))
    assert_within_errors(table, "non_gaussian", 0)
    paths[..., 0] = paths[0, :, 0]
    rising = ArrayRun.from_unwrapped(paths[:5], run.box, periodic=(True, False))
    rising.walls = (1,)
    assert hpcsim.measure(rising, "msd")["msd"][0] == pytest.approx(
        (np.diff(paths[:5, :, 1], axis=0) ** 2).mean()
    )


def test_the_squeeze_of_a_density_ramp_is_no_motion():
    scale = np.linspace(1, 0.9, 6)
    sites = np.random.default_rng(4).uniform(-20, 30, (50, 2))
    run = ArrayRun.from_unwrapped(sites * scale[:, None, None], 10 * np.c_[scale, scale])
    run.varying = {"density": scale**-2}
    assert_allclose(hpcsim.measure(run, "msd")["msd"], 0, atol=1e-20)


@given(st.integers(0, 999), st.lists(st.integers(2, 40), min_size=2, max_size=3), st.floats(0, 0.3))
def test_replicas_of_any_length_with_lost_particles_share_their_lags(seed, lengths, lost):
    rng, runs = np.random.default_rng(seed), []
    for frames in lengths:
        paths = brownian(rng, np.arange(frames), 4).unwrapped[:]
        paths[rng.random(paths.shape[:2]) < lost] = np.nan
        runs.append(ArrayRun(paths, [2, 2], times=0.1 * np.arange(frames), periodic=False))
    table = hpcsim.measure(runs, "fs", wavenumber=0.5)
    longest = hpcsim.measure(runs[np.argmax(lengths)], "fs")
    assert_allclose(table["t"], longest["t"])
    lag = np.concatenate([np.diff(run.positions[:], axis=0) for run in runs])
    if np.isfinite(lag).any():
        assert table["fs"][0] == pytest.approx(np.nanmean(np.cos(0.5 * lag)), abs=1e-5)


def test_what_has_no_paths_or_no_such_species_is_refused():
    run = brownian(np.random.default_rng(5), np.arange(5), 20)
    with pytest.raises(InputError, match="no image counts"):
        hpcsim.measure(ArrayRun(run.positions[:], run.box), "fs")
    with pytest.raises(InputError, match="no species 1. It has: 0"):
        hpcsim.measure(run, "fs", species=1)
