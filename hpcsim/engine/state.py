"""All that a run needs in order to carry on."""

import struct
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.engine.fields import Fields
from hpcsim.engine.words import UNITS, Words, floats_of, words_of
from hpcsim.errors import DataError, InputError
from hpcsim.models import Model
from hpcsim.models.interaction import Floats

_HEADER = struct.Struct("<QII")
_TRAILER = struct.Struct("<dQdI")  # only in the states of a `Simulation`: the clock, and `own_species`


def species_mask(species: int) -> int:
    """The lowest bits of x, which hold the species."""
    return (1 << (species - 1).bit_length()) - 1


@dataclass(frozen=True)
class TimeOrigin:
    """The time at the step from which a run has had its present `dt`."""

    time: float
    step: int
    dt: float

    def time_at(self, step: int) -> float:
        return self.time + (step - self.step) * self.dt


@dataclass(frozen=True, eq=False)
class State:
    """`words` has one column a particle, and the rows of `fields.stored`."""

    words: Words
    fields: Fields
    step: int = 0
    retries: int = 0  # halvings of the time step so far
    deepest: int = 0  # the most halvings at once since the last frame
    clock: TimeOrigin | None = None  # None in a stored run, whose dt never changes
    own_species: int = 0  # how many species there are, if the user's particles are not the model's

    @classmethod
    def create(
        cls,
        fields: Fields,
        fractions: Floats,
        *,
        species: int,
        types: ArrayLike,
        active: ArrayLike,
        headings: Floats,
        diameters: Floats | None,
    ) -> Self:
        """From unwrapped positions in box edges."""
        fixed = np.rint((fractions / fields.periods).T * UNITS).astype(np.int64)
        fixed[0] = fixed[0] & ~species_mask(species) | np.asarray(types)
        turned = fields.swimmer.pack(headings)
        values = {"position": fixed, "image": fixed >> 32, "heading": turned, "active": np.asarray(active)}
        if diameters is not None:
            values["diameter"] = words_of(diameters)
        words = np.zeros((fields.stored_rows, len(fractions)), np.uint32)
        for name, rows in values.items():
            words[fields.stored[name]] = rows
        return cls(words, fields)

    def fits(self, model: Model) -> bool:
        """Whether these are the model's particles, in any order, or the user's own of the same species."""
        species = model.interaction.species
        if self.fields != Fields.of(model) or self.words.shape[1] != model.n:
            return False
        if (own := model.particle_diameters) is not None and (
            np.sort(own) != np.sort(self._floats("diameter"))
        ).any():
            return False
        if self.own_species:
            return self.own_species == species
        ours, models = 2 * self.types(species) + self.active, 2 * model.types + model.active
        return np.array_equal(np.bincount(ours), np.bincount(models))

    def clock_for(self, dt: float) -> TimeOrigin:
        """The clock of a run that carries on from here with this step."""
        if self.clock is None:
            return TimeOrigin(0.0, 0, dt)
        return self.clock if self.clock.dt == dt else TimeOrigin(self.clock.time_at(self.step), self.step, dt)

    def types(self, species: int) -> NDArray[np.int32]:
        return (self._rows("position")[0] & species_mask(species)).astype(np.int32)

    @property
    def active(self) -> NDArray[np.bool_]:
        return np.asarray(self._rows("active")[0], bool)

    @property
    def diameters(self) -> Floats | None:
        return self._floats("diameter")[0] if self.fields.sized else None

    @property
    def fractions(self) -> Floats:
        return self._rows("position").T / UNITS * self.fields.periods

    @property
    def images(self) -> NDArray[np.int32]:
        return self._rows("image").view(np.int32).T

    @property
    def headings(self) -> Floats:
        return self.fields.swimmer.unpack(self._rows("heading"))

    def _rows(self, name: str) -> Words:
        return self.words[self.fields.stored[name]]

    def _floats(self, name: str) -> Floats:
        return floats_of(self._rows(name))

    @staticmethod
    def nbytes(model: Model) -> int:
        return _HEADER.size + 4 * Fields.of(model).stored_rows * model.n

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
            return cls(words, Fields.of(model), step, retries, deepest)
        *clock, own_species = _TRAILER.unpack_from(data, size)
        return cls(words, Fields.of(model), step, retries, deepest, TimeOrigin(*clock), own_species)


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} should be a rectangular array of numbers, not {values!r:.60}") from None


def as_fractions(positions: ArrayLike, box: Floats, walls: tuple[int, ...], n: int | None = None) -> Floats:
    """A user's positions, checked, in units of the box's edges."""
    array = as_floats("positions", positions)
    if array.ndim != 2 or not len(array) or array.shape != (n or len(array), len(box)):
        raise InputError(f"positions should have the shape ({n or 'N'}, {len(box)}), not {array.shape}")
    if not (np.abs(array / box) < 2**30).all():
        raise InputError("positions should be finite, and within 2^30 edges of the box")
    for axis in walls:
        if len(outside := np.flatnonzero((array[:, axis] <= 0) | (array[:, axis] >= box[axis]))):
            raise InputError(
                f"particles {outside[:6].tolist()} are not between the walls at "
                f"{'xyz'[axis]} = 0 and {box[axis]:.6g}"
            )
    return array / box
