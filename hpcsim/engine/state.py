"""All that a run needs in order to carry on."""

import struct
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.errors import DataError, InputError
from hpcsim.models import Model
from hpcsim.models.interaction import Floats

_HEADER = struct.Struct("<QII")
_TRAILER = struct.Struct("<dQdI")  # only in the states of a `Simulation`: the clock, and `own_species`
_UNITS = 2.0**32


def state_rows(dim: int) -> int:
    return 2 * dim + (1 if dim == 2 else 3) + 1


def species_mask(species: int) -> int:
    """The lowest bits of x, which hold the species."""
    return (1 << (species - 1).bit_length()) - 1


@dataclass(frozen=True)
class Clock:
    """The time at the step from which a run has had its present `dt`."""

    time: float
    step: int
    dt: float

    def time_at(self, step: int) -> float:
        return self.time + (step - self.step) * self.dt


@dataclass(frozen=True, eq=False)
class State:
    """`words` has one column a particle, and the rows of `StateRow` in kernels/engine/run.cuh."""

    words: NDArray[np.uint32]
    step: int = 0
    retries: int = 0  # halvings of the time step so far
    deepest: int = 0  # the most halvings at once since the last frame
    clock: Clock | None = None  # None in a stored run, whose dt never changes
    own_species: int = 0  # how many species there are, if the user's particles are not the model's

    @classmethod
    def create(
        cls, fractions: Floats, types: ArrayLike, species: int, active: ArrayLike, headings: Floats
    ) -> Self:
        """From unwrapped positions in box edges, and headings of any length."""
        dim = fractions.shape[1]
        fixed = np.rint(fractions.T * _UNITS).astype(np.int64)
        fixed[0] = fixed[0] & ~species_mask(species) | np.asarray(types)
        if dim == 2:
            turned = np.rint(np.arctan2(headings[:, 1], headings[:, 0]) / (2 * np.pi) * _UNITS).astype(
                np.int64
            )
        else:
            turned = (headings.T / np.linalg.norm(headings, axis=1)).astype(np.float32).view(np.int32)
        return cls(np.vstack([fixed, fixed >> 32, turned, np.asarray(active)]).astype(np.uint32, order="C"))

    def fits(self, model: Model) -> bool:
        """Whether these are the model's particles, in any order, or the user's own of the same species."""
        species = model.interaction.species
        if self.words.shape != (state_rows(model.dim), model.n):
            return False
        if self.own_species:
            return self.own_species == species
        ours, models = 2 * self.types(species) + self.active, 2 * model.types + model.active
        return np.array_equal(np.bincount(ours), np.bincount(models))

    def clock_for(self, dt: float) -> Clock:
        """The clock of a run that carries on from here with this step."""
        if self.clock is None:
            return Clock(0.0, 0, dt)
        return self.clock if self.clock.dt == dt else Clock(self.clock.time_at(self.step), self.step, dt)

    def types(self, species: int) -> NDArray[np.int32]:
        return (self.words[0] & species_mask(species)).astype(np.int32)

    @property
    def active(self) -> NDArray[np.bool_]:
        return self.words[-1].astype(bool)

    @property
    def dim(self) -> int:
        return 2 if len(self.words) == state_rows(2) else 3

    @property
    def fractions(self) -> Floats:
        return self.words[: self.dim].T / _UNITS

    @property
    def images(self) -> NDArray[np.int32]:
        return self.words[self.dim : 2 * self.dim].view(np.int32).T

    @property
    def headings(self) -> Floats:
        rows = self.words[2 * self.dim : -1]
        if self.dim == 3:
            return rows.view(np.float32).T.astype(np.float64)
        angle = rows[0] * (2 * np.pi / _UNITS)
        return np.stack([np.cos(angle), np.sin(angle)], axis=1)

    @staticmethod
    def nbytes(model: Model) -> int:
        return _HEADER.size + 4 * state_rows(model.dim) * model.n

    def to_bytes(self) -> bytes:
        trailer = _TRAILER.pack(*astuple(self.clock), self.own_species) if self.clock else b""
        return _HEADER.pack(self.step, self.retries, self.deepest) + self.words.tobytes() + trailer

    @classmethod
    def from_bytes(cls, model: Model, data: bytes) -> Self:
        size = cls.nbytes(model)
        if len(data) not in (size, size + _TRAILER.size):
            raise DataError(
                f"a state of this model has {size} or {size + _TRAILER.size} bytes, not {len(data)}"
            )
        words = np.frombuffer(data[_HEADER.size : size], np.uint32).reshape(-1, model.n).copy()
        step, retries, deepest = _HEADER.unpack_from(data)
        if len(data) == size:
            return cls(words, step, retries, deepest)
        *clock, own_species = _TRAILER.unpack_from(data, size)
        return cls(words, step, retries, deepest, Clock(*clock), own_species)


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} should be a rectangular array of numbers, not {values!r:.60}") from None


def as_fractions(positions: ArrayLike, box: Floats, n: int | None = None) -> Floats:
    """A user's positions, checked, in units of the box's edges."""
    array = as_floats("positions", positions)
    if array.ndim != 2 or not len(array) or array.shape != (n or len(array), len(box)):
        raise InputError(f"positions should have the shape ({n or 'N'}, {len(box)}), not {array.shape}")
    if not (np.abs(array / box) < 2**30).all():
        raise InputError("positions should be finite, and within 2^30 edges of the box")
    return array / box
