"""Lengths and volumes that models and measurements share, in two and three dimensions."""

import math
from typing import Any

# Its multiples, modulo 1, fill the unit interval evenly however many are taken.
GOLDEN = (5**0.5 - 1) / 2


def ball_volume(radius: Any, dim: int) -> Any:
    """Of a sphere, or the area of a disc. `radius` is a number or an array."""
    return math.pi * radius**2 if dim == 2 else 4 / 3 * math.pi * radius**3


def close_packed_spacing(density: float, dim: int) -> float:
    """The distance between neighbours in a triangular or face-centred cubic crystal."""
    return math.pow((2 / math.sqrt(3) if dim == 2 else math.sqrt(2)) / density, 1 / dim)
