"""The structure measures in freud, on one thread. Its tree finds neighbours faster than its cells do."""

from collections.abc import Callable
from typing import Any

import numpy as np

CONTACT = 1.1  # the cutoff of clusters


def reach(box: np.ndarray) -> float:
    """Of the curves over short distances."""
    return 8.0 if len(box) == 2 else 4.0


def flow(n: int) -> np.ndarray:
    """Velocities in the plane, as complex numbers."""
    return np.exp(1j * np.arange(n))


def peers(job: str, edges: np.ndarray) -> dict[str, Callable[[np.ndarray], Any]]:
    """The function of one frame that does a job, by the peer's name; none if freud has no such measure."""
    import freud

    freud.set_num_threads(1)
    box = freud.Box(*edges)

    def psi6(system: Any) -> np.ndarray:
        return freud.order.Hexatic(k=6).compute(system, {"num_neighbors": 6}).particle_order

    def correlation(system: Any, values: np.ndarray, r_max: float, bins: int) -> np.ndarray:
        return freud.density.CorrelationFunction(bins, r_max).compute(system, values).correlation.real

    def radial_distribution(system: Any) -> np.ndarray:
        return freud.density.RDF(100, reach(edges), normalization_mode="finite_size").compute(system).rdf

    def largest_cluster(system: Any) -> float:
        labels = freud.cluster.Cluster().compute(system, neighbors={"r_max": CONTACT}).cluster_idx
        return np.mean(labels == 0)  # They are numbered by size.

    def structure_factor(system: Any) -> np.ndarray:
        return freud.diffraction.StaticStructureFactorDirect(20, 10.0).compute(system).S_k

    def steinhardt(system: Any) -> np.ndarray:
        order = freud.order.Steinhardt([4, 6], average=True).compute(system, {"num_neighbors": 12})
        return order.particle_order[:, 1]

    measures = {
        "psi6_order": lambda system: abs(psi6(system).mean()) ** 2,
        "voronoi": lambda system: freud.locality.Voronoi().compute(system).volumes,
        "defects": lambda system: freud.locality.Voronoi().compute(system).nlist.neighbor_counts - 6.0,
        "radial_distribution": radial_distribution,
        "local_density": lambda system: freud.density.LocalDensity(2.5, 1e-6).compute(system).density,
        "clusters": largest_cluster,
        "g6": lambda system: correlation(system, psi6(system), reach(edges), 50),
        "g6_long": lambda system: correlation(system, psi6(system), 0.49 * edges.min(), 40),
        "velocity_correlation": lambda system: correlation(
            system, flow(len(system.points)), reach(edges), 50
        ),
        "steinhardt": steinhardt,
    }
    if len(edges) == 3:  # It has none in 2D.
        measures["structure_factor"] = structure_factor

    def measure(frame: np.ndarray) -> Any:
        points = np.pad(frame - edges / 2, [(0, 0), (0, 3 - len(edges))])
        return measures[job](freud.locality.AABBQuery(box, points))

    return {"freud": measure} if job in measures else {}
