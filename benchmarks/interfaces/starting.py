"""What comes before any data: starting Python, compiling and planning."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchmarks.interfaces.tasks import Task, command, python, without

_FIRST_STEP = "import hpcsim; from hpcsim.models import *; hpcsim.Simulation({}).advance(1)"
_MODELS = {"Yukawa": "Yukawa()", "typed potential": "Custom(potential='9/r**3', cutoff=3)"}
_PLANNED = {
    "melting-small": "16 runs",
    "many-runs": "10,005 runs",
    "many-loops": "10,005 runs with stages",
    "many-logarithmic": "10,005 runs with logarithmic frames",
    "many-ranges": "100 ranges with a tolerance",
}


def start(_: list[str]) -> Iterator[Task]:
    yield Task("python alone", "", python("-c", "pass"))
    yield Task("hpcsim --help", "", command("--help"), [command("--help")])
    yield Task("hpcsim init", "", command("init -o new.toml"), [without("new.toml")])
    cache = str(Path("cache").absolute())
    for name, model in _MODELS.items():
        script = python("-c", _FIRST_STEP.format(model), HPCSIM_CACHE=cache, CUPY_CACHE_DIR=cache)
        yield Task("a new Python's first step, compiling", name, script, [without(cache)])
        yield Task("a new Python's first step, cached", name, script, [script])
    yield Task("hpcsim doctor", "", command("doctor"), [command("doctor")])
    for study, size in _PLANNED.items():
        yield Task("hpcsim plan --no-trial", size, command(f"plan {study}.toml --no-trial"))
    for study in ("melting-small", "many-runs"):
        line = f"submit {study}.toml -o queued --dry-run"
        yield Task("hpcsim submit --dry-run", _PLANNED[study], command(line))
    yield Task("hpcsim plan", _PLANNED["many-runs"], command("plan many-runs.toml"))
