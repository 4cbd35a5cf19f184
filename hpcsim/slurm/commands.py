"""SLURM's commands, kept from the variables that would change their meaning."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from hpcsim.errors import HpcsimError

# Sites tell their users to set these. The other SBATCH_ variables can make an array of a job, rename it, keep
# it from requeueing, or clash with its resources.
_USERS_CHOICES = tuple(
    f"SBATCH_{name}" for name in ("ACCOUNT", "PARTITION", "QOS", "RESERVATION", "CONSTRAINT", "WCKEY")
)
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_MPI_TYPE", "PMIX_MCA_")
_OF_A_JOB = ("SLURM_", "SRUN_", "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "CUDA_VISIBLE_DEVICES")
# Why a job that SLURM has accepted would wait for ever.
_NEVER_STARTS = ("PartitionConfig", "PartitionTimeLimit", "PartitionNodeLimit")
_REFUSED = "Nothing was queued. Check the site profile against this cluster."


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """For SLURM's commands, and so for a new job. It takes nothing over from a job that submits it."""
    dropped = ("SBATCH_", "SQUEUE_", "SCANCEL_", *(_OF_A_JOB if "SLURM_JOB_ID" in inherited else ()))
    kept = {
        name: value
        for name, value in inherited.items()
        if name.startswith(_USERS_CHOICES + _OF_THE_CLUSTER) or not name.startswith(dropped)
    }
    if cluster := inherited.get("SBATCH_CLUSTERS"):  # squeue must look where sbatch submits.
        kept["SLURM_CLUSTERS"] = cluster
    return kept


def run(*command: str, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=environment(os.environ), capture_output=True, text=True)
    except FileNotFoundError:
        raise HpcsimError(
            f"SLURM's {command[0]} is not on the PATH. Submit from a login node, print the scripts with "
            "--dry-run, or work here with `hpcsim run`."
        ) from None
    if done.returncode:
        hint = f"\n{_REFUSED}" if command[0] == "sbatch" else ""
        raise HpcsimError(f"{command[0]} failed:\n{done.stderr.strip()}{hint}")
    return done.stdout


def queued(names: Sequence[str]) -> dict[str, int]:
    """The ids of the jobs with these names that wait or run."""
    table = run("squeue", "--all", "--noheader", f"--name={','.join(names)}", "--format=%j %A %T")
    rows = (line.split() for line in table.splitlines())
    return {row[0]: int(row[1]) for row in rows if row and row[0] in names and row[2] != "COMPLETING"}


def sbatch(path: Path, script: str, after: int | None) -> int:
    """Save a script at `path`, and queue it with its log beside it."""
    path.write_bytes(os.fsencode(script))
    # An SBATCH_ variable beats a line of the script. So each line is repeated as an argument, which wins.
    header = script.partition("\n\n")[0]
    options = [shlex.split(line)[1] for line in header.split("\n") if line.startswith("#SBATCH ")]
    # SLURM expands % anywhere in a log's path, unless there is a backslash, which it takes as an escape.
    log = str(path.with_suffix(".log"))
    options.append("--output=" + (log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")))
    # If two submissions cross, `singleton` holds the second until the first has done the work.
    options.append("--dependency=singleton" if after is None else f"--dependency=afterok:{after},singleton")
    printed = run("sbatch", "--parsable", *options, path.name, cwd=path.parent)
    number, _, _cluster = printed.split()[-1].partition(";")  # A site's wrapper may print more before it.
    return int(number)


def refuse_if_hopeless(stage: str, number: int) -> None:
    """By default SLURM accepts a job beyond its partition's limits, in case they are raised.

    For a job in several partitions it gives the reason of only one, and another may take the job. For a
    job that waits for another, the scheduler soon replaces the reason, so it is asked for at once.
    """
    row = run("squeue", "--all", "--noheader", "--states=all", f"--jobs={number}", "--format=%P %r")
    partitions, _, reason = row.strip().partition(" ")
    if reason in _NEVER_STARTS and "," not in partitions:
        raise HpcsimError(
            f"The {stage} job would never start: its time or size is beyond its partition's limits "
            f"({reason}), which `sinfo --long` lists.\n{_REFUSED}"
        )
