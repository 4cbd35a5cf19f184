"""Transitions from bare ranges, beside published values. All have the same rules and a tolerance of 2%.

Each part takes minutes on a GPU, and up to an hour on a core. With --folder it can be stopped and resumed.
"""

import functools
import time

import mlrun
from benchmarks import common
from hpcsim.study import parse

STUDY = """
[model]
kind = "custom"
{model}
[[sweep]]
{along} = {{ from = {first}, to = {last} }}
[run]
frames = 40
frame_interval = {interval}
[melting]
tolerance = 0.02
budget = {budget}
"""
LENNARD_JONES = 'potential = "4 * (1 / r**12 - 1 / r**6)"\ncutoff = 3.0\ndim = 3\nn = 2048\ntemperature = {}'
BCC = 'dim = 3\nn = 2000\nlattice = "bcc"\n'
# The model, the parameter and its range, the time between frames, and the published range.
SYSTEMS = {
    "dipoles": (
        'potential = "a / r**3"\ncutoff = 6.0\nn = 1936\naspect = 1.1547',
        ("a", 5, 30),
        1.0,
        (12.1, 12.6),
    ),
    "soft-spheres": (
        'potential = "1 / r**12"\ncutoff = 1.8\ndim = 3\nn = 2048',
        ("density", 0.9, 1.5),
        0.125,
        (1.160, 1.204),
    ),
    "lennard-jones-1": (LENNARD_JONES.format(1.0), ("density", 0.75, 1.2), 0.125, (0.919, 1.006)),
    "lennard-jones-2": (LENNARD_JONES.format(2.0), ("density", 0.8, 1.4), 0.0625, (1.063, 1.132)),
    # Lengths are in Wigner-Seitz radii, and the fit is good to 8%.
    "yukawa-3d": (
        BCC + 'potential = "gamma * exp(-2 * r) / r"\ncutoff = 4.5\ndensity = 0.238732',
        ("gamma", 200, 1000),
        0.5,
        (413, 485),
    ),
    # At the density where the crystal is most stable. It melts at T = 0.009 to 0.01, which is 1 / eps here.
    "gaussian-core": (
        BCC + 'potential = "eps * exp(-r**2)"\ncutoff = 3.5\ndensity = 0.24',
        ("eps", 50, 250),
        0.5,
        (100, 111),
    ),
}


def locate(name, folder, quick):
    model, (along, first, last), interval, published = SYSTEMS[name]
    if quick:
        interval /= 100
    text = STUDY.format(
        model=model, along=along, first=first, last=last, interval=interval, budget=1e-9 if quick else 600
    )
    start = time.perf_counter()
    refined = mlrun.refine(parse(text), folder / name)
    cost = {**refined.progress.model_dump(), "seconds": time.perf_counter() - start}
    fields = {"value", "low", "high", "converged", "changes", "starts", "hysteresis"}
    found = [each.model_dump(include=fields) for each in refined.surveys[0].transitions()]
    return [{**each, "published": published, **cost} for each in found or [{}]]


if __name__ == "__main__":
    common.run_parts(__doc__, "published", {name: functools.partial(locate, name) for name in SYSTEMS})
