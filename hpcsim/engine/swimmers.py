"""What the engine knows of each kind of swimmer. Each is the twin of a `Heading` in kernels/propulsion/."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hpcsim.engine.words import UNITS, Words, floats_of, words_of
from hpcsim.models.interaction import Floats
from hpcsim.models.propulsion import Propulsion


def rates_source(rates: Mapping[str, float]) -> str:
    """Kernel text for a model's `rates`: their structure, and which features they compile in."""
    return "\n".join(
        [
            f"struct Rates {{ float {', '.join(rates)}; }};",
            f"#define TUMBLES {int(rates['tumble_rate'] != 0)}",
            f"#define CHIRAL {int(rates['chirality'] != 0)}",
        ]
    )


@dataclass(frozen=True)
class Swimmer(ABC):
    """Headings have a row for each particle, and their words have a column for each."""

    dim: int
    kernel_file: ClassVar[str]  # the one in kernels/ that has its `Heading`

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

    kernel_file = "propulsion/constant.cuh"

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

    kernel_file = "propulsion/fluctuating.cuh"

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
