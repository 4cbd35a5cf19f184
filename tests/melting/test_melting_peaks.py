"""Reading transitions off curves, and the evaluation function, on curves with known answers."""

import numpy as np
import pytest
from scipy.special import ndtr

from hpcsim.trajectory import ArrayRun
from mlrun.data.folds import TIME_GAP
from mlrun.phases import evaluation, peaks, pictures, probe, sizes
from mlrun.phases.sweeps import sweeps_along
from mlrun.results.melting import Confusion, MeasureCurve

GRID = np.array([50, 150, 250, 300, 320, 340, 360, 380, 400, 450, 600, 800.0])


def ideal_w(count, transition):
    """The best accuracy at each split if frames show their phase and nothing else."""
    split = np.arange(1, count)
    return (
        1 - np.minimum(np.abs(split - transition), np.where(split < transition, split, count - split)) / count
    )


def reader(points, resolution):
    """The accuracy of reading the parameter with Gaussian noise: no transition anywhere."""
    return ndtr(np.abs(points[:, None] - peaks.midpoints(points)) / resolution).mean(axis=0)


@pytest.mark.parametrize("seed", range(20))
def test_an_ideal_w_gives_its_transition_on_any_moderate_grid(seed):
    random = np.random.default_rng(seed)
    count = random.integers(4, 40)
    transition = random.integers(2, count - 1)
    points = np.cumsum(random.uniform(1, 2, count))
    assert peaks.confusion_peaks(points, ideal_w(count, transition), 10_000).found == (transition - 1,)


def test_the_growing_steps_of_a_geometric_grid_are_not_gaps():
    assert peaks.confusion_peaks(2.0 ** np.arange(12), ideal_w(12, 8), 10_000).found == (7,)


@pytest.mark.parametrize(
    "accuracy",
    [
        [0.917, 0.828, 0.791, 0.839, 0.919, 0.997, 0.913, 0.857, 0.854, 0.860, 0.911],  # a dense network
        [1.00, 0.966, 0.935, 0.946, 0.955, 0.996, 0.941, 0.934, 0.964, 0.997, 0.992],  # a convolutional one
    ],
)
def test_measured_curves_have_one_transition_although_a_gap_may_score_higher(accuracy):
    (found,) = peaks.confusion_peaks(GRID, np.array(accuracy), 6000).found
    assert peaks.midpoints(GRID)[found] == 350


@pytest.mark.parametrize("resolution", [0.7, 1.5, 3])
def test_a_gap_in_the_grid_is_no_transition(resolution):
    points = np.array([1, 2, 3, 4, 5, 6, 14, 15, 16, 17, 18, 19.0])
    found = peaks.confusion_peaks(points, reader(points, resolution), 10_000)
    assert (found.found, found.gaps) == ((), (5,))


def test_a_broad_peak_is_not_pulled_onto_a_wide_step_beside_it():
    """A measured curve whose highest split, at 825, is the first of the wide steps."""
    points = np.union1d(np.arange(50.0, 1001, 50), np.arange(710, 800, 10))
    per_mille = [968, 945, 930, 918, 908, 902, 902, 907, 916, 932, 951, 960, 946, 921]
    per_mille += [892, 884, 869, 874, 870, 881, 908, 939, 944, 945, 926, 929, 964]
    (found,) = peaks.confusion_peaks(points, np.array(per_mille) / 1000, 201_600).found
    assert 770 < peaks.midpoints(points)[found] < 800


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_no_transition(seed):
    random, points = np.random.default_rng(seed), np.arange(20.0)
    for truth in (peaks.majority_baseline(20), reader(points, 4)):
        for frames in (200, 5000):
            assert not peaks.confusion_peaks(points, random.binomial(frames, truth) / frames, frames).found


def test_a_transition_at_the_edge_cannot_be_told_from_the_end_of_the_w():
    assert not peaks.confusion_peaks(np.arange(10.0), ideal_w(10, 1), 10_000).found


def test_the_probe_gives_the_middle_of_a_plateau_once():
    accuracy = np.array([0.5, 0.5, 1, 0.99, 1, 0.5, 0.55, 0.5, 0.5, 0.95, 0.5])
    assert peaks.probe_peaks(np.arange(11.0), accuracy, 1000) == pytest.approx([3, 9])


def test_the_probe_sees_a_peak_where_a_phase_is_itself_easy_to_read():
    fcc = np.array([0.777, 0.762, 1, 0.945, 0.92, 0.925, 0.919, 0.922])  # melting spheres, along the density
    assert peaks.probe_peaks(np.arange(8.0), fcc, 8000) == pytest.approx([2], abs=0.3)
    assert peaks.probe_peaks(np.arange(3.0), np.array([0.97, 1, 0.97]), 40) == []


def test_crossings_interpolate_and_skip_missing_values():
    assert peaks.crossings(np.arange(5.0), np.array([0, np.nan, 4, 4, 0]), 1) == [0.5, 3.75]


