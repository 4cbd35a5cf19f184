"""Structure by definition, in float64 over all pairs and images. Voronoi cells come from Qhull."""

import itertools

import numpy as np
from scipy import spatial, special


def bonds(positions, box, reach):
    """For each particle: the ids of all images of others within `reach`, and the vectors to them."""
    positions, box = np.asarray(positions, float), np.asarray(box, float)
    turns = [range(-k, k + 1) for k in np.ceil(reach / box).astype(int)]
    shifts = np.array(list(itertools.product(*turns))) * box
    images = (positions[None] + shifts[:, None]).reshape(-1, len(box))
    ids = np.tile(np.arange(len(positions)), len(shifts))
    for position in positions:
        vectors = images - position
        distances = np.linalg.norm(vectors, axis=1)
        near = (distances > 0) & (distances < reach)
        yield ids[near], vectors[near]


def psi6(positions, box):
    result = []
    for _, vectors in bonds(positions, box, 2 * max(box)):
        x, y = vectors[np.argsort(np.linalg.norm(vectors, axis=1))[:6]].T
        result.append(np.exp(6j * np.arctan2(y, x)).mean())
    return np.array(result)


def voronoi(positions, box):
    """A dict of columns, for points in general position. "neighbor_ids" is a list of sorted arrays."""
    positions, box = np.asarray(positions, float), np.asarray(box, float)
    n, dim = positions.shape
    shifts = sorted(itertools.product((-1, 0, 1), repeat=dim), key=np.count_nonzero)
    points = np.concatenate([positions + np.array(shift) * box for shift in shifts])
    diagram = spatial.Voronoi(points)
    ridges = np.concatenate([diagram.ridge_points, diagram.ridge_points[:, ::-1]])
    rows = []
    for i in range(n):
        corners = diagram.vertices[diagram.regions[diagram.point_region[i]]] - points[i]
        others = ridges[ridges[:, 0] == i, 1]
        hull = spatial.ConvexHull(corners)
        simplices = corners[hull.simplices]
        centroid = np.average(
            simplices.sum(axis=1) / (dim + 1), axis=0, weights=abs(np.linalg.det(simplices))
        )
        row = {"neighbors": len(others), "volume": hull.volume, "surface": hull.area, "centroid": centroid}
        row |= {"centroid_offset": np.linalg.norm(centroid), "neighbor_ids": np.sort(others % n)}
        for name, lengths in {
            "neighbor": np.linalg.norm(points[others] - points[i], axis=1),
            "vertex_pair": spatial.distance.pdist(corners),
            "vertex": np.linalg.norm(corners, axis=1),
        }.items():
            row |= {f"{name}_max": lengths.max(), f"{name}_min": lengths.min()}
        rows.append(row)
    return {
        k: [r[k] for r in rows] if k == "neighbor_ids" else np.array([r[k] for r in rows]) for k in rows[0]
    }


def shells(positions, box, types):
    """(N, 876). q_l comes from the double sum over Legendre polynomials, with no spherical harmonics."""
    radii, rows = np.arange(1, 51) / 10, []
    for ids, vectors in bonds(positions, box, 5.8):
        distances = np.linalg.norm(vectors, axis=1)
        weights = np.exp(-((distances[:, None] - radii) ** 2) / (2 * 0.1**2))
        row = [weights[types[ids] == species].sum(axis=0) for species in (0, 1)]
        near = distances < 3.4
        units, w = vectors[near] / distances[near, None], weights[near, 9:25]
        cosines = np.clip(units @ units.T, -1, 1)
        for degree in range(1, 13):
            squares = (w * (special.eval_legendre(degree, cosines) @ w)).sum(axis=0)
            row.append(np.sqrt(np.maximum(squares, 0)) / np.maximum(w.sum(axis=0), 1e-6))
        rows.append(np.concatenate(row))
    mixing = np.eye(len(rows))
    for i, (ids, vectors) in enumerate(bonds(positions, box, 2.3)):
        np.add.at(mixing[i], ids, np.exp(-np.linalg.norm(vectors, axis=1) / 2.3))
    mixing /= mixing.sum(axis=1, keepdims=True)
    return np.hstack([rows, mixing @ rows, mixing @ mixing @ rows])


def structure_factor(positions, box, k_max, bins):
    turns = [range(-k, k + 1) for k in (k_max * box / (2 * np.pi)).astype(int)]
    vectors = 2 * np.pi * np.array([n for n in itertools.product(*turns) if any(n)]) / box
    values = abs(np.exp(1j * vectors @ positions.T).sum(axis=1)) ** 2 / len(positions)
    k = np.linalg.norm(vectors, axis=1)
    with np.errstate(invalid="ignore"):
        return np.histogram(k, bins, (0, k_max), weights=values)[0] / np.histogram(k, bins, (0, k_max))[0]


def separations(positions, box, periodic=True):
    """(N, N, dim): the vector from each particle to the nearest image of each other."""
    vectors = np.asarray(positions, float)[None] - np.asarray(positions, float)[:, None]
    return vectors - np.multiply(periodic, box) * np.round(vectors / box)


def correlation(positions, box, values, edges, periodic=True):
    values = np.reshape(values, (len(positions), -1))
    products = (values.conj() @ values.T).real
    counted = ~np.eye(len(positions), dtype=bool) & ~np.isnan(products)
    distances = np.linalg.norm(separations(positions, box, periodic), axis=2)[counted]
    with np.errstate(invalid="ignore"):
        return (
            np.histogram(distances, edges, weights=products[counted])[0] / np.histogram(distances, edges)[0]
        )


def groups(touching):
    """The sets of particles that a symmetric boolean matrix joins, by flooding."""
    left, found = set(range(len(touching))), []
    while left:
        group = front = {left.pop()}
        while front := {j for i in front for j in np.flatnonzero(touching[i])} - group:
            group = group | front
        left -= group
        found.append(frozenset(group))
    return set(found)


def steinhardt(positions, box, degree, neighbors):
    """q_l, its averaged form, and the dot products of each particle's unit q_lm with its neighbours'."""
    vectors = separations(positions, box)
    nearest = np.argsort(np.linalg.norm(vectors, axis=2), axis=1)[:, 1 : neighbors + 1]
    x, y, z = np.take_along_axis(vectors, nearest[..., None], 1).T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    orders = np.arange(-degree, degree + 1)[:, None, None]
    q = special.sph_harm_y(degree, orders, polar, azimuth).mean(axis=1).T
    averaged = (q + q[nearest].sum(axis=1)) / (neighbors + 1)
    units = q / np.linalg.norm(q, axis=1, keepdims=True)
    sizes = (np.sqrt(4 * np.pi / (2 * degree + 1)) * np.linalg.norm(each, axis=1) for each in (q, averaged))
    return *sizes, np.einsum("im,ikm->ik", units.conj(), units[nearest]).real


def highest_peak(positions, box, low, high):
    turns = [range(-k, k + 1) for k in (high * box / (2 * np.pi)).astype(int)]
    vectors = 2 * np.pi * np.array(list(itertools.product(*turns))) / box
    k = np.linalg.norm(vectors, axis=1)
    return (abs(np.exp(1j * vectors[(k >= low) & (k <= high)] @ positions.T).mean(axis=1)) ** 2).max()
