import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import launch
import made_up_mixtures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_mixtures import learn, made_up

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.parallel import World
from hpcsim.sweep import Unfinished
from hpcsim.trajectory import ArrayRun
from mlrun import activity as mixture
from mlrun import report, results
from mlrun.activity import motion, splitting
from mlrun.activity.extraction import Rows
from mlrun.activity.metrics import HeldOutAnswers
from mlrun.activity.settings import Setting
from mlrun.data import stopping
from mlrun.learners.trees import validation
from mlrun.results.mixture import Mixture

STORED = Path(__file__).parents[1] / "data/formats/v1/mixture-results"


def rows_of(active, run, particle):
    return Rows(np.zeros((len(active), 1)), active, run, np.arange(len(active)), particle)


def entry(rows, **wanted):
    (found,) = (row for row in rows if all(getattr(row, key) == value for key, value in wanted.items()))
    return found


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    out = tmp_path_factory.mktemp("learned")
    runs = [made_up(seed, shift) for shift in (0.0, 0.08, 0.3) for seed in range(4)]
    features = ["neighborhood", "voronoi+shells", "pseudo-static"]
    only = {"voronoi+shells": [{"f": 30}], "neighborhood": [{"f": 30}], "pseudo-static": [{"f": 8}]}
    return learn(runs, out, features=features, only=only, windows=[4, 24, 50], baseline=None, folds=2), out


def test_accuracy_follows_the_signal(learned):
    none, weak, strong = (entry(learned[0].accuracy, f=f, features="voronoi") for f in (0, 8, 30))
    assert abs(none.accuracy - 0.5) < 3 * none.error < 0.1
    assert 0.55 < weak.accuracy < 0.8 and strong.accuracy > 0.95
    assert strong.active_fraction == 16 / 256 and strong.rows == 2 * 24 * 32


def test_more_frames_reveal_what_one_snapshot_hides(learned):
    curve = {row.frames: row.accuracy for row in learned[0].pseudo_static}
    assert list(curve) == [1, 4, 24] and curve[1] < curve[4] < curve[24] and curve[24] > 0.9
    assert entry(learned[0].accuracy, features="pseudo-static").frames == 24
    assert "no run has the 50 frames" in learned[0].notes[0]


def test_shap_and_typical_cells_show_the_planted_offset(learned):
    found = learned[0]
    assert found.shap.label.startswith("f = 30") and found.shap.features[0] == "centroid_offset"
    offsets = {kind: [cell.offset for cell in getattr(found.cells, kind)] for kind in ("active", "passive")}
    assert min(offsets["active"]) > 2 * max(offsets["passive"])
    for cell in found.cells.active:  # The drawn polygon has the stated centroid.
        (x, y), (u, v) = np.transpose(cell.vertices), np.roll(cell.vertices, -1, axis=0).T
        cross = x * v - u * y
        centroid = np.array([(x + u) @ cross, (y + v) @ cross]) / (3 * cross.sum())
        assert centroid == pytest.approx([-cell.offset, 0], abs=1e-3)


def test_msd_of_both_kinds(learned):
    curve = entry(learned[0].msd, f=30)
    assert np.mean(curve.passive) == pytest.approx(4 * 0.05**2, rel=0.05)
    assert np.mean(curve.active) == pytest.approx(4 * 0.05**2 + 2 * 0.3**2, rel=0.08)


def test_transfer_baseline_and_gains(learned):
    found, out = learned
    own = entry(found.accuracy, f=30, features="voronoi").accuracy
    assert entry(found.transfer, f=30).accuracy == own == found.baseline[0].trees
    assert entry(found.transfer, f=0).accuracy == pytest.approx(0.5, abs=0.01)
    assert found.baseline[0].accuracy > 0.95
    for gain in found.gains:
        richer = entry(found.accuracy, features=gain.features).accuracy
        assert gain.gain == pytest.approx(richer - own) and gain.wins == (gain.gain > gain.error)
    assert len(found.gains) == 2
    assert all((out / "models" / row.model / "model.json").is_file() for row in found.accuracy)


