"""What a network learns from: rows that each come from one frame of one run, handed out in batches."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from hpcsim import parallel
from hpcsim.measuring.cache import digest


@dataclass(frozen=True)
class Minibatch:
    """This rank's share, which may be empty, of a batch of `size` rows."""

    inputs: torch.Tensor
    run: torch.Tensor  # each row's run, as an index
    size: int


class Examples(Protocol):
    """Batches follow from the data and the seed alone, not from the ranks or the memory."""

    run: np.ndarray  # for each row
    frame: np.ndarray
    columns: int  # the numbers in a row
    device: torch.device
    pages: int  # A pass can be resumed after each of this many parts.
    page_bytes: int

    @property
    def fingerprint(self) -> str: ...

    def batches(
        self, rows: np.ndarray, size: int, seed: Sequence[int], skip: int = 0
    ) -> Iterator[Iterator[Minibatch]]:
        """One shuffled pass over these rows, page by page, leaving out the first `skip` pages."""


class ExampleTable:
    """Rows of numbers, few enough for every rank to hold them all."""

    pages = 1

    def __init__(self, values: np.ndarray, run: np.ndarray, frame: np.ndarray, device: torch.device) -> None:
        self.values, self.run, self.frame, self.device = values, run, frame, device
        self.columns, self.page_bytes = values.shape[1], values.nbytes

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(self.values, self.run)

    def batches(
        self, rows: np.ndarray, size: int, seed: Sequence[int], skip: int = 0
    ) -> Iterator[Iterator[Minibatch]]:
        if not skip:
            yield self._cut(np.random.default_rng(seed).permutation(rows), size)

    def _cut(self, rows: np.ndarray, size: int) -> Iterator[Minibatch]:
        world, count = parallel.world(), math.ceil(len(rows) / size)
        mine = slice(world.rank, None, world.size)
        values, run = (torch.from_numpy(array[rows]).to(self.device) for array in (self.values, self.run))
        for inputs, runs in zip(values.tensor_split(count), run.tensor_split(count), strict=True):
            yield Minibatch(inputs[mine], runs[mine], len(runs))
