import importlib.util
import os
import re
import subprocess
import sys

import launch
import pytest

import hpcsim


@pytest.fixture
def without_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError('not installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def verdicts(process):
    rows = re.findall(r"^(ok|absent|problem) +(.+?)  +(.*)$", process.stdout, re.MULTILINE)
    return {name: (verdict, detail) for verdict, name, detail in rows}


def test_a_working_installation_has_no_problem(tmp_path, device):
    found = {check.name: check.verdict for check in hpcsim.doctor(tmp_path / "not yet made")}
    assert "problem" not in found.values() and found["CPU"] == found["file system"] == "ok"
    assert (found["torch"] == "ok") == bool(importlib.util.find_spec("torch"))
    assert device == "cpu" or found["GPU"] == "ok"
    assert not list(tmp_path.iterdir())


def test_each_fault_is_named_with_its_fix(tmp_path, without_torch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a card that CuPy cannot see'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = launch.environment(
        CXX="no-compiler",
        MPI4PY_LIBMPI=str(tmp_path / "libmpi.so"),
        CUDA_VISIBLE_DEVICES="",
        HPCSIM_DEVICE="auto",
        PATH=f"{tmp_path}:{os.environ['PATH']}",
    )
    command = [sys.executable, "-m", "hpcsim", "doctor", tmp_path / "nvidia-smi" / "out"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (1, "")
    found = verdicts(process)
    for name, verdict, fix in [
        ("CPU", "problem", "Install g++"),
        ("GPU", "problem", "[cuda13]"),
        ("MPI", "absent", "pip install mpich"),
        ("file system", "problem", "another folder"),
        ("torch", "absent", "[networks]"),
    ]:
        assert found[name][0] == verdict and fix in found[name][1]


@pytest.mark.parametrize("mpio", [False, True])
def test_ranks_report_once_and_see_parallel_hdf5(tmp_path, without_torch, mpio):
    process = launch.run(2, "-m", "hpcsim", "doctor", tmp_path, mpio=mpio)
    found = verdicts(process)
    assert process.returncode == 0 and process.stdout.count("file system") == 1
    assert "ranks: 2, nodes: 1" in found["MPI"][1] and {"rank 0", "rank 1"} <= found.keys()
    assert found["shared write"][0] == found["LightGBM exchange"][0] == "ok" and "DDP step" not in found
    assert not mpio or found["parallel HDF5"][0] == "ok"


def test_a_step_that_hangs_ends_the_job_with_advice(tmp_path):
    code = """
import signal, sys
from hpcsim.diagnosis import rehearsal
rehearsal._LIMIT = 0.1
rehearsal.Exercise("trial", (), "os", lambda _: signal.pause(), "Try this.").take(sys.argv[1])
"""
    process = launch.run(2, "-c", code, tmp_path)
    assert process.returncode and "The trial did not finish within 0.1 s. Try this." in process.stderr


def test_a_problem_on_other_ranks_is_named_once_and_its_rehearsal_is_left_out(tmp_path):
    broken = "import os; os.environ['CXX'] = 'c++' if os.environ['PMI_RANK'] == '0' else 'no-compiler'"
    code = f"{broken}; from hpcsim.__main__ import main; main()"
    process = launch.run(3, "-c", code, "doctor", tmp_path, "--for", "simulate")
    found = verdicts(process)
    assert process.returncode == 1 and process.stdout.count("no-compiler") == 1
    assert "on 1 more" in found["rank 1: CPU"][1] and "shared write" not in found
