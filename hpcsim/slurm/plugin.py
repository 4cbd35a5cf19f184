"""`python -m hpcsim.slurm.plugin` prints the `srun --mpi=` for this environment. Job scripts call it."""

import os
import re
import sys

from hpcsim import launching
from hpcsim.errors import HpcsimError
from hpcsim.slurm import commands


def choose(library: launching.Library, site_default: str) -> str:
    """A site's default suits the site's own MPI. It knows nothing of one from pip or conda."""
    if library.is_bundled or site_default in ("", "none", "(null)"):
        return library.plugin
    speaks_only_pmix = library.name == "Open MPI" and int(library.version.partition(".")[0]) >= 5
    return "pmix" if speaks_only_pmix and not site_default.startswith("pmix") else site_default


def _site_default() -> str:
    if chosen := os.environ.get("SLURM_MPI_TYPE"):  # as by an MPI module
        return chosen
    line = re.search(r"^MpiDefault\s*= *(\S*)", commands.run("scontrol", "show", "config"), re.MULTILINE)
    return line[1] if line else ""


if __name__ == "__main__":
    try:
        print(choose(launching.library(), _site_default()))
    except HpcsimError as error:
        sys.exit(f"Error: {error}")
