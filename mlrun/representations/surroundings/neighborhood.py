"""What the cells around a particle add to its own, from one snapshot.

An active particle is pressed from one side and moves its neighbours the other way, whereas a passive one that
it hits passes the push on. No potential is assumed. Over Voronoi neighbours j, with r_ij pointing to j:

    overlap  s_ij = c / |r_ij|, where c is the distance that the closest tenth of the frame's neighbouring
             pairs of those two species lie within
    load     L_i = sum_j s_ij^13
    push     P_i = - sum_j s_ij^13 r_ij / |r_ij|

<.> is a mean over neighbours, weighted by the face that they share with the particle.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy import sparse

CONTACT_QUANTILE = 0.1
STEEPNESS = 13
COLUMNS = (
    "overlap_max",
    "overlap_second",
    "load",
    "push",
    "push_per_load",
    "push_along_offset",  # component along the vector to the cell's centroid
    "near_push",  # |<P>|
    "near_push_along_push",
    "push_less_near",  # |P - <P>|
    "cluster_push",  # |P_i + sum_j P_j|, in which the pushes within the cluster cancel
    "cluster_push_along_push",
    "far_push",  # |<<P>>|
    "far_push_along_push",
    "near_push_size",  # <|P|>
    "near_push_max",
    "near_load",
    "near_volume",
    "near_offset",
    "near_offset_along_offset",
    "load_dipole_along_push",  # <(ln L_j - <ln L>) r_ij / |r_ij|>
    "volume_dipole_along_push",
)


def describe(cells: Mapping[str, np.ndarray], types: np.ndarray) -> np.ndarray:
    """(N, columns) for one frame, from its Voronoi cells with their neighbour lists.

    Columns that depend on a cell at an open edge are NaN.
    """
    listed = cells["neighbor_ids"] >= 0
    n, counts = len(listed), listed.sum(axis=1)
    if not counts.any():
        return np.full((n, len(COLUMNS)), np.nan, np.float32)
    i, j = np.repeat(np.arange(n), counts), cells["neighbor_ids"][listed]
    vector, face = cells["neighbor_vectors"][listed].astype(float), cells["face_areas"][listed]
    distance = _length(vector)
    direction = vector / distance[:, None]
    starts = np.concatenate([[0], np.cumsum(counts)])
    edge = np.where(cells["edge"], np.nan, 0.0)

    def total(values: np.ndarray) -> np.ndarray:
        """The sum of a value of each bond over each particle's bonds."""
        return (bonds @ values + (edge if values.ndim == 1 else edge[:, None])).astype(float)

    def near(values: np.ndarray) -> np.ndarray:
        return total((weight * values[j].T).T)

    def dipole(values: np.ndarray) -> np.ndarray:
        return total((weight * (values[j] - near(values)[i]))[:, None] * direction)

    def ranked(values: np.ndarray) -> np.ndarray:
        """Each particle's bond values, largest first."""
        table = np.zeros(listed.shape)
        table[listed] = values
        return np.sort(table)[:, ::-1] + edge[:, None]

    bonds = sparse.csr_array((np.ones(len(i)), np.arange(len(i)), starts), shape=(n, len(i)))
    weight = face / total(face)[i]
    overlap = _contact(types[i], types[j], distance) / distance
    strength = np.minimum(overlap, 10.0) ** STEEPNESS
    load, push = total(strength), -total(strength[:, None] * direction)
    size, offset = _length(push), cells["centroid"].astype(float)
    heading, sideways = _unit(push), _unit(offset)
    near_push, cluster_push = near(push), push + total(push[j])
    far_push = near(near_push)
    columns = [
        *ranked(overlap)[:, :2].T,
        load,
        size,
        size / load,
        _dot(push, sideways),
        _length(near_push),
        _dot(near_push, heading),
        _length(push - near_push),
        _length(cluster_push),
        _dot(cluster_push, heading),
        _length(far_push),
        _dot(far_push, heading),
        near(size),
        ranked(size[j])[:, 0],
        near(load),
        near(cells["volume"]),
        near(cells["centroid_offset"]),
        _dot(near(offset), sideways),
        _dot(dipole(np.log(load)), heading),
        _dot(dipole(cells["volume"]), heading),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def _contact(first: np.ndarray, second: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """For each bond, the contact distance of its pair of species."""
    pair = np.minimum(first, second).astype(np.int64) * (max(first.max(), second.max()) + 1)
    pair += np.maximum(first, second)
    span = 2.0 * distance.max()
    ordered = np.sort(pair * span + distance)  # by pair, then by distance
    counts = np.bincount(pair)
    chosen = np.cumsum(counts) - counts + (CONTACT_QUANTILE * counts).astype(int)
    return ordered[chosen[pair]] - pair * span


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_length(vectors), 1e-30)[:, None]
