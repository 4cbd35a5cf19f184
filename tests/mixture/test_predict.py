import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up_mixtures import lattice, learn, made_up
from typer.testing import CliRunner

import mlrun
from hpcsim import store
from hpcsim.cli.app import app
from hpcsim.errors import DataError, InputError
from hpcsim.trajectory import ArrayRun

DATA = Path(__file__).parents[1] / "data"
STORED = DATA / "formats/v1/trees"  # trained without species at f = 100 and fraction 0.008
PIXELS = 13.7
EVEN = ("--active-fraction", "0.5")


@pytest.fixture(scope="module")
def lammps():
    """A frame of that setting from another engine."""
    with np.load(DATA / "reference/K2.npz") as file:
        return ArrayRun(file["positions"][None] % file["box"], file["box"], active=file["active"])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    out = tmp_path_factory.mktemp("models")
    features = ["neighborhood", "shells", "pseudo-static"]
    found = learn([made_up(seed) for seed in range(4)], out, features=features, windows=[6], folds=1)
    return {row.features: out / "models" / row.model for row in found.accuracy}


def write_table(path, run, keep=None, types=False):
    """A camera's view: shuffled rows, pixels, an offset, y before x, and a column of the user's own."""
    rows = [
        [f"spot, {k}-{i}", *(run.positions[k][i][::-1] * PIXELS + 50), k + 100, i, "AB"[run.types[i]]]
        for k in range(run.frames)
        for i in range(run.n)
        if keep is None or keep[k, i]
    ]
    np.random.default_rng(0).shuffle(rows)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [["note", "y", "x", "frame", "particle", "type" if types else "mark"], *rows]
        )
    return path


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_a_stored_model_of_format_1_finds_the_active_particles(lammps):
    prediction = mlrun.predict(STORED, lammps, active_fraction=0.5)
    assert not prediction["edge"].any() and prediction.out_of_domain.sum() <= 2
    assert np.mean(prediction.probability[lammps.active] > 0.5) >= 0.75
    assert np.mean(prediction.probability[~lammps.active] < 0.5) > 0.85


def test_a_cropped_frame_keeps_its_rows_and_its_answers(lammps, tmp_path):
    keep = ((lammps.positions[:] > 3) & (lammps.positions[:] < [26, 21])).all(axis=2)
    source, out = write_table(tmp_path / "tracks.csv", lammps, keep), tmp_path / "scored.csv"
    done = CliRunner().invoke(app, ["predict", str(STORED), str(source), "-o", str(out), *EVEN])
    assert done.exit_code == 0 and "Out of domain" not in done.output, done.output
    header, *rows = read_table(out)
    assert [row[:6] for row in [header, *rows]] == read_table(source)
    assert header[6:] == ["probability", "edge", "out_of_domain"]
    assert all((row[6] == "") == ("1" in row[7:]) for row in rows)
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")

    particle, probability = np.array([(row[4], row[6] or "nan") for row in rows], float).T
    answered, whole = (
        ~np.isnan(probability),
        mlrun.predict(STORED, lammps, active_fraction=0.5).probability[particle.astype(int)],
    )
    assert 0.65 < answered.mean() < 0.9
    # The window's own density sets its scale, and differs from the box's by a percent.
    assert np.abs(probability - whole)[answered].mean() < 0.04
    assert np.mean((probability > 0.5)[answered] == (whole > 0.5)[answered]) > 0.95


@pytest.mark.parametrize("kind", ["gas", "crystal", "few"])
def test_unlike_data_gets_no_answer(kind, lammps, tmp_path):
    box = np.array([30.0, 30.0])
    positions = {
        "gas": np.random.default_rng(0).uniform(0, 30, (500, 2)),
        "crystal": lattice()[0] + np.random.default_rng(0).normal(1, 0.01, (256, 2)),
        "few": lammps.positions[0][(lammps.positions[0] < 5).all(axis=1)],
    }[kind]
    source = write_table(tmp_path / "tracks.csv", ArrayRun(positions[None], box))
    prediction = mlrun.predict(STORED, source, tmp_path / "scored.csv")
    assert prediction.out_of_domain.all() and np.isnan(prediction.probability).all()
    assert prediction.summary[-1].startswith("Out of domain: 1 of 1 frames")
    assert f"0 answered, {len(positions)} out of domain, 0 at the edge" in prediction.summary[1]


