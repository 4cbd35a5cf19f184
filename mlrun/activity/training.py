"""Training, testing and saving a classifier for each setting and feature set."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcsim.measuring.cache import digest
from hpcsim.parallel import World
from hpcsim.study.mixture import MixtureSettings
from mlrun.activity.domain import Domain
from mlrun.activity.extraction import Rows, Tables
from mlrun.activity.metrics import HeldOutAnswers
from mlrun.activity.model import Classifier, TrainedOn
from mlrun.activity.settings import Setting
from mlrun.activity.splitting import Split, split_rows
from mlrun.data.cache import LearningEntry
from mlrun.data.sharing import for_each
from mlrun.learners.trees import Recipe, Trees, cross_validate, division
from mlrun.representations.surroundings.sets import FeatureSet
from mlrun.results.mixture import Scores


@dataclass(frozen=True)
class Fitted:
    """One feature set's trees at one setting, and their record on unseen rows."""

    features: FeatureSet
    split: Split
    trees: tuple[Trees, ...]  # of each fold
    answers: HeldOutAnswers
    scores: Scores


@dataclass(frozen=True)
class Learned:
    """A setting that had enough rows for its Voronoi features."""

    setting: Setting
    tables: Tables
    fits: tuple[Fitted, ...]

    @property
    def voronoi(self) -> Fitted:
        return self.fits[0]

    def voronoi_rows(self) -> Rows:
        return self.tables.rows(self.voronoi.features)

    def model_name(self, fitted: Fitted) -> str:
        return f"{fitted.features.slug}-{self.setting.name}"

    def classifiers(self) -> list[Classifier]:
        """The first fold's model for each feature set."""
        setting, cells = self.setting, self.tables.rows(FeatureSet("voronoi"))
        domain = Domain.of(cells.x, cells.active, setting.base_rate)
        origin = TrainedOn(label=setting.label, params=dict(setting.params), base_rate=setting.base_rate)
        return [Classifier(f.trees[0], f.features, setting.dim, domain, origin, f.scores) for f in self.fits]


def train(everything: Sequence[Tables], options: MixtureSettings, world: World) -> list[Learned]:
    """Collective. Sets with too few rows are left out, and so are settings whose first set is."""
    jobs = [(tables, features) for tables in everything for features in tables.sets]
    shapes = [(tables.sets[features], len(features.columns)) for tables, features in jobs]
    shared, whole = division.divide(shapes, world.size, sum(world.allgather(world.threads)))
    found = {index: _fit(options, world, jobs[index]) for index in shared}
    # LightGBM keeps one thread count for the whole process, so models side by side must all ask for one.
    alone = functools.partial(_fit, options, World())
    found.update(zip(whole, for_each(alone, [jobs[k] for k in whole], compiled=True), strict=True))

    fits = (found[index] for index in range(len(jobs)))
    learned = []
    for tables in everything:
        own = [next(fits) for _ in tables.sets]
        if own[0] is not None:
            learned.append(Learned(tables.setting, tables, tuple(filter(None, own))))
    return learned


def _fit(options: MixtureSettings, world: World, job: tuple[Tables, FeatureSet]) -> Fitted | None:
    tables, features = job
    rows = tables.rows(features)
    split = split_rows(rows, options.folds)
    if split is None:
        return None
    recipe = Recipe(options.trees, options.leaves, options.learning_rate)
    key = digest(rows.x, rows.active, split.unit, len(split.folds), recipe)
    cache = LearningEntry(tables.cache, (tables.setting.name, features), key)
    found = cross_validate(rows.x, rows.active, split.folds, recipe, world, cache)
    places = replace(rows, x=np.empty((len(rows), 0)))  # The table itself is too large to keep.
    answers = HeldOutAnswers(places, split.unit, found.probability)
    return Fitted(features, split, found.trees, answers, answers.scores(tables.setting.base_rate))
