"""The 32-bit words of a state, each of which holds a float or a fraction in fixed point."""

import numpy as np
from numpy.typing import NDArray

from hpcsim.models.interaction import Floats

Words = NDArray[np.uint32]
UNITS = 2.0**32  # of fixed point, in one period of the box or one full turn


def words_of(values: Floats) -> Words:
    return values.astype(np.float32).view(np.uint32)


def floats_of(words: Words) -> Floats:
    return words.view(np.float32).astype(np.float64)
