"""The runs of a study. Each is a model, a start, stages and a sampling schedule."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from xxhash import xxh3_64_hexdigest

from hpcsim.engine.integrators import DEFAULT_INTEGRATOR, INTEGRATORS
from hpcsim.engine.schedule import EVEN, logarithmic_block
from hpcsim.engine.spec import DEFAULT_START, RunSpec
from hpcsim.engine.stages import Stage
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.starts import STARTS
from hpcsim.schema import Strict, check_choice, suggest
from hpcsim.study.grid import MAX_RUNS
from hpcsim.study.protocol import Protocol

MAX_FRAMES = 100_000_000
_BY_POINT = ("replicas", "frames", "blocks", "equilibrate", "start")  # what a [[sweep]] block may set
_OF_BLOCKS = ("block_length", "frames_per_decade")
_LONGEST_BLOCK = 1e15  # frame intervals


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
    """The [run] table. Times are in the model's units. A count or a time of 0 has not been given."""

    replicas: int = Field(1, ge=1, le=MAX_RUNS)
    equilibrate: float = Field(ge=0)
    frames: int = Field(0, ge=1, le=MAX_FRAMES)
    frame_interval: float = Field(0.0, gt=0)
    blocks: int = Field(0, ge=1, le=MAX_FRAMES)  # of logarithmically spaced frames
    block_length: float = Field(0.0, gt=0)
    frames_per_decade: int = Field(10, ge=1, le=100)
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

    @model_validator(mode="after")
    def _one_way_of_sampling(self) -> Self:
        if self.blocks or self.model_fields_set & set(_OF_BLOCKS):
            if self.frames:
                raise ValueError("logarithmic frames are counted in `blocks`. Give that in place of `frames`")
            needed = ["blocks", "block_length", "frame_interval"]
        else:
            needed = ["frames", "frame_interval"] if self.frames or self.frame_interval else []
        if missing := [f"'{key}' is missing" for key in needed if key not in self.model_fields_set]:
            raise ValueError("; ".join(missing))
        if self.blocks:
            _block(self.frame_interval, self.block_length, self.frames_per_decade)
        return self

    @property
    def all_frames(self) -> int:
        """After any stages. The last block is closed by the frame that would begin the next."""
        if not self.blocks:
            return self.frames
        block = _block(self.frame_interval, self.block_length, self.frames_per_decade)
        return self.blocks * (len(block) - 1) + 1

    @property
    def names_starts(self) -> bool:
        return "start" in self.model_fields_set

    def for_block(self, changes: Mapping[str, Any]) -> RunSettings:
        for key in changes:
            if key not in _BY_POINT:
                raise InputError(f"{key!r} cannot differ between points: {suggest(key, _BY_POINT)}")
        return RunSettings(**{**{key: getattr(self, key) for key in self.model_fields_set}, **changes})

    def of_runs(self, seed: int, protocol: Protocol) -> dict[str, Any]:
        """What these settings and the stages give to each run, whatever its start."""
        left_out = {"replicas", "frames", "blocks", "start", *(() if self.blocks else _OF_BLOCKS)}
        stages = {"stages": list(protocol.tables)} if protocol.tables else {}
        return {"seed": seed, **self.model_dump(exclude=left_out), **stages}


@functools.lru_cache(maxsize=16)
def _block(frame_interval: float, block_length: float, frames_per_decade: int) -> tuple[int, ...]:
    length = block_length / frame_interval
    if not (1.5 < length < _LONGEST_BLOCK and math.isclose(length, round(length))):
        raise InputError(
            f"block_length = {block_length:g} should be a whole multiple of frame_interval = "
            f"{frame_interval:g}, from 2 to {_LONGEST_BLOCK:g} times as long"
        )
    return logarithmic_block(round(length), frames_per_decade)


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
    settings: Mapping[str, Any]  # the seed, one start, other keys of [run], stages and their variables
    source: StoredStart | None = None  # if that start is a stored frame
    stages: tuple[Stage, ...] = ()

    @property
    def params(self) -> dict[str, Any]:
        """Those of the model, and the variables of its stages."""
        return {**self.model.params, **self.settings.get("variables", {})}

    @property
    def block(self) -> tuple[int, ...]:
        given = [self.settings.get(key) for key in _OF_BLOCKS]
        return _block(self.settings["frame_interval"], *given) if all(given) else EVEN

    @property
    def length(self) -> dict[str, Any]:
        """The keys with which a [[sweep]] block asks for a run as long as this."""
        length = {"equilibrate": self.settings["equilibrate"]}
        frames = self.frames - sum(stage.frames for stage in self.stages)
        if self.block != EVEN:
            return {**length, "blocks": (frames - 1) // (len(self.block) - 1)}
        return {**length, "frames": frames} if frames else length

    @property
    def varying(self) -> list[str]:
        """The parameters that differ from the model's in some frames."""
        sampled = [stage for stage in self.stages if stage.frames]
        if self.stages and self.settings["frame_interval"]:
            sampled.append(self.stages[-1].held())
        changes = (change for stage in sampled for change in stage.changes)
        return sorted({c.name for c in changes if not c.first == c.last == self.model.params[c.name]})

    def spec(self) -> RunSpec:
        """With its time step and step counts. An unsafe step is refused.

        The lattice stands in for a stored frame, which is not read until the run is laid out.
        """
        return RunSpec.create(
            self.model,
            replica=self.replica,
            frame_interval=self.settings["frame_interval"] or None,
            start=DEFAULT_START if self.source else self.settings["start"],
            stages=self.stages,
            block=self.block,
            **{key: self.settings[key] for key in ("seed", "equilibrate", "dt", "integrator")},
        )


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
