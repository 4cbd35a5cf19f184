"""Where networks train: this rank's torch device, and the process group that joins the ranks."""

from __future__ import annotations

import datetime
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from hpcsim import backends, parallel
from hpcsim.errors import DeviceError

_TIMEOUT = datetime.timedelta(minutes=30)


def torch_device(device: str = "auto") -> torch.device:
    """The device that both torch and the image kernel can use."""
    if device == "auto" and not torch.cuda.is_available():
        device = "cpu"
    backend = backends.get(device)
    if backend.kind == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise DeviceError(
            f"torch {torch.__version__} cannot use the GPU. Install a CUDA build of it, or use --device cpu."
        )
    torch.cuda.set_device(backend.index)
    return torch.device("cuda", backend.index)


def describe(device: torch.device) -> str:
    return backends.get(device.type).name


def free_memory(device: torch.device) -> int:
    """This rank's share of the device's unused memory, in bytes."""
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + idle)
    return backends.get("cpu").free_memory()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join MPI's ranks for DDP: by NCCL where each has a GPU of its own, otherwise by gloo."""
    world = parallel.world()
    torch.set_num_threads(world.threads)
    if world.size == 1 or distributed.is_initialized():
        yield
        return

    gpu = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
    gpus = world.allgather(gpu)
    nccl = None not in gpus and len(set(gpus)) == world.size
    if world.nodes == 1:  # Nothing need listen beyond this machine.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    distributed.init_process_group(
        "nccl" if nccl else "gloo",
        store=_store(world),
        rank=world.rank,
        world_size=world.size,
        timeout=_TIMEOUT,
    )
    yield
    # Not after an exception: this waits for the other ranks, which `abort_on_error` is about to end.
    world.barrier()
    distributed.destroy_process_group()


def _store(world: parallel.World) -> distributed.TCPStore:
    """The ranks' meeting point. Rank 0 binds the port before it names it, so no other job can take it."""
    host, port, descriptor = "", 0, None
    if world.is_root:
        host = "127.0.0.1" if world.nodes == 1 else socket.gethostname()
        listener = socket.create_server((host if world.nodes == 1 else "", 0))
        port, descriptor = listener.getsockname()[1], listener.detach()
    host, port = world.bcast((host, port))
    return distributed.TCPStore(host, port, world.size, world.is_root, _TIMEOUT, master_listen_fd=descriptor)
