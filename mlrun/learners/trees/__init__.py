"""Gradient-boosted trees, trained data-parallel over the MPI ranks."""

from mlrun.learners.trees.training import Recipe, Trees, fit
from mlrun.learners.trees.validation import Validated, cross_validate

__all__ = ["Recipe", "Trees", "Validated", "cross_validate", "fit"]
