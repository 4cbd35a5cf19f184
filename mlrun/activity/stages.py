"""The stages of learning: extract, classify, compare, transfer and explain."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from hpcsim import parallel
from hpcsim.observables import stationarity
from hpcsim.study.mixture import MixtureSettings
from mlrun.activity import folds, portraits
from mlrun.activity.domain import Domain
from mlrun.activity.metrics import Answers
from mlrun.activity.model import Classifier
from mlrun.activity.settings import Setting
from mlrun.activity.validation import Task, Validated, validate_network, validating
from mlrun.learners.trees import Recipe, Trees
from mlrun.representations.extraction import Rows, Source, gather
from mlrun.representations.sets import FeatureSet

_LISTS = ("settings", "accuracy", "pseudo_static", "gains", "transfer", "baseline", "msd")


@dataclass
class Work:
    """Each stage is collective, and adds to `found`."""

    options: MixtureSettings
    out: Path
    device: str
    world: parallel.World
    notes: list[str]
    found: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: {name: [] for name in _LISTS})
    sources: list[list[Source]] = field(default_factory=list)
    models: dict[int, Classifier] = field(default_factory=dict)  # each setting's saved Voronoi model
    fold_trees: dict[int, tuple[Trees, ...]] = field(default_factory=dict)  # and those of all its folds

    @property
    def cache(self) -> Path:
        return self.out / "cache" / "mixture"

    def extract(self, settings: list[Setting], sets: list[list[FeatureSet]]) -> None:
        options, turn = self.options, 0
        for setting, wanted in zip(settings, sets, strict=True):
            shares = options.rows // len(setting.runs), options.window_rows // len(setting.runs)
            self.sources.append([])
            for run in setting.runs:
                source = Source(run, turn % self.world.size, *shares, options.species, self.cache)
                if source.owner == self.world.rank:
                    source.extract(wanted, self.device)
                self.sources[-1].append(source)
                turn += 1

    def classify(self, settings: list[Setting], sets: list[list[FeatureSet]]) -> list[Setting]:
        """Train, test and save a model for each set. Returns the settings that had enough data."""
        options = self.options
        recipe = Recipe(options.trees, options.leaves, options.learning_rate)
        tasks = [
            Task((setting.name, features), partial(self._rows, setting, features))
            for setting in settings
            for features in sets[setting.index]
        ]
        with validating(tasks, recipe, options.folds, self.world, self.cache) as outcomes:
            for setting in settings:
                validated = {}
                for features in sets[setting.index]:
                    if outcome := next(outcomes):
                        validated[features] = outcome
                if missing := [features for features in sets[setting.index] if features not in validated]:
                    self.notes.append(
                        f"{setting.label} has too few rows for {', '.join(f.slug for f in missing)}: each "
                        f"kind must be found in {folds.FEWEST_UNITS} runs, or have that many particles."
                    )
                if sets[setting.index][0] in validated:
                    self._record(setting, validated)
        if any(entry["split"] == "particles" for entry in self.found["settings"]):
            self.notes.append(
                "Settings with under three runs were tested on other particles of those runs. Add replicas."
            )
        return [setting for setting in settings if setting.index in self.models]

    def _record(self, setting: Setting, validated: dict[FeatureSet, Validated]) -> None:
        place, voronoi = setting.place, next(iter(validated.values()))
        about = {"label": setting.label, "params": dict(setting.params), "base_rate": setting.base_rate}
        size = {"runs": len(setting.runs), "frames": sum(run.frames for run in setting.runs)}
        self.found["settings"].append({**place, **about, **size, "split": voronoi.split})
        self.fold_trees[setting.index] = voronoi.trees
        cells = self._rows(setting, FeatureSet("voronoi"))
        domain = Domain.of(cells.x, cells.active, setting.base_rate)
        accuracy, tracked = {}, any(features.frames > 1 for features in validated)
        for features, outcome in validated.items():
            scores = {**outcome.answers.scores(setting.base_rate), "split": outcome.split}
            model = Classifier(outcome.trees[0], features, setting.dim, domain, about, scores)
            self.models.setdefault(setting.index, model)
            name = f"{features.slug}-{setting.name}"
            if self.world.is_root:
                model.save(self.out / "models" / name)

            row = {**place, "features": features.name, "frames": features.frames, **scores, "model": name}
            accuracy[features.name] = row  # A longer window takes the place of a shorter one.
            if features.frames > 1 or (tracked and outcome is voronoi):
                self.found["pseudo_static"].append(row)
            if features.frames == 1 and features.kind != "voronoi":
                gain, error = outcome.answers.gain_over(voronoi.answers)
                verdict = {"gain": gain, "error": error, "wins": gain > error}
                self.found["gains"].append({**place, "features": features.name, **verdict})
        self.found["accuracy"] += accuracy.values()

    def compare_network(self, setting: Setting) -> None:
        if model := self.models.get(setting.index):
            rows, split = self._split(setting)
            scores = validate_network(rows, split, self.world).scores(setting.base_rate)
            self.found["baseline"].append({**setting.place, **scores, "trees": model.scores["accuracy"]})

    def transfer(self, sources: list[Setting], targets: list[Setting]) -> None:
        """Each source's Voronoi model on all rows of every other setting."""
        sources = [source for source in sources if source.index in self.models]
        for target in targets:
            rows, split = self._split(target)
            mine = []
            for source in sources[self.world.rank :: self.world.size]:
                model = self.models[source.index]
                if source.dim == target.dim:
                    scores = model.scores  # At its own setting, only the held-out rows count.
                    if source is not target:
                        probability = model.trees.probability(rows.x, self.world.threads)
                        scores = Answers(rows, split.unit, probability).scores(target.base_rate)
                    mine.append(
                        {**target.place, **scores, "trained_on": {**source.place, "label": source.label}}
                    )
            self.found["transfer"] += self._pooled(mine, lambda row: row["trained_on"]["setting"])

    def displacements(self, settings: list[Setting]) -> None:
        curves = ((s, portraits.displacements(s)) for s in settings[self.world.rank :: self.world.size])
        mine = [{**setting.place, "label": setting.label, **curve} for setting, curve in curves if curve]
        self.found["msd"] = self._pooled(mine, lambda row: row["setting"])

    def check_steadiness(self, settings: list[Setting]) -> None:
        """At low force the mixture is a glass, and ages. Only runs that stored their energy are judged."""
        mine = [
            (
                setting.index,
                sum(
                    stationarity(run, device=self.device).drifting
                    for run in setting.runs
                    if "energy" in run.observables
                ),
            )
            for setting in settings[self.world.rank :: self.world.size]
        ]
        for entry, (_, count) in zip(self.found["settings"], self._pooled(mine, None), strict=True):
            entry["drifting"] = count
        if ageing := [e["label"] for e in self.found["settings"] if 2 * e["drifting"] > e["runs"]]:
            self.notes.append(
                f"Not in a steady state, as most runs still drift (raise `equilibrate`): {'; '.join(ageing)}."
            )

    def explain(self, setting: Setting) -> dict[str, Any]:
        rows, split = self._split(setting)
        model, unseen, pictures = self.models[setting.index], [rows[fold.test] for fold in split.folds], {}
        if self.world.is_root:
            pictures = {
                "shap": portraits.shap(self.fold_trees[setting.index], unseen, model.features.columns),
                "cells": portraits.typical_cells(setting, rows, self.device),
                "snapshot": portraits.scored_frame(model, setting.runs[unseen[0].run[0]], self.device),
            }
        about = {"setting": setting.index, "label": setting.label}
        return {name: {**about, **picture} for name, picture in self.world.bcast(pictures).items()}

    def _rows(self, setting: Setting, features: FeatureSet) -> Rows:
        return gather(self.sources[setting.index], features, self.world)

    def _split(self, setting: Setting) -> tuple[Rows, folds.Split]:
        """The rows and folds of the setting's Voronoi model."""
        rows = self._rows(setting, self.models[setting.index].features)
        split = folds.split_rows(rows, self.options.folds)
        assert split is not None
        return rows, split

    def _pooled(self, mine: list[Any], key: Any) -> list[Any]:
        return sorted((row for share in self.world.allgather(mine) for row in share), key=key)
