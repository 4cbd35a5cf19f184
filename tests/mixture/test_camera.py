"""`predict` on what cameras deliver.

data/camera/model is `mixture-quick`'s voronoi-no-species-f100-fraction0.008. samples.npz holds four frames
each, 0.5 apart, of other runs at f = 100, as fractions of the box in 16 bits. field*.csv are a crop of a run
with 10% active particles, at 10 pixels a diameter.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hpcsim
import mlrun
from hpcsim import structure, study
from hpcsim.errors import DataError
from hpcsim.trajectory import ArrayRun
from mlrun import activity
from mlrun.activity import assessment, references, statistics
from mlrun.activity.movie import Footage, detections_in
from mlrun.representations.surroundings import field

DATA = Path(__file__).parents[1] / "data/camera"
MODEL = DATA / "model"
FRACTIONS = {"passive": 0, "hot": 0, "rare": 0.008, "tenth": 0.1, "fifth": 0.2}  # hot is passive at T = 1.5
ORDINARY = {
    "clean": {},
    "noise": {"noise": 0.03},
    "pixels": {"pixel": 0.1},
    "missed": {"missed": 0.05},
    "round": {"shape": "disc"},
    "all": {"noise": 0.03, "pixel": 0.1, "missed": 0.05, "shape": "disc"},
}


def sample(name):
    with np.load(DATA / "samples.npz") as file:
        box = file["box"]
        return ArrayRun(file[name] / 2**16 * box, box, active=file[f"{name}_active"])


def filmed(name, noise=0.0, pixel=0.0, missed=0.0, shape="square"):
    run, rng = sample(name), np.random.default_rng(1)
    centred = run.positions[:] - run.box / 2
    radius = np.linalg.norm(centred, axis=2)
    outside = {
        "square": radius < 0,
        "disc": radius > 14,
        "ring": (radius > 14) | (radius < 5),
        "L": (centred > 0).all(axis=2),
    }[shape]
    positions = run.positions[:] + 1 + rng.normal(0, noise, centred.shape)
    positions = np.round(positions / pixel) * pixel if pixel else positions
    positions[outside | (rng.random(outside.shape) < missed)] = np.nan
    return ArrayRun(10 * positions, 10 * (run.box + 2), active=run.active, periodic=False)


def called(prediction, run):
    """Whether each answered particle is called active, and whether it is."""
    answered = ~np.isnan(prediction.probability)
    return prediction.probability[answered] > 0.5, run.active[prediction["particle"][answered]]


@pytest.mark.parametrize("camera", ORDINARY)
@pytest.mark.parametrize(("name", "odds"), [("rare", 0.5), ("tenth", 0.5), ("fifth", None)])
def test_ordinary_cameras_are_answered_and_the_stated_rates_hold(camera, name, odds):
    run = filmed(name, **ORDINARY[camera])
    prediction = mlrun.predict(MODEL, run, active_fraction=odds)
    (found,), (calls, active) = prediction.samples, called(prediction, run)
    assert prediction.out_of_domain.mean() < 0.01 and len(calls) > 0.7 * len(prediction.probability)
    assert calls[~active].mean() == pytest.approx(found.false_positive_rate, abs=0.05)
    assert found.interval[0] < FRACTIONS[name] < found.interval[1]
    if odds:  # The calls are worth something.
        assert calls[active].mean() > calls[~active].mean() + 0.2


@pytest.mark.parametrize("camera", ["clean", "all"])
@pytest.mark.parametrize("name", ["passive", "hot"])
def test_a_passive_control_does_not_come_out_active(name, camera):
    prediction = mlrun.predict(MODEL, filmed(name, **ORDINARY[camera]))
    low, high = prediction.samples[0].interval
    assert low == 0 and high < 0.06 and np.mean(prediction.probability > 0.5) < 0.001
    assert "no active particle" in " ".join(prediction.summary)


@pytest.mark.parametrize(
    ("camera", "reason"),
    [
        ({"noise": 0.07}, "positions seem to be off"),
        ({"pixel": 0.25}, "positions seem to be off"),
        ({"missed": 0.12}, "seem to be missed"),
    ],
)
@pytest.mark.parametrize("name", ["passive", "tenth"])
def test_worse_data_is_refused(name, camera, reason):
    prediction = mlrun.predict(MODEL, filmed(name, **camera))
    assert prediction.out_of_domain.all() and not prediction.samples and reason in prediction.summary[-1]


@pytest.mark.parametrize("kind", ["gas", "crystal"])
def test_other_systems_are_refused(kind):
    rng = np.random.default_rng(0)
    row, column = np.divmod(np.arange(900), 30)
    crystal = np.stack([column + row % 2 / 2, row * 0.75**0.5], axis=1) + rng.normal(1, 0.04, (900, 2))
    positions = crystal if kind == "crystal" else rng.uniform(0, 30, (900, 2))
    assert mlrun.predict(MODEL, ArrayRun(positions[None], [33, 33], periodic=False)).out_of_domain.all()


def test_one_blurred_frame_is_refused_alone():
    positions = filmed("rare").positions[:]
    positions[2] = filmed("rare", noise=0.08).positions[2]
    prediction = mlrun.predict(MODEL, ArrayRun(positions, [310, 310], periodic=False))
    refused = [prediction.out_of_domain[prediction["frame"] == k].all() for k in range(4)]
    assert refused == [False, False, True, False]


def test_the_estimated_fraction_sets_the_odds_unless_one_is_given():
    run = sample("rare")
    default, even = mlrun.predict(MODEL, run), mlrun.predict(MODEL, run, active_fraction=0.5)
    share = default.samples[0].active_fraction
    assert default.samples[0].assumed == share == pytest.approx(0.008, abs=0.005)
    expected = even.probability * share / (even.probability * share + (1 - even.probability) * (1 - share))
    np.testing.assert_allclose(default.probability, expected, atol=1e-3)
    assert np.nansum(default.probability) == pytest.approx(4 * run.active.sum(), rel=0.6)
    assert even.samples[0].precision < 0.15 and np.mean(default.probability > 0.5) < 0.008


def test_an_estimate_of_no_active_particle_is_still_an_estimate(monkeypatch):
    def none_active(conditions, summary):
        found = estimate(conditions, summary)
        return replace(found, values={**found.values, "fraction": 0.0})

    estimate = assessment._estimate
    monkeypatch.setattr(assessment, "_estimate", none_active)
    (found,) = mlrun.predict(MODEL, sample("passive")).samples
    assert found.active_fraction == 0 and found.assumed < 0.001


def test_one_stray_detection_changes_nothing_else():
    clean, stray = (mlrun.predict(MODEL, DATA / f"{name}.csv") for name in ("field", "field-one-stray"))
    assert np.array_equal(stray["edge"], [*clean["edge"], True])
    np.testing.assert_allclose(stray.probability[:-1], clean.probability, atol=1e-3)


def test_whole_pixels_give_about_the_same_answer():
    clean, pixels = (mlrun.predict(MODEL, DATA / f"{name}.csv") for name in ("field", "field-whole-pixels"))
    assert not pixels.out_of_domain.any() and np.mean(clean["edge"] == pixels["edge"]) > 0.97
    assert np.nanmean(np.abs(pixels.probability - clean.probability)) < 0.05
    assert pixels.samples[0].interval[0] < 0.1 < pixels.samples[0].interval[1]


def test_repeated_and_far_detections_and_nearly_empty_frames_get_no_answer():
    positions = filmed("rare").positions[:]
    positions[0, 1], positions[0, 2] = positions[0, 0], 1e7
    positions[1, 2:] = positions[2] = np.nan
    prediction = mlrun.predict(MODEL, ArrayRun(positions, [2e7, 2e7], periodic=False))
    answered = ~np.isnan(prediction.probability)
    assert not answered[1:3].any() and set(prediction["frame"][answered]) == {0, 3}
    # Left in, a far detection would stretch the tessellation's grid until all others share one bin.
    assert np.flatnonzero(np.isnan(field.without_strays(positions[0])[:, 0])).tolist() == [1, 2]


@pytest.mark.parametrize("shape", ["square", "disc", "ring", "L"])
def test_inner_cells_are_those_of_the_whole_sample_in_any_field(shape):
    whole, part = sample("fifth"), filmed("fifth", shape=shape)
    movie = Footage([detections_in(part, 0)], False, "cpu")
    areas = structure.voronoi(whole.positions[0], whole.box)["volume"][movie.track[movie.inner]]
    found = movie.cells[movie.inner, 1] / (10 * movie.describer.scale) ** 2
    assert movie.inner.mean() > 0.6 and found == pytest.approx(areas, rel=1e-4)


def test_frames_that_repeat_narrow_no_interval():
    run = filmed("tenth")
    once, often = (
        mlrun.predict(MODEL, ArrayRun(run.positions[[0] * count], run.box, periodic=False))
        for count in (1, 9)
    )
    assert often.samples[0].interval == once.samples[0].interval
    independent = np.random.default_rng(0).normal(size=(40, 16, 1))
    assert statistics.independent_frames(list(independent)) > 20


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_faulty_calibration_is_noticed(fault, tmp_path):
    path = shutil.copytree(MODEL, tmp_path / "model") / "calibration.json"
    path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    if fault == "missing":
        path.unlink()
    with pytest.raises(DataError, match=f"calibration.json is {fault}"):
        mlrun.predict(path.parent, sample("rare"))


STUDY = """
[model]
kind = "kob-andersen"
n = 200
active_fraction = 0.1
[run]
replicas = 3
equilibrate = 1.0
frames = 12
frame_interval = 0.03
[mixture]
features = ["voronoi"]
species = false
folds = 1
trees = 10
baseline = []
"""


def test_a_study_at_one_fraction_gives_a_model_that_tells_others_apart(tmp_path, monkeypatch):
    for name, value in {"PARTICLES": 200, "FRAMES": 20, "TEMPERATURES": (0.75, 2, 3.5)}.items():
        monkeypatch.setattr(references, name, value)
    dataset = hpcsim.simulate(study.parse(STUDY), tmp_path, quiet=True)
    model = tmp_path / "models" / activity.learn(dataset, dataset.study.mixture, tmp_path).accuracy[0].model
    active, control = (mlrun.predict(model, run).samples[0] for run in (dataset[0], sample("hot")))
    assert 0 < active.interval[0] < 0.1 < active.interval[1]
    assert control.interval[0] == 0 and control.interval[1] < 0.05
