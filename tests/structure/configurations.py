"""Lattices, gases and simulated frames for the structure tests."""

import itertools
from pathlib import Path

import numpy as np


def simulated(name):
    return np.load(Path(__file__).parents[1] / "data" / "reference" / f"{name}.npz")


def gas(n, box, seed=0):
    box = np.asarray(box, float)
    return np.random.default_rng(seed).random((n, len(box))) * box, box


def lattice(cell, basis, repeats):
    corners = np.array(list(itertools.product(range(repeats), repeat=len(cell))))
    return ((corners[:, None] + basis) * cell).reshape(-1, len(cell)), repeats * np.array(cell, float)


def triangular(repeats=8):
    """At density 1."""
    a = (2 / 3**0.5) ** 0.5
    return lattice((a, a * 3**0.5), [(0, 0), (0.5, 0.5)], repeats)


def turned_patch(positions, degrees, width):
    """The part of a turned lattice that lies in an open square window about its middle."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = (positions - positions.mean(axis=0)) @ np.array([[c, s], [-s, c]]) + width / 2
    return turned[((turned > 0) & (turned < width)).all(axis=1)], np.array([width, width])


def crop(positions, low, high):
    """The ids of the particles in a window, their positions in it, and its edges."""
    ids = np.flatnonzero(((positions > low) & (positions < high)).all(axis=1))
    return ids, positions[ids] - low, np.full(positions.shape[1], high - low, float)


CUBIC = {
    "sc": [(0, 0, 0)],
    "bcc": [(0, 0, 0), (0.5, 0.5, 0.5)],
    "fcc": [(0, 0, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)],
}


def cubic(name, repeats=4):
    return lattice((1, 1, 1), CUBIC[name], repeats)


def shaken(positions, box, width, seed=0):
    """Each coordinate moved by Gaussian noise of this width."""
    return positions + np.random.default_rng(seed).normal(0, width, positions.shape), box


def between_walls(positions, box, axis, gap):
    """A lattice with a wall `gap` beyond its first and its last layer along an axis."""
    along = np.arange(len(box)) == axis
    return positions + gap * along, np.where(along, positions[:, axis].max() + 2 * gap, box)
