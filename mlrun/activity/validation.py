"""Cross-validation of the trees, and of the scikit-learn network that the paper compares them with."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hpcsim.parallel import World
from mlrun.activity.folds import Split, split_rows
from mlrun.activity.metrics import Answers
from mlrun.data.cache import Arrays, Entry, digest
from mlrun.learners.trees import Recipe, Trees, fit
from mlrun.representations.extraction import Rows

HIDDEN = (64, 64)
EPOCHS, PATIENCE = 200, 8


@dataclass(frozen=True)
class Task:
    name: tuple[object, ...]  # under which its result is cached, so that an interrupted `learn` resumes
    rows: Callable[[], Rows]  # collective


@dataclass(frozen=True)
class Validated:
    split: str
    answers: Answers
    trees: tuple[Trees, ...]  # of each fold


@contextmanager
def validating(
    tasks: Sequence[Task], recipe: Recipe, folds: int, world: World, cache: Path
) -> Iterator[Iterator[Validated | None]]:
    """Collective. Gives each task's result in turn, or None where the rows are too few.

    Ranks work on one model together. A lone process does better with a task on each of its cores.
    """
    workers = 1 if world.size > 1 else min(world.threads, len(tasks))
    # LightGBM keeps one thread count for the whole process, so tasks side by side must all ask for one.
    share, cancelled = replace(world, threads=1) if workers > 1 else world, threading.Event()

    def validate(task: Task) -> Validated | None:
        rows = task.rows()
        if (split := split_rows(rows, folds)) is None:
            return None
        found = entry = None
        if world.is_root:
            entry = Entry(
                cache,
                task.name,
                digest(rows.x, rows.active, split.unit, len(split.folds), recipe, world.size),
            )
            found = entry.load()
        if (found := world.bcast(found)) is None:
            found = _train(rows, split, recipe, share, cancelled)
            if entry:
                entry.save(found)
        places = replace(rows, x=np.empty((len(rows), 0)))  # The table itself is too large to keep.
        answers = Answers(places, split.unit, found["probability"])
        return Validated(split.kind, answers, tuple(map(Trees, bytes(found["trees"]).decode().split("\0"))))

    pool = ThreadPoolExecutor(workers)
    try:
        yield pool.map(validate, tasks) if workers > 1 else map(validate, tasks)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _train(rows: Rows, split: Split, recipe: Recipe, world: World, cancelled: threading.Event) -> Arrays:
    probability, models = np.full(len(rows), np.nan), []
    for fold in split.folds:
        mine, test = (part[world.rank :: world.size] for part in (fold.train, fold.test))
        validation = rows.x[fold.validate], rows.active[fold.validate]
        models.append(fit(rows.x[mine], rows.active[mine], validation, recipe, world, cancelled))
        for share, values in world.allgather((test, models[-1].probability(rows.x[test], world.threads))):
            probability[share] = values
    texts = "\0".join(model.text for model in models)
    return {"probability": probability, "trees": np.frombuffer(texts.encode(), np.uint8)}


def validate_network(rows: Rows, split: Split, world: World) -> Answers:
    """Collective: the ranks share the folds. Inputs are standardised; training stops as that of the trees."""
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    found = []
    with threadpool_limits(1):  # The matrices are too small to share.
        for fold in split.folds[world.rank :: world.size]:
            x = StandardScaler().fit(rows.x[fold.train]).transform(rows.x)
            network = best = MLPClassifier(HIDDEN, random_state=np.random.RandomState(0))
            lowest, improved = math.inf, 0
            for epoch in range(EPOCHS):
                network.partial_fit(x[fold.train], rows.active[fold.train], classes=[False, True])
                answer = network.predict_proba(x[fold.validate])
                if (loss := log_loss(rows.active[fold.validate], answer, labels=[False, True])) < lowest:
                    lowest, improved, best = loss, epoch, copy.deepcopy(network)
                if epoch - improved >= PATIENCE:
                    break
            found.append((fold.test, best.predict_proba(x[fold.test])[:, 1]))
    probability = np.full(len(rows), np.nan)
    for test, values in (item for share in world.allgather(found) for item in share):
        probability[test] = values
    return Answers(rows, split.unit, probability)
