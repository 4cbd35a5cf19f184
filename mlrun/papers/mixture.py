"""What the paper on active and passive particles published, and the settings that it chose to show."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mlrun.results.mixture import Mixture, OfSetting

CITATION = "Janzen and others, EPL 143, 17004, arXiv:2302.07353"
EXPLAINED: dict[str, float] = {"f": 100, "active_fraction": 0.008}
"""The setting of its SHAP values and typical cells."""
TRANSFERRED = (EXPLAINED, {"f": 50, "active_fraction": 0.008}, {"f": 100, "active_fraction": 0.05})
"""The settings whose models it tests at all others."""

BOUNDARY = 0.75
"""The accuracy above which it calls the two kinds distinguishable."""
LEADING_FEATURES = ("centroid_offset", "surface", "neighbor_max", "vertex_pair_max", "volume", "vertex_max")
"""In 2D, at the explained setting."""

SHELLS_MINUS_VORONOI = "very similar"
PSEUDO_STATIC = "0.95 to 1.00 can be reached"
TREES_MINUS_NETWORK = "positive"

FIGURES = {
    "accuracy": "figures 2 and 3",
    "feature-sets": "figure 2 (inset)",
    "map": "figure 4",
    "shap": "figure 5",
    "cells": "figure 5 (top)",
}
"""Its counterparts of our figures."""


@dataclass(frozen=True)
class AccuracyClaim:
    """A statement on the Voronoi features' accuracy. The paper gives no table, so the ranges are ours."""

    region: str
    accuracy: str
    forces: tuple[float, float] = (0, math.inf)
    fractions: tuple[float, float] = (0, 1)

    def covers(self, place: OfSetting) -> bool:
        (weakest, strongest), (fewest, most) = self.forces, self.fractions
        in_force = place.f is not None and weakest <= place.f < strongest
        return in_force and fewest <= place.active_fraction <= most


CLAIMS = (
    AccuracyClaim(
        "High force, low fraction (here f ≥ 100, fraction ≤ 0.1)", "above 0.75", (100, math.inf), (0, 0.1)
    ),
    AccuracyClaim("Low force (f < 40)", "below 0.75", forces=(0, 40)),
    AccuracyClaim("High fraction (here ≥ 0.4)", "below 0.70", fractions=(0.4, 1)),
)


def is_its_model(mixture: Mixture) -> bool:
    return all(s.f is not None and s.params.get("kind") == "kob-andersen" for s in mixture.settings)


def counterpart(figure: str) -> str:
    """A sentence for the caption of one of our figures."""
    return f"Counterpart of the mixture paper's {FIGURES[figure]}."
