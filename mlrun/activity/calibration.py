"""What makes a model's answers right for a camera's view of any sample like its references."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

import numpy as np

from mlrun import results
from mlrun.activity.conditions import Conditions
from mlrun.activity.movie import Footage
from mlrun.learners.trees import Trees
from mlrun.representations.surroundings.sets import FeatureSet

CAMERA_FEATURES = FeatureSet("voronoi", species=False)
_HIGH, _FIRMEST = 1.0, 8.0  # log-odds


@dataclass(frozen=True)
class Calibration:
    knots: np.ndarray  # of the statistics
    conditions: Conditions
    camera_trees: Trees  # trained on all references, as ordinary cameras see them
    weights: np.ndarray  # of the `evidence`
    low: np.ndarray  # the range of each Voronoi feature in the references
    high: np.ndarray

    def log_ratio(
        self, own: np.ndarray, movie: Footage, window: int, usable: np.ndarray, point: np.ndarray
    ) -> np.ndarray:
        """How much likelier each particle's surroundings are if it is active, at the conditions `point`."""
        camera = movie.window_means(camera_odds(self.camera_trees, movie, usable), window, usable)
        opinions = _opinions(own, camera)
        return opinions @ (self.weights.reshape(opinions.shape[1], -1) @ _circumstances(point))

    def to_json(self) -> bytes:
        return json.dumps(results.plain(asdict(self))).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Calibration:
        content = json.loads(text)
        spans, trees = content["conditions"].pop("spans"), Trees(content.pop("camera_trees")["text"])
        conditions = Conditions(spans, **{k: np.array(v) for k, v in content.pop("conditions").items()})
        return cls(
            conditions=conditions,
            camera_trees=trees,
            **{name: np.array(values) for name, values in content.items()},
        )


def camera_odds(trees: Trees, movie: Footage, usable: np.ndarray) -> np.ndarray:
    return movie.log_odds([trees], CAMERA_FEATURES, usable)[0]


def evidence(own: np.ndarray, camera: np.ndarray, point: np.ndarray) -> np.ndarray:
    """(rows, weights): each opinion on a particle times each circumstance.

    So the model's own trees can count for much on clean data, and give way to the camera trees on poor data.
    """
    return np.kron(_opinions(own, camera), _circumstances(point))


def _opinions(own: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """A constant and both trees' log-odds. The own trees' count again where high, as faults raise those."""
    own = np.clip(own, -_FIRMEST, _FIRMEST)
    return np.stack([np.ones(len(own)), own, np.maximum(own - _HIGH, 0), camera], axis=1)


def _circumstances(point: np.ndarray) -> np.ndarray:
    """A constant, the conditions, and their roots: the first few faults or active particles matter most."""
    return np.concatenate([[1], point, np.sqrt(point + 1)])