@pytest.mark.parametrize(("replicas", "split"), [(4, "runs"), (1, "particles")])
def test_frozen_runs_with_random_labels_score_one_half(replicas, split, tmp_path):
    runs = [made_up(seed, 0, frames=40, actives=128, frozen=True) for seed in range(replicas)]
    found = learn(runs, tmp_path, leaves=31, rows=8000)
    row = found.accuracy[0]
    assert row.split == split and bool(found.notes) == (split == "particles")
    # Each particle's frames are one observation, and the error must know it.
    assert row.error > 0.5 * 0.5 / np.sqrt(256 * replicas)
    assert abs(row.accuracy - 0.5) < 3 * 0.5 / np.sqrt(256 * replicas)


@given(st.integers(1, 30), st.integers(1, 12), st.integers(3, 9))
def test_folds_keep_runs_or_particles_apart(runs, most, actives):
    run, _, particle = (axis.ravel() for axis in np.indices((runs, 2, 2 * actives)))
    rows = rows_of(particle < actives, run, particle)
    split = splitting.split_rows(rows, most)
    assert split.kind == ("runs" if runs >= 3 else "particles") and 1 <= len(split.folds) <= most
    for fold in split.folds:
        parts = [
            set((run if runs >= 3 else particle)[part]) for part in (fold.train, fold.validate, fold.test)
        ]
        assert all(parts) and sum(map(len, parts)) == len(set().union(*parts))
    tested = np.concatenate([fold.test for fold in split.folds])
    assert len(set(tested)) == len(tested)


def test_precision_is_given_at_the_true_base_rate():
    index = np.arange(200)
    active, wrong = index < 100, index % 20 == 0
    scores = HeldOutAnswers(rows_of(active, index % 3, index), index % 3, (active != wrong) * 1.0).scores(
        0.008
    )
    assert scores.accuracy == scores.sensitivity == scores.specificity == pytest.approx(0.95)
    assert scores.precision == pytest.approx(0.133, abs=5e-4)


def test_a_perfect_score_on_few_particles_promises_little():
    index = np.arange(64)
    active = index < 32
    scores = HeldOutAnswers(rows_of(active, index % 4, index), index % 4, active * 1.0).scores(0.008)
    assert scores.accuracy == 1 and scores.error > 0.01 and scores.precision < 0.25


def test_seven_right_of_ten():
    index = np.arange(10)
    active = index % 2 == 0
    scores = HeldOutAnswers(
        rows_of(active, index % 3, index), index % 3, (active == (index < 7)) * 1.0
    ).scores(0.5)
    assert (scores.accuracy, scores.rows) == (pytest.approx(0.7), 10)


def test_the_error_matches_the_scatter_when_rows_repeat():
    rng, found = np.random.default_rng(0), []
    run, particle, _ = (axis.ravel() for axis in np.indices((4, 40, 10)))
    rows = rows_of(particle < 20, run, particle)
    for _ in range(300):
        right = np.repeat(rng.random(160) < 0.8, 10)
        scores = HeldOutAnswers(rows, run, (rows.active == right) * 1.0).scores(0.5)
        found.append((scores.accuracy, scores.error))
    accuracy, error = np.transpose(found)
    assert 0.9 < error.mean() / accuracy.std() < 1.35  # The larger of two estimates errs on the safe side.


