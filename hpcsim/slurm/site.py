"""Site profiles: TOML files that say what to ask of a cluster and how to start ranks there."""

from __future__ import annotations

import os
import re
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.resources import data_folder
from hpcsim.schema import Strict, suggest
from hpcsim.study.source import read_text

STAGES = ("simulate", "learn")
_SHORTEST_WORK = 120  # seconds; SLURM may send its warning a minute earlier than asked
_GPU_REQUEST = re.compile(r"--gpus(-per-[a-z]+)?=|--(gres|tres-per-task)=(.*[,/:])?gpu\b")
# Why a profile may not give these sbatch options.
_RESERVED = {
    "--array": "each copy of the job would do all of the work",
    "--dependency": "submit itself orders the jobs",
    "--job-name": "a second submit finds the first one's jobs by their names",
    "--output": "the logs go to DIR/slurm",
    "--signal": "the job sets its own, `warning` seconds before the time limit",
}


class Site(Strict):
    """What one job asks for. Empty text leaves a choice to the cluster."""

    partition: str = ""
    account: str = ""
    qos: str = ""
    nodes: int = Field(1, ge=1)
    gpus_per_node: int = Field(0, ge=0)
    ranks_per_node: int | None = Field(None, ge=1)  # default: one for each GPU, or else one
    cores_per_rank: int = Field(1, ge=1)
    memory: str = ""  # per node, as for --mem
    time: str = "04:00:00"
    warning: int = Field(120, ge=1, le=65535)  # seconds before the time limit at which the job requeues
    max_requeues: int = Field(100, ge=0)
    options: list[str] = []  # further sbatch options
    modules: list[str] = []
    setup: list[str] = []  # shell commands, run as written before the ranks start
    launcher: list[str] = Field(["srun"], min_length=1)
    python: str = Field(sys.executable, min_length=1)

    @property
    def ranks(self) -> int:
        """Ranks on each node."""
        return self.ranks_per_node or self.gpus_per_node or 1

    @property
    def has_gpus(self) -> bool:
        """Many sites want GPUs asked for in their own way, such as by model, which takes `options`."""
        return bool(self.gpus_per_node) or any(map(_GPU_REQUEST.match, self.options))

    @field_validator("partition", "account", "qos")
    @classmethod
    def _one_word(cls, value: str) -> str:
        if not value.isprintable() or " " in value:
            raise ValueError(f"{value!r} must be one word")
        return value

    @field_validator("memory")
    @classmethod
    def _size_with_unit(cls, value: str) -> str:
        if not re.fullmatch(r"(0|[0-9]+[KMGT]B?)?", value, re.IGNORECASE):
            raise ValueError(f'{value!r} must be a whole number and a unit, such as "64G"')
        return value.upper()

    @field_validator("options")
    @classmethod
    def _long_options(cls, options: list[str]) -> list[str]:
        for option in options:
            if not (option.isprintable() and re.fullmatch(r"--[a-z-]+(=.+)?", option)):
                raise ValueError(f'{option!r} must be one long sbatch option, such as "--constraint=a100"')
            if why := _RESERVED.get(option.partition("=")[0]):
                raise ValueError(f"{option!r} cannot be used: {why}")
        return options

    @field_validator("launcher")
    @classmethod
    def _separate_words(cls, words: list[str]) -> list[str]:
        if " -" in words[0]:
            raise ValueError('give each word on its own, as in ["srun", "--mpi=pmix"]')
        return words

    @model_validator(mode="after")
    def _time_for_work(self) -> Self:
        if seconds(self.time) < self.warning + _SHORTEST_WORK:
            raise ValueError(
                f"time = {self.time!r} leaves no time for work, as the job requeues {self.warning} s before "
                f"its limit. Ask for at least {self.warning + _SHORTEST_WORK} s; SLURM reads 4:00 as 4 "
                "minutes, and 4:00:00 as 4 hours."
            )
        return self


def seconds(limit: str) -> int:
    """A SLURM time limit in seconds: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", limit)
    if not match:
        raise ValueError(f'time = {limit!r} is not a time limit; write it like "04:00:00" or "2-00:00:00"')
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return 86400 * int(match[1] or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))


def own_folder() -> Path:
    """Where a user's own profiles are found by name."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "hpcsim" / "sites"


def sites() -> dict[str, Path]:
    """The profiles by name. A user's own wins over a shipped one."""
    folders = (data_folder("jobs") / "sites", own_folder())
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def load(site: str | os.PathLike[str], overrides: Mapping[str, Any]) -> dict[str, Site]:
    """Each stage's settings: the profile's top level, then that stage's table, then `overrides`."""
    known = sites()
    path = known.get(os.fspath(site)) or user_path(site)
    if not os.path.isfile(path):
        raise InputError(
            f"The site {os.fspath(site)!r} is neither a file nor a profile: {suggest(os.fspath(site), known)}"
            f"\nYour own profiles go in {own_folder()}."
        )
    text = read_text(path)
    try:
        shared = tomllib.loads(text)
        tables = {stage: shared.pop(stage, {}) for stage in STAGES}
        for stage, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"{stage} must be a table: a line [{stage}], followed by its keys")
        return {stage: Site(**{**shared, **table, **overrides}) for stage, table in tables.items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"Site {os.fspath(site)} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"Site {os.fspath(site)}: {error}") from None
