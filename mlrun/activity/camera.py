"""What a camera and its particle finder do to a simulation's frames."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcsim.trajectory import Run
from mlrun.activity.movie import Detections, detections_in

_COARSEST_PIXEL = 0.2  # diameters
_STRAY_REACH = 2.0  # A false detection lies within so many diameters of a particle, and so in the field.


@dataclass(frozen=True)
class Camera:
    """Lengths are in diameters."""

    noise: float = 0.0  # the deviation of each coordinate, before rounding
    pixel: float = 0.0  # coordinates are rounded to multiples of this
    missed: float = 0.0  # the share of particles that a frame lacks
    strays: float = 0.0  # false detections for each particle

    @property
    def error(self) -> float:
        """The deviation of each coordinate, with rounding."""
        return math.hypot(self.noise, self.pixel / math.sqrt(12))

    @classmethod
    def draw(cls, worst: Camera, rng: np.random.Generator) -> Camera:
        """Anything from a perfect camera to the `worst`. Half of them give whole pixels."""
        error = worst.error * rng.random()
        pixel = min(error * math.sqrt(12), _COARSEST_PIXEL) * max(0.0, rng.uniform(-1, 1))
        noise = math.sqrt(error**2 - pixel**2 / 12)
        missed, strays = np.maximum(rng.uniform(-0.3, 1, 2), 0) ** 2 * (worst.missed, worst.strays)
        return cls(noise, pixel, missed, strays)

    def film(
        self, run: Run, numbers: Sequence[int], diameter: float, rng: np.random.Generator
    ) -> list[Detections]:
        """These frames as the camera sees them. `diameter` is in the run's units; strays are on no track."""
        return [self._see(detections_in(run, k), run.periodic_axes, diameter, rng) for k in numbers]

    def _see(
        self, frame: Detections, periodic: np.ndarray, diameter: float, rng: np.random.Generator
    ) -> Detections:
        count, dim = frame.positions.shape
        seen = np.flatnonzero(rng.random(count) >= self.missed)
        beside = rng.permutation(count)[: rng.binomial(count, self.strays)]
        source = np.concatenate([seen, beside])
        errors = rng.normal(0, self.noise, (len(seen), dim))
        offsets = rng.uniform(-_STRAY_REACH, _STRAY_REACH, (len(beside), dim))
        positions = frame.positions[source] + diameter * np.concatenate([errors, offsets])
        if self.pixel:
            positions = np.round(positions / (self.pixel * diameter)) * (self.pixel * diameter)
        positions = np.where(periodic, positions % frame.box, positions)
        track = np.concatenate([frame.track[seen], np.full(len(beside), -1)])
        # Two detections on one pixel are one. Those that rounding brings together are the nearest pairs.
        single = np.sort(np.unique(positions, axis=0, return_index=True)[1]) if self.pixel else slice(None)
        types = None if frame.types is None else frame.types[source][single]
        return Detections(frame.number, positions[single], frame.box, types, track[single])


def crop(frame: Detections, periodic: np.ndarray, count: int, rng: np.random.Generator) -> Detections:
    """A round or square field of `count` particles, at a random place."""
    apart = frame.positions - frame.positions[rng.integers(len(frame.positions))]
    apart -= periodic * frame.box * np.round(apart / frame.box)
    kept = np.argsort(np.linalg.norm(apart, rng.choice([2, np.inf]), axis=1))[:count]
    types = None if frame.types is None else frame.types[kept]
    return Detections(frame.number, apart[kept], frame.box, types, frame.track[kept])


ORDINARY = Camera(noise=0.03, pixel=0.1, missed=0.06, strays=0.02)
LIMITS = {"noise": ORDINARY.error, "missed": ORDINARY.missed, "strays": ORDINARY.strays}
"""Data that is clearly worse is refused."""
WORST = Camera(noise=0.075, missed=0.18, strays=0.05)
"""The references reach this far, so that worse data is recognised as such."""
