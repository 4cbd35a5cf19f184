"""What a file does not say about itself, and the user can."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from lzma import LZMAError
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from hpcsim.errors import InputError
from hpcsim.formats.frame import FormatProblem

DECOMPRESSION_ERRORS = (EOFError, LZMAError, ZlibError, BadZipFile)


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `hpcsim.read`; `hpcsim import` has an option for each."""

    box: Sequence[float] | None = None
    """Edge lengths, for a file that has none."""
    origin: Sequence[float] | None = None
    """The lower corner that goes with ``box``; 0 by default."""
    periodic: bool | Sequence[bool] | None = None
    """For all axes or for each: False for an open window, whatever the file says."""
    walls: str | Sequence[str] = ""
    """The axes, as in "y" or "xz", along which the box ends in walls."""
    dim: int | None = None
    """By default 2 where z is absent or constant. Data is never projected."""
    dt: float | None = None
    """Time per step, or per frame where the file counts no steps."""
    frames: slice | str = ":"
    """The frames to keep, as a slice or as "start:stop:step"."""
    unwrap: bool = False
    """Vouch that no particle moves a quarter of the box between frames, where the file has no image flags."""
    active: Sequence[str] = ()
    """Species that are active, each as "3" or as "3=1" (species 3 is the active form of species 1)."""
    columns: Mapping[str, str | None] = field(default_factory=dict)
    """The column of a table that plays a role, as in {"frame": "Image", "track": "Spot"}."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The state point."""
    replica: int = 0

    def __post_init__(self) -> None:
        if self.dim not in (None, 2, 3):
            raise InputError(f"dim must be 2 or 3, not {self.dim}.")
        if self.dt is not None and not (math.isfinite(self.dt) and self.dt > 0):
            raise InputError(f"dt must be a positive time, not {self.dt}.")
        if self.periodic is not None and np.shape(self.periodic) not in ((), (2,), (3,)):
            raise InputError(
                f"periodic must be True, False or one of them for each axis, not {self.periodic}."
            )
        if not isinstance(self.walls, str | list | tuple) or set(self.walls) - {"x", "y", "z"}:
            raise InputError(f"walls must name axes, as y or xz does, not {self.walls!r:.60}.")
        if self.origin is not None and self.box is None:
            raise InputError("origin is the lower corner of box; give both.")
        if self.box is not None:
            box = np.asarray(self.box, np.float64)
            if box.shape not in ((2,), (3,)) or not (np.isfinite(box) & (box > 0)).all():
                raise InputError(f"box must be 2 or 3 positive edge lengths, not {box.tolist()}.")
            if self.origin is not None and not (
                np.shape(self.origin) == box.shape and np.isfinite(self.origin).all()
            ):
                raise InputError(f"origin must have {len(box)} finite numbers, like box.")

    @property
    def window(self) -> list[float] | None:
        """``box`` and ``origin`` as (x0, x1, y0, y1[, z0, z1]), for a table."""
        if self.box is None:
            return None
        low = np.zeros(len(self.box)) if self.origin is None else np.asarray(self.origin)
        return np.stack([low, low + self.box], axis=1).ravel().tolist()


def select_frames(count: int, frames: slice | str) -> np.ndarray:
    """The frame numbers that a slice or a "start:stop:step" picks, in order. "7" is one frame."""
    chosen = frames
    try:
        if isinstance(chosen, str):
            parts = [int(part) if part.strip() else None for part in chosen.split(":")]
            chosen = slice(*parts) if len(parts) > 1 else slice(int(chosen), int(chosen) + 1 or None)
        start, stop, step = chosen.indices(count)
    except (TypeError, ValueError):
        step = 0
    if step < 1:
        raise InputError(f"frames must be start:stop:step, such as 100: or ::10, not {frames!r}.")
    if start >= stop:
        raise InputError(f"frames {frames!r} picks none of the {count} frames.")
    return np.arange(start, stop, step)


@contextmanager
def naming(where: object, advice: str = "") -> Iterator[None]:
    """Turn a reader's or a decompressor's complaint into an InputError that says where."""
    try:
        yield
    except FormatProblem as error:
        raise InputError(f"{where}: {error}.{advice}") from None
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{where}: the compressed data is damaged or cut short ({error}).{advice}") from None
    except OSError as error:
        raise InputError(f"{where}: it cannot be read ({error.strerror or error}).") from None
