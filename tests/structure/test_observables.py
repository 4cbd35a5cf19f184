import numpy as np
import pytest
from configurations import gas, triangular
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from hpcsim.errors import DataError, InputError
from hpcsim.observables import diffusion, lindemann, lindemann_slope, msd, stationarity
from hpcsim.trajectory import ArrayRun, Frames


def walk(frames=200, n=400, dim=2, d=0.5, flow=0.0, seed=0):
    """Free diffusion at density 1, with frames 0.1 apart."""
    start, box = gas(n, [n ** (1 / dim)] * dim, seed)
    steps = np.random.default_rng(seed + 1).normal(flow, (2 * d * 0.1) ** 0.5, (frames, n, dim))
    return ArrayRun.from_unwrapped(start + steps.cumsum(axis=0), box, times=0.1 * np.arange(frames))


def along_x(xs, **keywords):
    xs = np.asarray(xs, float).reshape(len(xs), -1)
    return ArrayRun.from_unwrapped(np.stack([xs, np.ones_like(xs)], axis=-1), (10, 10), **keywords)


def recorded(**series):
    return ArrayRun(np.zeros((len(next(iter(series.values()))), 1, 3)), (1, 1, 1), observables=series)


def correlated(frames, time, seed):
    """A steady series of unit variance."""
    keep, noise = np.exp(-1 / time), np.random.default_rng(seed).normal(size=frames + 1)
    return signal.lfilter([(1 - keep**2) ** 0.5], [1, -keep], noise[1:], zi=[keep * noise[0]])[0]


def test_wrapping_does_not_spoil_the_msd():
    assert_allclose(msd(along_x(8 * np.arange(6))).values, [64, 256, 576, 1024, 1600])
    assert_allclose(msd(along_x(8 * np.arange(6)[:, None] + [0, 1]), remove_drift=False).values[-1], 1600)
    with pytest.raises(DataError, match="cannot be unwrapped"):
        msd(ArrayRun(np.zeros((5, 2, 2)), (10, 10)))


def test_missing_frames_are_missing_and_not_zero():
    for run in (
        along_x([0, 1, 4], times=[0, 1, 4]),
        ArrayRun([[[x, 1]] for x in (0, 1, np.nan, np.nan, 4)], (10, 10), periodic=False),
    ):
        curve = msd(run)
        assert_allclose(curve.times, [1, 2, 3, 4])
        assert_allclose(curve.values, [1, np.nan, 9, 16])
        assert_array_equal(curve.samples, [1, 0, 1, 1])


def test_msd_matches_its_definition_with_gaps_drift_and_a_selection():
    rng = np.random.default_rng(0)
    ticks, chosen = np.array([0, 1, 2, 5, 6, 9, 11]), np.arange(12) % 3 == 0
    positions = np.where(rng.random((7, 12, 1)) < 0.2, np.nan, rng.random((7, 12, 3)) * 9)
    squares = {lag: [] for lag in range(1, 12)}
    for a, b in zip(*np.triu_indices(7, 1), strict=True):
        moved = positions[b] - positions[a]
        for i in np.flatnonzero(chosen):  # Against two different others, only its own motion is shared.
            apart = moved[i] - np.delete(moved, i, axis=0)
            products = (apart @ apart.T)[~np.eye(11, dtype=bool)]
            squares[ticks[b] - ticks[a]] += [np.nanmean(products)] if np.isfinite(moved[i, 0]) else []
    curve = msd(ArrayRun(positions, (9, 9, 9), times=3 + 0.2 * ticks, periodic=False), chosen)
    assert_allclose(curve.times, 0.2 * np.arange(1, 12))
    assert_allclose(curve.values, [np.nanmean(values) for values in squares.values()])


def test_every_lag_that_exists_is_found_with_few_origins():
    ticks = np.array([0, 2, 4, 6, 7, 10, 12, 14])
    assert_allclose(msd(along_x(ticks, times=ticks), times=[1, 14, 15], origins=2).values, [1, 196, np.nan])


