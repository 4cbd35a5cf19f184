"""Structure of single frames: arrays in, arrays out, on a CPU or a GPU.

Every function takes `positions`, (N, dim) or (frames, N, dim), and `box`, the edge lengths of all frames or
of each. Results stay on the GPU if the positions were there. The keywords are the same throughout:

- `counts`: how many leading rows of each frame are particles; the rest is padding.
- `periodic`: for all axes, or for each. An open axis runs from 0 to its edge length, and in a window that
  has one, a row with a NaN is a particle that was not seen.
- `walls`: the axes, counted from 0, that have a wall at 0 and at the edge length. They are not periodic.
- `device`: "auto", "cpu" or "cuda".
"""

from hpcsim.structure.cells import VORONOI_FEATURES, Cells, voronoi
from hpcsim.structure.clustering import Clusters, clusters, largest_cluster
from hpcsim.structure.correlations import correlation, orientational_correlation, positional_correlation
from hpcsim.structure.density import Coexistence, coexisting_densities, local_density, local_packing
from hpcsim.structure.descriptors import SHELL_FEATURES, shells
from hpcsim.structure.images import raster
from hpcsim.structure.order import BondOrder, psi6, psi6_order, steinhardt
from hpcsim.structure.pairs import radial_distribution
from hpcsim.structure.spectrum import BraggPeak, bragg_peak, structure_factor
from hpcsim.structure.surroundings import INVARIANTS, invariants
from hpcsim.structure.topology import DEFECT_KINDS, Defects, defect_density, defects

__all__ = [
    "DEFECT_KINDS",
    "INVARIANTS",
    "SHELL_FEATURES",
    "VORONOI_FEATURES",
    "BondOrder",
    "BraggPeak",
    "Cells",
    "Clusters",
    "Coexistence",
    "Defects",
    "bragg_peak",
    "clusters",
    "coexisting_densities",
    "correlation",
    "defect_density",
    "defects",
    "invariants",
    "largest_cluster",
    "local_density",
    "local_packing",
    "orientational_correlation",
    "positional_correlation",
    "psi6",
    "psi6_order",
    "radial_distribution",
    "raster",
    "shells",
    "steinhardt",
    "structure_factor",
    "voronoi",
]
