"""What a job's Python has installed, and the jobs that are bound to fail for lack of something."""

import json
import os
import runpy
import subprocess
from dataclasses import dataclass
from importlib import util
from pathlib import Path

import h5py

from hpcsim import launching
from hpcsim.errors import HpcsimError, InputError
from hpcsim.slurm import commands
from hpcsim.slurm.site import Site
from hpcsim.store import sinks

_ASK = "from hpcsim.slurm.software import describe; print(describe())"


@dataclass(frozen=True)
class Software:
    mpi: bool
    mpio: bool
    cupy: bool
    torch: bool
    torch_has_cuda: bool

    @staticmethod
    def of(python: str) -> "Software":
        """A job runs in another folder, so a checkout in this one must not count: hence -P."""
        try:
            done = subprocess.run(
                [python, "-P", "-c", _ASK],
                env=commands.environment(os.environ),
                capture_output=True,
                text=True,
            )
        except OSError as error:
            raise InputError(f"The site's python, {python}, cannot be run: {error.strerror}.") from None
        if done.returncode:
            why = done.stderr.strip().rpartition("\n")[2]
            raise InputError(
                f"The site's python, {python}, cannot run this hpcsim ({why}). Install it there."
            )
        return Software(**json.loads(done.stdout.splitlines()[-1]))


def describe() -> str:
    """This interpreter's `Software`, as JSON. torch and CuPy are not imported, which would take seconds."""
    try:
        mpi = bool(launching.library())
    except HpcsimError:
        mpi = False
    torch = util.find_spec("torch")
    build = runpy.run_path(str(Path(torch.origin).with_name("version.py"))) if torch and torch.origin else {}
    found = Software(
        mpi, h5py.get_config().mpi, bool(util.find_spec("cupy")), bool(build), bool(build.get("cuda"))
    )
    return json.dumps(vars(found))


def refuse_what_it_lacks(software: Software, stage: str, site: Site, out: Path, networks: bool) -> None:
    """`networks`: whether this stage trains any. What modules may add is left to the rehearsal."""
    if stage == "simulate":
        sinks.refuse_unsafe_sharing(out, site.nodes, software.mpio)
    if site.modules or site.setup:
        return
    install = "In the hpcsim checkout, run: pip install"
    if site.nodes * site.ranks > 1 and not software.mpi:
        lack = f"has several ranks, but MPI does not load. {launching.GET_MPI}"
    elif site.has_gpus and not software.cupy:
        lack = f'asks for GPUs, but CuPy is missing. {install} ".[cuda13]", or ".[cuda12]" for a V100'
    elif networks and not software.torch:
        lack = f'needs torch, which is missing. {install} ".[networks]"'
    elif networks and site.has_gpus and not software.torch_has_cuda:
        lack = "asks for GPUs, but torch is a CPU build. Install a CUDA build, as pytorch.org describes."
    else:
        return
    raise InputError(f"With {site.python}, the {stage} job {lack}")
