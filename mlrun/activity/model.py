"""A saved classifier: a folder with model.json, trees.txt and calibration.json. Opening one runs no code."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hpcsim.errors import DataError
from mlrun import results
from mlrun.activity.calibration import Calibration
from mlrun.activity.domain import LEVELS, Domain
from mlrun.learners.trees import Trees
from mlrun.representations.surroundings.sets import FeatureSet, columns_of
from mlrun.representations.surroundings.snapshots import DENSITY
from mlrun.results.files import checksum, write_summed
from mlrun.results.mixture import Scores
from mlrun.results.values import Value, Where

KIND = "trees"


class TrainedOn(Value):
    """A setting."""

    label: str
    params: Where
    base_rate: float


@dataclass(frozen=True)
class Classifier:
    trees: Trees
    features: FeatureSet
    dim: int
    domain: Domain
    trained_on: TrainedOn
    scores: Scores  # on unseen runs
    calibration: Calibration | None = None  # None in format 1, and where the setting had too few frames

    def save(self, folder: Path) -> None:
        calibration = self.calibration and write_summed(
            folder / "calibration.json", self.calibration.to_json()
        )
        content = {
            "kind": KIND,
            "features": asdict(self.features),
            "columns": self.features.columns,
            "dim": self.dim,
            "density": DENSITY,
            "trained_on": self.trained_on.model_dump(),
            "scores": self.scores.model_dump(),
            "range": {"columns": columns_of("voronoi"), **asdict(self.domain)},
            "sha256": write_summed(folder / "trees.txt", self.trees.text.encode()),
            "calibration_sha256": calibration,
        }
        results.write_json(folder / "model.json", content)

    @classmethod
    def load(cls, folder: Path) -> Classifier:
        content, calibration = results.read_json(folder / "model.json"), None
        trees = Trees(_read(folder / "trees.txt", content.get("sha256")).decode())
        if expected := content.get("calibration_sha256"):
            calibration = Calibration.from_json(_read(folder / "calibration.json", expected))
        try:
            features = FeatureSet(**content["features"])
            if list(features.columns) != content["columns"]:
                raise ValueError("its columns are not those of its feature set")
            count = len(columns_of("voronoi"))
            shapes = {"low": (), "high": (), "quantiles": LEVELS.shape, "cumulative": LEVELS.shape}
            ranges = {
                k: np.array(content["range"][k], np.float32).reshape(count, *s) for k, s in shapes.items()
            }
            trained_on, scores = TrainedOn(**content["trained_on"]), Scores(**content["scores"])
            return cls(trees, features, content["dim"], Domain(**ranges), trained_on, scores, calibration)
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"{folder / 'model.json'} is damaged ({error!r}). Copy it again.") from None


def _read(path: Path, expected: str | None) -> bytes:
    """LightGBM's parser can take the process down on a file that is cut short, so it gets none."""
    if not path.is_file():
        raise DataError(f"{path} is missing. Copy the model's whole folder again.")
    content = path.read_bytes()
    if checksum(content) != expected:
        raise DataError(f"{path} is damaged, or belongs to another model. Copy it again.")
    return content
