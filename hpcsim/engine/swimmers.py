"""What the engine knows of each kind of swimmer. Each is the twin of a `Heading` in kernels/propulsion/."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hpcsim.engine.words import UNITS, Words, floats_of, words_of
from hpcsim.models import Model
from hpcsim.models.interaction import Floats
from hpcsim.models.propulsion import Propulsion


class TurningRates(NamedTuple):
    """How headings turn, for every kind of swimmer. They have the model's names, and the order of `Run`."""

    rotational_diffusion: float = 0.0
    tumble_rate: float = 0.0
    chirality: float = 0.0

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(*(getattr(model, name) for name in cls._fields))

    @property
    def switches(self) -> dict[str, bool]:
        return {"TUMBLES": self.tumble_rate != 0, "CHIRAL": self.chirality != 0}


@dataclass(frozen=True)
class Swimmer(ABC):
    """Headings have a row for each particle, and their words have a column for each."""

    dim: int
    switch: ClassVar[str | None]  # the macro that compiles it in; None for the kernels' default

    @property
    def switches(self) -> dict[str, bool]:
        """Those of all kinds, with only this one's on."""
        return {kind.switch: kind is type(self) for kind in SWIMMERS.values() if kind.switch}

    @property
    @abstractmethod
    def heading_words(self) -> int: ...

    @abstractmethod
    def start(self, normals: Floats) -> Floats:
        """Random headings to pack, from `dim` standard normal numbers for each particle."""

    @abstractmethod
    def pack(self, headings: Floats) -> Words: ...

    @abstractmethod
    def unpack(self, words: Words) -> Floats: ...


class Constant(Swimmer):
    """A unit vector, so packing keeps only the direction. In 2D it is held as an angle in fixed point."""

    switch = None

    @property
    def heading_words(self) -> int:
        return 1 if self.dim == 2 else self.dim

    def start(self, normals: Floats) -> Floats:
        return normals

    def pack(self, headings: Floats) -> Words:
        if self.dim == 2:
            angles = np.arctan2(headings[:, 1], headings[:, 0])
            return np.rint(angles / (2 * np.pi) * UNITS).astype(np.int64).astype(np.uint32)[None]
        return words_of(headings.T / np.linalg.norm(headings, axis=1))

    def unpack(self, words: Words) -> Floats:
        if self.dim == 2:
            angles = words[0] * (2 * np.pi / UNITS)
            return np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return floats_of(words).T


class Fluctuating(Swimmer):
    """An Ornstein-Uhlenbeck vector of mean square 1, which keeps its length."""

    switch = "FLUCTUATING"

    @property
    def heading_words(self) -> int:
        return self.dim

    def start(self, normals: Floats) -> Floats:
        return normals / math.sqrt(self.dim)

    def pack(self, headings: Floats) -> Words:
        return words_of(headings.T)

    def unpack(self, words: Words) -> Floats:
        return floats_of(words).T


SWIMMERS: dict[Propulsion, type[Swimmer]] = {"constant": Constant, "ornstein-uhlenbeck": Fluctuating}
