"""What a reader hands over: one frame as the file states it, before any convention of ours."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

INDEX = np.dtype([("step", "f8"), ("time", "f8"), ("box", "f8", 3), ("origin", "f8", 3)])
"""What is known of a frame before its particles are read. NaN where the file does not say."""


class FormatProblem(ValueError):
    """A cause and its fix, raised by a reader; the caller adds the file's name and the frame."""


@dataclass(frozen=True)
class Frame:
    """Particles in order of identity, in the file's own coordinates and units."""

    positions: np.ndarray
    """(N, 2 or 3), inside the box or not."""
    box: np.ndarray | None = None
    """Edge lengths; a third one of 0 marks a plane."""
    origin: np.ndarray | None = None
    """The box's lower corner, if the file states it."""
    periodic: tuple[bool, ...] = (True, True, True)
    walls: str = ""
    """The axes, as letters, along which the box ends in walls."""
    images: np.ndarray | None = None
    """Box lengths to add to ``positions`` for the path travelled. None: the file does not say."""
    headings: np.ndarray | None = None
    species: np.ndarray | None = None
    """A number or a name per particle."""
    species_names: tuple[str, ...] | None = None
    """Names that ``species`` indexes, in formats that list them."""
    active: np.ndarray | None = None
    diameters: np.ndarray | None = None
    ids: np.ndarray | None = None
    tracked: bool = True
    """Whether a row is the same particle in every frame."""
    params: dict[str, float] = field(default_factory=dict)


class Source(Protocol):
    """A file of frames. Opening it keeps a few numbers a frame, never the particles."""

    index: np.ndarray
    """A row of `INDEX` for each frame."""

    def read(self, number: int) -> Frame:
        """Parse one frame, opening the file again if it was closed."""

    def close(self) -> None:
        """Give up the file handle."""


class Stretch:
    """Consecutive frames of a file."""

    def __init__(self, source: Source, start: int, stop: int) -> None:
        self._source, self._start, self.index = source, start, source.index[start:stop]

    def read(self, number: int) -> Frame:
        return self._source.read(self._start + number)

    def close(self) -> None:
        self._source.close()


def blank_index(frames: int) -> np.ndarray:
    return np.full((frames, INDEX.itemsize // 8), np.nan).view(INDEX)[:, 0]


def stated(index: np.ndarray, name: str) -> np.ndarray | None:
    """The "step" or "time" of each frame, if all have one."""
    return None if np.isnan(index[name]).any() else index[name]


def tilted(found: object) -> FormatProblem:
    """The refusal of a triclinic box, in the same words for every format."""
    return FormatProblem(
        f"the box is tilted (triclinic): {found}. Only rectangular boxes can be analysed; "
        "write the trajectory from a box with right angles"
    )


def centred_box(six: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edge lengths and lower corner of a HOOMD-blue or freud box (Lx, Ly, Lz, xy, xz, yz)."""
    if np.any(six[..., 3:] != 0):
        raise tilted(f"xy, xz, yz = {np.abs(np.atleast_2d(six)[:, 3:]).max(axis=0).tolist()}")
    edges = six[..., :3].astype(np.float64)
    return edges, -edges / 2
