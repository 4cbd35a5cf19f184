"""The CUDA back end and the GPU flavour of each kernel, run on host threads, agree with the CPU back end."""

import sys
from unittest import mock

import emulated
import numpy as np
import pytest
from exercises import EXERCISES
from probe import EARLY_RETURN, launch_probe

from hpcsim import Simulation, backends, models
from hpcsim.backends.cuda import CudaBackend
from hpcsim.errors import DeviceError


@pytest.fixture
def cupy():
    with emulated.gpu() as fake:
        yield fake


@pytest.mark.parametrize("name", EXERCISES)
def test_the_gpu_flavour_agrees_with_the_cpu(name, cupy):
    found, expected = EXERCISES[name]("cuda"), EXERCISES[name]("cpu")
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, rtol=2e-4, atol=2e-4, err_msg=key)


@pytest.mark.parametrize("name", ["runs_in_shared_memory", "a_run_on_cooperating_blocks"])
def test_the_bits_do_not_depend_on_the_threads_of_a_block(name, cupy):
    first = EXERCISES[name]("cuda")
    cupy.cuda.card.host_threads = 2
    np.testing.assert_equal(EXERCISES[name]("cuda"), first)


def test_a_gpu_is_chosen_by_itself_and_named(cupy, monkeypatch):
    monkeypatch.delenv("HPCSIM_DEVICE", raising=False)
    assert (backends.get().kind, backends.get().name) == ("cuda", "Emulated GPU 0")


OLD_DRIVER = mock.Mock(side_effect=RuntimeError("cudaErrorInsufficientDriver"))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("getDeviceCount", OLD_DRIVER, "cudaErrorInsufficientDriver"),
        ("getDeviceCount", lambda: 0, "sees no device"),
        ("getDeviceProperties", lambda _: {"name": b"Instinct"}, "KeyError: 'multiProcessorCount'"),
        ("getDeviceProperties", mock.Mock(side_effect=OSError("libcudart.so.13")), "libcudart.so.13"),
        ("is_hip", True, "ROCm"),
    ],
)
def test_a_broken_cuda_says_why(name, value, cause, cupy, monkeypatch, caplog):
    monkeypatch.delenv("HPCSIM_DEVICE", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(cupy.cuda.runtime, name, value, raising=False)
    with pytest.raises(DeviceError, match=cause):
        backends.get("cuda")
    assert backends.get("cpu").kind == "cpu" and not caplog.messages
    assert backends.get().kind == backends.get().kind == "cpu"
    (message,) = caplog.messages
    assert "running on the CPU" in message and cause in message


def test_a_machine_with_no_sign_of_a_gpu_takes_the_cpu_quietly(cupy, monkeypatch, caplog):
    monkeypatch.delenv("HPCSIM_DEVICE", raising=False)
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr("glob.glob", lambda _: [])
    assert backends.get().kind == "cpu" and not caplog.messages


def test_a_missing_compiler_for_the_gpu_is_named(cupy, monkeypatch):
    monkeypatch.setattr(cupy.RawKernel, "compile", mock.Mock(side_effect=OSError("libnvrtc.so.13")))
    with pytest.raises(DeviceError, match=r"cannot compile.*libnvrtc\.so\.13"):
        Simulation(models.Yukawa(n=36), device="cuda").advance(1)


@pytest.mark.parametrize(("visible", "expected"), [(4, [0, 1, 2, 3]), (1, [0, 0, 0, 0])])
def test_the_ranks_of_a_node_spread_over_its_gpus(visible, expected, cupy):
    cupy.cuda.card.count = visible
    assert [CudaBackend(rank).name for rank in range(4)] == [f"Emulated GPU {k}" for k in expected]


def test_the_emulator_runs_a_sound_launch(cupy):
    assert launch_probe(blocks=7).tolist() == [7, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"change": lambda a: a[:2]}, "2 arguments for 3"),
        ({"change": lambda a: a[::-1]}, "argument 1"),
        ({"change": lambda a: [a[0].get(), *a[1:]]}, "argument 1"),
        ({"change": lambda a: [a[0].view(np.int32), *a[1:]]}, "argument 1"),
        ({"change": lambda a: [a[0][::2], *a[1:]]}, "argument 1"),
        ({"change": lambda a: [a[0], 8, a[2]]}, "argument 2"),
        ({"change": lambda a: [a[0], np.float32(8), a[2]]}, "argument 2"),
        ({"threads": 65}, "65 threads"),
        ({"shared": 28}, "past the end of shared memory"),
        ({"shared": 2**18}, "bytes of shared memory"),
        ({"blocks": 4, "together": True}, "too many cooperating blocks"),
        ({"fault": EARLY_RETURN}, "left while others waited"),
    ],
)
def test_the_emulator_catches_a_faulty_launch(mistake, complaint, cupy):
    with pytest.raises(cupy.kernels.LaunchError, match=complaint):
        launch_probe(**mistake)


def test_the_emulator_keeps_host_and_device_arrays_apart(cupy):
    there = cupy.arange(3)
    assert (there + 1).get().tolist() == [1, 2, 3]
    for mix in (lambda: np.asarray(there), lambda: there + np.arange(3), lambda: cupy.stack([np.arange(3)])):
        with pytest.raises(TypeError):
            mix()
