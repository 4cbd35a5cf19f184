"""Langevin dynamics on a device: no files and no MPI."""

from hpcsim.engine.integrators import INTEGRATORS
from hpcsim.engine.launch import runs_that_fit
from hpcsim.engine.recording import OBSERVABLES, observables_of
from hpcsim.engine.simulation import Simulation, pair_forces
from hpcsim.engine.spec import RunSpec
from hpcsim.engine.state import State
from hpcsim.engine.streaming import LARGE_RUN, Chunk, Job, stream
from hpcsim.engine.tuning import Tuning

__all__ = [
    "INTEGRATORS",
    "LARGE_RUN",
    "OBSERVABLES",
    "Chunk",
    "Job",
    "RunSpec",
    "Simulation",
    "State",
    "Tuning",
    "observables_of",
    "pair_forces",
    "runs_that_fit",
    "stream",
]
