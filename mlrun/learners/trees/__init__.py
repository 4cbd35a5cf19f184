"""Gradient-boosted trees, trained data-parallel over the MPI ranks."""

from mlrun.learners.trees.training import Recipe, Trees, fit

__all__ = ["Recipe", "Trees", "fit"]
