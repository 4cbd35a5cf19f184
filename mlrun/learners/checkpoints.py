"""Saving a training that is under way: every few minutes, and when a signal asks it to stop."""

from __future__ import annotations

import time
from dataclasses import astuple, dataclass

import numpy as np
import torch
from torch import nn

from hpcsim import parallel
from mlrun.data import stopping
from mlrun.data.cache import LearningEntry
from mlrun.learners.networks import weights_of

CHECKPOINT_SECONDS = 120.0
LOOK_SECONDS = 0.5  # between two looks at the clock and the signals, which all ranks must take together


@dataclass(frozen=True)
class Position:
    """How far a training has come."""

    page: int = 0  # counted through all epochs
    batch: int = 0  # how many of that page's are done
    steps: int = 0  # in all


class Checkpoints:
    """Those of one training. Every method is collective."""

    def __init__(self, entry: LearningEntry, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self._entry, self._network, self._optimiser = entry, network, optimiser
        self._world = parallel.world()
        self._saved = self._looked = time.monotonic()
        self._stride, self._until_look = 1, 1  # in steps

    def restore(self) -> Position:
        """Load the checkpoint, if all ranks find the same one."""
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in (self._entry.load() or {}).items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = torch.from_numpy(value)
        position = Position(*parts.pop("done")["position"].tolist()) if parts else Position()
        if len(set(self._world.allgather(position))) > 1 or not parts:
            return Position()
        self._network.load_state_dict(parts.pop("network"))
        moments = {int(index): tensors for index, tensors in parts.items()}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
        return position

    def reached(self, position: Position) -> None:
        """After each step. Raises `Unfinished`, once the training is saved, if a signal has come."""
        self._until_look -= 1
        if self._until_look:
            return
        now = time.monotonic()
        looks = self._world.allgather((now - self._looked, now - self._saved, stopping.received()))
        since_look, unsaved, signal = map(max, zip(*looks, strict=True))
        if signal or unsaved > CHECKPOINT_SECONDS:
            if self._world.is_root:
                self._save(position)
            stopping.check(self._world)
            self._saved = time.monotonic()
        self._stride = 2 * self._stride if since_look < LOOK_SECONDS else max(1, self._stride // 2)
        self._until_look, self._looked = self._stride, time.monotonic()

    def _save(self, position: Position) -> None:
        arrays = {f"network/{name}": value for name, value in weights_of(self._network).items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            arrays |= {f"{index}/{name}": value.cpu().numpy() for name, value in moments.items()}
        self._entry.save({**arrays, "done/position": np.array(astuple(position))})
