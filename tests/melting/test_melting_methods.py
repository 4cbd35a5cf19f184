"""The paper's methods on images: confusion, the probe and the criterion, trained on made-up phases."""

import functools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from synthetic_phases import BOX, crystal, drop, gas, image_settings, stripe, sweep

import mlrun
from hpcsim.errors import DataError, InputError
from hpcsim.trajectory import ArrayRun
from mlrun import phases as melting
from mlrun.phases.criterion.saved import FOLDER

STORED = Path(__file__).parents[1] / "data/formats/v1/criterion"


def answers(model, *runs):
    return [mlrun.predict(model, run) for run in runs]


def only_sweep(runs, device, **changes):
    (entry,) = melting.learn(runs, image_settings(**changes), device=device).confusion
    return entry


def test_two_separable_phases_give_the_ideal_w(device):
    entry = only_sweep(sweep([gas] * 8 + [crystal] * 12), device)
    assert [entry.accuracy[split - 1] for split in (8, 4, 14)] == pytest.approx([1, 0.8, 0.7], abs=0.025)
    assert [entry.baseline[split - 1] for split in (8, 4, 14)] == pytest.approx([0.6, 0.8, 0.7])
    assert (entry.x, entry.error, entry.suggest) == (8.5, 0.5, [8.5])
    assert (entry.held_out, entry.converged, entry.paper) == ("replicas", True, None)


def test_one_training_per_split_finds_the_same_peak(device):
    entry = only_sweep(sweep([gas] * 2 + [crystal] * 3, frames=80), device, training="per-split")
    assert entry.value == 2.5
    assert entry.accuracy == pytest.approx([0.8, 1, 0.8, 0.8], abs=0.05)


@pytest.mark.parametrize("phase", [gas, crystal])
def test_identical_distributions_have_no_transition(phase, device):
    result = melting.learn(sweep([phase] * 10), image_settings(criterion=True), device=device)
    (entry,) = result.confusion
    assert entry.x is None and entry.summary.startswith("no transition found")
    assert entry.accuracy == pytest.approx(entry.baseline, abs=0.06)
    assert result.criterion is None and "No criterion" in result.notes[0]


def test_frozen_runs_do_not_leak_their_labels(device):
    def frozen(random, frames):
        return np.repeat(gas(random, 1), frames, axis=0)

    entry = only_sweep(sweep([frozen] * 4, frames=10, replicas=40), device, epochs=4)
    # 160 independent configurations: a standard error of at most 0.04.
    assert entry.accuracy[1] == pytest.approx(0.5, abs=0.14)
    assert entry.value is None


def test_replicas_that_disagree_widen_the_error(device):
    runs = sweep([gas] * 3 + [crystal] * 7, replicas=2) + sweep([gas] * 6 + [crystal] * 4, replicas=1, seed=1)
    entry = only_sweep(runs, device)
    assert sorted(fold.value for fold in entry.folds) == [3.5, 3.5, 6.5]
    assert (entry.value, entry.error) == (3.5, pytest.approx(np.sqrt(3)))


def test_a_peak_between_two_crystals_is_not_a_transition(device):
    column, row = np.divmod(np.arange(56), 8)  # 7 by 8 rows fit a square within 1%, either way round
    sites, random = np.column_stack([column + row % 2 / 2, row * 7 / 8]), np.random.default_rng(0)
    runs = [
        ArrayRun(
            ((sites[:, ::-1] if x > 3 else sites) + random.normal(0, 0.05, (40, 56, 2))) % 7,
            [7, 7],
            params={"x": x},
            replica=replica,
        )
        for x in range(1, 7)
        for replica in range(2)
    ]
    result = melting.learn(runs, image_settings(criterion=True, pixels=20), device=device)
    (entry,) = result.confusion
    assert entry.accuracy[2] > 0.95 and entry.value is None and "a crystal's angle" in entry.summary
    assert result.criterion is None and "confusion on images" in result.notes[0]


def test_one_run_a_point_is_split_in_time_and_labelled_so(device):
    entry = only_sweep(sweep([gas] * 3 + [crystal] * 4, frames=90, replicas=1), device)
    assert (entry.value, entry.held_out) == (3.5, "time blocks")
    assert "blocks of time" in entry.summary


