"""Several starts in one folder, and points that differ in replicas and length."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sweep_support import files, study, study_text

import hpcsim
from hpcsim.errors import InputError
from hpcsim.study import run_identity

STORED = Path(__file__).parent.parent / "data" / "formats"
LONGER = "[[sweep]]\ngamma = [200, 250]\nrun = { replicas = 3, frames = 12 }\n"


def simulate(folder, text):
    return hpcsim.simulate(hpcsim.study.parse(text), folder, quiet=True)


def test_starts_share_a_folder_and_each_has_the_bits_that_it_has_alone(tmp_path):
    def run(name, start):
        return simulate(tmp_path / name, study_text(gamma=100, replicas=1, run=f"start = {start}"))

    (lattice,), (random,) = run("all", '"lattice"'), run("random", '"random"')
    assert "start" not in lattice.params
    data = run("all", '["Random", "half"]')
    assert [r.name for r in data] == [f"gamma=100 start={s} replica=0" for s in ("lattice", "random", "half")]
    assert np.array_equal(data.select(start="lattice")[0].positions, lattice.positions)
    assert np.array_equal(data.select(start="random")[0].positions, random.positions)
    assert len({run.fingerprint() for run in data}) == 3


def test_points_differ_in_replicas_frames_and_equilibration(tmp_path):
    text = study_text(gamma="[100, 200]", replicas=1) + LONGER
    text += '[[sweep]]\ngamma = 300\nrun = { equilibrate = 0.05, start = "random" }\n'
    plan, data = hpcsim.plan(hpcsim.study.parse(text), trial=False), simulate(tmp_path, text)
    assert [(run.params["gamma"], run.frames) for run in data] == [
        (100, 8),
        *[(200, 12)] * 3,
        *[(250, 12)] * 3,
        (300, 8),
    ]
    assert (plan.points, plan.runs, plan.frames) == (4, 8, 88)
    assert [run.times[0] for run in data.select(gamma=[100, 300])] == pytest.approx([0.03, 0.06])
    assert data.complete and hpcsim.status(tmp_path).counts == {"done": 8}

    before = files(tmp_path)
    with pytest.raises(InputError, match="at gamma=300, equilibrate is 0.07 in the study but 0.05"):
        simulate(tmp_path, text.replace("0.05", "0.07"))
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("start = []", "list is empty"),
        ('start = ["lattice", "randm"]', "did you mean 'random'"),
        ("start = 3", "unknown start 3"),
        ('integrator = "eular"', "did you mean 'euler'"),
        ("[[sweep]]\ngamma = 1\nrun = { dt = 1e-5 }", r"\[\[sweep\]\] 2, run: 'dt' cannot differ"),
        ("[[sweep]]\ngamma = 1\nrun = { frames = 0 }", r"\[\[sweep\]\] 2, run: frames = 0"),
        ("[[sweep]]\ngamma = 100\nrun = { equilibrate = 1 }", "gamma=100 different `equilibrate`"),
        ('[[sweep]]\ngamma = 1\nrun = { replicas = 60000, start = ["lattice", "half"] }', "limit of 100,000"),
    ],
)
def test_a_mistake_in_the_runs_is_refused(extra, said):
    with pytest.raises(InputError, match=said):
        study(run=extra)


def test_identity_has_every_setting_that_is_not_at_its_default():
    least = {"seed": 1, "equilibrate": 1.0, "frame_interval": 0.1}
    defaults = {"dt": None, "integrator": "leimkuhler-matthews", "start": "lattice", "headings": False}
    assert run_identity("m", 0, least) == run_identity("m", 0, {**least, **defaults})
    changes = [
        {},
        {"seed": 2},
        {"equilibrate": 2.0},
        {"frame_interval": 0.2},
        {"dt": 1e-4},
        {"start": "half"},
    ]
    assert len({run_identity("m", 0, {**least, **change}) for change in changes}) == len(changes)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_folder_keeps_its_runs_and_their_noise_and_takes_another_start(tmp_path, version):
    folder = shutil.copytree(STORED / version / "extended", tmp_path / "old")
    before, stored = hpcsim.Dataset(folder), files(folder)
    text = before.study.text.replace('"random"', '["random", "lattice"]').replace("frames = 4", "frames = 6")
    data, fresh = simulate(folder, text), simulate(tmp_path / "new", text)
    assert [(run.params["gamma"], run.params["start"], run.frames) for run in data[:3]] == [
        (100, "random", 3),
        (200, "random", 6),
        (300, "random", 6),
    ]
    assert all(files(folder)[name] == stored[name] for name in ("data.h5", "data-001.h5"))
    for run in fresh:
        (twin,) = data.select(gamma=run.params["gamma"], start=run.params["start"])
        np.testing.assert_allclose(twin.unwrapped[:], run.unwrapped[:], atol=1e-3)  # on any device


def test_a_study_of_the_first_release_keeps_its_defaults_in_a_new_folder(tmp_path):
    old = hpcsim.Dataset(STORED / "v1" / "dataset-3d")
    new = hpcsim.simulate(old.study, tmp_path, quiet=True)
    assert new.study.points == old.study.points
    assert [run.params for run in hpcsim.repair(tmp_path, quiet=True)] == [old[0].params]


def test_a_potentials_own_start_is_refused_only_beside_a_second_start(tmp_path):
    def text(start):
        model = '{ kind = "custom", n = 36, cutoff = 2, potential = "start / r**3", start = 5 }'
        return f"model = {model}\n[run]\nequilibrate = 0\nframes = 1\nframe_interval = 0.01\nstart = {start}"

    assert simulate(tmp_path, text('"random"'))[0].params["start"] == 5
    with pytest.raises(InputError, match="Rename the potential's parameter"):
        simulate(tmp_path, text('"lattice"'))
    with pytest.raises(InputError, match="Rename the potential's parameter"):
        hpcsim.plan(hpcsim.study.parse(text('["random", "half"]')), trial=False)
