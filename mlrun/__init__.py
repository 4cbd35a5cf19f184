"""Learn from data sets: phase transitions, and which particles are active.

Public names are imported when first used, so importing the package loads neither torch nor LightGBM.
"""

import importlib
from typing import TYPE_CHECKING, Any

# Name -> the module that defines it. No name may equal a submodule's, which would hide it once imported.
_NAMES = {
    "colouring": "mlrun.prediction.colours",
    "learn": "mlrun.pipeline",
    "predict": "mlrun.prediction",
    "refine": "mlrun.refinement",
    "run": "mlrun.pipeline",
    "score": "mlrun.scoring",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from mlrun.pipeline import learn as learn
    from mlrun.pipeline import run as run
    from mlrun.prediction import predict as predict
    from mlrun.prediction.colours import colouring as colouring
    from mlrun.refinement import refine as refine
    from mlrun.scoring import score as score


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return getattr(importlib.import_module(_NAMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(_NAMES)
