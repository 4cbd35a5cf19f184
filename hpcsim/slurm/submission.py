"""Queue a study's stages, each after the one before, and never twice."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcsim import parallel
from hpcsim.errors import HpcsimError, InputError, require_installed
from hpcsim.files import real_path, user_path
from hpcsim.slurm import site as profiles
from hpcsim.slurm.scripts import Job, job_name, script
from hpcsim.store import Dataset, disk
from hpcsim.study import Study
from hpcsim.study.source import locate
from hpcsim.sweep import preparation, room

FOLDER = "slurm"  # in the output folder: scripts, logs, and the study as it was submitted


def submit(
    study: str | os.PathLike[str] | Study,
    output: str | os.PathLike[str],
    *,
    site: str | os.PathLike[str] | None = None,
    only: str | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> tuple[Job, ...]:
    """Queue a job that simulates `study` into `output`, and one that learns once the first has finished.

    `site` is a profile's name or file; the default is the variable HPCSIM_SITE, or else "cpu". Further
    keywords, such as `nodes=4`, replace the profile's settings. `only` names a single stage. A stage that is
    in the queue already is returned as it is. A dry run returns the scripts and changes nothing.
    """
    if parallel.world().size > 1:
        raise InputError("Run submit without mpiexec or srun: the jobs that it queues start the ranks.")
    loaded, folder = preparation.study_for(study, output), real_path(output)
    sites = profiles.load(site or os.environ.get("HPCSIM_SITE") or "cpu", settings)
    stages = _stages(loaded, only)
    # Refuse now what the job would refuse after its wait in the queue.
    _refuse_relative_starts(loaded)
    needed = room.missing_bytes(loaded, room.run_specs(loaded), preparation.folder_for(loaded, folder))
    if "learn" in stages:
        preparation.check_learning(loaded, folder)
    # Queued jobs read a copy, so that editing the study does not change them.
    copy = folder / FOLDER / "study.toml"
    source = locate(study).resolve() if dry_run and not isinstance(study, Study) else copy
    jobs = [Job(stage, script(stage, sites[stage], source, folder)) for stage in stages]
    if dry_run:
        return tuple(jobs)
    if "learn" in stages and loaded.melting is not None:
        _check_torch(sites["learn"])

    queued = _queued(folder)
    if queued and not (copy.is_file() and copy.read_bytes() == loaded.text.encode()):
        ids = " ".join(map(str, queued.values()))
        raise InputError(
            f"Jobs of a different study are in the queue for {folder}. Wait for them, or stop them with "
            f"`scancel {ids}`: what they have computed is kept."
        )
    if not queued:
        if only == "learn":
            _check_learning(loaded, Dataset(folder))
        disk.require_space(folder, needed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(loaded.text.encode())
    return _enqueue(jobs, queued, copy.parent)


def _stages(study: Study, only: str | None) -> tuple[str, ...]:
    learns = study.melting is not None or study.mixture is not None
    if only is None:
        return profiles.STAGES if learns else ("simulate",)
    if only not in profiles.STAGES:
        raise InputError(f"There is no stage {only!r}: choose simulate or learn.")
    return (only,)


def _refuse_relative_starts(study: Study) -> None:
    for run in study.runs.values():
        if run.source and not user_path(run.source.path).is_absolute():
            raise InputError(
                f"A job runs in another folder than this one. Give the start {run.source.path} "
                f'as path = "{real_path(run.source.path)}".'
            )


def _check_learning(study: Study, dataset: Dataset) -> None:
    """The learning job reads the study in the data set, which only the simulating job replaces."""
    if not dataset.finished or dataset.study is None or dataset.study.text != study.text:
        raise InputError(
            f"{dataset.path} holds unfinished data, or another version of the study. Submit both stages: "
            "the first computes only what is missing."
        )


def _check_torch(site: profiles.Site) -> None:
    """Say now, and not after days of simulation, that learning will fail."""
    same_environment = not (site.modules or site.setup or "python" in site.model_fields_set)
    if same_environment:
        require_installed("torch", extra="networks")


def _queued(out: Path) -> dict[str, int]:
    """The ids of this folder's jobs that wait or run, by stage. The queue itself is the only record."""
    stages = {job_name(stage, out): stage for stage in profiles.STAGES}
    table = _slurm("squeue", "--all", "--noheader", f"--name={','.join(stages)}", "--format=%j %A %T")
    rows = (line.split() for line in table.splitlines())
    return {
        stages[row[0]]: int(row[1]) for row in rows if row and row[0] in stages and row[2] != "COMPLETING"
    }


def _enqueue(jobs: Sequence[Job], queued: dict[str, int], folder: Path) -> tuple[Job, ...]:
    """Submit the jobs that are not queued yet: all of them, or none."""
    ids, done = dict(queued), []
    try:
        for job in jobs:
            if new := job.stage not in ids:
                ids[job.stage] = _sbatch(job, folder, after=ids.get("simulate"))
            done.append(replace(job, id=ids[job.stage], new=new))
    except BaseException:
        if fresh := [str(number) for stage, number in ids.items() if stage not in queued]:
            _slurm("scancel", *fresh)
        raise
    return tuple(done)


def _sbatch(job: Job, folder: Path, after: int | None) -> int:
    path = folder / f"{job.stage}.sbatch"
    path.write_bytes(os.fsencode(job.script))
    # If two submissions cross, `singleton` holds the second until the first has done the work.
    dependency = "singleton" if after is None else f"afterok:{after},singleton"
    # SLURM expands % anywhere in a log's path, unless there is a backslash, which it takes as an escape.
    log = str(path.with_suffix(".log"))
    log = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
    options = ["--parsable", f"--dependency={dependency}", f"--output={log}"]
    return int(_slurm("sbatch", *options, path.name, cwd=folder).split()[-1].partition(";")[0])


def _slurm(*command: str, cwd: Path | None = None) -> str:
    # SQUEUE_STATES and its kin would hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise HpcsimError(
            f"SLURM's {command[0]} is not on the PATH. Submit from a login node, print the scripts with "
            "--dry-run, or work here with `hpcsim run`."
        ) from None
    if done.returncode:
        hint = "\nNothing was queued. Check the site profile against this cluster." * (command[0] == "sbatch")
        raise HpcsimError(f"{command[0]} failed:\n{done.stderr.strip()}{hint}")
    return done.stdout
