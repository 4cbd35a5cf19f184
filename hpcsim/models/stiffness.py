"""The largest curvature of the energy that particles meet, the same way for built-in and typed potentials.

It is estimated twice: for the fastest mode of a close-packed crystal, and for two particles at their closest
approach. Walls add curvature of their own, and an external potential presses particles together.
"""

import math
from dataclasses import dataclass

import numpy as np

from hpcsim.errors import InputError
from hpcsim.geometry import ball_volume
from hpcsim.models.base import Model
from hpcsim.models.interaction import Floats
from hpcsim.models.propulsion import STEP_NEEDS
from hpcsim.models.survey import Extremes, survey

_INWARDS = np.geomspace(1, 0.01, 1000)  # distances at which a potential is probed, in cutoffs


@dataclass(frozen=True)
class Stiffness:
    typical: float  # the curvature in an ordinary collision
    rare: float  # with a strong thermal kick, in a pile of swimmers, under the whole load
    jump: float  # the force just inside a cutoff
    thermal_force: float  # by how much thermal motion changes a pair's force
    attraction: float  # the largest pull between two particles that fall together
    filled: float  # the share of the box that the particles need
    external: Extremes


@np.errstate(all="ignore")
def stiffness(model: Model) -> Stiffness:
    f, temperature = model.strongest_propulsion, model.temperature
    crowd = f * model.active_fraction  # active particles pile up and push together
    burst = STEP_NEEDS[model.propulsion].burst * f
    curves = [
        _Curve(pair.cutoff * _INWARDS, pair.energy(pair.cutoff * _INWARDS), model, pair.scale)
        for pair in model.interaction.curves()
    ]
    core = max((curve.closest(burst, 10 * temperature) / curve.scale for curve in curves), default=0.0)
    filled = min(1.0, 1.1 * (core / model.spacing) ** model.dim)
    external = survey(model, burst + 2 * crowd, 10 * temperature, filled)
    load = external.depth / max(core, 0.1 * model.spacing) if curves else 0.0  # on the lowest particles
    push = burst + 2 * crowd + load

    typical = rare = jump = thermal_force = attraction = 0.0
    for curve in curves:
        typical = max(typical, curve.crystal(0), curve.collision(f, 5 * temperature))
        rare = max(rare, curve.crystal(3 * crowd + load), curve.collision(push, 10 * temperature))
        jump = max(jump, abs(curve.force[0]))
        thermal_force = max(thermal_force, curve.force_rise(temperature))
        attraction = max(attraction, curve.attraction())
    if model.walls:
        pressed = external.force
        if curves:  # Two neighbours lean on a particle at a wall.
            pressed = 2 * (crowd + load + max(curve.pressure for curve in curves))
        typical = max(typical, _wall_curvature(model, f, 5 * temperature))
        rare = max(rare, _wall_curvature(model, burst + pressed, 10 * temperature))
    return Stiffness(
        typical=typical,
        rare=rare,
        jump=jump,
        thermal_force=thermal_force,
        attraction=attraction,
        filled=filled,
        external=external,
    )


def _wall_curvature(model: Model, push: float, heat: float) -> float:
    """For the smallest particle, to which a wall is stiffest."""
    radius = (model.sizes.smallest if model.sizes else 1.0) / 2
    distance = radius * _INWARDS
    curve = _Curve(distance, model.landscape.wall_energy(distance, radius), model, scale=math.inf)
    if curve.closest(push, heat) == distance[-1]:
        raise InputError(
            f"wall_stiffness = {model.wall_stiffness:g} is too soft to hold these particles; "
            f"{4 * (push + heat / radius) / radius:.0e} would do"
        )
    return curve.collision(push, heat) / 2


class _Curve:
    """One pair's potential, sampled from the cutoff inwards."""

    def __init__(self, r: Floats, energy: Floats, model: Model, scale: float = 1.0) -> None:
        self.scale = scale  # of this pair's distances, over a typical pair's
        self.r, self.energy, self.dim, self.density = r, energy, model.dim, model.density
        self.force = -np.gradient(energy, r, edge_order=2)
        self.curvature = np.abs(np.gradient(self.force, r, edge_order=2))
        self.contact = min(int(np.sum(r > model.spacing * scale)), len(r) - 1)
        self.pressure = max(0.0, self.force[self.contact])

    def crystal(self, push: float) -> float:
        """A crystal at the model's density, or closer if attraction or `push` squeezes it further.

        In a soft, dense system the many distant neighbours are stiffer than the nearest ones.
        """
        squeezed = self._approach(push, 0) if push > self.force[self.contact] else self.contact
        balls = ball_volume(self.r[: self.contact + 1], self.dim)
        distant = self.density * -np.diff(balls) @ self.curvature[: self.contact] / self.dim
        return float(max((6 if self.dim == 2 else 8) * self.curvature[squeezed], distant))

    def collision(self, push: float, heat: float) -> float:
        """Two particles pressed together by their neighbours and by `push`, with the energy `heat`."""
        return 2 * float(self.curvature[: self._approach(self.pressure + push, heat) + 1].max())

    def closest(self, push: float, heat: float) -> float:
        """The distance that they then reach."""
        return float(self.r[self._approach(self.pressure + push, heat)])

    def attraction(self) -> float:
        return float(-self.force[: self._approach(self.pressure, 0) + 1].min())

    def force_rise(self, heat: float) -> float:
        """How much harder two neighbours push when they meet with the energy `heat`."""
        return float(self.force[self._approach(self.pressure, heat)] - self.pressure) if heat else 0.0

    def _approach(self, push: float, heat: float) -> int:
        work = (self.energy + push * self.r)[self.contact :]
        barred = work - np.minimum.accumulate(work) > heat
        closest = self.contact + (int(barred.argmax()) if barred.any() else len(work) - 1)
        if not np.isfinite(self.curvature[: closest + 1]).all():
            where = self.r[np.isfinite(self.curvature).argmin()]
            raise InputError(
                f"the potential is not finite near r = {where:.3g}, which particles can reach. Logarithms, "
                "roots, and powers whose exponent is a parameter need a positive argument up to the cutoff."
            )
        if not barred.any() and self.force[-1] < min(0, 1.2 * self.force[-100]):
            raise InputError(
                f"the potential attracts without limit down to r = {self.r[-1]:.3g}, a hundredth of the "
                "cutoff; add a repulsive core, or shorten the cutoff"
            )
        return closest
