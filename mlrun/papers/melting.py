"""Guo, Ai and He: their system, and what they found in it."""

from __future__ import annotations

from hpcsim.trajectory import Run
from mlrun.results.melting import Published, PublishedLine, PublishedPoint

ALONG, ACROSS = "gamma", "f"  # the axes of its phase diagram
CITATION = (
    "Guo, Ai and He, Data-driven criterion for the solid-liquid transition of two-dimensional "
    "self-propelled colloidal particles far from equilibrium"
)
EQUILIBRIUM_THRESHOLDS = {"diffusion": 0.086, "psi6": 0.45}
BEST_THRESHOLDS = {"diffusion": 0.025, "psi6": 0.6}
FIGURES = {
    "phase-diagram": "figure 1b",
    "confusion": "figure 2b",
    "criterion": "figure 4",
    "finite-size": "figure 6a",
    "feature-maps": "figures 6b and 6c",
    "probe": "figure 6d",
    "evaluation-diffusion": "figure 3",
    "evaluation-psi6": "figure 5",
}
"""Its counterparts of our figures."""
_LINE = {  # f -> Gamma, its error and its method
    0: (225, 5, "confusion"),
    2: (265, 5, "confusion"),
    4: (345, 5, "confusion"),
    5: (415, None, "criterion"),
    6: (475, 5, "confusion"),
    8: (605, 5, "confusion"),
    10: (754, None, "criterion"),
}
_MODEL = {"kind": "yukawa", "screening": 3.5, "density": 1, "rotational_diffusion": 3.5, "temperature": 1}


def axes(run: Run) -> list[str]:
    """The parameters that name a sweep even where they have one value."""
    return [ACROSS] if run.params.get("kind") == _MODEL["kind"] else []


def is_its_sweep(run: Run, along: str) -> bool:
    """Whether a run is of the paper's system, at its size or, for f = 4, up to appendix E's."""
    largest = 4096 if run.params.get(ACROSS) == 4 else 1936
    same = all(run.params.get(name) == value for name, value in _MODEL.items())
    return same and run.dim == 2 and along == ALONG and 1936 <= run.n <= largest


def published(run: Run, along: str) -> Published | None:
    """The paper's transition for the sweep that this run is in, if it has one."""
    if not is_its_sweep(run, along) or run.params.get(ACROSS) not in _LINE:
        return None
    value, error, method = _LINE[run.params[ACROSS]]
    return Published(value=value, error=error, method=method)


def line() -> PublishedLine:
    points = [PublishedPoint(f=f, gamma=g, error=error, method=how) for f, (g, error, how) in _LINE.items()]
    return PublishedLine(citation=CITATION, points=points)


def captioned(figure: str, caption: str) -> str:
    """The caption of one of our figures, with its counterpart if it has one."""
    return (
        f"{caption} Counterpart of the melting paper's {FIGURES[figure]}." if figure in FIGURES else caption
    )
