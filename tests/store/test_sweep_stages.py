"""Studies with stages or logarithmic frames, from the file to the stored runs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import gsd.hoomd
import h5py
import launch
import numpy as np
import pytest
import sweep_support
from sweep_support import in_small_chunks

import hpcsim
from hpcsim import engine
from hpcsim.errors import InputError
from hpcsim.store.folder import Folder
from mlrun import methods

STORED = Path(__file__).parent.parent / "data" / "formats" / "v3" / "staged"
MODEL = '[model]\nkind = "yukawa"\nn = 64\ngamma = 100\nf = 4\n'
LOOP = """
[[stage]]
duration = 0.4
frames = 8
gamma = { to = 300 }
density = { to = 1.2 }

[[stage]]
duration = 0.4
frames = 8
gamma = { to = 100 }
f = 2

[run]
equilibrate = 0.05
"""
BLOCKS = "[run]\nequilibrate = 0.1\nframe_interval = 0.002\nblock_length = 0.2\nframes_per_decade = 2\n"


def simulate(folder, text):
    return hpcsim.simulate(hpcsim.study.parse(text), folder, quiet=True)


def contents(folder):
    found = {}
    for run in hpcsim.Dataset(folder):
        arrays = [run.positions[:], run.images[:], run.times, run.boxes, run.stages, *run.varying.values()]
        arrays += [run.observable(name) for name in run.observables]
        found[run.name] = [np.asarray(array).tobytes() for array in arrays if array is not None]
    return found


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("loop"), MODEL + LOOP)


def test_frames_record_the_parameters_and_the_box_of_their_moment(loop):
    (run,) = loop
    up = np.arange(1, 9) / 8
    assert run.stages.tolist() == [0] * 8 + [1] * 8
    np.testing.assert_allclose(run.times, 0.05 + 0.05 * np.arange(1, 17), atol=run.spec["dt"])
    assert run.varying["gamma"].tolist() == [*(100 + 200 * up), *(300 - 200 * up)]
    assert run.varying["f"].tolist() == [4] * 8 + [2] * 8
    np.testing.assert_allclose(run.varying["density"], [*(1 + 0.2 * up), *[1.2] * 8])
    np.testing.assert_allclose(64 / run.boxes.prod(axis=1), run.varying["density"], rtol=2e-6)
    np.testing.assert_allclose(run.box, run.boxes[0], rtol=1e-6)
    assert (run.positions[:] < run.boxes[:, None]).all()
    assert (run.params["gamma"], run.model.gamma) == (100, 100)
    with h5py.File(loop.path / "data.h5") as file:
        assert np.array_equal(file["runs/00000/records"]["varying"]["gamma"], run.varying["gamma"])


def test_observables_are_those_of_the_frames_own_model(loop):
    (run,) = loop

    def energy(frame, scale=1.0):
        model = run.model.model_copy(update={name: values[frame] for name, values in run.varying.items()})
        model = model.model_copy(update={"cutoff": model.cutoff * scale})
        return hpcsim.pair_forces(model, run.positions[frame] * scale, run.boxes[frame] * scale)[1].mean()

    frames = range(run.frames)
    np.testing.assert_allclose(run.observable("energy"), [energy(k) for k in frames], rtol=2e-5)
    virial = np.array([(energy(k, 0.999) - energy(k, 1.001)) / 0.002 for k in frames])
    pressure = run.varying["density"] * (1 + virial / 2)
    np.testing.assert_allclose(run.observable("pressure"), pressure, rtol=1e-3)
    psi6 = [hpcsim.structure.psi6_order(run.positions[k], run.boxes[k]) for k in frames]
    np.testing.assert_allclose(run.observable("psi6"), psi6, rtol=1e-6)


@pytest.mark.parametrize("suffix", ["gsd", "xyz"])
def test_an_export_has_each_frames_box_and_parameters(tmp_path, suffix):
    (run,) = simulate(tmp_path, MODEL + LOOP.replace("300", '"top"') + "[[sweep]]\ntop = 300")
    hpcsim.export(tmp_path, path := tmp_path / f"loop.{suffix}")
    copy = hpcsim.read(path)
    np.testing.assert_allclose(copy.boxes, run.boxes, rtol=1e-6)
    np.testing.assert_allclose(copy.unwrapped[:], run.unwrapped[:], atol=1e-5)
    assert copy.params["top"] == 300 and "gamma" not in copy.params
    if suffix == "gsd":
        gammas = gsd.hoomd.read_log(path)["log/varying/gamma"].tolist()
    else:
        gammas = [float(text) for text in re.findall(r"varying_gamma=(\S+)", path.read_text())]
    assert gammas == run.varying["gamma"].tolist()


def test_bits_do_not_depend_on_launches(loop, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "stream", in_small_chunks)
    assert contents(simulate(tmp_path, MODEL + LOOP).path) == contents(loop.path)


@pytest.mark.parametrize("mpio", [False, True], ids=["positional", "mpio"])
def test_two_ranks_give_the_bits_of_one_process(tmp_path, mpio):
    (tmp_path / "study.toml").write_text(text := MODEL + LOOP + "replicas = 2")
    done = launch.run(
        2, "-m", "hpcsim", "simulate", tmp_path / "study.toml", "-o", tmp_path / "two", mpio=mpio
    )
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "two") == contents(simulate(tmp_path / "one", text).path)


def test_format_3_opens_and_carries_on_with_its_identity_and_noise(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "copy")
    (stored,) = data = hpcsim.Dataset(STORED)
    assert (stored.name, stored.walls, stored.stages.tolist()) == (
        "top=200 replica=0",
        (1,),
        [0, 0, 1, 1, 1, 1],
    )
    np.testing.assert_allclose(stored.varying["gamma"], [100 * 2**0.5, *[200] * 5])
    np.testing.assert_allclose(stored.boxes[0] / stored.boxes[1], (1.05 / 1.025) ** 0.5, rtol=1e-6)
    assert stored.diameters.std() == pytest.approx(0.1, rel=0.01)
    text = data.study.text.replace("blocks = 1", "blocks = 2")
    (longer,), (fresh,) = simulate(folder, text), simulate(tmp_path / "fresh", text)
    assert np.array_equal(longer.positions[:6], stored.positions) and hpcsim.verify(folder).ok
    np.testing.assert_allclose(longer.unwrapped[:], fresh.unwrapped[:], atol=1e-3)  # on any device


SWIMMERS = {
    "brownian": "",
    "tumbling": "tumble_rate = 20\n",
    "chiral": "chirality = 5\n",
    "ornstein-uhlenbeck": 'propulsion = "ornstein-uhlenbeck"\n',
    "sizes, walls and gravity": 'polydispersity = 0.1\nwalls = ["y"]\nexternal = "G * y"\nG = 2\n',
}


@pytest.mark.parametrize("swimmer", SWIMMERS)
def test_a_kill_in_the_middle_of_a_ramp_changes_no_bit(tmp_path, swimmer):
    text = MODEL + SWIMMERS[swimmer] + LOOP.replace("frames = 8", "frames = 12", 1)
    (tmp_path / "study.toml").write_text(text)
    command = [
        sys.executable,
        sweep_support.SCRIPT,
        tmp_path / "study.toml",
        tmp_path / "killed",
        "kill",
        "0",
        "18",
    ]
    assert subprocess.run(command, env=launch.environment(), capture_output=True).returncode == -9
    (run,) = hpcsim.status(tmp_path / "killed").runs
    assert 0 < run.frames < 12
    whole = contents(simulate(tmp_path / "whole", text).path)
    assert contents(simulate(tmp_path / "killed", text).path) == whole


def test_a_damaged_ramp_is_remade_with_the_same_bits(loop, tmp_path):
    simulate(tmp_path, MODEL + LOOP)
    with open(tmp_path / "data.h5", "r+b") as file:
        file.seek(Folder.open(tmp_path).files[0].segments()[0].offsets["records"] + 400)
        file.write(b"damage")
    assert not hpcsim.verify(tmp_path).ok
    assert contents(hpcsim.repair(tmp_path, quiet=True).path) == contents(loop.path)


def test_plan_and_status_count_the_stages_and_do_not_call_a_ramp_a_drift(tmp_path):
    text = MODEL + "[[stage]]\nduration = 1.0\nframes = 100\ngamma = { to = 400 }\n[run]\ndt = 5e-4\n"
    plan = hpcsim.plan(hpcsim.study.parse(text), trial=False)
    assert (plan.frames, plan.particle_steps) == (100, 64 * 2000)
    (run,) = simulate(tmp_path, text)
    assert hpcsim.observables.stationarity(run).drifting
    status = hpcsim.status(tmp_path)
    assert status.complete and not status.runs[0].drift


def test_a_ramps_duration_and_target_can_be_swept_and_extended(tmp_path):
    def text(durations):
        stage = '[[stage]]\nduration = "Tau"\nframes = 2\ngamma = { to = "top" }\n'
        return f"{MODEL}{stage}[[sweep]]\nTau = {durations}\ntop = [200, 300]\n"

    simulate(tmp_path, text([0.1]))
    data = simulate(tmp_path, text([0.1, 0.2]))
    assert len(data) == len(data.study.points) == 4
    (run,) = data.select(tau=0.2, top=300)
    assert run.name == "tau=0.2 top=300 replica=0"
    assert (run.times.tolist(), run.varying["gamma"].tolist()) == (pytest.approx([0.1, 0.2]), [200, 300])
    assert len({run.model.identity for run in data}) == 1
    assert len({engine.RunSpec.from_record(run.model, 0, run.spec).system.key for run in data}) == 4


@pytest.mark.parametrize("other", [MODEL + LOOP.replace("300", "350"), MODEL + BLOCKS + "blocks = 1"])
def test_other_stages_are_refused_in_the_same_folder(loop, other):
    with pytest.raises(InputError, match=r"\[\[stage\]\] tables are not those that made the data"):
        simulate(loop.path, other)


def test_more_blocks_continue_the_same_run_after_a_quench(tmp_path):
    text = MODEL + "[[stage]]\ntemperature = 0.5\n" + BLOCKS
    simulate(tmp_path / "extended", text + "blocks = 1")
    (run,) = simulate(tmp_path / "extended", text + "blocks = 3")
    assert contents(tmp_path / "extended") == contents(simulate(tmp_path / "whole", text + "blocks = 3").path)
    expected = [*(100 * block + time for block in range(3) for time in (0, 1, 3, 10, 32)), 300]
    np.testing.assert_allclose(run.times - run.times[0], 0.002 * np.array(expected), atol=1e-12)
    assert (run.varying["temperature"].tolist(), run.stages.tolist()) == ([0.5] * 16, [0] * 16)
    assert hpcsim.verify(tmp_path / "extended").ok


def test_logarithmic_frames_lie_on_the_trajectory_of_even_ones(tmp_path):
    (sparse,) = simulate(tmp_path / "blocks", MODEL + BLOCKS + "blocks = 2")
    (even,) = simulate(tmp_path / "even", MODEL + BLOCKS.partition("block_length")[0] + "frames = 201")
    assert np.array_equal(sparse.positions[:], even.positions[np.isin(even.times, sparse.times)])
    assert (sparse.stages, sparse.varying) == (None, {})


def test_learning_refuses_frames_at_other_parameters_but_not_an_annealed_state(loop, tmp_path):
    with pytest.raises(InputError, match="stages change density, f, gamma"):
        methods.choose(loop.study, loop, None, {})
    with pytest.raises(InputError, match="stages change density, f, gamma"):
        methods.choose(None, hpcsim.store.add_runs(tmp_path / "copied", loop), None, {})
    anneal = '[[stage]]\nduration = 0.1\nframes = 0\ntemperature = { from = 3, to = "temperature" }\n'
    data = simulate(tmp_path / "annealed", f"{MODEL}{anneal}[run]\nframes = 2\nframe_interval = 0.01\n")
    assert (data[0].varying, data[0].stages.tolist()) == ({}, [1, 1])
    assert list(methods.choose(data.study, data, None, {})) == ["melting"]
    with pytest.raises(InputError, match=r"tolerance .* cannot be used with \[\[stage\]\]"):
        methods.choose(data.study, data, None, {"tolerance": 0.05})
