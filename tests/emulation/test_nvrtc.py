"""Every kernel compiles for the A100 and the H100, and the step kernels keep their values in registers."""

import re
from unittest import mock

import emulated
import pytest
from exercises import EXERCISES
from needs import need

import hpcsim
from hpcsim.models import WCA, KobAndersen, Yukawa
from hpcsim.resources import data_folder

CARDS = {
    "sm_80": {"multiprocessors": 108, "shared_limit": 166_912},
    "sm_90": {"multiprocessors": 132, "shared_limit": 232_448},
}
# A model, and its blocks a run: 1 as in a sweep, or None for a run that has the GPU to itself.
WORKLOADS = {
    "Y": (Yukawa(n=1936, f=4), 1),
    "K2": (KobAndersen(dim=2), 1),
    "K3": (KobAndersen(dim=3), 1),
    "WCA": (WCA(n=4096), 1),
    "sized-large": (Yukawa(n=262_144, polydispersity=0.05, walls="y", tumble_rate=1), None),
    "Y-large": (Yukawa(n=262_144, f=4), None),
    "K3-large": (KobAndersen(n=32_000, dim=3), None),
}


def compile_for(architecture, kernel):
    """The assembler's report on a RawKernel, compiled with the options that CuPy would use."""
    try:
        from cuda.bindings import nvrtc
    except ImportError:
        nvrtc = None
    need(nvrtc, "cuda-bindings and nvidia-cuda-nvrtc are not installed")
    options = [*kernel.options, "--ftz=true", f"--gpu-architecture={architecture}", "--ptxas-options=-v"]
    # A result from NVRTC's own cache would come with no report.
    options.append("--no-cache")
    _, program = nvrtc.nvrtcCreateProgram(kernel.code.encode(), f"{kernel.name}.cu".encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log[:-1].decode()
    return log[:-1].decode()


@pytest.fixture(scope="module")
def exercised_kernels():
    """The kernels that the exercises launch, with the macros that the product gives them."""
    with emulated.gpu() as cupy, mock.patch.object(cupy.RawKernel, "compile", autospec=True) as compiled:
        for exercise in EXERCISES.values():
            exercise("cuda")
    return [call.args[0] for call in compiled.call_args_list]


def test_the_exercises_reach_every_kernel(exercised_kernels):
    files = sorted(data_folder("kernels").rglob("*.cu"))
    assert len(files) > 2
    for file in files:
        text = file.read_text()
        own_part = text.rpartition('#include "')[2].partition("\n")[2]
        for name in re.findall(r"KERNEL\(.*?\)\s+void (\w+)\(", text):
            assert any(k.name == name and own_part in k.code for k in exercised_kernels), (
                f"{file.name}: {name}"
            )


@pytest.mark.parametrize("architecture", CARDS)
def test_every_kernel_compiles(architecture, exercised_kernels):
    for kernel in {kernel.code: kernel for kernel in exercised_kernels}.values():
        assert f"'{kernel.name}' for '{architecture}'" in compile_for(architecture, kernel)


class Launched(Exception):
    pass


@pytest.mark.parametrize("architecture", CARDS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_step_kernel_does_not_spill(workload, architecture):
    model, blocks = WORKLOADS[workload]
    with (
        emulated.gpu(**CARDS[architecture]) as cupy,
        mock.patch.object(cupy.RawKernel, "__call__", autospec=True, side_effect=Launched) as launch,
        pytest.raises(Launched),
    ):
        hpcsim.Simulation(model, device="cuda", tuning=hpcsim.engine.Tuning(team_blocks=blocks)).advance(1)
    report = compile_for(architecture, launch.call_args.args[0])
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}, report