@pytest.mark.parametrize("features", ["voronoi", "neighborhood", "shells", "pseudo-static"])
def test_every_feature_set_applies_to_a_new_run(features, models):
    run = made_up(9, frames=8)
    prediction = mlrun.predict(models[features], run, active_fraction=0.5)
    called, active = prediction.probability > 0.5, run.active[prediction["particle"]]
    assert called[active].mean() > 0.85 and called[~active].mean() < 0.15
    assert prediction.out_of_domain.mean() < 0.01


def test_pseudo_static_colours_come_from_the_window_that_ends_at_the_frame(models):
    run, model = made_up(9, frames=8), models["pseudo-static"]
    for frame, window in ((7, "2:"), (1, ":6")):
        prediction = mlrun.predict(model, run, frames=window)
        expected = prediction.probability[prediction["frame"] == frame]
        np.testing.assert_allclose(mlrun.colouring(model).of(run, frame), expected, rtol=1e-5)


def test_pseudo_static_answers_follow_tracks_with_gaps(models, tmp_path):
    run = made_up(9, frames=9)
    centre = np.argsort(np.linalg.norm(run.positions[0] - run.box / 2, axis=1))
    keep = np.ones((9, run.n), bool)
    keep[:4, centre[0]] = keep[3, centre[20]] = False
    prediction = mlrun.predict(
        models["pseudo-static"], write_table(tmp_path / "a.csv", run, keep, types=True)
    )
    particle, answered = prediction["particle"], ~np.isnan(prediction.probability)
    assert not answered[particle == centre[0]].any() and answered[particle == centre[20]].all()
    assert np.mean((prediction.probability > 0.5)[answered] == run.active[particle[answered]]) > 0.9
    with pytest.raises(InputError, match="needs 6 frames"):
        mlrun.predict(models["pseudo-static"], run, frames=":5")


def test_species_are_needed_and_checked(models, tmp_path):
    run = made_up(9, frames=1)
    table = write_table(tmp_path / "tracks.csv", run)
    with pytest.raises(InputError, match="voronoi-no-species"):
        mlrun.predict(models["voronoi"], table)
    assert not mlrun.predict(models["voronoi-no-species"], table).out_of_domain.any()
    run.types = (np.arange(run.n) % 10 > 0).astype(np.int32)
    assert "'type'" in mlrun.predict(models["voronoi"], run).summary[-1]


