"""The choice of device, library and network interface, on machines that are described rather than present."""

from ipaddress import IPv4Interface
from types import SimpleNamespace

import pytest
import torch

from hpcsim import backends
from hpcsim.errors import DeviceError
from mlrun.learners import addresses, ranks
from mlrun.learners.ranks import Gpu


def node(name, named="127.0.1.1", wanted=None, **interfaces):
    everything = {"lo": "127.0.0.1/8", "docker0": "172.17.0.1/16", **interfaces}
    return addresses.Host(name, {k: IPv4Interface(v) for k, v in everything.items()}, named, wanted)


def test_nodes_named_for_loopback_meet_on_the_network_that_they_share():
    first = node("a", wan="192.168.9.1/24", eno1="10.0.0.1/24")
    assert addresses.choose([first, node("b", eth0="10.0.0.2/24")]) == {"a": "eno1", "b": "eth0"}


@pytest.mark.parametrize(("wanted", "expected"), [(None, "ib0"), ("eth0", "eth0")])
def test_the_user_chooses_first_and_then_the_site(wanted, expected):
    nodes = [node(k, f"10.0.0.{k}", wanted, ib0=f"10.0.0.{k}/24", eth0=f"10.9.0.{k}/24") for k in "12"]
    assert set(addresses.choose(nodes).values()) == {expected}


@pytest.mark.parametrize("wanted", [None, "lo", "ib0"])
def test_nodes_that_cannot_meet_are_refused(wanted):
    with pytest.raises(DeviceError, match="a has no IPv4 address.*GLOO_SOCKET_IFNAME"):
        addresses.choose([node("a", wanted=wanted), node("b", wanted=wanted)])


@pytest.mark.parametrize(
    ("cards", "obstacle"),
    [
        ([("n1", "a", "H100", "ab"), ("n1", "b", "H100", "ab"), ("n2", "c", "H100", "c")], None),
        ([("n1", "a", "H100", "a"), ("n1", "b", "H100", "b")], "cannot see"),
        ([("n1", "a", "H100", "a"), ("n1", "a", "H100", "a")], "share"),
        ([("n1", "a", "A100 MIG 3g.20gb", "a"), ("n2", "b", "A100 MIG 3g.20gb", "b")], "MIG"),
    ],
)
def test_nccl_is_used_only_where_it_works(cards, obstacle):
    found = ranks.obstacle_to_nccl([Gpu(*card[:3], frozenset(card[3])) for card in cards])
    assert obstacle in found if obstacle else found is None


@pytest.fixture(params=["cannot use the GPU", "no kernel image"])
def useless_torch(request, monkeypatch):
    """A GPU that CuPy can use and torch cannot."""

    def set_device(index):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(backends, "get", lambda device: SimpleNamespace(kind="cuda", index=0, name="V100"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: request.param == "no kernel image")
    monkeypatch.setattr(torch.cuda, "set_device", set_device)
    for name in ("HPCSIM_DEVICE", "SLURM_GPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    return request.param


@pytest.mark.parametrize("variable", [("HPCSIM_DEVICE", "cuda"), ("SLURM_GPUS_ON_NODE", "4")])
def test_a_gpu_job_never_trains_on_the_cpu(useless_torch, variable, monkeypatch):
    monkeypatch.setenv(*variable)
    with pytest.raises(DeviceError, match=useless_torch):
        ranks.torch_device("auto")


def test_a_workstation_says_why_it_trains_on_the_cpu(useless_torch, capsys):
    assert ranks.torch_device("auto").type == "cpu"
    assert useless_torch in capsys.readouterr().err
