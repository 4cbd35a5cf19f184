"""[[stage]] tables: as they are written, and as the stages of one point of a sweep.

In place of a number, a table may give a name. It stands for a parameter of the point's model, or for a
variable: a name that is swept only so that stages can use it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from hpcsim import models
from hpcsim.engine.stages import Change, Stage, check_changeable
from hpcsim.errors import InputError, within
from hpcsim.schema import is_finite_number, suggest

MAX_STAGES = 1000
_RAMP_KEYS = ("from", "to", "geometric")
_TAKEN = ("start", "replica", "stage", "run")  # by the other columns that tell runs and frames apart
_SWEEP_IT = 'To sweep it, write a name here, such as "x", and give x its values in a [[sweep]] block'


@dataclass(frozen=True)
class Protocol:
    """The tables, checked, with each number a float. All runs in a folder have the same."""

    tables: tuple[dict[str, Any], ...] = ()

    @classmethod
    def read(cls, given: Any) -> Self:
        tables = given if isinstance(given, list) else [given]  # a single [stage] can only mean one
        if not all(isinstance(table, dict) for table in tables):
            raise InputError("stage must be a table: a line [[stage]], followed by its keys.")
        if len(tables) > MAX_STAGES:
            raise InputError(f"{len(tables):,} stages are over the limit of {MAX_STAGES:,}.")
        checked = []
        for number, table in enumerate(tables, 1):
            with within(f"[[stage]] {number}"):
                checked.append(_checked(table, is_last=number == len(tables)))
        return cls(tuple(checked))

    @property
    def frames(self) -> int:
        return sum(table.get("frames", 0) for table in self.tables)

    def check_end(self, run_has_frames: bool) -> None:
        """Refuse a last stage of which nothing would be stored."""
        if not (run_has_frames or self.tables[-1].get("frames")):
            raise InputError(
                f"[[stage]] {len(self.tables)} is the last and has no frames, and [run] takes none after it. "
                "Give the stage a `duration` and `frames`, or give [run] `frames` and a `frame_interval`."
            )

    def variables(self, params: Mapping[str, Any], swept: Sequence[str]) -> dict[str, float]:
        """Those among a point's swept values that only its stages use."""
        if not self.tables:
            return {}
        kind = models.KINDS.get(str(params.get("kind")), models.Model)
        typed = re.findall(r"\w+", " ".join(value for value in params.values() if isinstance(value, str)))
        of_model = {*kind.model_fields, *typed}
        used = set(_names(self.tables))
        found = {
            name: params[name]
            for name in swept
            if name in used and name in params and not {name, re.sub("_[a-d]{1,2}$", "", name)} & of_model
        }
        for name, value in found.items():
            if name in _TAKEN:
                raise InputError(f"a stage's variable cannot be called {name!r}. Rename it.")
            _check_number(name, value)
        return {name: float(value) for name, value in found.items()}

    def stages(self, model: models.Model, variables: Mapping[str, float]) -> tuple[Stage, ...]:
        """A parameter keeps its last value through the stages that do not name it."""
        known, current, stages = {**model.params, **variables}, {}, []
        for number, table in enumerate(self.tables, 1):
            for name in _changed_by(table):
                with within(f"[[stage]] {number}"):
                    check_changeable(model, name)
                current[name] = model.params[name]
        for number, table in enumerate(self.tables, 1):
            with within(f"[[stage]] {number}"):
                changes = [_change(name, table.get(name, now), now, known) for name, now in current.items()]
                duration = _value(table.get("duration", 0.0), known)
                if "duration" in table and not duration >= 1e-12:
                    raise InputError(f"duration = {duration:g} should be at least 1e-12")
            changes.sort(key=lambda change: change.name)
            stages.append(Stage(duration, table.get("frames", 0), tuple(changes)))
            current = {change.name: change.last for change in changes}
        return tuple(stages)

    def apply(
        self, model: models.Model, variables: Mapping[str, float]
    ) -> tuple[models.Model, tuple[Stage, ...]]:
        """The stages, and the model with a default cutoff that is long enough for all of them."""
        stages = self.stages(model, variables)
        if stages and "cutoff" in model.dependent_defaults().keys() - model.model_fields_set:
            cutoffs = [model.params["cutoff"]]
            for number, stage in enumerate(stages, 1):
                with within(f"[[stage]] {number}"):
                    cutoffs += [stage.model_at(model, end).dependent_defaults()["cutoff"] for end in (0, 1)]
            model = models.create({**model.params, "cutoff": max(cutoffs)})
        return model, stages


def _checked(table: Mapping[str, Any], is_last: bool) -> dict[str, Any]:
    checked: dict[str, Any] = {name: _checked_change(name, table[name]) for name in _changed_by(table)}
    if "duration" not in table:
        if not is_last or "frames" in table or any(isinstance(value, dict) for value in checked.values()):
            raise InputError(
                "'duration' is missing. Only a last stage that holds its values can do without: "
                "it lasts for the frames of [run]"
            )
        if not checked:
            raise InputError("it is empty. Give it a parameter, such as temperature = 0.5, or remove it")
        return checked
    if "frames" not in table:
        raise InputError("'frames' is missing. Say how many to store during this stage, or write frames = 0")
    if type(table["frames"]) is not int or table["frames"] < 0:
        raise InputError(f"frames = {table['frames']!r:.60}: should be a whole number, 0 or more")
    return {"duration": _number_or_name("duration", table["duration"]), "frames": table["frames"], **checked}


def _checked_change(name: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return _number_or_name(name, value)
    for key in value:
        if key not in _RAMP_KEYS:
            raise InputError(f"{name}: a ramp has no key {key!r}: {suggest(key, _RAMP_KEYS)}")
    if "to" not in value:
        raise InputError(f"{name}: a ramp needs its last value, as in {{ to = 2 }}")
    if not isinstance(geometric := value.get("geometric", False), bool):
        raise InputError(f"{name}: geometric = {geometric!r:.60} should be true or false")
    ends = {key: _number_or_name(f"{name}.{key}", value[key]) for key in ("from", "to") if key in value}
    return {**ends, "geometric": geometric}


def _number_or_name(key: str, value: Any) -> float | str:
    if isinstance(value, list):
        raise InputError(f"{key} takes one value. {_SWEEP_IT}")
    if isinstance(value, str):
        return value
    _check_number(key, value)
    return float(value)


def _check_number(key: str, value: Any) -> None:
    if not is_finite_number(value):
        raise InputError(f"{key} = {value!r:.60}: should be a finite number")


def _changed_by(table: Mapping[str, Any]) -> list[str]:
    return [key for key in table if key not in ("duration", "frames")]


def _names(tables: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for value in (value for table in tables for value in table.values()):
        if isinstance(value, dict):
            yield from _names([value])
        elif isinstance(value, str):
            yield value


def _change(name: str, given: Any, before: float, known: Mapping[str, Any]) -> Change:
    if not isinstance(given, dict):
        return Change(name, _value(given, known), _value(given, known))
    first, last = _value(given.get("from", before), known), _value(given["to"], known)
    if given["geometric"] and min(first, last) <= 0:
        raise InputError(f"a geometric ramp needs positive ends, but {name} goes from {first:g} to {last:g}")
    return Change(name, first, last, given["geometric"])


def _value(given: float | str, known: Mapping[str, Any]) -> float:
    if not isinstance(given, str):
        return given
    value = known.get(given)
    if type(value) is not float:
        raise InputError(
            f"{given!r:.60} is neither a number in [model] nor a name that this point's [[sweep]] block "
            "gives values. Write numbers without quotes"
        )
    return value
