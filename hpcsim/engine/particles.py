"""The particles that a run starts with: the model's, or a user's own, checked."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.engine.fields import Fields
from hpcsim.engine.state import State, as_floats, as_fractions
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.interaction import Floats
from hpcsim.models.starts import STARTS


def first_state(model: Model, start: str, rng: np.random.Generator, positions: ArrayLike | None) -> State:
    """The model's particles with random headings, at these positions or else those of the named start."""
    fields, normals = Fields.of(model), rng.standard_normal((model.n, model.dim))
    if positions is None:
        fractions = STARTS[start](model, rng)
    else:
        fractions = as_fractions(positions, model.box, model.wall_axes, model.n)
    return State.create(
        fields,
        fractions,
        species=model.interaction.species,
        types=model.types,
        active=model.active,
        headings=fields.swimmer.start(normals),
        diameters=model.particle_diameters,
    )


def as_types(types: ArrayLike, n: int, species: int) -> NDArray[np.int32]:
    array = as_floats("types", types)
    if array.shape != (n,) or not np.isin(array, range(species)).all():
        found = (
            f"the shape {array.shape}"
            if array.shape != (n,)
            else f"values from {array.min():g} to {array.max():g}"
        )
        raise InputError(
            f"types should give each of the {n} particles a species from 0 to {species - 1}, "
            f"which are those of this model, but has {found}"
        )
    return array.astype(np.int32)


def _as_active(active: ArrayLike, n: int) -> NDArray[np.bool_]:
    array = as_floats("active", active)
    if array.shape != (n,) or not np.isin(array, (0, 1)).all():
        raise InputError(f"active should be true or false for each of the {n} particles")
    return array.astype(bool)


def _as_headings(headings: ArrayLike, n: int, dim: int) -> Floats:
    array = as_floats("headings", headings)
    if array.shape != (n, dim):
        raise InputError(f"headings should be vectors, with the shape ({n}, {dim}), not {array.shape}")
    lengths = np.linalg.norm(array, axis=1)
    if len(broken := np.flatnonzero(~(np.isfinite(lengths) & (lengths > 0)))):
        raise InputError(f"the headings of particles {broken[:6].tolist()} are zero or not finite")
    return array


def with_own_particles(
    start: State,
    model: Model,
    types: ArrayLike | None,
    active: ArrayLike | None,
    headings: ArrayLike | None,
    diameters: Floats | None = None,
) -> State:
    """A run's first state, with whichever of these are given in place of the model's."""
    if types is None and active is None and headings is None and diameters is None:
        return start
    species = model.interaction.species
    own_types = model.types if types is None else as_types(types, model.n, species)
    own_active = model.active_among(own_types) if active is None else _as_active(active, model.n)
    own_headings = start.headings if headings is None else _as_headings(headings, model.n, model.dim)
    state = State.create(
        start.fields,
        start.fractions + start.images,
        species=species,
        types=own_types,
        active=own_active,
        headings=own_headings,
        diameters=start.diameters if diameters is None else diameters,
    )
    return state if state.fits(model) else replace(state, own_species=species)


def warn_if_rows_decide(model: Model, *, types_given: bool, active_given: bool) -> None:
    """Positions carry no species or activity, and those from a file are rarely in the model's order."""
    missing = []
    if not types_given and model.types.any():
        missing.append("types")
    if not active_given and model.strongest_propulsion and 0 < model.active.sum() < model.n:
        missing.append("active")
    if missing:
        warnings.warn(
            f"The positions come without {' or '.join(missing)}, so the order of the rows decides: the first "
            "are species A, and the first of each species are active. "
            f"Pass {' and '.join(f'{name}=' for name in missing)} from their source, "
            "or the model's if that order is meant.",
            stacklevel=3,
        )
