"""Queue a study's stages, each after the one before, and never twice."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.files import real_path, user_path
from hpcsim.models.diameters import path_of
from hpcsim.slurm import commands, scripts
from hpcsim.slurm import site as profiles
from hpcsim.slurm.scripts import BatchJob, job_name
from hpcsim.slurm.site import Site
from hpcsim.slurm.software import Software, refuse_what_it_lacks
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
    rehearse: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> tuple[BatchJob, ...]:
    """Queue a job that simulates `study` into `output`, and one that learns once the first has finished.

    `site` is a profile's name or file; the default is the variable HPCSIM_SITE, or else "cpu". Further
    keywords, such as `nodes=4`, replace the profile's settings. `only` names a single stage. A stage that is
    in the queue already is returned as it is. `rehearse` queues `doctor` on the jobs' resources in their
    place. A dry run returns the scripts and changes nothing.
    """
    if parallel.world().size > 1:
        raise InputError("Run submit without mpiexec or srun: the jobs that it queues start the ranks.")
    loaded, folder = preparation.study_for(study, output), real_path(output)
    every_site = profiles.load(site or os.environ.get("HPCSIM_SITE") or "cpu", settings)
    sites = {stage: every_site[stage] for stage in _stages(loaded, only)}
    # Refuse now what the job would refuse after its wait in the queue.
    _refuse_relative_paths(loaded)
    needed = room.missing_bytes(loaded, room.run_specs(loaded), preparation.folder_for(loaded, folder))
    if "learn" in sites:
        preparation.check_learning(loaded, folder)
    # Queued jobs read a copy, so that editing the study does not change them.
    copy = folder / FOLDER / "study.toml"
    source = locate(study).resolve() if dry_run and not isinstance(study, Study) else copy
    if rehearse:
        jobs = _rehearsals(loaded, sites, folder)
    else:
        jobs = [BatchJob(stage, scripts.script(stage, sites[stage], source, folder)) for stage in sites]
    if dry_run:
        return tuple(jobs)
    _check_software(loaded, sites, folder)

    queued = _queued([job.stage for job in jobs] if rehearse else profiles.STAGES, folder)
    if queued and not rehearse and not (copy.is_file() and copy.read_bytes() == loaded.text.encode()):
        ids = " ".join(map(str, queued.values()))
        raise InputError(
            f"Jobs of a different study are in the queue for {folder}. Wait for them, or stop them with "
            f"`scancel {ids}`: what they have computed is kept."
        )
    if not queued:
        if only == "learn" and not rehearse:
            _check_learning(loaded, Dataset(folder))
        disk.require_space(folder, needed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not rehearse:
            copy.write_bytes(loaded.text.encode())
    return _enqueue(jobs, queued, copy.parent)


def _stages(study: Study, only: str | None) -> tuple[str, ...]:
    learns = study.melting is not None or study.mixture is not None
    if only is None:
        return profiles.STAGES if learns else ("simulate",)
    if only not in profiles.STAGES:
        raise InputError(f"There is no stage {only!r}: choose simulate or learn.")
    return (only,)


def _refuse_relative_paths(study: Study) -> None:
    for run in study.runs.values():
        if run.source and not user_path(run.source.path).is_absolute():
            raise InputError(
                f"A job runs in another folder than this one. Give the start {run.source.path} "
                f'as path = "{real_path(run.source.path)}".'
            )
    for path in (path_of(model.diameters) for model in study.points if isinstance(model.diameters, str)):
        if path and not user_path(path).is_absolute():
            raise InputError(
                f'A job runs in another folder than this one. Write diameters = "{real_path(path)}".'
            )


def _check_learning(study: Study, dataset: Dataset) -> None:
    """The learning job reads the study in the data set, which only the simulating job replaces."""
    if not dataset.finished or dataset.study is None or dataset.study.text != study.text:
        raise InputError(
            f"{dataset.path} holds unfinished data, or another version of the study. Submit both stages: "
            "the first computes only what is missing."
        )


def _check_software(study: Study, sites: Mapping[str, Site], out: Path) -> None:
    """Say now, and not after days in the queue or of simulation, that a job will fail."""
    installed: dict[str, Software] = {}
    for stage, site in sites.items():
        if (site.modules or site.setup) and "python" in site.model_fields_set:
            continue  # It may run only once they are loaded.
        if site.python not in installed:
            installed[site.python] = Software.of(site.python)
        networks = stage == "learn" and study.melting is not None
        refuse_what_it_lacks(installed[site.python], stage, site, out, networks)


def _rehearsals(study: Study, sites: Mapping[str, Site], out: Path) -> list[BatchJob]:
    """One for all stages if they have the same settings, and otherwise one for each."""
    tables = [name for name in ("melting", "mixture") if getattr(study, name) is not None]
    parts = {stage: ["simulate"] if stage == "simulate" else tables for stage in sites}
    first, *others = sites.values()
    if all(site == first for site in others):
        every_part = [part for stage in sites for part in parts[stage]]
        return [BatchJob("rehearse", scripts.rehearsal("rehearse", first, every_part, out))]
    names = {stage: f"rehearse-{stage}" for stage in sites}
    return [
        BatchJob(name, scripts.rehearsal(name, sites[stage], parts[stage], out))
        for stage, name in names.items()
    ]


def _queued(stages: Sequence[str], out: Path) -> dict[str, int]:
    """The ids of this folder's jobs that wait or run, by stage. The queue itself is the only record."""
    named = {job_name(stage, out): stage for stage in stages}
    return {named[name]: number for name, number in commands.queued(list(named)).items()}


def _enqueue(jobs: Sequence[BatchJob], queued: dict[str, int], folder: Path) -> tuple[BatchJob, ...]:
    """Submit the jobs that are not queued yet: all of them, or none."""
    ids, done = dict(queued), []
    try:
        for job in jobs:
            if new := job.stage not in ids:
                path = folder / f"{job.stage}.sbatch"
                ids[job.stage] = commands.sbatch(path, job.script, after=ids.get("simulate"))
                commands.refuse_if_hopeless(job.stage, ids[job.stage])
            done.append(replace(job, id=ids[job.stage], new=new))
    except BaseException:
        if fresh := [str(number) for stage, number in ids.items() if stage not in queued]:
            commands.run("scancel", *fresh)
        raise
    return tuple(done)
