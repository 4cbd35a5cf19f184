"""`measure` and `show`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import hpcsim
from benchmarks.interfaces.inputs import simulated
from benchmarks.interfaces.tasks import Task, command, unless_there, without

_FAMILIES = {
    "stored": ["energy", "pressure", "psi6", "psi6_susceptibility"],
    "forces": ["effective_speed", "swim_pressure"],
    "displacements": ["diffusion", "fs", "chi4", "relaxation_time"],
    "relative to neighbours": ["lindemann", "fs_relative"],
    "g(r)": ["radial_distribution"],
    "S(k)": ["structure_factor"],
    "q6": ["q6"],
    "Steinhardt": ["steinhardt_q6", "solid_fraction"],
    "clusters and phases": ["largest_cluster", "mean_cluster_size", "dense_density"],
    "velocity correlation": ["velocity_correlation"],
    "defects": ["defects", "dislocations"],
    "g6": ["g6", "g6_exponent"],
    "positional order": ["positional_order", "positional_exponent"],
}
_PLANAR = {
    "psi6",
    "psi6_susceptibility",
    *_FAMILIES["defects"],
    *_FAMILIES["g6"],
    *_FAMILIES["positional order"],
}
_SPATIAL = set(_FAMILIES["Steinhardt"])
_MEASURED = {
    "small": ["melting-small", "loop-small"],
    "large": ["melting-large", "loop-large", "400-runs", "100k-particles"],
}
_SHOWN = {  # what is drawn: the data set, the file's ending, and the keywords of `show`
    "small": {
        "snapshot": ("melting-small", "png", {"where": {"gamma": 100}}),
        "sweep of 8": ("melting-small", "png", {"color": "defects"}),
        "GIF of 20 frames": ("melting-small", "gif", {"where": {"gamma": 100}}),
    },
    "large": {
        "snapshot": ("100k-particles", "png", {"where": {"packing_fraction": 0.7}, "color": "density"}),
        "snapshot in 3D": ("3d", "png", {"color": "order"}),
        "sweep of 8, as a PDF": ("melting-large", "pdf", {"color": "defects"}),
        "sweep of 20": ("400-runs", "png", {"where": {"f": 4}, "color": "order"}),
        "GIF of 250 frames": ("melting-large", "gif", {"where": {"gamma": 100}, "color": "order"}),
        "GIF of 10 frames": ("100k-particles", "gif", {}),
    },
}


def measuring(sizes: list[str]) -> Iterator[Task]:
    for size in sizes:
        for name in _MEASURED[size]:
            before = [simulated(name), without(f"{name}/cache/measure")]
            yield Task("hpcsim measure", name, command(f"measure {name}"), before)
            yield from _first_and_cached(name)
        name = f"logarithmic-{size}"
        yield Task(
            "hpcsim measure fs",
            name,
            command(f"measure {name} fs"),
            [simulated(name), without(f"{name}/cache")],
        )
    for name in ("400-runs", "100k-particles", "3d") if "large" in sizes else ("3d",):
        yield from _families(name)


def _first_and_cached(name: str) -> Iterator[Task]:
    call = partial(hpcsim.measure, name)
    cache, warm = f"{name}/cache/measure", [simulated(name), partial(_measure_a_frame, name, [])]
    yield Task("measure", name, call, [*warm, without(cache)])
    yield Task("measure, cached", name, call, [*warm, unless_there(cache, call)])


def _families(name: str) -> Iterator[Task]:
    for family, names in _FAMILIES.items():
        if chosen := [each for each in names if each not in (_PLANAR if name == "3d" else _SPATIAL)]:
            compiling = partial(_measure_a_frame, name, chosen)
            before = [simulated(name), compiling, without(f"{name}/cache/measure")]
            yield Task(f"measure, {family}", name, partial(hpcsim.measure, name, chosen), before)


def _measure_a_frame(name: str, observables: list[str]) -> None:
    hpcsim.measure(hpcsim.Dataset(name)[0], observables, frames=1, origins=1)


def showing(sizes: list[str]) -> Iterator[Task]:
    for size in sizes:
        for label, (name, ending, keywords) in _SHOWN[size].items():
            path = f"picture.{ending}"
            line = f"show {name} -o {path} --overwrite"
            line += "".join(f" --where {key}={value}" for key, value in keywords.get("where", {}).items())
            line += f" --color {keywords['color']}" if "color" in keywords else ""
            call = partial(hpcsim.show, name, path, overwrite=True, **keywords)
            before = [simulated(name), partial(call, frames=0)]
            yield Task(f"hpcsim show, {label}", name, command(line), before)
            if size == "small":
                yield Task(f"show, {label}", name, call, before)
