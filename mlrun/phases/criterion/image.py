"""The paper's criterion: a network with two outputs, one for each phase, that reads a frame's image.

Such a network learns where the training crystal's Bragg peaks lie in the image. A crystal with other peaks
looks to it like no crystal at all, so its answers are checked against the frame's own order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from hpcsim import structure
from hpcsim.errors import DataError
from hpcsim.measuring.cache import Arrays
from hpcsim.structure import INVARIANTS
from hpcsim.trajectory import ArrayRun, Run
from mlrun.learners import ranks, training
from mlrun.learners.networks import Design
from mlrun.phases.criterion.saved import Answers, Card, undamaged
from mlrun.representations import images, invariants
from mlrun.results.values import Value

_SIZE_TOLERANCE = 0.02
_ANGLE_TOLERANCE = np.radians(3)
_ALIGNED = 0.3  # |mean q6|^2 above which a frame has an orientation
_CRYSTAL, _FLUID = 0.55, 0.3  # orientational or fourfold order above and below which a frame is clearly one
_CLUMPED = 0.25  # density contrast or clustering


class ImageDomain(Value):
    particles: int
    aspect: float
    periodic: bool
    orientation: float | None = None  # the angle that the training crystals share, if they do

    @classmethod
    def of(cls, run: Run) -> ImageDomain:
        return cls(particles=run.n, aspect=run.box[0] / run.box[1], periodic=bool(run.periodic_axes.all()))

    def mismatch(self, run: Run) -> str | None:
        other = ImageDomain.of(run)
        if run.dim != 2 or other.periodic != self.periodic:
            return f"the criterion was trained on {'periodic' if self.periodic else 'open'} 2D frames"
        if abs(run.n / self.particles - 1) > _SIZE_TOLERANCE:
            return f"it has {run.n} particles, and the criterion was trained on {self.particles}"
        if abs(other.aspect / self.aspect - 1) > _SIZE_TOLERANCE:
            return f"its box has the aspect {other.aspect:.3f}, and the criterion's had {self.aspect:.3f}"
        return None


def shared_orientation(runs: Sequence[Run], device: str) -> float | None:
    """The angle that all crystals among these runs' last frames share, if they do."""
    if not runs[0].periodic_axes.all():
        return None
    order = np.array([structure.psi6(run.positions[-1], run.boxes[-1], device=device).mean() for run in runs])
    ordered = order[np.abs(order) ** 2 > _ALIGNED]
    direction = np.mean(ordered / np.abs(ordered)) if len(ordered) else 0
    return float(np.angle(direction) / 6) if abs(direction) > 0.9 else None


def network_of(design: Design, weights: Arrays, device: torch.device) -> nn.Module:
    with torch.device("meta"):
        network = design.build(heads=2, columns=(design.pixels or 0) ** 2)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()}, assign=True)
    return network.to(device).eval()


@dataclass(frozen=True)
class ImageCriterion:
    card: Card
    domain: ImageDomain
    pixels: int
    network: nn.Module
    device: torch.device

    @classmethod
    def of(cls, card: Card, weights: Arrays, device: str) -> ImageCriterion:
        if card.image != images.RECIPE:
            raise DataError("This criterion draws its images in a way that is unknown here. Upgrade hpcsim.")
        place = ranks.torch_device(device)
        with undamaged():
            design = Design(**{**card.network, "hidden": tuple(card.network["hidden"])})
            network = network_of(design, weights, place)
            return cls(card, ImageDomain(**card.domain), card.network["pixels"], network, place)

    def answer(self, run: Run, frames: np.ndarray) -> Iterator[Answers]:
        if problem := self.domain.mismatch(run):
            yield Answers(np.full(len(frames), np.nan), [problem] * len(frames))
            return
        gas = ArrayRun(np.random.default_rng(0).random((8, run.n, 2)), [1, 1])
        disorder_is_high = self._probability(gas, np.arange(gas.frames)).mean() > 0.5
        for table in invariants.tables(run, frames, self.device.type):
            part, frames = frames[: len(table)], frames[len(table) :]
            probability, problems = self._probability(run, part), np.full(len(part), None)
            for failed, reason in self._checks(run, part, table, (probability > 0.5) == disorder_is_high):
                probability[failed], problems[failed] = np.nan, reason
            yield Answers(probability, problems.tolist())

    @torch.no_grad()
    def _probability(self, run: Run, frames: np.ndarray) -> np.ndarray:
        with training.precision(self.device):
            outputs = self.network(images.still(run, frames, self.pixels, self.device)).double().sigmoid()
        return (outputs[:, 1] / outputs.sum(dim=1)).cpu().numpy()

    def _checks(
        self, run: Run, frames: np.ndarray, table: np.ndarray, like_a_gas: np.ndarray
    ) -> Iterator[tuple[np.ndarray, str]]:
        """Which frames fail each check, and why. `like_a_gas` marks those put in a random gas's phase."""
        means = invariants.frame_means(table)[0]
        order = invariants.order_measures(means, 2)
        bond_order = np.max([order[name] for name in invariants.BOND_ORDER], axis=0)
        crystal = (bond_order > _CRYSTAL) | (means[:, INVARIANTS.index("defect")] < 0.1)
        yield crystal & like_a_gas, "it holds a crystal that the network does not recognise"
        if self.domain.orientation is None:
            return
        yield (bond_order < _FLUID) & ~like_a_gas, "the network takes it for a crystal, and it holds none"
        separation = np.max([order[name] for name in invariants.SEPARATION], axis=0)
        yield separation > _CLUMPED, "its density is uneven"
        q6 = structure.psi6(run.positions[frames], run.boxes[frames], device=self.device.type).mean(axis=1)
        angle = np.abs(np.angle(q6 * np.exp(-6j * self.domain.orientation))) / 6
        turned = (np.abs(q6) ** 2 > _ALIGNED) & (angle > _ANGLE_TOLERANCE)
        yield (
            turned,
            f"it holds a crystal turned by over {np.degrees(_ANGLE_TOLERANCE):g} degrees from training",
        )
