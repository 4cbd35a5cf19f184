"""Where particles can go in an external potential, and how steep it is there. Steps and starts need both."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.models.base import Model
from hpcsim.models.expression import COORDINATES
from hpcsim.models.interaction import Floats

_SAMPLES, _PATHS, _DESCENTS, _ON_A_FACE = 4096, 128, 40, 256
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
class Extremes:
    """The largest values, over species and diameters."""

    curvature: float = 0.0  # anywhere that particles reach
    bottom_curvature: float = 0.0  # where the potential is lowest
    force: float = 0.0  # in the lowest places that hold all particles
    depth: float = 0.0  # the range of the potential in those places
    drive: float = 0.0  # the mean force round a periodic axis, whose two faces differ in potential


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


def survey(model: Model, push: float, heat: float, filled: float) -> Extremes:
    """For particles that have this propulsion and energy, and need the share `filled` of the box."""
    if model.landscape.external is None:
        return Extremes()
    sizes = model.sizes
    extremes = {sizes.smallest, sizes.largest} if sizes and model.landscape.takes_diameter else {1.0}
    kinds = itertools.product(range(len(model.minorities) + 1), extremes)
    found = [_survey_one(model, species, diameter, push, heat, filled) for species, diameter in kinds]
    return Extremes(*np.max([list(vars(each).values()) for each in found], axis=0).tolist())


def _survey_one(
    model: Model, species: int, diameter: float, push: float, heat: float, filled: float
) -> Extremes:
    sample = relief(model, sample_places(model), species, diameter)
    if len(undefined := sample.places[np.isnan(sample.energy)]):
        raise InputError(
            f"the external potential is not a number at {undefined[0].round(3).tolist()}. Logarithms, roots "
            "and powers need a positive argument throughout the box; max(..., 0) gives one"
        )
    lowest = np.argsort(sample.energy)[: max(1, math.ceil(filled * _SAMPLES))]
    paths = _descents(model, sample, species, diameter)
    bottom = np.nanargmin(paths.energy)
    _check_bottom(model, paths.places[[bottom]], species, diameter)
    force = sample.force[lowest].max()
    curvature = sample.curvature[lowest].max()
    for each in (sample, paths):
        with np.errstate(all="ignore"):  # Climbing to the force F takes about the energy F^2 / 2k.
            reached = each.force <= push + 2 * force + np.sqrt(2 * heat * each.curvature)
        curvature = each.curvature.max(initial=curvature, where=reached & np.isfinite(each.curvature))
    depth = sample.energy[lowest[-1]] - sample.energy[lowest[0]]
    if not force + curvature + depth < 1e12:
        raise InputError("the external potential leaves too little room for the particles; lower the density")
    on_faces = np.vstack([paths.places[bottom], sample.places[:_ON_A_FACE]])
    within_reach = paths.energy[bottom] + depth + heat
    drives = [
        _drive(model, axis, _faces(model, axis, on_faces, species, diameter), within_reach)
        for axis in range(model.dim)
        if axis not in model.wall_axes
    ]
    return Extremes(
        curvature=curvature,
        bottom_curvature=paths.curvature[bottom],
        force=force,
        depth=depth,
        drive=max(drives, default=0.0),
    )


def _check_bottom(model: Model, place: Floats, species: int, diameter: float) -> None:
    """A singular place is far stiffer from close by, unless it lies on a face, short of which paths stop."""
    closely, widely = (relief(model, place, species, diameter, widen).curvature[0] for widen in (1, 10))
    margin = _margin(model)
    on_face = np.select([place <= margin, place >= model.box - margin], [0, model.box], place)
    is_bottomless = model.landscape.external_energy(on_face, model.box, species, diameter)[0] == -np.inf
    if is_bottomless or not closely < 10 * widely + 100:
        raise InputError(
            f"the external potential attracts without limit near {on_face[0].round(3).tolist()}; "
            "soften it there, as in -1 / sqrt(s**2 + 0.1) for -1 / s"
        )


def _faces(model: Model, axis: int, places: Floats, species: int, diameter: float) -> list[Relief]:
    """At these places, moved along the axis to each end of the box."""
    is_axis = np.arange(model.dim) == axis
    return [relief(model, np.where(is_axis, end, places), species, diameter) for end in (0, model.box[axis])]


def _drive(model: Model, axis: int, faces: list[Relief], within_reach: float) -> float:
    """A tilt is the same on two periodic faces. Anything else that they cut through is refused."""
    edge, name, drive = model.box[axis], COORDINATES[axis], 0.0
    for low, high in itertools.permutations(faces):
        with np.errstate(all="ignore"):
            rise = high.energy - low.energy
            crossed = (low.energy <= within_reach) & (rise > max(0.1 * model.temperature, 1e-6))
            steeper = np.abs(high.gradient[:, axis]) > 10 * np.abs(low.gradient[:, axis]) + 1e-6
        if (is_cut := crossed & (steeper | np.isinf(rise))).any():
            raise InputError(
                f"the external potential is cut by the periodic boundary: particles would pass from "
                f"{low.places[is_cut][0].round(3).tolist()} to {high.places[is_cut][0].round(3).tolist()}, "
                f"where it is higher by {rise[is_cut][0]:.3g} and far steeper. The box runs from 0 to "
                f'L{name}, so centre it on L{name}/2, make it periodic, or add walls = ["{name}"]'
            )
        drive = rise.max(initial=drive, where=np.isfinite(rise))
    return float(drive / edge)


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