@pytest.mark.parametrize(
    ("keywords", "changes", "message"),
    [
        ({"actives": 0}, {}, "one class only"),
        ({"actives": 256}, {}, "one class only"),
        ({"active": None}, {}, "do not say which"),
        ({"actives": 2}, {}, "too few rows"),
        ({}, {"baseline": [{"force": 1}]}, "no parameter 'force'"),
    ],
)
def test_what_cannot_be_learned_is_refused(keywords, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        learn([made_up(0, **keywords)], tmp_path, **changes)


def test_species_that_give_the_answer_away_are_not_learned_from(tmp_path):
    runs = [made_up(seed, 0) for seed in range(3)]
    for run in runs:
        run.types = run.active.astype(np.int32)
    with pytest.raises(InputError, match="species=false"):
        learn(runs, tmp_path)
    (row,) = learn(runs, tmp_path, species=False).accuracy
    assert row.features == "voronoi-no-species" and abs(row.accuracy - 0.5) < 0.05


def test_other_parameters_make_variants_with_safe_names(tmp_path):
    labels = [
        {"f": 1, "dish": "a"},
        {"f": 2, "dish": "a"},
        {"f": 1, "dish": "../b"},
        {"f": 1, "dish": "..?b"},
    ]
    runs = [made_up(0, frames=4, params=params) for params in labels] + [made_up(1, actives=0)]
    found = learn(runs, tmp_path, trees=1, folds=1, species=False)
    assert [setting.variant for setting in found.settings] == ["dish = ../b", "dish = ..?b", "", ""]
    assert len(list((tmp_path / "models").glob("*/model.json"))) == 4
    assert "run 1" in found.notes[0]


def test_a_setting_that_still_ages_is_named(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 3, 60))
    runs = [
        made_up(
            k, frames=60, params={"f": f}, observables={"energy": noise[f, k] - 2 - f * np.linspace(0, 1, 60)}
        )
        for f in (0, 1)
        for k in range(3)
    ]
    found = learn(runs, tmp_path, trees=1, folds=1, rows=200)
    assert [setting.drifting for setting in found.settings] == [0, 3]
    assert [setting.steady for setting in found.settings] == [True, False]
    assert found.notes[0].endswith("`equilibrate`): f = 1, active_fraction = 0.0625.")


def test_ageing_that_no_single_run_shows_is_found_and_noise_seldom_is():
    rng, run = np.random.default_rng(1), made_up(0, frames=60)

    def judged(fall):
        energies = rng.normal(-2, 0.02, (8, 60)) - fall * np.linspace(0, 1, 60)
        runs = [
            ArrayRun(run.positions[:, :9], run.box, observables={"energy": e, "psi6": 0 * e})
            for e in energies
        ]
        return motion.steadiness(Setting(0, runs, {}, 0.1, ""), "cpu")

    slow, none = [judged(0.025) for _ in range(20)], [judged(0) for _ in range(100)]
    assert all(found.drifting <= 4 for found in slow) and sum(found.steady for found in slow) <= 1
    assert np.mean([found.energy_change for found in slow]) == pytest.approx(-0.025 * 40 / 59, abs=0.002)
    assert sum(not found.steady for found in none) <= 4  # 1 is expected


def test_only_the_settings_named_are_calibrated_for_cameras(tmp_path):
    runs = [made_up(seed, shift, frames=20) for shift in (0.1, 0.2) for seed in range(3)]
    found = learn(runs, tmp_path, trees=2, folds=1, cameras=[{"f": 20}])
    calibrated = {path.parent.name for path in tmp_path.glob("models/*/calibration.json")}
    assert calibrated == {row.model for row in found.accuracy if row.f == 20} and not found.notes
    assert len(list(tmp_path.glob("models/*/trees.txt"))) == 4


def test_learning_says_what_it_is_doing(tmp_path, capsys):
    learn([made_up(seed, 0.3) for seed in range(3)], tmp_path, features=["voronoi"], folds=1)
    printed = capsys.readouterr()
    assert "extracting features" in printed.err and "training trees" in printed.err and not printed.out


def test_learning_again_trains_nothing_until_a_setting_changes(tmp_path, monkeypatch):
    runs = [made_up(seed, frames=6) for seed in range(3)]
    first = learn(runs, tmp_path)
    monkeypatch.setattr(validation, "fit", None)
    assert learn(runs, tmp_path) == first
    with pytest.raises(TypeError, match="not callable"):
        learn(runs, tmp_path, leaves=7)


def test_threads_change_no_result(tmp_path, monkeypatch):
    runs, found = [made_up(seed, shift, frames=6) for shift in (0.1, 0.2) for seed in range(3)], []
    for threads in (1, 3):
        monkeypatch.setattr(parallel, "world", partial(World, threads=threads))
        found.append(learn(runs, tmp_path / str(threads)))
    assert found[0] == found[1]