def sweep_entry(transition=8, count=20, seen=True):
    points = np.arange(1.0, count + 1)
    return Confusion.model_construct(
        label="a",
        where={},
        points=points,
        accuracy=ideal_w(count, transition),
        value=transition + 0.5,
        seen=seen,
    )


def curve(values):
    return MeasureCurve.model_construct(values=values)


def test_equation_3_is_the_mean_accuracy_at_the_predicted_splits():
    entries = [sweep_entry(8), sweep_entry(10), sweep_entry(15, seen=False)]
    result = evaluation.at_threshold(entries, [curve(np.arange(1.0, 21))] * 3, 8.2)
    assert result.score == pytest.approx((1 + 0.9) / 2)
    assert [transition.value for transition in result.transitions] == pytest.approx([8.2] * 3)


def test_the_ends_of_a_w_score_as_its_valleys():
    curves = [curve(np.arange(1.0, 21))]
    scores = [evaluation.at_threshold([sweep_entry()], curves, x).score for x in (1.5, 4.5, 14.5, 19.5)]
    assert scores == pytest.approx([0.8, 0.8, 0.7, 0.7])


def test_the_arm_of_a_w_does_not_outscore_a_transition_beside_it():
    entry = sweep_entry(3, count=8)
    entry = entry.model_copy(update={"accuracy": [0.998, 0.994, 0.99, 0.945, 0.89, 0.9, 0.95]})
    assert evaluation.envelope(entry)[:3] == pytest.approx(0.99)


def test_missing_and_repeated_crossings_are_reported_and_cannot_win():
    bump = np.where((np.arange(1, 21) > 8) & (np.arange(1, 21) < 12), 1.0, 0)
    for threshold, status, score in ((0.5, "repeated", 0.85), (2, "missing", 0.7)):
        result = evaluation.at_threshold([sweep_entry()], [curve(bump)], threshold)
        (transition,) = result.transitions
        assert (transition.status, transition.value) == (status, None)
        assert result.score == pytest.approx(score)


@pytest.mark.parametrize("log", [False, True])
def test_the_best_threshold_lies_between_the_values_at_the_transition(log):
    values = 2.0 ** -np.arange(20) + 1e-3
    best = evaluation.evaluate("a", "a", [sweep_entry()], [curve(values)], log).best
    assert best.score == 1
    assert values[8] <= best.range[0] < best.threshold < best.range[1] <= values[7]


def test_a_constant_criterion_has_no_score():
    assert evaluation.evaluate("a", "a", [sweep_entry()], [curve(np.ones(20))]).best is None


def test_sizes_agree_when_their_error_bars_meet():
    def family(f, values):
        return [
            Confusion.model_construct(where={"n": n, "f": f}, value=v, error=5)
            for n, v in zip((16, 36), values, strict=True)
        ]

    found = sizes.compare(family(0, (225, 235)) + family(4, (345, 365)) + family(8, (605, None)))
    assert [(entry.where["f"], entry.consistent) for entry in found] == [(0, True), (4, False), (8, False)]


@pytest.mark.parametrize("seed", range(10))
def test_folds_test_every_frame_once_and_keep_training_away_from_it(seed):
    random = np.random.default_rng(seed)
    point = np.repeat(np.arange(5), random.integers(1 + seed % 2 * 2, 8, 5) if seed else 1)
    frames = random.integers(10, 60, len(point))
    run, frame = np.repeat(np.arange(len(point)), frames), np.concatenate([np.arange(n) for n in frames])
    runs = [
        ArrayRun(np.zeros((n, 1, 2)), [1, 1], params={"x": x}) for x, n in zip(point, frames, strict=True)
    ]
    (sweep,) = sweeps_along(runs, "x")
    folds = sweep.folds(run, frame)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(run)))
    for fold in folds:
        train, test = (np.isin(np.arange(len(run)), rows) for rows in (fold.train, fold.test))
        assert set(point[run[train]]) == set(point[run[test]]) == set(range(5))
        for shared in set(run[train]) & set(run[test]):
            assert sweep.held_out == "time blocks"
            distance = np.abs(frame[train & (run == shared)][:, None] - frame[test & (run == shared)])
            assert distance.min() > TIME_GAP * frames[shared]


def test_a_peak_of_the_probe_that_one_of_two_folds_shows_is_doubtful():
    centres, peak, flat = np.arange(5.0), np.array([0.5, 0.5, 1, 0.5, 0.5]), np.full(5, 0.5)
    assert "only 1 of 2 held-out sets show 2.1" in probe.doubts(centres, [peak, flat], [2.1], 0.5)
    assert probe.doubts(centres, [peak, peak, flat], [2.1], 0.5) == ""


@pytest.mark.parametrize("levels", [1, 7, 54, 90, 120])
def test_evenly_spread_local_densities_give_a_flat_histogram(levels):
    density = (np.arange(3, 3 + levels) / 28.27).astype(np.float32)
    pdf, edges = pictures.density_histogram(density)
    assert pdf @ np.diff(edges) == pytest.approx(1) and edges[0] < density[0] <= density[-1] < edges[-1]
    assert pdf[:-1] == pytest.approx(pdf[0])
