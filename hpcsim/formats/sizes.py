"""The sizes that a run's model or file gives its particles. Pictures and exported files both use them."""

import numpy as np

from hpcsim import models
from hpcsim.models import expression
from hpcsim.trajectory import Run

_KOB_ANDERSEN = (1.0, 0.88)
_CONTACT = 1.3  # spacings: a potential that ends within so many acts only where particles touch
_POINT = 0.8  # spacings: the diameter of a particle that has none


def known_diameters(run: Run) -> np.ndarray | None:
    """(N,) each species' size times the particle's own diameter; None if the run has neither."""
    own = run.diameters
    by_species = run.species_diameters if run.model is None else _by_species(run.model, own is not None)
    if not by_species:
        return own
    sizes = np.take(by_species, run.types, mode="clip")
    return sizes if own is None else sizes * own


def _by_species(model: models.Model, polydisperse: bool) -> list[float]:
    if isinstance(model, models.KobAndersen):
        return list(_KOB_ANDERSEN)
    if isinstance(model, models.WCA):
        return [1.0]
    cutoffs = np.diag(model.interaction.cutoffs)
    sizes = np.where(cutoffs > 0, cutoffs / cutoffs[0], 1.0) if cutoffs[0] else np.ones(len(cutoffs))
    if not polydisperse:  # Otherwise their own diameters set the scale.
        sizes *= cutoffs[0] if 0 < cutoffs[0] <= _CONTACT * model.spacing else _POINT * model.spacing
    has_sigma = isinstance(model, models.Custom) and "sigma" in expression.parse(model.potential).parameters
    given = model.params if has_sigma else {}
    return [
        given.get(f"sigma_{letter}{letter}", given.get("sigma", size))
        for letter, size in zip("abcd", sizes.tolist(), strict=False)
    ]
