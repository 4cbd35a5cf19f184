"""From a range to converged transitions: simulate, look, add what helps, and repeat."""

from mlrun.refinement.checking import simulate_checks, stored_checks
from mlrun.refinement.rounds import Refined, refine, replay

__all__ = ["Refined", "refine", "replay", "simulate_checks", "stored_checks"]
