"""The [mixture] table of a study: how `learn` tells active particles from passive ones.

It never affects the data.
"""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from hpcsim.schema import Strict

Features = Literal["voronoi", "neighborhood", "shells", "voronoi+shells", "pseudo-static"]
Where = list[dict[str, float]]
"""Settings by their parameters, as [{f = 100}, {f = 50, active_fraction = 0.1}]: any one entry may match."""


class MixtureSettings(Strict):
    features: list[Features] = ["voronoi", "neighborhood", "pseudo-static"]
    """The feature sets to learn from. Voronoi features are always among them."""
    only: dict[Features, Where] = Field(default_factory=dict)
    """Limits a costly feature set to some settings."""
    species: bool = True
    """Whether a particle's species is a feature. Camera data seldom has it."""

    rows: int = Field(50_000, ge=100)
    """Most rows a setting for the single-snapshot sets, half of them active."""
    windows: Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=1, max_length=20)] = [10, 100]
    """Numbers of frames that pseudo-static statistics are taken over."""
    window_rows: int = Field(10_000, ge=100)
    """Most rows a setting for each of those."""

    folds: int = Field(4, ge=1, le=100)
    """Most models a setting and feature set; each is tested on its own share of the runs."""
    trees: int = Field(500, ge=1, le=100_000)
    """Most trees in a model. Training stops sooner when the validation loss no longer falls."""
    leaves: int = Field(15, ge=2, le=4096)
    learning_rate: float = Field(0.1, gt=0, le=1)

    transfer: Where | None = None
    """Settings whose Voronoi model is tested at all others. Default: the paper's three, or the best one."""
    baseline: Where | None = None
    """Settings at which a scikit-learn network is trained too. Default: the best one."""
    cameras: Where | None = None
    """Settings whose models are calibrated for cameras. Default: all."""
    references: Where | None = None
    """Of those, the ones that get simulations, with which `predict` estimates a fraction. Default: all."""
