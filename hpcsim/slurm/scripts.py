"""Job scripts as text. Nothing here writes a file or talks to SLURM."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from hpcsim.resources import data_folder
from hpcsim.slurm.site import Site, seconds

REHEARSAL_TIME = "00:10:00"  # short enough to fit the gaps in a queue


@dataclass(frozen=True)
class BatchJob:
    """One stage of a study on SLURM, or a rehearsal of it."""

    stage: str  # "simulate" or "learn"; or "rehearse", "rehearse-simulate" or "rehearse-learn"
    script: str = field(repr=False)
    id: int | None = None  # None in a dry run
    new: bool = False  # whether this call queued it


def job_name(stage: str, out: Path) -> str:
    """A name that stands for this stage and this folder, by which a second submission finds the first."""
    return f"hpcsim-{stage}-{hashlib.sha256(os.fsencode(out)).hexdigest()[:12]}"


def script(stage: str, site: Site, study: Path, out: Path) -> str:
    """The batch script of one stage, for absolute paths."""
    return _render("stage.sbatch.j2", stage, site, out, study=study)


def rehearsal(stage: str, site: Site, parts: Sequence[str], out: Path) -> str:
    """A batch script that runs `doctor` for these parts of a study, on the resources of the real job."""
    short = site.model_copy(update={"time": min(site.time, REHEARSAL_TIME, key=seconds)})
    return _render("rehearsal.sbatch.j2", stage, short, out, parts=parts)


def _render(template: str, stage: str, site: Site, out: Path, **values: Any) -> str:
    wanted = {
        "--partition": site.partition,
        "--account": site.account,
        "--qos": site.qos,
        "--nodes": site.nodes,
        "--ntasks-per-node": site.ranks,
        "--cpus-per-task": site.cores_per_rank,
        "--gres": site.gpus_per_node and f"gpu:{site.gpus_per_node}",
        "--mem": site.memory,
        "--time": site.time,
    }
    launcher = list(site.launcher)
    if is_srun := Path(launcher[0]).name == "srun":
        # Without this, the ranks that survive a failure wait for ever.
        launcher.insert(1, "--kill-on-bad-exit=1")
    names_plugin = any(word.partition("=")[0] == "--mpi" for word in launcher)
    # Escaping for the shell: every value is quoted as it enters the text.
    shell = jinja2.Environment(
        loader=jinja2.FileSystemLoader(data_folder("jobs")),
        finalize=lambda value: value if isinstance(value, _Verbatim) else shlex.quote(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return shell.get_template(template).render(
        stage=stage,
        site=site,
        name=job_name(stage, out),
        options=[f"{option}={value}" for option, value in wanted.items() if value] + site.options,
        setup=[_Verbatim(line) for line in site.setup],
        launcher=_Verbatim(shlex.join(launcher)),
        chooses_plugin=is_srun and not names_plugin and site.nodes * site.ranks > 1,
        out=out,
        **values,
    )


class _Verbatim(str):
    """Text that is shell code already."""
