"""Runs whose observables are known exactly."""

import numpy as np
from scipy import signal

from hpcsim.trajectory import ArrayRun


def brownian(rng, times, n=200, dim=2, diffusion=1.0, drift=0.0, **keywords):
    """Free particles at density 1. `diffusion` is one number, or one for each particle."""
    times, edge = np.asarray(times, float), n ** (1 / dim)
    steps = (
        rng.normal(size=(len(times), n, dim)) * np.sqrt(2 * np.diff(times, prepend=times[0]))[:, None, None]
    )
    paths = rng.uniform(0, edge, (n, dim)) + (steps * np.sqrt(diffusion * np.ones((n,)))[:, None]).cumsum(
        axis=0
    )
    return ArrayRun.from_unwrapped(
        paths + drift * times[:, None, None], [edge] * dim, times=times, **keywords
    )


def correlated(rng, frames, time):
    """A steady Gaussian series of mean 0 and variance 1, whose correlation decays as exp(-lag / time)."""
    memory, noise = np.exp(-1 / time), rng.normal(size=frames)
    noise[0] /= np.sqrt(1 - memory**2)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def with_energy(energy, **keywords):
    """One particle at rest, so that energy_fluctuation is the variance of `energy`."""
    return ArrayRun(np.zeros((len(energy), 1, 3)), [1, 1, 1], observables={"energy": energy}, **keywords)


def in_blocks(blocks, length=1000, shortest=0.001):
    """Times that are spaced logarithmically within each block, with one frame that closes the last."""
    offsets = np.unique(np.r_[0, np.rint(10 ** np.arange(0, np.log10(length) - 0.05, 0.1))])
    return np.r_[(length * np.arange(blocks)[:, None] + offsets).ravel(), blocks * length] * shortest
