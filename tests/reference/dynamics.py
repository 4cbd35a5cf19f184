"""Active Brownian dynamics in float64. Shares no code with the product.

`python tests/reference/dynamics.py` prints tests/data/reference/active_averages.json, in a few minutes.
"""

import json

import numpy as np
from scipy.spatial import KDTree

WORD = 0xFFFFFFFF


def philox(counter, key):
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11), of four words or arrays of them."""
    a, b, c, d = (np.asarray(word, np.uint64) for word in np.broadcast_arrays(*counter))
    k0, k1 = key
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ k0, second & WORD, first >> 32 ^ d ^ k1, first & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return a, b, c, d


def normals(key, n, dim, step):
    """Each particle's Gaussian numbers of a step, by the layout that kernels/core/philox.cuh describes."""
    a, b, c, d = philox((np.arange(n), step & WORD, step >> 32 & WORD, 0), key)
    spare = (a << 23 | (b << 23 & WORD) >> 9) & WORD
    pairs = [(a, b), (c, d)] if dim == 2 else [(a, d << 16 & WORD), (b, d & 0xFFFF0000), (c, spare)]
    columns = []
    for radial, angular in pairs:
        radius, angle = np.sqrt(-2 * np.log(((radial >> 9) + 0.5) / 2**23)), 2 * np.pi * angular / 2**32
        columns += [radius * np.cos(angle), radius * np.sin(angle)]
    return np.stack(columns, axis=1)


def turned(headings, kicks):
    """In 2D by the angles in the first column. In 3D by the part of each kick across its heading."""
    if headings.shape[1] == 2:
        angles = np.arctan2(headings[:, 1], headings[:, 0]) + kicks[:, 0]
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)
    moved = headings + kicks - headings * np.sum(headings * kicks, axis=1, keepdims=True)
    return moved / np.linalg.norm(moved, axis=1, keepdims=True)


def steady_averages(potential, reach, box, f, temperature, rotational_diffusion, dt, duration):
    """Energy and e . F per particle, for 400 in 2D, by Heun's scheme: a mean and a standard error of each."""
    rng, box, n, skin = np.random.default_rng(1), np.array(box), 400, 0.4
    rows, columns = np.divmod(np.arange(n), 20)
    x = np.stack([columns + rows % 2 / 2, rows], axis=1) / 20 * box
    headings = turned(np.ones((n, 2)), rng.uniform(0, 2 * np.pi, (n, 1)))
    anchors, samples = np.inf, []

    def forces(x):
        apart = x.take(i, axis=0) - x.take(j, axis=0) - shifts
        r = np.hypot(*apart.T)
        u, slope, _, cutoff = potential(r, 0, 0)
        pushes = apart.T * (-slope * (r < cutoff) / r)
        return np.stack([np.bincount(i, p, n) - np.bincount(j, p, n) for p in pushes], 1), u @ (
            r < cutoff
        ) / n

    for _ in range(round(1.1 * duration / dt)):
        if np.max(np.sum((x - anchors) ** 2, axis=1)) > (0.4 * skin) ** 2:
            i, j = KDTree(x % box, boxsize=box).query_pairs(reach + skin, output_type="ndarray").T
            anchors, shifts = x, box * np.rint((x[i] - x[j]) / box)
        force, energy = forces(x)
        samples.append((energy, np.vdot(force, headings) / n))
        noise = np.sqrt(2 * temperature * dt) * rng.standard_normal((n, 2))
        following = turned(headings, np.sqrt(2 * rotational_diffusion * dt) * rng.standard_normal((n, 1)))
        guess = x + (force + f * headings) * dt + noise
        x = x + (force + forces(guess)[0] + f * (headings + following)) * dt / 2 + noise
        headings = following
    blocks = np.reshape(samples[-round(duration / dt) :], (20, -1, 2)).mean(axis=1)
    means, errors = blocks.mean(axis=0), blocks.std(axis=0, ddof=1) / np.sqrt(20)
    return {
        name: [round(means[k], 5), round(errors[k], 5)] for k, name in enumerate(["energy", "force_along"])
    }


if __name__ == "__main__":
    from forces import lennard_jones, yukawa

    crystal_box, disc_box = (
        np.sqrt(400 * np.array([2 / 3**0.5, 3**0.5 / 2])),
        [np.sqrt(400 * np.pi / 4 / 0.3)] * 2,
    )
    wca = lennard_jones([[1.0]], [[1.0]], 2 ** (1 / 6))
    averages = {
        "liquid": steady_averages(yukawa(200), 2, crystal_box, 4, 1, 3.5, dt=1e-4, duration=20),
        "crystal": steady_averages(yukawa(600), 2, crystal_box, 4, 1, 3.5, dt=5e-5, duration=10),
        "discs": steady_averages(wca, 2 ** (1 / 6), disc_box, 24, 1.2, 3.6, dt=2e-5, duration=8),
    }
    print(json.dumps(averages, indent=1))
