"""Each command and the main Python functions, on a small and on a large input. Saves interfaces-PART.json.

start      --help, imports, the first compilation, planning
data       simulate, status, verify, export, import; reading, observables and structure
learning   learn, score, predict and the report, for both methods

A command's time includes starting Python. Kernels are compiled beforehand, unless the row says otherwise.
"""

from __future__ import annotations

import contextlib
import functools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from benchmarks import common
from hpcsim import models, observables, structure

Task = tuple[str, str, Callable[[], object]]  # what is timed, its input, and the call

MELTING = """
[model]
kind = "yukawa"
n = {n}
[[sweep]]
f = 4
gamma = {{ from = 100, to = 800, step = {step} }}
[run]
replicas = {replicas}
equilibrate = 1.0
frames = {frames}
frame_interval = 0.01
[melting]
"""
MIXTURE = """
[model]
kind = "kob-andersen"
n = {n}
active_fraction = 0.1
[run]
replicas = 3
equilibrate = 0.2
frames = {frames}
frame_interval = 0.002
[mixture]
references = []
"""
STUDIES = {
    "melting-small": MELTING.format(n=144, step=100, replicas=2, frames=20),
    "melting-large": MELTING.format(n=1936, step=100, replicas=2, frames=1000),
    "mixture-small": MIXTURE.format(n=200, frames=20),
    "mixture-large": MIXTURE.format(n=1000, frames=200),
    "many-runs": MELTING.format(n=1936, step=0.35, replicas=5, frames=100),
}


def python(*arguments: str, **environment: str) -> Callable[[], object]:
    settings = os.environ | environment
    return lambda: subprocess.run(
        [sys.executable, *arguments], env=settings, check=True, stdout=subprocess.DEVNULL
    )


def command(line: str, **environment: str) -> Callable[[], object]:
    return python("-m", "hpcsim", *line.split(), **environment)


def start(_: list[str]) -> Iterator[Task]:
    yield "python alone", "", python("-c", "pass")
    yield "hpcsim --help", "", command("--help")
    yield "hpcsim init", "", command("init -o new.toml")
    cache = str(Path("cache").absolute())
    first_step = "import hpcsim; from hpcsim.models import *; hpcsim.Simulation({}).advance(1)"
    for name, model in (("Yukawa", "Yukawa()"), ("typed potential", "Custom(potential='9/r**3', cutoff=3)")):
        script = python("-c", first_step.format(model), HPCSIM_CACHE=cache, CUPY_CACHE_DIR=cache)
        yield "first step, compiling", name, script
        yield "first step, cached", name, script
    command("doctor")()
    yield "hpcsim doctor", "", command("doctor")
    for study, size in (("melting-small.toml", "16 runs"), ("many-runs.toml", "10,005 runs")):
        yield "hpcsim plan --no-trial", size, command(f"plan {study} --no-trial")
        yield "hpcsim submit --dry-run", size, command(f"submit {study} -o queued --dry-run")
    yield "hpcsim plan", "10,005 runs", command("plan many-runs.toml")


def data(sizes: list[str]) -> Iterator[Task]:
    command("simulate melting-small.toml -o warm")()
    for size in sizes:
        yield from _data_tasks(f"melting-{size}")


def _data_tasks(name: str) -> Iterator[Task]:
    yield "hpcsim simulate", name, command(f"simulate {name}.toml -o {name}")
    yield "hpcsim simulate, all done", name, command(f"simulate {name}.toml -o {name}")
    yield "hpcsim status", name, command(f"status {name}")
    yield "hpcsim verify", name, command(f"verify {name}")
    yield "Dataset", name, lambda: list(hpcsim.Dataset(name))
    run = next(iter(hpcsim.Dataset(name)))
    shape, positions = f"{run.frames} frames of {run.n}", run.positions[:]
    for kind in ("gsd", "xyz"):
        where = "--where gamma=100,replica=0"
        yield f"hpcsim export, {kind}", shape, command(f"export {name} {where} -o {name}.{kind}")
        yield f"hpcsim import, {kind}", shape, command(f"import {name}.{kind} -o {name}-{kind}")
    yield "run.positions[:]", shape, lambda: run.positions[:]
    yield "run.unwrapped[:]", shape, lambda: run.unwrapped[:]
    yield "run.positions[k], each k", shape, lambda: [run.positions[k] for k in range(run.frames)]
    calls = {
        f"observables.{function}": functools.partial(getattr(observables, function), run)
        for function in ("msd", "diffusion", "lindemann", "stationarity")
    }
    further = {"raster": (112,), "largest_cluster": (1.2,)}
    for function in ("psi6", "voronoi", "radial_distribution", "structure_factor", "local_density", *further):
        arguments = (positions, run.box, *further.get(function, ()))
        calls[f"structure.{function}"] = functools.partial(getattr(structure, function), *arguments)
    for label, call in calls.items():
        if name.endswith("small"):
            call()  # compiles
        yield label, shape, call
    few = positions[:: max(1, run.frames // 20)]
    structure.shells(few[0], run.box)
    yield "structure.shells", f"{len(few)} frames of {run.n}", lambda: structure.shells(few, run.box)
    simulation = hpcsim.Simulation(models.create(run.params))
    yield "advance(1), 100 times", f"N = {run.n}", lambda: list(map(simulation.advance, [1] * 100))
    frame = np.asarray(positions[0], float)
    yield "pair_forces", f"N = {run.n}", lambda: hpcsim.pair_forces(simulation.model, frame)


def learning(sizes: list[str]) -> Iterator[Task]:
    for name in (f"{method}-{size}" for size in sizes for method in ("melting", "mixture")):
        command(f"simulate {name}.toml -o {name}")()
        yield "hpcsim learn", name, command(f"learn {name}")
        yield "hpcsim learn, again", name, command(f"learn {name}")
        yield "report.write", name, python("-c", f"from mlrun import report; report.write('{name}')")
        if name.startswith("melting"):
            yield "hpcsim score", name, command(f"score {name}")
        model = min(Path(name, "models").iterdir())
        yield "hpcsim predict", name, command(f"predict {model} {name} -o {name}.csv")


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _time(task: Task) -> dict[str, Any]:
    label, size, call = task
    cpu = _cpu_seconds()
    seconds = common.best_time(call, 1)
    return {"task": label, "input": size, "seconds": seconds, "cpu_seconds": _cpu_seconds() - cpu}


def main() -> None:
    parts = {part.__name__: part for part in (start, data, learning)}
    options = common.parser(__doc__)
    options.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    arguments = options.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(common.ROOT), *filter(None, sys.path)])
    sizes = ["small"] if arguments.quick else ["small", "large"]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in STUDIES.items():
            Path(folder, f"{name}.toml").write_text(text)
        for name in common.choose(arguments.parts, parts, options):
            with contextlib.chdir(folder):
                rows = [_time(task) for task in parts[name](sizes)]
            common.table(rows)
            common.save(f"interfaces-{name}", {"quick": arguments.quick, "rows": rows})


if __name__ == "__main__":
    main()
