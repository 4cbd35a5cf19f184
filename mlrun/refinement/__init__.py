"""From a range to converged transitions: simulate, look, add what helps, and repeat."""

from mlrun.refinement.rounds import Refined, refine, replay

__all__ = ["Refined", "refine", "replay"]
