"""`learn`, `run`, `score` and `predict`, for both methods."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import mlrun
from benchmarks.interfaces.inputs import camera_table, simulated, simulation
from benchmarks.interfaces.tasks import Step, Task, command, copied, python, unless_there, without

_TABLES = {"small": (20, 1), "large": (40, 4)}  # frames, and copies of 1000 particles along each axis
_CAMERA_MODEL = "calibrated/models/voronoi-no-species-f100-fraction0.1"


def melting(sizes: list[str]) -> Iterator[Task]:
    for size in sizes:
        name = f"melting-{size}"
        yield from _learning(name)
        yield Task("hpcsim score", name, command(f"score {name}"), _learnt(name))
        yield from _predicting(name, "criterion")
        line = f"predict {name}/models/criterion {name} -o particles.csv --overwrite"
        line += " --particles --where gamma=300,replica=0"
        yield Task("hpcsim predict --particles, one run", name, command(line), _learnt(name))
    before = [simulated("melting-small"), copied("melting-small", "images")]
    yield Task(
        "hpcsim learn, on images", "melting-small", command("learn images --set network=small"), before
    )
    if "large" in sizes:
        yield from _learning("400-runs")
        yield from _refining()


def _refining() -> Iterator[Task]:
    run = command("run tolerance.toml -o tolerance")
    yield Task(
        "hpcsim simulate, with a tolerance", "tolerance", simulation("tolerance"), [without("tolerance")]
    )
    done = [simulated("tolerance")]
    yield Task("hpcsim simulate, all rounds done", "tolerance", simulation("tolerance"), done)
    yield Task(
        "refine, all rounds done", "tolerance", partial(mlrun.refine, "tolerance.toml", "tolerance"), done
    )
    yield Task("hpcsim run, all rounds done", "tolerance", run, [*done, without("tolerance/cache")])
    unchecked = [simulated("unchecked"), without("unchecked/other-starts", "unchecked/cache")]
    yield Task("hpcsim simulate, only the checks", "unchecked", simulation("unchecked"), unchecked)
    yield Task("hpcsim simulate, checks done", "unchecked", simulation("unchecked"), [simulated("unchecked")])


def mixture(sizes: list[str]) -> Iterator[Task]:
    for size in sizes:
        yield from _learning(f"mixture-{size}")
        yield from _predicting(f"mixture-{size}", "neighborhood-f100-fraction0.1")
    if "large" not in sizes:
        return
    copy, calibrate = copied("mixture-large", "calibrated"), command("learn calibrated --set references=[{}]")
    yield Task(
        "hpcsim learn, with references", "mixture-large", calibrate, [simulated("mixture-large"), copy]
    )
    calibrated = [
        simulated("mixture-large"),
        unless_there("calibrated", copy),
        unless_there(_CAMERA_MODEL, calibrate),
    ]
    for size, (frames, tiles) in _TABLES.items():
        table, shape = f"tracks-{size}.csv", f"{frames} frames of {1000 * tiles**2}"
        before = [*calibrated, camera_table(table, frames, tiles)]
        line = f"predict {_CAMERA_MODEL} {table} -o scored.csv --overwrite"
        yield Task("hpcsim predict, camera table", shape, command(line), before)
        if size == "small":
            call = partial(mlrun.predict, _CAMERA_MODEL, table)
            yield Task("predict, camera table", shape, call, [*before, call])


def _learnt(name: str) -> list[Step]:
    return [simulated(name), unless_there(f"{name}/results.json", command(f"learn {name}"))]


def _learning(name: str) -> Iterator[Task]:
    yield Task("hpcsim learn", name, command(f"learn {name}"), [simulated(name), without(f"{name}/cache")])
    yield Task("hpcsim learn, again", name, command(f"learn {name}"), _learnt(name))
    report = python("-c", f"from mlrun import report; report.write('{name}')")
    yield Task("a new Python's report.write", name, report, _learnt(name))


def _predicting(name: str, model: str) -> Iterator[Task]:
    line = f"predict {name}/models/{model} {name} -o {name}.csv --overwrite"
    yield Task("hpcsim predict", name, command(line), _learnt(name))
    if name.endswith("small"):
        call = partial(mlrun.predict, f"{name}/models/{model}", name)
        yield Task("predict", name, call, [*_learnt(name), call])
