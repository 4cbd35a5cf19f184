"""Calibrating models on their references, as cameras of every quality see them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from hpcsim.parallel import World
from hpcsim.trajectory import Run
from mlrun.activity import statistics
from mlrun.activity.calibration import CAMERA_FEATURES, Calibration, camera_odds, evidence
from mlrun.activity.camera import LIMITS, ORDINARY, WORST, Camera, crop
from mlrun.activity.conditions import DEGREES, Conditions
from mlrun.activity.domain import FEWEST_CELLS
from mlrun.activity.movie import Detections, Footage
from mlrun.activity.references import Reference
from mlrun.learners.trees import Recipe, Trees, fit
from mlrun.representations.surroundings.sets import FeatureSet
from mlrun.representations.surroundings.snapshots import Describer

FEWEST_FRAMES = 50  # in all references together
_VIEWS_A_RUN, _VIEWS_A_FRAME = 120, 3  # at most
_SNAPSHOTS, _MOVIES, _LONGEST_MOVIE = 240, 20, 30  # that the weights are fitted on
_PAIRS_A_VIEW = 40  # of an active and a passive particle, for the camera trees
_RECIPE = Recipe(trees=60, leaves=15, learning_rate=0.15)
_RIDGE = 1.0
_WHOLE_FRAMES = 1 / 3  # of the views; the others are fields that range down to this many particles:
_SMALLEST_FIELD = {2: 120, 3: 400}

TreesOnFeatures = tuple[FeatureSet, Trees]


@dataclass(frozen=True)
class _View:
    """A reference through a camera."""

    movie: Footage
    active: np.ndarray  # for each detection
    conditions: dict[str, float]


def calibrate(
    references: Sequence[Reference], models: Sequence[TreesOnFeatures], device: str
) -> list[Calibration] | None:
    """One for each model; None if the references have too few frames with enough cells."""
    rng = np.random.default_rng(0)
    if sum(reference.run.frames for reference in references) < FEWEST_FRAMES:
        return None
    snapshots = [view for one in references for view in _snapshots(one, device, rng)]
    if len(snapshots) < 2 * FEWEST_FRAMES:
        return None
    movies = [view.movie for view in snapshots]
    knots = statistics.knots_of(movies)
    known = {name: np.array([view.conditions[name] for view in snapshots]) for name in DEGREES}
    conditions = Conditions.fit(
        known, [statistics.summarise(m, 0, statistics.terms(m, 0, knots)) for m in movies]
    )

    ordinary = [view for view in snapshots if all(view.conditions[k] <= most for k, most in LIMITS.items())]
    cells = np.concatenate([view.movie.cells[view.movie.inner] for view in ordinary])
    camera_trees, low, high = _camera_trees(ordinary, rng), cells.min(axis=0), cells.max(axis=0)

    active = [reference for reference in references if reference.fraction > 0]
    unseen = [reference for reference in active if not reference.trained_on] or active
    weights: dict[TreesOnFeatures, np.ndarray] = {}
    for tracked in (False, True):
        if chosen := [model for model in models if (model[0].frames > 1) == tracked]:
            length = min(_LONGEST_MOVIE, max(features.frames for features, _ in chosen))
            count = math.ceil((_MOVIES if tracked else _SNAPSHOTS) / len(unseen))
            views = (view for one in unseen for view in _movies(one, count, length, device, rng))
            weights.update(zip(chosen, _weights(chosen, views, conditions, camera_trees), strict=True))
    return [Calibration(knots, conditions, camera_trees, weights[model], low, high) for model in models]


def _snapshots(reference: Reference, device: str, rng: np.random.Generator) -> Iterator[_View]:
    """Single frames, in fields of all sizes: leaving out a field's edge also leaves out some of its voids."""
    run = reference.run
    for camera, frames in _film(run, WORST, min(_VIEWS_A_RUN, _VIEWS_A_FRAME * run.frames), 1, device, rng):
        periodic, count, smallest = run.periodic, len(frames[0].track), _SMALLEST_FIELD[run.dim]
        if count > smallest and rng.random() > _WHOLE_FRAMES:
            size = round(smallest * (count / smallest) ** rng.random())
            frames, periodic = [crop(frames[0], run.periodic_axes, size, rng)], False
        movie = Footage(frames, periodic, device)
        if movie.inner.sum() >= FEWEST_CELLS:
            yield _view(reference, camera, movie)


