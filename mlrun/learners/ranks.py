"""Where networks train: this rank's torch device, and the process group that joins the ranks."""

from __future__ import annotations

import datetime
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import torch
from torch import distributed

from hpcsim import backends, parallel
from hpcsim.errors import DeviceError
from mlrun.data.sharing import say
from mlrun.learners import addresses

_TIMEOUT = datetime.timedelta(minutes=10)  # for a step
_CONNECT_SECONDS = 15


def torch_device(device: str = "auto") -> torch.device:
    """The device that both torch and the image kernel can use. A GPU that was asked for is never given up."""
    device = backends.required(device)
    backend = backends.get(device)
    if backend.kind == "cpu":
        return torch.device("cpu")
    if problem := _problem_with(backend):
        if device == "auto":
            say(f"Networks train on the CPU: {problem}.")
            return torch.device("cpu")
        raise DeviceError(
            f"{problem}. Install a build of torch for this card, this driver's CUDA and this kind of "
            "processor, or use --device cpu."
        )
    return torch.device("cuda", backend.index)


def _problem_with(gpu: backends.Backend) -> str | None:
    """Select the GPU, and try it: torch calls a card available even if it has no kernels for it."""
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} cannot use the GPU"
    try:
        torch.cuda.set_device(gpu.index)
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on the {gpu.name} ({str(error).splitlines()[0]})"
    return None


def describe(device: torch.device) -> str:
    return backends.get(device.type).name


def free_memory(device: torch.device) -> int:
    """This rank's share of the device's unused memory, in bytes."""
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + idle)
    return backends.get("cpu").free_memory()


@dataclass(frozen=True)
class Gpu:
    """The card that a rank trains on."""

    node: str
    uuid: str
    name: str
    visible: frozenset[str]  # all that the rank can see

    @classmethod
    def of(cls, device: torch.device) -> Gpu:
        uuids = [str(torch.cuda.get_device_properties(k).uuid) for k in range(torch.cuda.device_count())]
        name = torch.cuda.get_device_name(device)
        return cls(socket.gethostname(), uuids[device.index], name, frozenset(uuids))


def obstacle_to_nccl(cards: Sequence[Gpu]) -> str | None:
    """Why NCCL cannot join ranks with these GPUs; None if it can."""
    if any("MIG" in card.name for card in cards):
        return "NCCL does not work on MIG instances"
    if len({card.uuid for card in cards}) < len(cards):
        return "some ranks share a GPU"
    on_node: dict[str, set[str]] = {}
    for card in cards:
        on_node.setdefault(card.node, set()).add(card.uuid)
    if any(not on_node[card.node] <= card.visible for card in cards):
        return "a task cannot see the other GPUs of its node. Ask for GPUs by node, with --gpu-bind=none"
    return None


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join MPI's ranks for DDP: by NCCL where their GPUs allow it, otherwise by gloo."""
    world = parallel.world()
    torch.set_num_threads(world.threads)
    if world.size == 1 or distributed.is_initialized():
        yield
        return

    library = _library(device, world)
    interface, address = addresses.agree(world)
    os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if world.nodes == 1:  # Elsewhere NCCL chooses well by itself.
        os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    store = _store(world, address)
    distributed.init_process_group(
        library, store=store, rank=world.rank, world_size=world.size, timeout=_TIMEOUT
    )
    yield
    # Not after an exception: this waits for the other ranks, which `abort_on_error` is about to end.
    world.barrier()
    distributed.destroy_process_group()


def _library(device: torch.device, world: parallel.World) -> str:
    everyone = world.allgather(Gpu.of(device) if device.type == "cuda" else None)
    cards = [card for card in everyone if card]
    if len(cards) < world.size:
        return "gloo"
    if obstacle := obstacle_to_nccl(cards):
        say(f"Gradients pass through the host's memory, which is slower: {obstacle}.")
    return "gloo" if obstacle else "nccl"


def _store(world: parallel.World, address: str) -> distributed.TCPStore:
    """The ranks' meeting point. Rank 0 binds the port before it names it, so no other job can take it."""
    port, descriptor = 0, None
    if world.is_root:
        listener = socket.create_server((address, 0), backlog=2 * world.size)
        port, descriptor = listener.getsockname()[1], listener.detach()
    host, port = world.bcast((address, port))
    reached = False
    with suppress(OSError), socket.create_connection((host, port), _CONNECT_SECONDS):
        reached = True  # torch would try for many minutes
    if cut_off := sorted(set(world.allgather("" if reached else socket.gethostname())) - {""}):
        raise DeviceError(
            f"{cut_off[0]} cannot reach the first node at {host}, which DDP needs. Set GLOO_SOCKET_IFNAME to "
            "the network interface that joins the nodes; `ip address` lists them."
        )
    return distributed.TCPStore(host, port, world.size, world.is_root, _TIMEOUT, master_listen_fd=descriptor)


def shared(network: torch.nn.Module, device: torch.device) -> torch.nn.Module:
    """Collective. The network under DDP, if there are several ranks, so that they average its gradients."""
    if parallel.world().size == 1:
        return network
    model = torch.nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    if device.type == "cpu":
        model.register_comm_hook(None, lambda _, bucket: _average_over_mpi(bucket.buffer()))
    return model


def _average_over_mpi(gradients: torch.Tensor) -> torch.futures.Future[torch.Tensor]:
    """MPI has shared memory and the cluster's fast network, where gloo has only TCP."""
    world = parallel.world()
    world.sum_in_place(gradients.div_(world.size).numpy())
    averaged = torch.futures.Future()
    averaged.set_result(gradients)
    return averaged
