"""Training, testing and saving a classifier for each setting and feature set."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from hpcsim.parallel import World
from hpcsim.study.mixture import MixtureSettings
from mlrun.activity.domain import Domain
from mlrun.activity.extraction import Rows, Tables
from mlrun.activity.metrics import Answers
from mlrun.activity.model import Classifier, TrainedOn
from mlrun.activity.settings import Setting
from mlrun.activity.splitting import Split, split_rows
from mlrun.data.cache import Entry, digest
from mlrun.learners.trees import Recipe, Trees, cross_validate
from mlrun.representations.surroundings.sets import FeatureSet
from mlrun.results.mixture import Scores


@dataclass(frozen=True)
class Fitted:
    """One feature set's trees at one setting, and their record on unseen rows."""

    features: FeatureSet
    split: Split
    trees: tuple[Trees, ...]  # of each fold
    answers: Answers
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
        """Collective."""
        return self.tables.rows(self.voronoi.features)

    def model_name(self, fitted: Fitted) -> str:
        return f"{fitted.features.slug}-{self.setting.name}"

    def classifiers(self) -> list[Classifier]:
        """Collective. The first fold's model for each feature set."""
        setting, cells = self.setting, self.tables.rows(FeatureSet("voronoi"))
        domain = Domain.of(cells.x, cells.active, setting.base_rate)
        origin = TrainedOn(label=setting.label, params=dict(setting.params), base_rate=setting.base_rate)
        return [Classifier(f.trees[0], f.features, setting.dim, domain, origin, f.scores) for f in self.fits]


def train(everything: Sequence[Tables], options: MixtureSettings, world: World) -> list[Learned]:
    """Collective. Sets with too few rows are left out, and so are settings whose first set is.

    Ranks work on one model together. A lone process does better with a model on each of its cores.
    """
    jobs = [(tables, features) for tables in everything for features in tables.sets]
    workers = 1 if world.size > 1 else min(world.threads, len(jobs))
    # LightGBM keeps one thread count for the whole process, so models side by side must all ask for one.
    share, cancelled = replace(world, threads=1) if workers > 1 else world, threading.Event()

    def fit(job: tuple[Tables, FeatureSet]) -> Fitted | None:
        return _fit(*job, options, share, cancelled)

    pool = ThreadPoolExecutor(workers)
    try:
        fits = iter(list(pool.map(fit, jobs) if workers > 1 else map(fit, jobs)))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)

    learned = []
    for tables in everything:
        own = [next(fits) for _ in tables.sets]
        if own[0] is not None:
            learned.append(Learned(tables.setting, tables, tuple(filter(None, own))))
    return learned


def _fit(
    tables: Tables, features: FeatureSet, options: MixtureSettings, world: World, cancelled: threading.Event
) -> Fitted | None:
    rows = tables.rows(features)
    split = split_rows(rows, options.folds)
    if split is None:
        return None
    recipe = Recipe(options.trees, options.leaves, options.learning_rate)
    key = digest(rows.x, rows.active, split.unit, len(split.folds), recipe, world.size)
    cache = Entry(tables.cache, (tables.setting.name, features), key)
    found = cross_validate(rows.x, rows.active, split.folds, recipe, world, cache, cancelled)
    places = replace(rows, x=np.empty((len(rows), 0)))  # The table itself is too large to keep.
    answers = Answers(places, split.unit, found.probability)
    return Fitted(features, split, found.trees, answers, answers.scores(tables.setting.base_rate))
