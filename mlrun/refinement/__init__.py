"""From a range to converged transitions: simulate, look, add what helps, and repeat."""

from pathlib import Path

import hpcsim
from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from mlrun import methods
from mlrun.data import stopping
from mlrun.refinement.checking import simulate_checks, stored_checks
from mlrun.refinement.rounds import Refined, refine, replay

__all__ = ["Refined", "refine", "replay", "simulate", "stored_checks"]


@stopping.listening()
def simulate(study: Study, output: str | Path, device: str, settings: MeltingSettings) -> Refined | None:
    """What a search for transitions needs: the rounds of a tolerance, or else the runs and their checks."""
    if settings.tolerance:
        return refine(study, output, device, settings)
    hpcsim.simulate(study, output, device=device)
    try:
        methods.check(study, output, settings.model_dump(exclude_unset=True))
    except InputError:  # It has no transition to check, and `learn` will say why.
        return None
    simulate_checks(study, user_path(output), settings, device)
    return None