def test_uneven_clocks():
    assert_allclose(msd(along_x([0, 2, 5], times=[0, 2, 5])).values, [np.nan, 4, 9, np.nan, 25])
    assert_allclose(msd(along_x([0, 1, 2, 4], times=[0, 1.03, 1.98, 4])).values, [1, 4, 9, 16])
    with pytest.raises(InputError, match="must increase"):
        msd(along_x([0, 1, 2], times=[0, 1, 1]))


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, 2.41, 3.55],
        [0, 1000, 2050, 3000, 4020],
        [0, *2 ** np.arange(12)],
        0.37 * np.unique(np.geomspace(10, 1e6, 90).astype(int)),
        (512 * np.arange(40)[:, None] + [0, 1, 2, 4, 8, 16, 32, 64, 128, 256]).ravel(),
        np.random.default_rng(0).exponential(size=300).cumsum(),
    ],
    ids=["off a grid", "steps near a grid", "powers of 2", "logarithmic", "logarithmic blocks", "random"],
)
def test_uneven_times_give_the_lags_that_the_run_has(times):
    run = ArrayRun.from_unwrapped(np.multiply.outer(times, [[1.0, 0.0]]), (10, 10), times=times)
    curve = msd(run)
    assert_allclose(curve.values, curve.times**2, rtol=1e-5)
    assert_allclose(curve.times[[0, -1]], [np.diff(times).min(), np.ptp(times)], rtol=1e-5)
    assert_allclose(msd(run, times=[times[2] - times[1]]).values, (times[2] - times[1]) ** 2, rtol=1e-5)


@pytest.mark.parametrize("times", [[0, *2 ** np.arange(12)], np.geomspace(0.1, 977, 40), [0, 1, 10, 100]])
def test_diffusion_from_logarithmic_frames(times):
    gaps = np.diff(times, prepend=0)[:, None, None]
    paths = (np.random.default_rng(0).normal(size=(len(gaps), 4000, 2)) * gaps**0.5).cumsum(axis=0)
    assert diffusion(ArrayRun.from_unwrapped(paths, (9, 9), times=times)) == pytest.approx(0.5, rel=0.07)


@pytest.mark.parametrize("n", [2, 3, 6])
@pytest.mark.parametrize("flow", [0, 0.3])
def test_few_tracks_give_an_unbiased_msd(n, flow):
    curve = msd(walk(frames=1500, n=n, flow=flow), times=[0.1], origins=None)
    assert curve.values == pytest.approx(0.2, rel=4 / (1500 * (n - 1)) ** 0.5)


def test_a_fast_particle_does_not_lend_its_motion_to_slow_ones():
    steps = np.random.default_rng(0).normal(size=(1500, 4, 2)) * np.array([3, 1, 1, 1])[:, None] + 2
    run = ArrayRun.from_unwrapped(steps.cumsum(axis=0), (9, 9))
    found = [msd(run, chosen, [1], origins=None).values[0] for chosen in ([0], [1, 2, 3])]
    assert_allclose(found, [18, 2], rtol=0.1)


def test_one_of_two_tracks_is_rid_of_their_drift():
    steps = np.random.default_rng(0).normal(size=(3000, 2, 2)) * np.array([2, 1])[:, None] + 1.5
    run = ArrayRun.from_unwrapped(steps.cumsum(axis=0), (9, 9))
    assert_allclose([msd(run, [k], [1], origins=None).values[0] for k in (0, 1)], [8, 2], rtol=0.15)


def test_one_crowded_frame_does_not_silence_lone_tracks():
    paths = np.full((21, 9, 2), np.nan)
    paths[:, 0], paths[10, 1:] = np.arange(21)[:, None] * [1, 0], 3
    assert_allclose(msd(ArrayRun(paths, (30, 9), periodic=False), times=[1, 2]).values, [1, 4])


def test_a_centre_of_mass_at_rest_needs_no_correction():
    assert_allclose(msd(along_x(np.arange(4)[:, None] * [1, -1])).values, [1, 4, 9])


def test_short_tracks_in_a_long_film_give_d():
    paths = np.random.default_rng(0).normal(size=(300, 600, 2)).cumsum(axis=0)
    age = np.arange(300)[:, None] - np.arange(600) // 2
    paths[(age < 0) | (age >= 20)] = np.nan
    assert diffusion(ArrayRun(paths, (9, 9), periodic=False)) == pytest.approx(0.5, rel=0.15)


