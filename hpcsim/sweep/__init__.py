"""A study's runs, from its plan to a finished folder: laying out, balancing, advancing and looking on."""

from hpcsim.sweep.planning import plan
from hpcsim.sweep.preparation import study_for
from hpcsim.sweep.simulation import simulate
from hpcsim.sweep.standing import status
from hpcsim.sweep.stopping import Unfinished
from hpcsim.sweep.verification import repair, verify

__all__ = ["Unfinished", "plan", "repair", "simulate", "status", "study_for", "verify"]
