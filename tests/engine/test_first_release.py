"""Runs of the first release keep their identity and start. That release wrote the fixtures."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hpcsim
from hpcsim import models
from hpcsim.engine import RunSpec, State
from hpcsim.models import KobAndersen, Yukawa

STORED = Path(__file__).parent.parent / "data" / "formats" / "v1"


@pytest.mark.parametrize(
    "case", json.loads((STORED / "models.json").read_text()), ids=lambda c: c["identity"]
)
def test_a_restored_model_has_its_identity_and_its_start(case):
    model = models.restore(case["given"])
    start = RunSpec.create(model, 1, 0, 0, 1).initial_state()
    assert model.identity == case["identity"] == models.create(model.params).identity
    if model.dim == 2:  # 3D headings are floats, whose last bit depends on NumPy's build
        assert hashlib.sha256(start.to_bytes()).hexdigest()[:16] == case["lattice_start"]


def test_a_new_parameter_enters_the_identity_only_when_it_is_used():
    class Later(Yukawa):
        chirality: float = 0.0

    assert Later().identity == Yukawa().identity == Yukawa(lattice="triangular", aspect=2 / 3**0.5).identity
    others = [Later(chirality=1), Yukawa(), Yukawa(aspect=3), Yukawa(lattice="square")]
    others += [Yukawa(n=432, dim=3, lattice=name) for name in ("fcc", "bcc", "sc")]
    assert len({model.identity for model in others}) == len(others)


def test_a_folder_keeps_the_lattice_and_the_cutoff_that_it_began_with(tmp_path, device):
    """n = 128 chose bcc, and the default cutoff for this screening would no longer fit in the box."""
    folder = shutil.copytree(STORED / "dataset-3d", tmp_path / "old")
    before = hpcsim.Dataset(folder)
    assert before.complete
    assert (before[0].params["lattice"], before[0].params["cutoff"]) == ("bcc", 2)

    text = (folder / "study.toml").read_text()
    text = text.replace("frames = 2", "frames = 4").replace("replicas = 1", "replicas = 2")
    (tmp_path / "more.toml").write_text(text)
    (tmp_path / "spelled.toml").write_text(text.replace("[run]", 'lattice = "bcc"\ncutoff = 2\n[run]'))
    assert "cuts this potential short" in str(hpcsim.plan(tmp_path / "more.toml", folder, trial=False))
    extended = hpcsim.simulate(tmp_path / "more.toml", folder, device, quiet=True)
    fresh = hpcsim.simulate(tmp_path / "spelled.toml", tmp_path / "new", device, quiet=True)
    assert extended.complete
    for run, expected in zip(extended, fresh, strict=True):
        assert run.params == expected.params
        # The stored frames were made on a CPU, and a GPU's rounding soon leads elsewhere.
        close = slice(None if device == "cpu" else 3)
        np.testing.assert_allclose(run.positions[close], expected.positions[close], atol=1e-3)


def test_a_state_without_a_clock_opens_and_carries_on(device):
    model = KobAndersen(n=100)
    sim = hpcsim.Simulation(model, device=device)
    sim.advance(20)
    old = State.from_bytes(model, sim.state.to_bytes()[: State.nbytes(model)])
    assert old.clock is None
    assert hpcsim.Simulation(model, device=device, state=old).state.to_bytes() == sim.state.to_bytes()