def test_a_data_set_is_scored_at_the_end_of_the_chosen_runs(models, tmp_path):
    runs = [made_up(seed, frames=3) for seed in (7, 8)]
    runs[1].name = "=SUM(A1)"
    store.add_runs(tmp_path / "data", runs)
    arguments = [models["voronoi"], tmp_path / "data", "--where", "replica=8", "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, ["predict", *map(str, arguments)]).exit_code == 0
    header, *rows = read_table(tmp_path / "out.csv")
    assert header == ["run", "frame", "particle", "x", "y", "probability", "edge", "out_of_domain"]
    assert len(rows) == 256 and {(row[0], row[1]) for row in rows} == {("'=SUM(A1)", "2")}


def test_a_known_active_fraction_shifts_the_odds(lammps):
    even, rare = (mlrun.predict(STORED, lammps, active_fraction=share).probability for share in (0.5, 0.008))
    np.testing.assert_allclose(rare / (1 - rare), even / (1 - even) * 0.008 / 0.992, rtol=1e-4)


def test_a_model_of_format_1_assumes_its_training_fraction_and_says_what_it_cannot_do(lammps):
    prediction = mlrun.predict(STORED, lammps)
    (sample,) = prediction.samples
    assert (sample.assumed, sample.active_fraction, sample.interval) == (0.008, None, None)
    assert np.mean(prediction.probability[~lammps.active] > 0.5) < 0.005
    assert "not calibrated" in prediction.summary[-1]


def test_a_pseudo_static_model_refuses_rows_without_an_identity(models):
    run = made_up(9, frames=8)
    run.tracked = False
    with pytest.raises(InputError, match="have no ids"):
        mlrun.predict(models["pseudo-static"], run)


def test_a_box_that_changes_is_followed(models):
    run = made_up(9, frames=3)
    stretch = np.array([0.99, 1.0, 1.01])

    class Breathing(ArrayRun):
        boxes = run.box * stretch[:, None]

    changing = Breathing(run.positions[:] * stretch[:, None, None], run.box * 0.99, types=run.types)
    fixed, followed = (mlrun.predict(models["voronoi"], r).probability for r in (run, changing))
    assert np.abs(fixed - followed).mean() < 0.01


def test_walls_on_one_axis_make_edges_there_alone(models):
    run = made_up(9, frames=1)
    run.periodic = (True, False)
    prediction = mlrun.predict(models["voronoi"], run)
    from_wall = np.minimum(prediction["y"], run.box[1] - prediction["y"])
    assert prediction["edge"][from_wall < 0.5].all() and not prediction["edge"][from_wall > 3].any()


def test_no_file_is_lost(lammps, tmp_path):
    source = write_table(tmp_path / "tracks.csv", lammps)
    (tmp_path / "scored.png").write_text("mine")
    with pytest.raises(InputError, match="is the input"):
        mlrun.predict(STORED, source, source, overwrite=True)
    with pytest.raises(InputError, match="scored.png exists"):
        mlrun.predict(STORED, source, tmp_path / "scored.csv")
    assert (tmp_path / "scored.png").read_text() == "mine" and len(read_table(source)[0]) == 6


def test_bad_input_is_named(lammps):
    with pytest.raises(InputError, match="not a model.*trees"):
        mlrun.predict(STORED.parent, lammps)
    with pytest.raises(InputError, match="trained in 2D"):
        mlrun.predict(STORED, ArrayRun(np.random.default_rng(0).random((1, 50, 3)), [1, 1, 1]))
    twins = np.repeat(lammps.positions[:], 3, axis=0)
    twins[2, 7] = twins[2, 5]
    with pytest.raises(InputError, match="^run: In frame 2 .* 5 and 7"):
        mlrun.predict(STORED, ArrayRun(twins, lammps.box))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "has format 3"),
        ({"sha256": "0"}, "trees.txt is damaged"),
        ({"range": {}}, "model.json is damaged"),
        ({"scores": {}}, "model.json is damaged"),
        ({"features": {"kind": "shells"}}, "model.json is damaged"),
        ({"kind": "forest"}, "unknown kind"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(change, message, lammps, tmp_path):
    card = shutil.copytree(STORED, tmp_path / "model") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(DataError, match=message):
        mlrun.predict(card.parent, lammps)


def test_a_melting_criterion_answers_for_each_frame(tmp_path):
    sites, box = lattice(6)
    rng = np.random.default_rng(0)
    frames = [rng.random((36, 2)) * box, sites + rng.normal(0, 0.02, (36, 2)), rng.random((36, 2)) * box]
    run = ArrayRun(np.array(frames) % box, box)
    prediction = mlrun.predict(DATA / "formats/v1/criterion", run, tmp_path / "out.csv", frames="1:")
    assert prediction["frame"].tolist() == [1, 2]
    assert prediction.probability[0] > 0.5 > prediction.probability[1]
    assert len(read_table(tmp_path / "out.csv")) == 3 and (tmp_path / "out.png").is_file()
    assert mlrun.predict(DATA / "formats/v1/criterion", made_up(0, frames=1)).out_of_domain.all()
