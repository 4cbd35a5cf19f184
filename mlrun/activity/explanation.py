"""What the classifier sees: SHAP values, typical cells, and a scored frame."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, HalfspaceIntersection

from hpcsim.parallel import World
from hpcsim.trajectory import Run
from mlrun.activity import scoring
from mlrun.activity.extraction import Rows
from mlrun.activity.model import Classifier
from mlrun.activity.movie import detections_in
from mlrun.activity.settings import Setting
from mlrun.activity.training import Fitted, Learned
from mlrun.representations.surroundings.snapshots import Describer
from mlrun.results.mixture import Cell, ScoredFrame, Shap, TypicalCells

SHAP_ROWS, SHAP_DRAWN = 4000, 400
CELLS = 4
MOST_DRAWN = 4000  # particles in the scored frame


def explain(learned: Learned, world: World, device: str) -> tuple[Shap, TypicalCells, ScoredFrame]:
    """Collective. All three are of the Voronoi features."""
    setting, voronoi = learned.setting, learned.voronoi
    found = []
    if world.is_root:
        rows, model = learned.voronoi_rows(), learned.classifiers()[0]
        unseen = setting.runs[rows.run[voronoi.split.folds[0].test[0]]]
        frame = _scored_frame(setting, model, unseen, device)
        found.append((_shap(setting, voronoi, rows), _typical_cells(setting, rows, device), frame))
    return world.bcast(found)[0]


def _shap(setting: Setting, fitted: Fitted, rows: Rows) -> Shap:
    """Features by their mean |SHAP value|, with some rows for a beeswarm.

    Correlated features stand in for each other from one model to the next, so every fold's model explains
    its own test rows, and their spread is the error.
    """
    rng, models, columns = np.random.default_rng(0), fitted.trees, fitted.features.columns
    tables = [rows.x[rng.permutation(fold.test)[: SHAP_ROWS // len(models)]] for fold in fitted.split.folds]
    values = [model.shap(x) for model, x in zip(models, tables, strict=True)]
    means = np.array([np.abs(part).mean(axis=0) for part in values])
    order = np.argsort(-means.mean(axis=0), kind="stable")
    error = means.std(axis=0) / np.sqrt(len(means) - 1) if len(means) > 1 else np.full(len(order), np.nan)
    drawn = rng.permutation(sum(map(len, tables)))[:SHAP_DRAWN]
    return Shap(
        setting=setting.index,
        label=setting.label,
        features=[columns[column] for column in order],
        importance=_rounded(means.mean(axis=0)[order]),
        importance_error=_rounded(error[order]),
        values=_rounded(np.concatenate(values)[drawn][:, order].T),
        feature_values=_rounded(np.concatenate(tables)[drawn][:, order].T),
    )


def _typical_cells(setting: Setting, rows: Rows, device: str) -> TypicalCells:
    """The cells whose features lie nearest to their class's medians, so not the most striking ones."""
    found = {}
    for name, kind in (("active", rows[rows.active]), ("passive", rows[~rows.active])):
        spread = np.maximum(kind.x.std(axis=0), 1e-9)
        distance = (((kind.x - np.median(kind.x, axis=0)) / spread) ** 2).sum(axis=1)
        found[name] = [
            _outline(setting.runs[kind.run[row]], kind.frame[row], kind.particle[row], device)
            for row in np.argsort(distance, kind="stable")[:CELLS]
        ]
    return TypicalCells(setting=setting.index, label=setting.label, **found)


def _outline(run: Run, number: int, particle: int, device: str) -> Cell:
    """A cell turned so that its centroid lies to the left of the particle; in 3D, its shadow."""
    describer = Describer.on(run.positions, run.boxes, run.periodic, device)
    cells = describer.cells(run.positions[number], run.boxes[number])
    neighbors = cells["neighbor_vectors"][particle][cells["neighbor_ids"][particle] >= 0].astype(float)
    centroid = cells["centroid"][particle].astype(float)
    faces = np.column_stack([neighbors, -(neighbors**2).sum(axis=1) / 2])
    axes = np.linalg.svd(centroid[None])[2][:2].T
    axes = -axes if centroid @ axes[:, 0] > 0 else axes
    corners = HalfspaceIntersection(faces, np.zeros(run.dim)).intersections @ axes
    return Cell(
        vertices=_rounded(corners[ConvexHull(corners).vertices]),
        centroid=_rounded(centroid @ axes),
        neighbors=_rounded(neighbors @ axes),
        offset=round(float(np.linalg.norm(centroid)), 4),
    )


def _scored_frame(setting: Setting, model: Classifier, run: Run, device: str) -> ScoredFrame:
    """The run's last frame. In 3D, a slab with an active particle; of a large frame, a corner."""
    frame = detections_in(run, run.frames - 1)
    probability = scoring.score(model, run.name, [frame], run.periodic, device, 0.5).probability
    active, positions, box = np.asarray(run.active)[frame.track], frame.positions, frame.box
    shown = np.ones(len(active), bool)
    if run.dim == 3 and len(active):
        spacing = (np.prod(box) / len(active)) ** (1 / 3)
        shown = np.abs(positions[:, 2] - positions[active.argmax(), 2]) < spacing / 2
    corner = box[:2] * min(1.0, np.sqrt(MOST_DRAWN / max(1, shown.sum())))
    shown &= (positions[:, :2] <= corner).all(axis=1)
    x, y = _rounded(positions[shown, :2].T)
    return ScoredFrame(
        setting=setting.index,
        label=setting.label,
        box=_rounded(corner),
        x=x,
        y=y,
        probability=_rounded(probability[shown]),
        active=active[shown].astype(int).tolist(),
    )


def _rounded(values: np.ndarray) -> list[Any]:
    return np.round(np.asarray(values, float), 4).tolist()
