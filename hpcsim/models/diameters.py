"""A diameter for each particle, from a distribution or from a file."""

import functools
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.geometry import GOLDEN

Floats = NDArray[np.float64]
SMALLEST, LARGEST = 1e-3, 1e3
_LEAST_OF_MEAN = 0.1  # in a distribution
_BYTES_A_LINE, _HEADING_LINES = 100, 5
_DESCRIBED = re.compile(r"(.*) \[(\S+) (\S+) (\S+) ([0-9a-f]{16})\]", re.DOTALL)


@dataclass(frozen=True)
class Sizes:
    """What the box, the lists and the time step need to know of the diameters."""

    smallest: float
    largest: float
    typical: float  # the diameter of a particle with the mean volume

    @classmethod
    def of(cls, diameters: Floats, dim: int) -> Self:
        """Rounded, so that a box is the same on every machine."""
        values = (diameters.min(), diameters.max(), np.mean(diameters**dim) ** (1 / dim))
        return cls(*(float(f"{value:.9g}") for value in values))


def _normal(share: Floats) -> Floats:
    """Quantiles of a Gaussian that is cut at three standard deviations."""
    from scipy.special import ndtr, ndtri

    return np.asarray(ndtri(ndtr(-3) + share * (ndtr(3) - ndtr(-3))))


# The diameter below which a share of the particles lie, up to a factor. The spread grows with the width.
DISTRIBUTIONS: dict[str, Callable[[Floats, float], Floats]] = {
    "uniform": lambda share, width: 1 + width * (2 * share - 1),
    "gaussian": lambda share, width: 1 + width * _normal(share),
    "lognormal": lambda share, width: np.exp(width * _normal(share)),
    "inverse-cube": lambda share, width: (1 + share * np.expm1(-4 * width)) ** -0.5,
}


@functools.lru_cache(maxsize=8)
def from_distribution(name: str, spread: float, n: int) -> Floats:
    """n evenly spaced quantiles, with a mean of 1, in an order that gives any range of ids a fair sample."""
    from scipy.optimize import brentq

    def quantiles(count: int, width: float) -> Floats:
        values = DISTRIBUTIONS[name]((np.arange(count) + 0.5) / count, width)
        return np.asarray(values / values.mean())

    width = brentq(lambda width: quantiles(4096, width).std() - spread, 0, 2, xtol=1e-14)
    if quantiles(4096, width)[0] < _LEAST_OF_MEAN:
        raise InputError(
            f"a {name} distribution with polydispersity = {spread:g} has diameters under a tenth of the "
            'mean; lower it, or set size_distribution = "lognormal"'
        )
    diameters = np.empty(n)
    diameters[np.argsort(np.arange(n) * GOLDEN % 1)] = quantiles(n, width)
    return checked(diameters, n)


@functools.lru_cache(maxsize=4096)
def sizes_of_distribution(name: str, spread: float, n: int, dim: int) -> Sizes:
    return Sizes.of(from_distribution(name, spread, n), dim)


def checked(diameters: Any, n: int, source: str = "diameters") -> Floats:
    """As the kernels hold them, in single precision."""
    try:
        array = np.asarray(diameters, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{source} should be numbers, not {diameters!r:.60}") from None
    if array.shape != (n,):
        found = f"{len(array)} values" if array.ndim == 1 else f"the shape {array.shape}"
        raise InputError(f"{source} has {found}, but there are {n} particles")
    if len(wrong := array[~((array >= SMALLEST) & (array <= LARGEST))]):
        raise InputError(f"{source} has the value {wrong[0]:g}; each must lie from {SMALLEST} to {LARGEST:g}")
    array = array.astype(np.float32).astype(np.float64)
    array.flags.writeable = False
    return array


def path_of(setting: str) -> str:
    return match[1] if (match := _DESCRIBED.fullmatch(setting)) else setting


def checksum_of(setting: str) -> str | None:
    return match[5] if (match := _DESCRIBED.fullmatch(setting)) else None


def described(setting: str, n: int, dim: int) -> str:
    """A file's path, followed by its `Sizes` and a checksum.

    Runs store this, so that they open without the file, and notice when it has changed.
    """
    return setting if _DESCRIBED.fullmatch(setting) else _description(setting, _read(setting, n), dim)


def sizes_of_file(setting: str, n: int, dim: int) -> Sizes:
    match = _DESCRIBED.fullmatch(described(setting, n, dim))
    assert match
    return Sizes(*map(float, match.group(2, 3, 4)))


def from_file(setting: str, n: int, dim: int) -> Floats:
    path = path_of(setting)
    diameters = _read(path, n)
    if setting not in (path, _description(path, diameters, dim)):
        raise InputError(f"{path} no longer has the diameters that this model was made with. Restore it")
    return diameters


def _description(path: str, diameters: Floats, dim: int) -> str:
    sizes, checksum = Sizes.of(diameters, dim), hashlib.sha256(diameters.tobytes()).hexdigest()[:16]
    return f"{path} [{sizes.smallest} {sizes.largest} {sizes.typical} {checksum}]"


def _read(path: str, n: int) -> Floats:
    most = _BYTES_A_LINE * (n + 1000)
    try:
        with user_path(path).open("rb") as file:
            data = file.read(most + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"the diameters in {path} cannot be read: {cause}") from None
    if len(data) > most:
        raise InputError(f"{path} is too long to be a list of {n} diameters")
    return _parse(data, path, n)


@functools.lru_cache(maxsize=2)
def _parse(data: bytes, path: str, n: int) -> Floats:
    """One number a line, perhaps under a heading, as an editor or a spreadsheet saves it."""
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    lines = enumerate(data.decode(encoding, "replace").splitlines(), 1)
    cells = [(k, cell) for k, line in lines if (cell := line.partition("#")[0].strip(" \t\xa0\"',;"))]
    values, source = [], path
    for row, (k, cell) in enumerate(cells):
        try:
            values.append(float(cell.replace(",", ".")))
        except ValueError:
            if values or row >= _HEADING_LINES:
                raise InputError(f"{path}, line {k}: expected one diameter, but found {cell!r:.60}") from None
            source = f"{path}, under the heading {cell!r:.60},"
    return checked(values, n, source)
