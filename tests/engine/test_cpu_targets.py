"""Narrower SIMD widths, and Clang, against the default build."""

import platform
import shutil
import sys

import numpy as np
import pytest
from needs import need

from hpcsim import backends
from hpcsim.backends.cpu import CpuBackend
from hpcsim.engine import RunSpec, Tuning
from hpcsim.engine.launch import Leg, advance
from hpcsim.errors import DeviceError, InputError
from hpcsim.models import KobAndersen, Yukawa

TARGETS = [("HPCSIM_TARGET", ""), ("CXX", "clang++")]  # the first has portable code only
if platform.machine() == "x86_64" and backends.get("cpu").width > 8:
    TARGETS.append(("HPCSIM_TARGET", "-march=x86-64-v3"))
ADDITIONS = {"tumble_rate": 40, "chirality": 3, "polydispersity": 0.1, "walls": "y", "external": "abs(x - 5)"}
MODELS = {
    "Y": Yukawa(n=301, f=4),
    "K3": KobAndersen(n=403, dim=3),
    "additions": Yukawa(n=301, f=9, **ADDITIONS),
}


@pytest.mark.parametrize("target", TARGETS, ids="=".join)
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_width_follows_the_same_trajectory(model, target, monkeypatch):
    need(target[0] != "CXX" or shutil.which(target[1]), f"needs {target[1]}")
    spec = RunSpec.create(model, 1, 0, 0, 1)
    leg = Leg(spec.system, spec.initial_state(), [(40, True)])
    expected = advance(backends.get("cpu"), [leg], 1)
    monkeypatch.setenv(*target)
    found = advance(CpuBackend(1), [leg], 1, tuning=Tuning(skin=0.1))
    assert found.arrivals[0].rebuilds > 1
    gap = (found.images - expected.images) * model.box + found.positions - expected.positions
    assert np.abs(gap).max() < 1e-3
    assert found.energy == pytest.approx(expected.energy, abs=1e-3)


def test_absent_devices_say_what_to_install(monkeypatch):
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        backends.get("tpu")
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DeviceError, match=r"pip install .*cuda13"):
        backends.CudaBackend()
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(DeviceError, match=r"Install g\+\+"):
        CpuBackend(1)
