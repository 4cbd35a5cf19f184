"""A data set's runs, grouped into settings: the runs that share all their parameters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.schema import suggest
from hpcsim.trajectory import Run
from mlrun.representations.sampling import base_rate, matched

_AXES = ("f", "active_fraction")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Setting:
    index: int
    runs: tuple[Run, ...]
    params: Mapping[str, Any]
    base_rate: float  # the true share of active particles
    variant: str  # its other parameters, where they differ from most settings'
    name: str = ""  # unique, and safe as part of a file name

    @property
    def dim(self) -> int:
        return self.runs[0].dim

    @property
    def place(self) -> dict[str, Any]:
        """The keys that put a result on the map."""
        f, fraction = (self.params.get(name) for name in _AXES)
        return {
            "setting": self.index,
            "f": f if _is_number(f) else None,
            "active_fraction": fraction if _is_number(fraction) else round(self.base_rate, 6),
            "variant": self.variant,
        }

    @property
    def label(self) -> str:
        axes = _written({name: self.place[name] for name in _AXES if self.place[name] is not None})
        return f"{axes}, {self.variant}" if self.variant else axes

    def matches(self, where: Iterable[Mapping[str, float]]) -> bool:
        values = {**self.params, "active_fraction": self.place["active_fraction"], "dim": self.dim}
        return any(
            all(_is_number(values.get(name)) and np.isclose(values[name], v) for name, v in wanted.items())
            for wanted in where
        )


def group(runs: Iterable[Run], species: bool) -> tuple[list[Setting], list[str]]:
    """The settings that have both kinds of particle, and a note on each of the others."""
    groups: dict[str, list[Run]] = {}
    reasons: dict[str, list[str]] = {}
    for run in runs:
        if reason := _unusable(run, species):
            reasons.setdefault(reason, []).append(run.name)
        else:
            groups.setdefault(repr((sorted(run.params.items()), run.dim)), []).append(run)
    notes = [
        f"Runs left out because {why}: {len(names)}, such as {names[0]}." for why, names in reasons.items()
    ]
    if not groups:
        raise InputError(f"No run has both active and passive particles to learn from. {' '.join(notes)}")

    tables = [{**members[0].params, "dim": members[0].dim} for members in groups.values()]
    others = dict.fromkeys(name for table in tables for name in table if name not in _AXES)
    usual = {name: Counter(repr(table.get(name)) for table in tables).most_common(1)[0][0] for name in others}
    settings: dict[str, Setting] = {}
    for index, (members, table) in enumerate(zip(groups.values(), tables, strict=True)):
        variant = _written({name: table.get(name) for name in others if repr(table.get(name)) != usual[name]})
        rate = float(np.mean([base_rate(run) for run in members]))
        setting = Setting(index, tuple(members), dict(members[0].params), rate, variant)
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", re.sub("active_|=", "", setting.label))[:_LONGEST_NAME]
        name = f"{name}+{index}" if name in settings else name
        settings[name] = replace(setting, name=name)
    return list(settings.values()), notes


def select(settings: Sequence[Setting], where: Sequence[Mapping[str, float]], key: str) -> list[Setting]:
    """The settings that a key of the [mixture] table names."""
    known = dict.fromkeys(
        ["active_fraction", "dim", *(name for setting in settings for name in setting.params)]
    )
    for name in (name for wanted in where for name in wanted if name not in known):
        raise InputError(f"[mixture] {key}: the data has no parameter '{name}': {suggest(name, known)}")
    return [setting for setting in settings if setting.matches(where)]


def _unusable(run: Run, species: bool) -> str | None:
    if run.active is None:
        return "they do not say which particles are active (see `hpcsim import --active`)"
    if run.frames == 0:
        return "they have no frames"
    if run.active.all() or not run.active.any():
        return f"they hold one class only, as all particles are {'active' if run.active.all() else 'passive'}"
    if species and not matched(run.active, run.types).any():
        return "the species alone tells which particles are active (learn with `--set species=false`)"
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _written(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{k}={v:.10g}" if isinstance(v, float) else f"{k}={v}" for k, v in values.items())
