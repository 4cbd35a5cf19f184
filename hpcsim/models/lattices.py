"""Lattices, and the crystal that a number of particles makes of one in a box."""

import math
from dataclasses import dataclass

import numpy as np

from hpcsim.models.interaction import Floats


@dataclass(frozen=True)
class Lattice:
    """A rectangular unit cell."""

    basis: tuple[tuple[float, ...], ...]  # its sites, in fractions of its edges
    aspect: float = 1.0  # its first edge over the others

    @property
    def dim(self) -> int:
        return len(self.basis[0])


LATTICES = {
    "triangular": Lattice(((0, 0), (0.5, 0.5)), aspect=1 / math.sqrt(3)),
    "square": Lattice(((0, 0),)),
    "fcc": Lattice(((0, 0, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5))),
    "bcc": Lattice(((0, 0, 0), (0.5, 0.5, 0.5))),
    "sc": Lattice(((0, 0, 0),)),
}
TRIANGULAR_BOX = 2 / math.sqrt(3)  # the aspect that fits k by k triangular sites, for an even k
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Crystal:
    """Unit cells of a lattice that fill a box."""

    lattice: str
    cells: tuple[int, ...]  # along each axis

    @property
    def size(self) -> int:
        return math.prod(self.cells) * len(LATTICES[self.lattice].basis)

    @property
    def sites(self) -> Floats:
        """(size, dim) fractions of the box. None lies on an edge."""
        dim = len(self.cells)
        corners = np.indices(self.cells).reshape(dim, 1, -1).transpose(1, 2, 0)
        basis = np.array(LATTICES[self.lattice].basis)[:, None]
        return np.reshape((corners + basis + 0.25) / self.cells, (-1, dim))

    def strain(self, box: Floats) -> float:
        """By what fraction the cells are out of shape."""
        width, height = (box / self.cells)[:2]
        shape = width / height / LATTICES[self.lattice].aspect
        if self.lattice == "triangular":  # which is perfect again when it is turned by a right angle
            shape = min(shape, shape / 3, key=lambda ratio: abs(math.log(ratio)))
        return float(max(shape, 1 / shape) - 1)

    def room(self, box: Floats) -> float:
        """Grows with the distance between nearest sites, among crystals of one lattice."""
        edges = box / self.cells
        diagonal = math.hypot(*edges) / 2 if self.lattice == "triangular" else math.inf
        return float(min(*edges, diagonal))


def fit_crystal(name: str, n: int, box: Floats) -> Crystal:
    """The crystal with at least n sites: unstrained if the box's shape allows, or else the roomiest."""
    lattice = LATTICES[name]
    dim, sites = lattice.dim, len(lattice.basis)
    elongation = box[0] / box[1] / lattice.aspect  # cells along the first axis for each one across it
    across = (n / sites / elongation) ** (1 / dim)

    def crystal(along: int, across: int) -> Crystal:
        return Crystal(name, (along, *[across] * (dim - 1)))

    if math.isclose(elongation, round(elongation)):
        whole = math.ceil(across - _ROUNDING)
        return crystal(round(elongation) * whole, whole)
    widths = range(max(1, math.floor(across) - 1), math.ceil(across) + 2)
    candidates = [crystal(math.ceil(n / (sites * width ** (dim - 1))), width) for width in widths]
    return max(candidates, key=lambda candidate: candidate.room(box))


def roomiest_lattice(n: int, dim: int) -> str:
    """The lattice that keeps n particles furthest apart in a square or cubic box."""
    if dim == 2:
        return "triangular"
    nearest = {"fcc": math.sqrt(0.5), "bcc": math.sqrt(0.75), "sc": 1.0}  # in cell edges
    return max(nearest, key=lambda name: nearest[name] / fit_crystal(name, n, np.ones(3)).cells[0])
