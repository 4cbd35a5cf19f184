"""What `predict` returns."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hpcsim.files import replacing, spreadsheet_cell
from mlrun.results.mixture import Sample

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """A table with a row for each particle of each frame, or from a melting criterion for each frame."""

    columns: Mapping[str, np.ndarray] = field(repr=False)
    summary: tuple[str, ...]
    samples: tuple[Sample, ...] = ()
    """From a mixture model: the active fraction and the error rates of each run or table that is answered."""

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def probability(self) -> np.ndarray:
        """NaN where the model gives no answer."""
        return self.columns["probability"]

    @property
    def out_of_domain(self) -> np.ndarray:
        return self.columns["out_of_domain"]

    def _repr_html_(self) -> str:
        from hpcsim.views.notebook import card

        return card(f"{len(self.probability):,} rows of {', '.join(self.columns)}", lines=self.summary)

    def write(self, path: Path) -> None:
        with (
            replacing(path) as draft,
            draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
            writer.writerow(self.columns)
            for start in range(0, len(self.probability), _ROWS_AT_ONCE):
                cells = (_cells(values[start : start + _ROWS_AT_ONCE]) for values in self.columns.values())
                writer.writerows(zip(*cells, strict=True))


def _cells(values: np.ndarray) -> list[object]:
    if values.dtype.kind == "f":
        return [f"{value:.7g}" if value == value else "" for value in values.tolist()]
    if values.dtype.kind in "biu":
        return values.astype(np.int64).tolist()
    return [spreadsheet_cell(value) for value in values.tolist()]