def test_a_run_that_melts_while_sampled_is_not_converged(device):
    def melts_late(random, frames):
        return np.concatenate([crystal(random, frames * 3 // 4), gas(random, frames // 4)])

    entry = only_sweep(sweep([gas] * 3 + [melts_late] + [crystal] * 4, frames=80), device)
    assert not entry.converged and "NOT CONVERGED" in entry.summary
    assert entry.drifting == ["x=4 #0", "x=4 #1"]


@pytest.mark.parametrize(
    ("late", "converged"), [(gas, False), (functools.partial(crystal, jitter=0.07), True)]
)
def test_a_lone_drifting_run_counts_only_if_it_changes_phase(late, converged, device):
    def drifts(random, frames):
        return np.concatenate([crystal(random, frames // 2), late(random, frames // 2)])

    runs = sweep([gas] * 3 + [crystal] * 4, frames=60)
    runs[6] = sweep([drifts], points=[4], frames=60, replicas=1)[0]
    entry = only_sweep(runs, device)
    assert (entry.value, entry.drifting, entry.converged) == (3.5, ["x=4 #0"], converged)


def test_the_probe_finds_both_transitions_of_three_phases(device):
    runs = sweep([gas] * 4 + [stripe] * 4 + [crystal] * 4, frames=100)
    (probe,) = melting.learn(runs, image_settings(probe=True), device=device).probe
    assert [found.value for found in probe.transitions] == pytest.approx([4.5, 8.5], abs=0.25)
    assert np.delete(probe.accuracy, [3, 7]) == pytest.approx(0.5, abs=0.1)


def test_the_probe_names_a_transition_that_it_cannot_see(device):
    runs = sweep(
        [gas] * 4 + [crystal] * 4, [1, 2, 3, 4, 7, 8, 9, 10], frames=12
    )  # No interval spans the gap.
    (probe,) = melting.learn(runs, image_settings(probe=True, epochs=1), device=device).probe
    assert "no peak at the transition that order shows at 5" in probe.summary


def test_open_windows_with_absent_particles_are_learnt(device):
    random, runs = np.random.default_rng(2), []
    for run in sweep([gas] * 3 + [crystal] * 3):
        positions = np.where(random.random((run.frames, run.n, 1)) < 0.05, np.nan, run.positions[:])
        runs.append(ArrayRun(positions, BOX, params=run.params, replica=run.replica, periodic=False))
    assert only_sweep(runs, device).value == 3.5


@pytest.fixture(scope="module")
def learnt(tmp_path_factory, device):
    out = tmp_path_factory.mktemp("criterion")
    runs = [run for f in range(3) for run in sweep([gas] * (2 + f) + [crystal] * (5 - f), seed=f, f=f)]
    chosen = image_settings(
        criterion=True, unseen={"f": [1]}, compare=["psi6", "defects"], phases=["gas", "solid"]
    )
    return out / FOLDER, melting.learn(runs, chosen, out, device)


def test_the_criterion_finds_the_transition_of_an_unseen_sweep(learnt):
    _, result = learnt
    curves = result.criterion.curves
    assert [curve.seen for curve in curves] == [True, False, True]
    assert [curve.value for curve in curves] == pytest.approx([2.5, 3.5, 4.5], abs=0.1)
    assert result.criterion.frames == 2 * 7 * 2 * 40
    assert result.across == "f"


def test_good_empirical_criteria_reach_the_ceiling(learnt):
    _, result = learnt
    assert [entry.best.score for entry in result.evaluation] == pytest.approx([result.ceiling] * 2)


def test_the_saved_criterion_classifies_other_frames(learnt, device):
    low, high = answers(learnt[0], *sweep([gas, crystal], replicas=1, seed=9))
    assert (
        np.nanmean(low.probability) < 0.05
        and high.probability.mean() > 0.95
        and low.out_of_domain.mean() < 0.1
    )
    assert "a frame is solid" in high.summary[0] and not high.out_of_domain.any()


def test_frames_unlike_the_training_data_get_no_answer(learnt, device):
    frames = crystal(np.random.default_rng(0), 3) % BOX
    unlike = {
        "particles": ArrayRun(frames[:, :30], BOX),
        "aspect": ArrayRun(frames * [2, 1], BOX * [2, 1]),
        "periodic": ArrayRun(frames, BOX, periodic=False),
        "turned": ArrayRun(frames[:, :, ::-1] * BOX / BOX[::-1], BOX),
    }
    for word, answer in zip(unlike, answers(learnt[0], *unlike.values()), strict=True):
        assert word in answer.summary[1] and np.isnan(answer.probability).all()


def test_a_criterion_that_new_results_do_not_support_is_set_aside(tmp_path, device):
    shutil.copytree(STORED, tmp_path / FOLDER)
    runs = sweep([gas] * 4)
    notes = melting.learn(runs, image_settings(epochs=1), tmp_path, device).notes
    assert "earlier call" in notes[-1] and (tmp_path / FOLDER).is_dir()
    notes = melting.learn(runs, image_settings(epochs=1, criterion=True), tmp_path, device).notes
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["criterion-earlier-1"]
    assert "criterion-earlier-1" in notes[-1]


def test_a_criterion_of_format_1_still_opens(device):
    low, high = answers(STORED, *sweep([gas, crystal], replicas=1, seed=9))
    assert (
        np.nanmean(low.probability) < 0.1 and high.probability.mean() > 0.9 and low.out_of_domain.mean() < 0.1
    )


def test_a_criterion_on_images_never_calls_a_crystal_a_gas(device):
    sites = np.indices((9, 4)).reshape(2, -1).T * BOX / [9, 4]  # other Bragg peaks
    frames = sites + np.random.default_rng(0).normal(0, 0.04, (10, 36, 2))
    (answer,) = answers(STORED, ArrayRun(frames % BOX, BOX))
    assert "does not recognise" in answer.summary[1] and answer.out_of_domain.all()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "format 3"), ({"key": "other"}, "another model"), ({"network": {}}, "damaged")],
)
def test_a_newer_or_damaged_criterion_is_refused(change, message, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.json").write_text(json.dumps(json.loads((STORED / "model.json").read_text()) | change))
    with pytest.raises(DataError, match=message):
        answers(tmp_path, *sweep([gas]))


def test_alexnet_trains_and_shows_three_layers(device):
    runs = sweep([gas] * 2 + [drop] * 2, frames=16)
    chosen = image_settings(network="alexnet", pixels=63, hidden=[64], epochs=5, batch=16, learning_rate=2e-4)
    result = melting.learn(runs, chosen, device=device)
    assert result.confusion[0].accuracy[1] > 0.8
    shapes = [(entry.value, entry.layer, np.shape(entry.image)) for entry in result.feature_maps]
    assert shapes == [(x, *layer) for x in (1, 4) for layer in ((1, (15, 15)), (2, (7, 7)), (3, (3, 3)))]


@pytest.mark.parametrize(
    ("runs", "changes", "message"),
    [
        (sweep([gas]), {}, "only one class"),
        (sweep([gas] * 3), {}, "4 or more values of x"),
        (sweep([gas] * 5, frames=2), {}, "has 4 frames"),
        (sweep([gas] * 5), {"along": "gamma"}, "not swept"),
        (sweep([gas] * 5), {"unseen": {"f": [5]}}, "no such sweep"),
        (sweep([gas] * 5, f=1) + sweep([gas] * 5, f=2), {"unseen": {"f": [1, 2]}}, "every sweep"),
        (sweep([gas] * 4, frames=1, replicas=10) + sweep([gas], [5], replicas=1), {}, "x = 5 has one run"),
        (sweep([gas] * 5), {"hidden": [10**12] * 2}, "hidden.* 1000000"),
        (sweep([gas] * 5), {"probe": True, "probe_resolution": 9}, "probe_resolution"),
        (sweep([gas] * 5), {"pixels": 4096, "hidden": [100_000]}, "GB is free"),
        (sweep([gas] * 5), {"network": "alexnet"}, "AlexNet needs 63"),
        (sweep([gas] * 5), {"learning_rate": 1e30}, "diverged"),
        ([ArrayRun(np.zeros((1, 1, 3)), [1, 1, 1])], {}, "is 3D"),
    ],
)
def test_what_cannot_be_learnt_is_refused_with_the_reason(runs, changes, message, device):
    with pytest.raises(InputError, match=message):
        melting.learn(runs, image_settings(**changes), device=device)
