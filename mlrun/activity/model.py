"""A saved classifier: a folder with model.json and trees.txt. Opening one runs no code."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hpcsim.errors import DataError
from hpcsim.files import replacing
from mlrun import results
from mlrun.activity.domain import LEVELS, Domain
from mlrun.learners.trees import Trees
from mlrun.representations.surroundings.sets import FeatureSet, columns_of
from mlrun.representations.surroundings.snapshots import DENSITY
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

    def save(self, folder: Path) -> None:
        text = self.trees.text.encode()
        with replacing(folder / "trees.txt") as draft:
            draft.write_bytes(text)
        content = {
            "kind": KIND,
            "features": asdict(self.features),
            "columns": self.features.columns,
            "dim": self.dim,
            "density": DENSITY,
            "trained_on": self.trained_on.model_dump(),
            "scores": self.scores.model_dump(),
            "range": {"columns": columns_of("voronoi"), **asdict(self.domain)},
            "sha256": hashlib.sha256(text).hexdigest(),
        }
        results.write_json(folder / "model.json", content)

    @classmethod
    def load(cls, folder: Path) -> Classifier:
        content, text = results.read_json(folder / "model.json"), (folder / "trees.txt").read_bytes()
        # LightGBM's parser can take the process down on a file that is cut short.
        if content.get("sha256") != hashlib.sha256(text).hexdigest():
            raise DataError(f"{folder / 'trees.txt'} is damaged, or belongs to another model. Copy it again.")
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
            return cls(Trees(text.decode()), features, content["dim"], Domain(**ranges), trained_on, scores)
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"{folder / 'model.json'} is damaged ({error!r}). Copy it again.") from None
