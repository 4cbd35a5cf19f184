"""The data-driven criterion (section III, appendix C): a classifier of the phases beside a transition."""

from __future__ import annotations

from pathlib import Path

from hpcsim.errors import require
from mlrun.phases.criterion.saved import Answers, Card, SavedCriterion, read

__all__ = ["Answers", "Card", "SavedCriterion", "load"]


def load(folder: Path, device: str = "auto") -> SavedCriterion:
    """A saved criterion of either kind. Only numbers and JSON are read."""
    card, weights = read(folder)
    if card.image is None:
        from mlrun.phases.criterion.order import OrderCriterion

        return OrderCriterion.of(card, weights, device)
    require("torch", extra="networks")
    from mlrun.phases.criterion.image import ImageCriterion

    return ImageCriterion.of(card, weights, device)
