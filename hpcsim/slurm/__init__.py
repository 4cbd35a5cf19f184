"""Studies as SLURM jobs: what a site offers, the scripts made from it, and their submission."""

from hpcsim.slurm.scripts import BatchJob
from hpcsim.slurm.site import Site, sites
from hpcsim.slurm.submission import submit

__all__ = ["BatchJob", "Site", "sites", "submit"]
