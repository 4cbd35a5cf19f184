"""Frames as batches of images, in bounded memory whatever the size of the data.

Coordinates are read in pages, each holding the same stretch of every run, so that any page is a fair sample
of the whole. The first pages stay on the device; the rest are read again, one ahead, on every pass. Each
rank holds its own share of a page. Images are drawn batch by batch and never stored.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from hpcsim import backends, parallel, structure
from hpcsim.measuring.cache import digest
from hpcsim.trajectory import Run
from mlrun.representations import coordinates
from mlrun.representations.coordinates import Coordinates, Preloaded
from mlrun.representations.examples import Minibatch

RECIPE = "particles per pixel minus their mean, with the box stretched onto a square"
PAGE_BYTES = 256 << 20
_HOST_CACHE_BYTES = 2 << 30  # Beyond this the operating system's file cache does as well.
_UNIT_BOX = np.ones(2)


def render(positions: torch.Tensor, counts: torch.Tensor, shifts: torch.Tensor, pixels: int) -> torch.Tensor:
    """(frames, 1, pixels, pixels) images, made on the tensors' device from fractions of the box."""
    if not len(positions):
        return positions.new_zeros((0, 1, pixels, pixels))
    kind = positions.device.type
    view = backends.get(kind).xp.asarray  # the same memory, on a GPU too
    images = structure.raster(
        view(positions), _UNIT_BOX, pixels, view(shifts), counts=view(counts), device=kind
    )
    return torch.from_dlpack(images).unsqueeze(1)


def still(run: Run, frames: np.ndarray, pixels: int, device: torch.device) -> torch.Tensor:
    """Unshifted images of some frames."""
    some = coordinates.on_device(run, frames, device)
    return render(some.positions, some.counts, some.positions.new_zeros((len(frames), 2)), pixels)


class Images:
    """Every frame of some runs, as `Examples`. Pages are kept in a share of `free_memory` bytes."""

    def __init__(
        self,
        runs: Sequence[Run],
        pixels: int,
        device: torch.device,
        free_memory: int,
        preloaded: Preloaded | None = None,
    ) -> None:
        self.runs, self.pixels, self.columns, self.device = list(runs), pixels, pixels**2, device
        self.lengths = np.array([run.frames for run in runs])
        self._first_rows = np.cumsum(self.lengths) - self.lengths
        self.run = np.repeat(np.arange(len(runs)), self.lengths)
        self.frame = np.arange(len(self.run)) - self._first_rows[self.run]
        self.particles = max(run.n for run in runs)
        total = int(self.lengths.sum()) * self.particles * coordinates.BYTES_A_PARTICLE
        self.pages = max(1, min(math.ceil(total / PAGE_BYTES), int(self.lengths.max())))
        self.page_bytes = math.ceil(total / self.pages / parallel.world().size)
        room = coordinates.MEMORY_SHARE * free_memory
        self._cache_bytes = room if device.type == "cuda" else min(room, _HOST_CACHE_BYTES)
        self._preloaded = preloaded or {}
        self._cache: dict[int, Coordinates] = {}

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(self.lengths, *(run.fingerprint() for run in self.runs))

    def batches(
        self, rows: np.ndarray, size: int, seed: Sequence[int], skip: int = 0
    ) -> Iterator[Iterator[Minibatch]]:
        selected = np.zeros(len(self.run), bool)
        selected[rows] = True
        order = np.random.default_rng(seed).permutation(self.pages).tolist()[skip:]
        with ThreadPoolExecutor(1) as reader:
            ahead: Future[Coordinates] | None = None
            for index, following in zip(order, [*order[1:], None], strict=False):
                page = self._cache.get(index)
                if page is None:
                    page = self._place(index, ahead.result() if ahead else self._read(index))
                ahead = None
                if following is not None and following not in self._cache:
                    ahead = reader.submit(self._read, following)
                yield self._cut(page, index, selected, size, np.random.default_rng([*seed, 1 + index]))

    def _rows(self, index: int) -> tuple[np.ndarray, np.ndarray, slice]:
        """The run and the frame of each row of a page, and the rows that this rank holds."""
        start, stop = self.lengths * index // self.pages, self.lengths * (index + 1) // self.pages
        counts = stop - start
        run, first_rows = np.repeat(np.arange(len(self.runs)), counts), np.cumsum(counts) - counts
        frame = start[run] + np.arange(len(run)) - first_rows[run]
        world = parallel.world()
        mine = slice(len(run) * world.rank // world.size, len(run) * (world.rank + 1) // world.size)
        return run, frame, mine

    def _read(self, index: int) -> Coordinates:
        run, frame, mine = self._rows(index)
        run, frame = run[mine], frame[mine]
        stretches = np.unique(run, return_index=True, return_counts=True)
        if all(each in self._preloaded for each in self.runs):
            return self._gather(frame, *stretches)
        positions = np.zeros((len(run), self.particles, 2), np.float32)
        counts = np.zeros(len(run), np.int32)

        def read(which: int, first: int, length: int) -> None:
            rows = slice(first, first + length)
            coordinates.read_fractions(self.runs[which], frame[rows], positions[rows], counts[rows])

        with ThreadPoolExecutor(min(parallel.world().threads, coordinates.MOST_READERS)) as pool:
            list(pool.map(read, *stretches))
        return Coordinates(torch.from_numpy(positions), torch.from_numpy(counts))

    def _gather(
        self, frame: np.ndarray, runs: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
    ) -> Coordinates:
        """A page from runs that are on the device already."""
        positions = torch.zeros((len(frame), self.particles, 2), device=self.device)
        counts = torch.zeros(len(frame), dtype=torch.int32, device=self.device)
        for which, first, length in zip(runs, firsts, lengths, strict=True):
            whole = self._preloaded[self.runs[which]].result()
            rows, frames = slice(first, first + length), slice(frame[first], frame[first] + length)
            positions[rows, : self.runs[which].n] = whole.positions[frames]
            counts[rows] = whole.counts[frames]
        return Coordinates(positions, counts)

    def _place(self, index: int, page: Coordinates) -> Coordinates:
        keep = (len(self._cache) + 1) * self.page_bytes <= self._cache_bytes
        page = Coordinates(page.positions.to(self.device), page.counts.to(self.device))
        if keep:
            self._cache[index] = page
        return page

    def _cut(
        self,
        page: Coordinates,
        index: int,
        selected: np.ndarray,
        size: int,
        random: np.random.Generator,
    ) -> Iterator[Minibatch]:
        """Shuffle a page into equal batches. Everything goes to the device first, so no step waits for it."""
        run, frame, mine = self._rows(index)
        rows = random.permutation(np.flatnonzero(selected[self._first_rows[run] + frame]))
        if not len(rows):
            return
        shifts = random.random((len(rows), 2), dtype=np.float32)
        held = (rows >= mine.start) & (rows < mine.stop)
        shares = np.array_split(held, math.ceil(len(rows) / size))
        pieces = [
            torch.from_numpy(array[held]).to(self.device).split([int(share.sum()) for share in shares])
            for array in (rows - mine.start, run[rows], shifts)
        ]
        for share, local, runs, shift in zip(shares, *pieces, strict=True):
            yield Minibatch(
                render(page.positions[local], page.counts[local], shift, self.pixels), runs, len(share)
            )
