"""One error to either side holds the exact value about two times in three."""

import numpy as np
import pytest
from walkers import brownian, correlated, with_energy

import hpcsim
from hpcsim.trajectory import ArrayRun

pytestmark = pytest.mark.filterwarnings("ignore:Runs were still changing")


def assert_two_in_three(table, name, exact):
    """Within 3 standard errors of the count, and the 0.04 by which the estimate itself may be off."""
    share = np.mean(np.abs(table[name] - exact) <= table[f"{name}_error"])
    assert abs(share - 0.683) < 0.04 + 3 * np.sqrt(0.683 * 0.317 / len(table)), (name, share)


@pytest.mark.parametrize("lengths", [[2048], [1024, 1024], [512, 1024, 256], [256] * 8], ids=str)
def test_series_that_are_correlated_in_time(lengths):
    rng = np.random.default_rng(len(lengths))
    runs = [
        with_energy(correlated(rng, frames, 64), params={"trial": k})
        for k in range(200)
        for frames in lengths
    ]
    table = hpcsim.measure(runs, ["energy", "energy_fluctuation"])
    assert len(table) == 200 and (table["frames"] == sum(lengths)).all()
    assert_two_in_three(table, "energy", 0)
    assert_two_in_three(table, "energy_fluctuation", 1)


def test_a_variance_from_a_run_of_few_correlation_times():
    """It comes out a fifth too low, and the scatter of its blocks alone holds the truth half of the time."""
    rng = np.random.default_rng(8)
    runs = [with_energy(correlated(rng, 40, 4), params={"trial": k}) for k in range(400)]
    assert_two_in_three(hpcsim.measure(runs, "energy_fluctuation"), "energy_fluctuation", 1)


def test_a_variance_of_a_skewed_quantity():
    """Most runs lack their share of large values, and so understate both the variance and its scatter."""
    rng, width = np.random.default_rng(9), 0.6
    runs = [with_energy(np.exp(width * correlated(rng, 32, 2)), params={"trial": k}) for k in range(400)]
    exact = np.exp(width**2) * np.expm1(width**2)
    assert_two_in_three(hpcsim.measure(runs, "energy_fluctuation"), "energy_fluctuation", exact)


def chi4_beyond_its_peak(mobility, trials):
    """A table, and the exact value. Given the mobility that they share, the particles move independently."""
    rng, n, lag = np.random.default_rng(10), 64, 8
    overlap = -np.expm1(-1 / (2 * np.convolve(mobility(rng, 1_000_000), np.ones(lag), "valid")))
    runs = []
    for k in range(trials):
        moves = np.sqrt(mobility(rng, 64))[:, None, None] * rng.normal(size=(64, n, 2))
        runs.append(ArrayRun.from_unwrapped(moves.cumsum(axis=0), [50, 50], params={"trial": k}))
    table = hpcsim.measure(runs, "chi4", overlap_distance=1).query(f"t == {lag}")
    return table, np.mean(overlap * (1 - overlap)) + n * overlap.var()


def test_chi4_in_a_box_that_now_and_then_all_but_freezes():
    """Most runs have no such spell, and miss by much the same amount. So the bar is on the safe side."""

    def mobility(rng, frames):
        is_frozen = correlated(rng, frames, 40) > 2.6
        return np.exp(0.4 * correlated(rng, frames, 8) - 4 * is_frozen)

    table, exact = chi4_beyond_its_peak(mobility, 60)
    assert table["chi4"].median() < exact / 2
    assert np.mean(np.abs(table["chi4"] - exact) <= table["chi4_error"]) > 0.6


def test_chi4_in_a_steady_box_has_no_allowance_for_slow_spells():
    table, exact = chi4_beyond_its_peak(lambda rng, frames: np.ones(frames), 60)
    assert_two_in_three(table, "chi4", exact)


def test_replicas_that_are_stuck_apart():
    rng = np.random.default_rng(5)
    runs = [with_energy(rng.normal() + rng.normal(size=50), params={"trial": k // 3}) for k in range(600)]
    assert_two_in_three(hpcsim.measure(runs, "energy"), "energy", 0)


def test_displacements_in_one_run():
    rng = np.random.default_rng(6)
    runs = [brownian(rng, 0.02 * np.arange(16), 64, params={"trial": k}) for k in range(150)]
    table = hpcsim.measure(runs, ["diffusion", "relaxation_time", "msd"], wavenumber=4)
    last = table[table["t"] == table["t"].max()]
    assert_two_in_three(last, "diffusion", 1)
    assert_two_in_three(last, "relaxation_time", 1 / 16)
    assert_two_in_three(last, "msd", 4 * last["t"])


def test_displacements_that_the_whole_box_shares():
    """Two halves that slide past each other move every group as far, so their scatter alone misses it."""
    rng, runs = np.random.default_rng(7), []
    for k in range(200):
        free = brownian(rng, np.arange(41), 64)
        paths, amplitudes = free.unwrapped[:], rng.normal(0, 2, (41, 1)).cumsum(axis=0)
        paths[..., 0] += amplitudes * np.sign(paths[0, :, 1] - np.median(paths[0, :, 1]))
        runs.append(ArrayRun.from_unwrapped(paths, free.box, params={"trial": k}))
    assert_two_in_three(hpcsim.measure(runs, "diffusion"), "diffusion", 2)


def test_one_number_for_each_replica_gives_students_interval():
    runs = [with_energy([value]) for value in (1.0, 2.0, 6.0)]
    (row,) = hpcsim.measure(runs, lambda run: run.observable("energy")[0]).itertuples()
    assert row.function == pytest.approx(3)
    assert row.function_error == pytest.approx(np.std([1, 2, 6], ddof=1) / np.sqrt(3) * 1.3213, rel=1e-4)


def test_one_sample_has_no_error_and_a_constant_has_none_to_speak_of():
    alone = hpcsim.measure(with_energy([2.0]), "energy")
    assert np.isnan(alone["energy_error"][0]) and "too few frames or replicas" in alone.attrs["notes"][0]
    assert hpcsim.measure(with_energy([2.0] * 100), "energy")["energy_error"][0] == 0


def test_one_frame_has_no_variance_and_none_is_negative():
    assert hpcsim.measure(with_energy([2.0]), "energy_fluctuation")["energy_fluctuation"].isna().all()
    constants = [with_energy([0.1 * k] * 7, params={"k": k}) for k in range(1, 20)]
    assert hpcsim.measure(constants, "energy_fluctuation")["energy_fluctuation"].between(0, 1e-12).all()