def _movies(
    reference: Reference, count: int, length: int, device: str, rng: np.random.Generator
) -> Iterator[_View]:
    for camera, frames in _film(reference.run, ORDINARY, count, length, device, rng):
        yield _view(reference, camera, Footage(frames, reference.run.periodic, device))


def _film(
    run: Run, worst: Camera, count: int, length: int, device: str, rng: np.random.Generator
) -> Iterator[tuple[Camera, list[Detections]]]:
    """`count` stretches of `length` frames from all over the run, each through a camera of its own."""
    length = min(length, run.frames)
    diameter = 1 / Describer.on(run.positions, run.boxes, run.periodic, device).scale
    for start in np.linspace(0, run.frames - length, count).round().astype(int):
        camera = Camera.draw(worst, rng)
        yield camera, camera.film(run, range(start, start + length), diameter, rng)


def _view(reference: Reference, camera: Camera, movie: Footage) -> _View:
    faults = {"noise": camera.error, "missed": camera.missed, "strays": camera.strays}
    conditions = {"fraction": reference.fraction, "temperature": reference.temperature, **faults}
    return _View(movie, np.asarray(reference.run.active)[movie.track] & (movie.track >= 0), conditions)


def _camera_trees(views: Sequence[_View], rng: np.random.Generator) -> Trees:
    x, y = [], []
    for view in views:
        kinds = [np.flatnonzero(view.movie.inner & kind) for kind in (view.active, ~view.active)]
        pairs = min(_PAIRS_A_VIEW, *map(len, kinds))
        rows = np.concatenate([rng.choice(kind, pairs, replace=False) for kind in kinds])
        x.append(CAMERA_FEATURES.join([view.movie.cells[rows]]))
        y.append(view.active[rows])
    validation = np.concatenate(x[::8]), np.concatenate(y[::8])
    del x[::8], y[::8]
    return fit(np.concatenate(x), np.concatenate(y), validation, _RECIPE, World())


def _weights(
    models: Sequence[TreesOnFeatures],
    views: Iterator[_View],
    conditions: Conditions,
    camera_trees: Trees,
) -> list[np.ndarray]:
    """Each model's weights. A window that is longer than the movies is tried on what they hold."""
    rows: dict[TreesOnFeatures, list[tuple[np.ndarray, ...]]] = {model: [] for model in models}
    for view in views:
        movie, point = view.movie, conditions.coordinates(view.conditions)
        single = camera_odds(camera_trees, movie, movie.inner)
        last = np.arange(len(single)) >= movie.rows[-1].start  # one row of each window is enough
        for features in dict.fromkeys(features for features, _ in models):
            window = min(features.frames, max(2, len(movie.frames) * 4 // 5))  # leaving room for misses
            chosen = [trees for theirs, trees in models if theirs == features]
            tried = FeatureSet(features.kind, features.species, window)
            camera = movie.window_means(single, window, movie.inner)
            for trees, own in zip(chosen, movie.log_odds(chosen, tried, movie.inner), strict=True):
                known = last & ~np.isnan(own)
                prior = np.full(known.sum(), special.logit(min(view.conditions["fraction"], 0.99)))
                x = evidence(own[known], camera[known], point)
                rows[features, trees].append((x.astype(np.float32), view.active[known], prior))
    return [_regression(*map(np.concatenate, zip(*rows[model], strict=True))) for model in models]


def _regression(x: np.ndarray, active: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Logistic regression with each row's prior log-odds as an offset, which scikit-learn's does not take."""
    x = x.astype(float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x @ weights + prior
        value = np.logaddexp(0, odds).sum() - odds[active].sum() + _RIDGE * weights @ weights / 2
        return value, (special.expit(odds) - active) @ x + _RIDGE * weights

    def curvature(weights: np.ndarray) -> np.ndarray:
        probability = special.expit(x @ weights + prior)
        return (x.T * (probability * (1 - probability))) @ x + _RIDGE * np.eye(len(weights))

    return optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, hess=curvature, method="trust-exact").x
