"""Simulate active matter over a parameter grid, on CPUs or GPUs, into one HDF5 data set.

Public names are imported when first used, so importing the package starts nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Name -> the module that defines it. No name may equal a submodule's, which would hide it once imported.
_NAMES = {
    "Dataset": "hpcsim.store",
    "Simulation": "hpcsim.engine",
    "doctor": "hpcsim.diagnosis",
    "init": "hpcsim.study",
    "measure": "hpcsim.measuring.measurement",
    "pair_forces": "hpcsim.engine",
    "plan": "hpcsim.sweep",
    "status": "hpcsim.sweep",
    "verify": "hpcsim.sweep",
    "repair": "hpcsim.sweep",
    "read": "hpcsim.formats",
    "import_files": "hpcsim.formats.importing",
    "export": "hpcsim.formats.exporting",
    "show": "hpcsim.views.showing",
    "simulate": "hpcsim.sweep",
    "submit": "hpcsim.slurm",
}
_SUBMODULES = ("backends", "engine", "errors", "formats", "models", "observables", "parallel", "store",
               "structure", "study", "sweep", "trajectory", "views")  # fmt: skip

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from hpcsim.diagnosis import doctor as doctor
    from hpcsim.engine import Simulation as Simulation
    from hpcsim.engine import pair_forces as pair_forces
    from hpcsim.formats import read as read
    from hpcsim.formats.exporting import export as export
    from hpcsim.formats.importing import import_files as import_files
    from hpcsim.measuring.measurement import measure as measure
    from hpcsim.slurm import submit as submit
    from hpcsim.store import Dataset as Dataset
    from hpcsim.study import init as init
    from hpcsim.sweep import plan as plan
    from hpcsim.sweep import repair as repair
    from hpcsim.sweep import simulate as simulate
    from hpcsim.sweep import status as status
    from hpcsim.sweep import verify as verify
    from hpcsim.views.showing import show as show


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return getattr(importlib.import_module(_NAMES[name]), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_SUBMODULES, "__version__"])
