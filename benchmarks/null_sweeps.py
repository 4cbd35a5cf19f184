"""Small random studies that cross no transition."""

import numpy as np

REPLICAS = (1, 2, 4)


def _frozen_solid(rng):
    model = {"kind": "yukawa", "n": rng.choice([60, 64, 100, 144, 256]), "f": rng.choice([0, 2])}
    return model, "gamma", (rng.uniform(600, 800), 1250), rng.choice(["lattice", "random", "random"])


def _no_effect(rng):
    model = {"kind": "yukawa", "n": rng.choice([64, 100, 144]), "gamma": rng.choice([150, 500, 1000])}
    return model, "rotational_diffusion", (1, 10), "random"


def _glass(rng):
    dim = rng.choice([2, 2, 3])
    model = {"kind": "kob-andersen", "n": 150 if dim == 2 else 200, "dim": dim, "f": 0}
    return model, "temperature", (rng.uniform(0.1, 0.3), rng.choice([0.5, 1.0, 2.0])), "random"


def _liquid(rng):
    model = {"kind": "yukawa", "n": rng.choice([100, 256, 576]), "f": rng.choice([0, 4])}
    return model, "gamma", (rng.choice([1, 20, 60]), 160), rng.choice(["lattice", "random"])


def _gas(rng):
    model = {"kind": "wca", "n": 200, "dim": rng.choice([2, 3]), "packing_fraction": rng.uniform(0.03, 0.15)}
    return model, "peclet", (5, rng.choice([40, 100])), "random"


def _density(rng):
    if rng.random() < 0.5:
        return {"kind": "wca", "n": 200, "peclet": 5}, "packing_fraction", (0.03, 0.55), "random"
    model = {"kind": "yukawa", "n": rng.choice([100, 144]), "gamma": rng.choice([30, 100, 900])}
    return model, "density", (0.9, 1.5), rng.choice(["lattice", "random"])


def _size(rng):
    model = {"kind": "yukawa", "gamma": rng.choice([100, 700])}
    return model, "n", (rng.choice([36, 64]), 300), rng.choice(["lattice", "random"])


def _large_solid(rng):
    """Large enough for a step in positional order alone to count."""
    model = {"kind": "yukawa", "n": rng.choice([1024, 1936]), "f": rng.choice([0, 4])}
    return model, "gamma", (500, 1000), "random"


KINDS = {
    "frozen solid": _frozen_solid,
    "no effect": _no_effect,
    "glass": _glass,
    "liquid": _liquid,
    "gas": _gas,
    "density": _density,
    "size": _size,
}


def study(seed, large=False):
    """The kind, the replicas and the text of a study. Consecutive seeds go through all kinds and replicas."""
    rng, kind, replicas = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)], REPLICAS[seed % 3]
    model, along, ends, start = (_large_solid if large else KINDS[kind])(rng)
    points = rng.choice([np.linspace, np.geomspace])(*ends, rng.integers(6, 13))
    points = points.round().astype(int) if along == "n" else points.round(4)
    settings = "\n".join(f"{key} = {np.asarray(value).item()!r}" for key, value in model.items())
    text = f"""seed = {seed}
[model]
{settings}
[[sweep]]
{along} = {points.tolist()}
[run]
replicas = {replicas}
start = "{start}"
equilibrate = 5.0
frames = 40
frame_interval = 0.1
[melting]
"""
    return "large solid" if large else kind, replicas, text
