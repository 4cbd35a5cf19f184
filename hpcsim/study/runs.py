"""The runs of a study. Each is a model, a start, a stage of equilibration and a sampling schedule."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field, field_validator
from xxhash import xxh3_64_hexdigest

from hpcsim.engine.spec import DEFAULT_INTEGRATOR, DEFAULT_START, INTEGRATORS, RunSpec, check_choice
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.starts import STARTS
from hpcsim.schema import Strict, suggest
from hpcsim.study.grid import MAX_RUNS

MAX_FRAMES = 100_000_000
_BY_POINT = ("replicas", "frames", "equilibrate", "start")  # what a [[sweep]] block may set for its points


class StoredStart(Strict):
    """A frame of a trajectory file, or of a run in a data set's folder."""

    path: str = Field(min_length=1)
    where: dict[str, float | str] = Field(default_factory=dict)
    frame: int = -1

    def __str__(self) -> str:
        choices = {**self.where, **({} if self.frame == -1 else {"frame": self.frame})}
        return f"from {self.path} {label(choices, sorted(choices))}".rstrip()


def _start(given: Any) -> str | StoredStart:
    if isinstance(given, dict):
        return StoredStart(**given)
    if isinstance(given, str) and ("." in given or "/" in given):
        raise InputError('give a file or a data set as a table, such as { path = "last.gsd" }')
    if not isinstance(given, StoredStart):
        check_choice("start", given, STARTS)
    return given


class RunSettings(Strict):
    """The [run] table. Times are in the model's units."""

    replicas: int = Field(1, ge=1, le=MAX_RUNS)
    equilibrate: float = Field(ge=0)
    frames: int = Field(ge=1, le=MAX_FRAMES)
    frame_interval: float = Field(gt=0)
    dt: float | None = Field(None, gt=0)
    integrator: str = DEFAULT_INTEGRATOR
    start: tuple[str | StoredStart, ...] = (DEFAULT_START,)
    headings: bool = False

    @field_validator("integrator")
    @classmethod
    def _known_integrator(cls, name: str) -> str:
        check_choice("integrator", name, INTEGRATORS)
        return name

    @field_validator("start", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> tuple[str | StoredStart, ...]:
        starts = given if isinstance(given, list | tuple) else [given]
        if not starts:
            raise InputError('the list is empty. Name a start, such as "lattice", or remove the line')
        return tuple({str(start): start for start in map(_start, starts)}.values())

    @property
    def names_starts(self) -> bool:
        return "start" in self.model_fields_set

    def for_block(self, changes: Mapping[str, Any]) -> RunSettings:
        for key in changes:
            if key not in _BY_POINT:
                raise InputError(f"{key!r} cannot differ between points: {suggest(key, _BY_POINT)}")
        return RunSettings(**{**{key: getattr(self, key) for key in self.model_fields_set}, **changes})

    def of_runs(self, seed: int) -> dict[str, Any]:
        """What these settings give to each run, whatever its start."""
        return {"seed": seed, **self.model_dump(exclude={"replicas", "frames", "start"})}


_DEFAULTS = {
    **{name: field.default for name, field in RunSettings.model_fields.items() if not field.is_required()},
    "start": DEFAULT_START,
}


@dataclass(frozen=True)
class PlannedRun:
    """A run as a study asks for it. More frames continue the same run, so they are not in its identity."""

    model: Model
    replica: int
    frames: int
    settings: Mapping[str, Any]  # the seed, the name of one start, and the other keys of [run]
    source: StoredStart | None = None  # if that start is a stored frame

    def spec(self) -> RunSpec:
        """With its time step and step counts. An unsafe step is refused.

        The lattice stands in for a stored frame, which is not read until the run is laid out.
        """
        given = {
            key: self.settings[key] for key in ("seed", "equilibrate", "frame_interval", "dt", "integrator")
        }
        start = DEFAULT_START if self.source else self.settings["start"]
        return RunSpec.create(self.model, replica=self.replica, start=start, **given)


def run_identity(model_identity: str, replica: int, settings: Mapping[str, Any]) -> str:
    """Settings at their default are left out, so that a new one changes no stored run's identity."""
    given = {key: value for key, value in settings.items() if key not in _DEFAULTS or value != _DEFAULTS[key]}
    return f"{model_identity}-{replica}-{xxh3_64_hexdigest(json.dumps(given, sort_keys=True).encode())}"


def label(params: Mapping[str, Any], names: Sequence[str]) -> str:
    """The named parameters as text, such as 'f=4 gamma=350'."""
    values = ((name, params[name]) for name in names if name in params)
    return " ".join(f"{k}={v:.12g}" if isinstance(v, float) else f"{k}={v}" for k, v in values)


def run_name(params: Mapping[str, Any], names: Sequence[str], replica: int) -> str:
    return f"{label(params, names)} replica={replica}".lstrip()
