"""What the physics tests share: stored frames, free particles and error bars."""

from pathlib import Path

import numpy as np
from reference import forces

from hpcsim import backends, engine
from hpcsim.models import KobAndersen, Yukawa

DATA = Path(__file__).parent.parent / "data" / "reference"
SIGMAS = 4  # statistical comparisons allow this many standard errors


def stored_frame(name, **changes):
    """The model, its reference potential, and another engine's frame in the model's order of particles."""
    if name == "Y":
        model, potential = Yukawa(**{"n": 1936, "gamma": 350, "f": 0} | changes), forces.yukawa(350)
    else:
        model = KobAndersen(**{"n": 1000, "dim": int(name[1]), "f": 0} | changes)
        potential = forces.KOB_ANDERSEN
    with np.load(DATA / f"{name}.npz") as stored:
        order = np.argsort(stored["types"], kind="stable")[np.argsort(np.argsort(model.types, kind="stable"))]
        frame = {key: stored[key][order] for key in ("positions", "types", "forces", "energies")}
        frame |= {"box": stored["box"], "virial": stored["virial"][[0, 3, 5]].sum()}
    assert np.array_equal(frame["types"], model.types)
    np.testing.assert_allclose(model.box, frame["box"], rtol=1e-9)
    return model, potential, frame


def free(dim, n, **parameters):
    """Particles that do not interact and are all active. A few of them get a box that holds the cutoff."""
    parameters = {"n": n, "f": 0, "temperature": 1, "density": min(1, n / 10**dim)} | parameters
    if dim == 2:
        return Yukawa(gamma=0, **parameters)
    return KobAndersen(dim=3, epsilon=0, **{"active_fraction": 1} | parameters)


def moves(simulation, steps):
    """Each particle's displacement over the next steps."""
    before = np.array(simulation.unwrapped, float)
    simulation.advance(steps)
    return simulation.unwrapped - before


def frames_of(model, device, equilibrate, frames, interval, **options):
    """A run's positions, headings and observables, by name."""
    spec = engine.RunSpec.create(model, 1, 0, equilibrate, interval, **options)
    chunks = list(engine.stream([engine.Job(spec, frames)], backends.get(device), headings=True))
    assert not chunks[-1].failure
    parts = [{"positions": c.positions, "headings": c.headings, **c.observables} for c in chunks]
    return {name: np.concatenate([part[name] for part in parts]).astype(float) for name in parts[0]}


def assert_mean(samples, expected, doubt=0.0):
    """Independent samples have the expected mean. `doubt` is the standard error of that expectation."""
    samples = np.asarray(samples, float).ravel()
    error = np.hypot(samples.std(ddof=1) / np.sqrt(samples.size), doubt)
    assert abs(samples.mean() - expected) < SIGMAS * error, (
        f"{samples.mean():.6g} +- {error:.2g}, not {expected}"
    )


def block_means(series, blocks=10):
    """Means of long stretches of a time series, which count as independent samples."""
    return np.reshape(series, (blocks, -1)).mean(axis=1)


def assert_forces(found, sums, relative=1e-4, absolute=0.0):
    """Every component is within `relative` of the rms force, apart from pairs that lie on the cutoff."""
    rms = np.sqrt(np.mean(np.sum(sums.forces**2, axis=1)))
    worst = np.max(np.abs(found - sums.forces).max(axis=1) - sums.force_doubt)
    assert worst <= relative * rms + absolute, f"an error of {worst:.3g} beside an rms force of {rms:.3g}"
