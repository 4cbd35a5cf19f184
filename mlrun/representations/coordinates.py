"""Frames as fractions of their box, which is what images are drawn from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from hpcsim import parallel
from hpcsim.trajectory import Run

MEMORY_SHARE = 0.4  # of what is free, that coordinates may take
MOST_READERS = 8
BYTES_A_PARTICLE = 8


@dataclass(frozen=True)
class Coordinates:
    positions: torch.Tensor  # (frames, N, 2)
    counts: torch.Tensor  # the particles in each frame


Preloaded = Mapping[Run, Future[Coordinates]]


def read_fractions(run: Run, frames: np.ndarray, out: np.ndarray, counts: np.ndarray) -> None:
    """Fill `out` with these frames, as fractions of the box. Absent (NaN) particles go last."""
    positions = np.asarray(run.positions[frames])
    counts[:] = run.n
    if not np.isfinite(positions.sum()):
        absent = ~np.isfinite(positions).all(axis=2)
        order = np.argsort(absent, axis=1, kind="stable")
        positions = np.nan_to_num(np.take_along_axis(positions, order[:, :, None], axis=1))
        counts -= absent.sum(axis=1)
    # Flat rows: NumPy is ten times slower when the last axis has length 2.
    boxes = run.boxes[frames]
    scale = np.tile((1 / (boxes[:1] if np.all(boxes == boxes[0]) else boxes)).astype(np.float32), run.n)
    np.multiply(positions.reshape(len(out), -1), scale, out=out.reshape(len(out), -1)[:, : 2 * run.n])


def on_device(run: Run, frames: np.ndarray, device: torch.device) -> Coordinates:
    positions, counts = np.empty((len(frames), run.n, 2), np.float32), np.empty(len(frames), np.int32)
    read_fractions(run, frames, positions, counts)
    return Coordinates(torch.from_numpy(positions).to(device), torch.from_numpy(counts).to(device))


def preload(runs: Sequence[Run], device: torch.device, free_memory: int) -> Preloaded:
    """Begin to copy these runs to a lone rank's GPU, in their order, if they all fit.

    Every network then takes its frames from there, and later sweeps arrive while earlier ones are learnt.
    """
    world, size = parallel.world(), BYTES_A_PARTICLE * sum(run.frames * run.n for run in runs)
    if device.type != "cuda" or world.size > 1 or size > MEMORY_SHARE * free_memory:
        return {}
    stream = torch.cuda.Stream(device)  # On the default one, copies and training would wait for each other.

    def load(run: Run) -> Coordinates:
        with torch.cuda.stream(stream):
            return on_device(run, np.arange(run.frames), device)

    readers = ThreadPoolExecutor(min(world.threads, MOST_READERS))
    loading = {run: readers.submit(load, run) for run in runs}
    readers.shutdown(wait=False)
    return loading
