"""Structure of single frames: arrays in, arrays out, on a CPU or a GPU.

Every function takes `positions`, (N, dim) or (frames, N, dim), and `box`, the edge lengths of all frames or
of each. Results stay on the GPU if the positions were there. The keywords are the same throughout:

- `counts`: how many leading rows of each frame are particles; the rest is padding.
- `periodic`: for all axes, or for each. An open axis runs from 0 to its edge length, and in a window that
  has one, a row with a NaN is a particle that was not seen.
- `device`: "auto", "cpu" or "cuda".
"""

from hpcsim.structure.cells import VORONOI_FEATURES, Cells, defect_density, voronoi
from hpcsim.structure.descriptors import SHELL_FEATURES, shells
from hpcsim.structure.images import raster
from hpcsim.structure.order import psi6, psi6_order
from hpcsim.structure.pairs import largest_cluster, local_density, radial_distribution
from hpcsim.structure.spectrum import structure_factor
from hpcsim.structure.surroundings import INVARIANTS, invariants

__all__ = [
    "INVARIANTS",
    "SHELL_FEATURES",
    "VORONOI_FEATURES",
    "Cells",
    "defect_density",
    "invariants",
    "largest_cluster",
    "local_density",
    "psi6",
    "psi6_order",
    "radial_distribution",
    "raster",
    "shells",
    "structure_factor",
    "voronoi",
]
