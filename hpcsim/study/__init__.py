"""Studies: strict TOML files that say what to simulate and what to learn."""

from hpcsim.study.parsing import load, parse
from hpcsim.study.runs import PlannedRun, RunSettings, StoredStart, label, run_identity, run_name
from hpcsim.study.source import presets
from hpcsim.study.study import Study
from hpcsim.study.template import init

__all__ = [
    "PlannedRun",
    "RunSettings",
    "StoredStart",
    "Study",
    "init",
    "label",
    "load",
    "parse",
    "presets",
    "run_identity",
    "run_name",
]