def test_turns_that_are_warned_at_once_each_save_something_and_end_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "world", World)
    runs, kept, found = [made_up(seed, frames=6) for seed in range(3)], [], None
    while found is None and len(kept) < 30:
        with stopping.listening(), suppress(Unfinished):
            signal.raise_signal(signal.SIGUSR1)
            found = learn(runs, tmp_path / "turns")
        kept.append(len(list(tmp_path.glob("turns/cache/mixture/*.npz"))))
    assert kept[:-1] == list(range(1, 3 + 2 * 3 + 1 + 1))  # runs, folds of two sets, and the calibration
    assert found == learn(runs, tmp_path / "unbroken")


def test_sigterm_does_not_wait_for_progress(tmp_path):
    with stopping.listening(), pytest.raises(Unfinished, match="Stopped by SIGTERM"):
        signal.raise_signal(signal.SIGTERM)
        learn([made_up(seed, frames=6) for seed in range(3)], tmp_path)


@pytest.mark.parametrize(("ranks", "models"), [(2, "whole"), (4, "shared")])
def test_ranks_agree_with_one_process(ranks, models, tmp_path):
    alone = made_up_mixtures.three_uneven_runs(tmp_path / "alone")
    done = launch.run(ranks, made_up_mixtures.__file__, tmp_path / "ranks", models)
    assert done.returncode == 0, done.stderr
    shared = Mixture.model_validate_json(done.stdout)
    for one, many in zip(alone.accuracy, shared.accuracy, strict=True):
        assert many.rows == one.rows == 240 * 32
        assert many.accuracy == pytest.approx(one.accuracy, abs=0.01) and 0.7 < one.accuracy < 0.95
    assert shared == alone or models == "shared"
    assert shared.msd == alone.msd and len(shared.transfer) == 1


STUDY = """
[model]
kind = "kob-andersen"
n = 500
f = 100
active_fraction = 0.008
[run]
replicas = 4
equilibrate = 1.0
frames = 100
frame_interval = 0.04
[mixture]
features = ["voronoi", "neighborhood"]
trees = 60
references = []
baseline = []
"""


def test_a_simulated_mixture_shows_its_wake_and_needs_no_torch(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    program = (
        "import sys, mlrun; mlrun.run('study.toml', 'out'); assert not {'torch', 'mpi4py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=launch.environment(), check=True)
    found = Mixture(**results.read(tmp_path / "out")["mixture"])
    assert entry(found.accuracy, features="voronoi").accuracy > 0.8
    # The centroid offset and the nearest neighbour are close, and so short a study can rank either first.
    assert "centroid_offset" in found.shap.features[:3] and found.gains[0].wins
    assert found.msd[0].active[-1] > 10 * found.msd[0].passive[-1]
    assert "centroid" in (tmp_path / "out" / "report.html").read_text()


def test_stored_results_of_format_1_still_open(tmp_path):
    found = Mixture(**results.read(STORED)["mixture"])
    assert (found.accuracy[0].f, found.accuracy[0].active_fraction) == (100, 0.008)
    assert f"{found.accuracy[0].accuracy:.3f}" in mixture.summary(found)[1]
    shutil.copy(STORED / "results.json", tmp_path)
    assert f"{found.accuracy[0].accuracy:.3f}" in report.write(tmp_path).read_text()


def test_stored_results_of_format_2_still_open(tmp_path):
    shutil.copy(STORED.parents[1] / "v2/mixture-results/results.json", tmp_path)
    found = Mixture(**results.read(tmp_path)["mixture"])
    assert (found.accuracy[0].f, found.accuracy[0].active_fraction) == (60, 0.1)
    assert f"{found.accuracy[0].accuracy:.3f}" in report.write(tmp_path).read_text()


def test_models_of_an_earlier_call_and_names_that_match_nothing_are_noted(tmp_path):
    runs = [made_up(seed, frames=4) for seed in range(3)]
    (uncalibrated,) = learn(runs, tmp_path, trees=2, folds=1).notes
    assert uncalibrated.startswith("Not calibrated for cameras")
    unmatched, _, earlier = learn(runs, tmp_path, trees=2, folds=1, species=False, transfer=[{"f": 7}]).notes
    assert "matches transfer" in unmatched and "earlier call" in earlier and "voronoi-f25" in earlier
