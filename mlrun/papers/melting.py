"""The published results, to show beside ours. Nothing that finds a transition reads them."""

from __future__ import annotations

from typing import Any

from mlrun.phases.groups import Group

CITATION = (
    "Guo, Ai and He, Data-driven criterion for the solid-liquid transition of two-dimensional "
    "self-propelled colloidal particles far from equilibrium"
)
POINTS: tuple[dict[str, Any], ...] = (
    {"f": 0, "gamma": 225, "error": 5, "method": "confusion"},
    {"f": 2, "gamma": 265, "error": 5, "method": "confusion"},
    {"f": 4, "gamma": 345, "error": 5, "method": "confusion"},
    {"f": 5, "gamma": 415, "error": None, "method": "criterion"},
    {"f": 6, "gamma": 475, "error": 5, "method": "confusion"},
    {"f": 8, "gamma": 605, "error": 5, "method": "confusion"},
    {"f": 10, "gamma": 754, "error": None, "method": "criterion"},
)
EQUILIBRIUM_THRESHOLDS = {"diffusion": 0.086, "psi6": 0.45}
BEST_THRESHOLDS = {"diffusion": 0.025, "psi6": 0.6}
_MODEL = {"kind": "yukawa", "screening": 3.5, "density": 1, "rotational_diffusion": 3.5, "temperature": 1}


def is_its_model(group: Group) -> bool:
    """Whether a sweep is of the paper's system, at its size or, for f = 4, up to appendix E's."""
    run = group.runs[0]
    largest = 4096 if run.params.get("f") == 4 else 1936
    same = all(run.params.get(name) == value for name, value in _MODEL.items())
    return same and group.along == "gamma" and 1936 <= run.n <= largest


def published(group: Group) -> dict[str, Any] | None:
    """The paper's transition for this sweep, if it has one."""
    for point in POINTS:
        if is_its_model(group) and point["f"] == group.runs[0].params.get("f"):
            return {"value": point["gamma"], "error": point["error"], "method": point["method"]}
    return None
