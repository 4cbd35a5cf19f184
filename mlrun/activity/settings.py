"""A data set's runs, grouped into settings: the runs that share all their parameters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.measuring import grouping
from hpcsim.schema import is_number, suggest
from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import Run
from mlrun.activity.sampling import base_rate, matched
from mlrun.representations.surroundings.sets import FeatureSet
from mlrun.results.mixture import OfSetting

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
    def simulated(self) -> bool:
        """Whether our engine made the runs, and so can make more like them."""
        return all(getattr(run, "spec", None) for run in self.runs)

    @property
    def place(self) -> OfSetting:
        f, fraction = self.params.get("f"), self.params.get("active_fraction", "unknown")
        return OfSetting(
            setting=self.index,
            f=f if is_number(f) else None,
            active_fraction=fraction if is_number(fraction) else round(self.base_rate, 6),
            variant=self.variant,
        )

    @property
    def label(self) -> str:
        axes = grouping.label(self.place.model_dump(include=set(_AXES), exclude_none=True))
        return f"{axes}, {self.variant}" if self.variant else axes

    def matches(self, where: Iterable[Mapping[str, float]]) -> bool:
        values = {**self.params, "active_fraction": self.place.active_fraction, "dim": self.dim}
        return any(
            all(is_number(values.get(name)) and np.isclose(values[name], v) for name, v in wanted.items())
            for wanted in where
        )


def group(runs: Iterable[Run], species: bool) -> tuple[list[Setting], list[str]]:
    """The settings that have both kinds of particle, and a note on each of the others."""
    usable: list[Run] = []
    reasons: dict[str, list[str]] = {}
    for run in runs:
        if reason := _unusable(run, species):
            reasons.setdefault(reason, []).append(run.name)
        else:
            usable.append(run)
    notes = [
        f"Runs left out because {why}: {len(names)}, such as {names[0]}." for why, names in reasons.items()
    ]
    if not usable:
        raise InputError(f"No run has both active and passive particles to learn from. {' '.join(notes)}")

    others = list(dict.fromkeys(name for run in usable for name in run.params if name not in _AXES))
    groups = grouping.group_by(usable, [*others, *_AXES])
    variants = _variants([{**{k: g.where[k] for k in others}, "dim": g.runs[0].dim} for g in groups])
    settings: dict[str, Setting] = {}
    for index, (members, variant) in enumerate(zip((g.runs for g in groups), variants, strict=True)):
        rate = float(np.mean([base_rate(run) for run in members]))
        setting = Setting(index, members, dict(members[0].params), rate, variant)
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", re.sub("active_| = ", "", setting.label))[:_LONGEST_NAME]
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


def feature_sets(
    settings: Sequence[Setting], options: MixtureSettings
) -> tuple[list[list[FeatureSet]], list[str]]:
    """For each setting, the sets to learn from, with the Voronoi set first; and notes on those unused."""
    first = dict.fromkeys([FeatureSet("voronoi", options.species), FeatureSet("voronoi", species=False)])
    sets, notes = [list(first) for _ in settings], []
    for kind in dict.fromkeys(kind for kind in options.features if kind != "voronoi"):
        chosen = select(settings, options.only.get(kind, [{}]), f"only.{kind}")
        if not chosen:
            notes.append(f"No setting matches only.{kind}, so those features were not used.")
        if kind == "pseudo-static":
            tracked = [setting for setting in chosen if all(run.tracked for run in setting.runs)]
            if untracked := len(chosen) - len(tracked):
                notes.append(
                    f"At {untracked} settings particles have no ids, which pseudo-static features need."
                )
            chosen = tracked
        for frames in sorted(set(options.windows)) if kind == "pseudo-static" else [1]:
            long = [setting for setting in chosen if any(run.frames >= frames for run in setting.runs)]
            if short := len(chosen) - len(long):
                notes.append(f"At {short} settings no run has the {frames} frames of a pseudo-static window.")
            for setting in long:
                sets[setting.index].append(FeatureSet(kind, options.species, frames))
    return sets, notes


def _variants(tables: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each table of parameters, those that differ from most tables'."""
    usual = {name: Counter(repr(table[name]) for table in tables).most_common(1)[0][0] for name in tables[0]}
    unusual = [{k: value for k, value in table.items() if repr(value) != usual[k]} for table in tables]
    return [grouping.label(where) if where else "" for where in unusual]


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
