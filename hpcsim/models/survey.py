"""Where particles can go in an external potential, and how steep it is there. Steps and starts need both."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.models.base import Model
from hpcsim.models.interaction import Floats

_SAMPLES, _PATHS, _DESCENTS = 4096, 128, 40
_PROBE = 1e-3  # the step of finite differences, in spacings or diameters


@dataclass(frozen=True)
class Relief:
    """The external potential at some places. Force and curvature are magnitudes."""

    places: Floats
    energy: Floats
    gradient: Floats
    curvature: Floats

    @property
    def force(self) -> Floats:
        return np.asarray(np.linalg.norm(self.gradient, axis=1))


@dataclass(frozen=True)
class Survey:
    """The largest values, over species and diameters."""

    curvature: float = 0.0  # anywhere that particles reach
    bottom_curvature: float = 0.0  # where the potential is lowest
    force: float = 0.0  # in the lowest places that hold all particles
    depth: float = 0.0  # the range of the potential in those places


def relief(model: Model, places: Floats, types: Any, diameters: Any, widen: float = 1.0) -> Relief:
    landscape, box = model.landscape, model.box
    h = widen * _PROBE * min(model.spacing, 1.0)
    energy = landscape.external_energy(places, box, types, diameters)
    gradient, curvature = np.empty_like(places), np.zeros(len(places))
    with np.errstate(all="ignore"):
        for axis, step in enumerate(h * np.eye(model.dim)):
            far_left, left, right, far_right = (
                landscape.external_energy(places + k * step, box, types, diameters) for k in (-2, -1, 1, 2)
            )
            gradient[:, axis] = (right - left) / (2 * h)
            # A kink, as in abs(x), lies on one side only and does not count as stiffness.
            sides = np.abs([far_left - 2 * left + energy, energy - 2 * right + far_right])
            curvature += sides.min(axis=0) / h**2
    return Relief(places, energy, gradient, curvature)


def sample_places(model: Model) -> Floats:
    """The same uniform sample of the box for every run."""
    margin = _margin(model)
    return margin + np.random.default_rng(0).random((_SAMPLES, model.dim)) * (model.box - 2 * margin)


def survey(model: Model, push: float, heat: float, filled: float) -> Survey:
    """For particles that have this propulsion and energy, and need the share `filled` of the box."""
    if model.landscape.external is None:
        return Survey()
    sizes = model.sizes
    extremes = {sizes.smallest, sizes.largest} if sizes and model.landscape.takes_diameter else {1.0}
    kinds = itertools.product(range(len(model.minorities) + 1), extremes)
    found = [_survey_one(model, species, diameter, push, heat, filled) for species, diameter in kinds]
    return Survey(*np.max([list(vars(each).values()) for each in found], axis=0).tolist())


def _survey_one(
    model: Model, species: int, diameter: float, push: float, heat: float, filled: float
) -> Survey:
    sample = relief(model, sample_places(model), species, diameter)
    if len(undefined := sample.places[np.isnan(sample.energy)]):
        raise InputError(
            f"the external potential is not a number at {undefined[0].round(3).tolist()}. Logarithms, roots "
            "and powers need a positive argument throughout the box; max(..., 0) gives one"
        )
    lowest = np.argsort(sample.energy)[: max(1, math.ceil(filled * _SAMPLES))]
    paths = _descents(model, sample, species, diameter)
    bottom = np.nanargmin(paths.energy)
    widely = relief(model, paths.places[[bottom]], species, diameter, widen=10)
    if not paths.curvature[bottom] < 10 * widely.curvature[0] + 100:
        raise InputError(
            f"the external potential attracts without limit near {paths.places[bottom].round(3).tolist()}; "
            "soften it there, as in -1 / sqrt(x**2 + y**2 + 0.1)"
        )
    force = sample.force[lowest].max()
    curvature = sample.curvature[lowest].max()
    for each in (sample, paths):
        with np.errstate(all="ignore"):  # Climbing to the force F takes about the energy F^2 / 2k.
            reached = each.force <= push + 2 * force + np.sqrt(2 * heat * each.curvature)
        curvature = each.curvature.max(initial=curvature, where=reached & np.isfinite(each.curvature))
    depth = sample.energy[lowest[-1]] - sample.energy[lowest[0]]
    if not force + curvature + depth < 1e12:
        raise InputError("the external potential leaves too little room for the particles; lower the density")
    return Survey(curvature, paths.curvature[bottom], force, depth)


def _descents(model: Model, sample: Relief, species: int, diameter: float) -> Relief:
    """Places on the way downhill, which leads through thin layers that a uniform sample misses."""
    by_energy = np.argsort(sample.energy)[: np.isfinite(sample.energy).sum()]
    if not len(by_energy):
        raise InputError("the external potential is infinite throughout the box")
    places = sample.places[by_energy[np.linspace(0, len(by_energy) - 1, _PATHS).astype(int)]]
    margin, steps = _margin(model), []
    for _ in range(_DESCENTS):
        steps.append(here := relief(model, places, species, diameter))
        with np.errstate(all="ignore"):
            stiffness = np.maximum(2 * here.curvature, 20 * here.force / model.box.min())
            move = np.nan_to_num(here.gradient / stiffness[:, None], posinf=0, neginf=0)
        places = np.clip(places - move, margin, model.box - margin)
    return Relief(*(np.concatenate(parts) for parts in zip(*(vars(s).values() for s in steps), strict=True)))


def _margin(model: Model) -> Floats:
    """How near to the box's faces the potential is probed."""
    margin = np.full(model.dim, 25 * _PROBE * min(model.spacing, 1.0))
    margin[list(model.landscape.walls)] = 0.25 * (model.sizes.smallest if model.sizes else 1.0)
    return margin