def test_a_breathing_box_does_not_shake_distant_images():
    (sites, box), scale = triangular(), 1 + 0.002 * np.sin(np.arange(20))[:, None]
    far = sites + box * np.random.default_rng(0).integers(-100, 100, sites.shape)
    assert msd(ArrayRun.from_unwrapped(far * scale[:, None], box * scale)).values.max() < 1e-3


@pytest.mark.parametrize("dim", [2, 3])
def test_diffusion_is_recovered_under_a_common_flow(dim):
    found = np.array([diffusion(walk(dim=dim, flow=0.3, seed=2 * seed)) for seed in range(8)])
    error = found.std(ddof=1) / 8**0.5
    assert abs(found.mean() - 0.5) < 4 * error < 0.06


def test_lindemann_of_a_vibrating_crystal_is_a_plateau(device):
    (sites, box), rng = triangular(12), np.random.default_rng(0)
    run = ArrayRun.from_unwrapped(
        sites + rng.normal(0, 0.05, (80, 288, 2)) + np.arange(80)[:, None, None], box
    )
    # Each of two particles is displaced twice along each of two axes.
    curve = lindemann(run, [1, 10, 40], device=device)
    assert_allclose(curve.values, 8 * 0.05**2 / (2 * 1.07457**2), rtol=4 * (curve.samples.min() / 3) ** -0.5)
    assert abs(lindemann_slope(run, device=device)) < 0.05 and abs(diffusion(run)) < 1e-5


def test_lindemann_of_a_liquid_grows_linearly(device):
    run = walk()
    assert lindemann(run, [1.0], device=device).values == pytest.approx(8 * 0.5 / (2 * 1.07457**2), rel=0.06)
    assert lindemann_slope(run, device=device) == pytest.approx(1, abs=0.1)


def test_short_runs_give_missing_values(device):
    for run in walk(frames=1), walk(frames=3):
        assert np.isnan([diffusion(run), lindemann_slope(run, device=device)]).all()
        assert len(msd(run).values) == run.frames - 1
        assert stationarity(run, device=device).verdict == "too short"


def test_a_long_run_is_not_read_whole():
    run, read = walk(frames=1, n=50), []
    run.times = np.arange(100_000.0)
    run.positions = run.images = Frames(
        (100_000, 50, 2), float, lambda at: read.extend(at) or np.zeros((len(at), 50, 2))
    )
    assert diffusion(run) == 0 and len(read) < 1000


@pytest.mark.parametrize(
    ("frames", "time", "rate"),
    [(30, 0.3, 0.01), (100, 3, 0.01), (500, 10, 0.01), (2400, 50, 0.01), (2400, 240, 0.04)],
)
def test_steady_correlated_series_are_rarely_called_drifting(frames, time, rate):
    runs = (recorded(energy=20 + correlated(frames, time, seed)) for seed in range(300))
    assert sum(stationarity(run).drifting for run in runs) <= 300 * rate + 2 * (300 * rate) ** 0.5


@pytest.mark.parametrize(
    "trend",
    [
        lambda t: t,
        lambda t: np.exp(-t / 0.1),
        lambda t: t > 0.5,
        lambda t: 1 / (1 + np.exp((0.9 - t) / 0.02)),
    ],
    ids=["ramp", "relaxation", "step", "late step"],
)
def test_drifts_of_ten_deviations_are_caught(trend):
    drift = 10 * trend(np.linspace(0, 1, 500))
    verdicts = [stationarity(recorded(energy=20 + drift + correlated(500, 5, seed))) for seed in range(30)]
    assert all(verdict.drifting and verdict.reason.startswith("energy went from") for verdict in verdicts)


def test_changes_too_small_to_matter_are_steady():
    ramp = np.linspace(0, 1, 100)
    assert stationarity(recorded(psi6=0.7 + 0.01 * ramp, energy=20 + 1e-3 * ramp)).verdict == "steady"
    assert stationarity(recorded(energy=np.zeros(100))).verdict == "steady"


def test_melting_is_seen_in_a_run_without_stored_observables(device):
    (sites, box), noise = triangular(), np.random.default_rng(0).normal(size=(60, 128, 2))
    melting = ArrayRun(sites + noise * np.linspace(0.02, 0.3, 60)[:, None, None], box)
    assert stationarity(melting, device=device).drifting
    assert stationarity(ArrayRun(sites + 0.08 * noise, box), device=device).verdict == "steady"
