"""A table's cells as numbers and labels, by role. What is neither is refused with its line."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from hpcsim.formats.columns import how_to_assign
from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.table import TableLayout

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("", "nan", "-nan", "none", "na", "n/a", "null", "-", "#n/a", "#div/0!", "#value!", "#num!")
_LABELS = ("track", "type")
_FLAGS = {"true": "1", "false": "0", "t": "1", "f": "0", "yes": "1", "no": "0"}
_GROUPED = r"-?[1-9]\d{0,2}(?:,\d{3})+"  # 1,234 may be a thousand times 1.234


class TableCells:
    """An entry for each data row. Comments, blank rows, repeated headers and rows of units are no data."""

    values: dict[str, np.ndarray]
    """By role, and "line". A missing number is NaN, and a label is its place in `labels`."""

    def __init__(self, layout: TableLayout) -> None:
        self._layout, self._started = layout, False
        self._codes: dict[str, dict[str, int]] = {role: {} for role in _LABELS}
        self._marks: dict[str, str] = {}  # where a point and a comma were first seen in a number
        self._comma_is_decimal = layout.separator == ";"
        used = [k for columns in layout.roles.values() for k in columns]
        labels = [k for role in _LABELS for k in layout.roles.get(role, ())]
        parts = defaultdict(list)
        for chunk in layout.chunks([0, *used, len(layout.header)], as_text=labels):
            for role, values in self._convert(self._data_rows(chunk)).items():
                parts[role].append(values)
        self.values = {role: np.concatenate(parts.pop(role)) for role in list(parts)}
        self.labels = {role: list(codes) for role, codes in self._codes.items()}
        self.decimal = "," if "," in self._marks else "."
        if len(self._marks) > 1 or ("," in self._marks and not self._comma_is_decimal):
            raise FormatProblem(
                f"a comma may mark decimals or thousands here ({'; '.join(self._marks.values())}). "
                "Save the numbers with one decimal mark and no thousands separators"
            )

    def _data_rows(self, chunk: pd.DataFrame) -> pd.DataFrame:
        layout, width = self._layout, len(self._layout.header)
        x, used = layout.roles["x"][0], [columns[0] for columns in layout.roles.values()]
        numeric = [columns[0] for role, columns in layout.roles.items() if role not in _LABELS]
        too_long = chunk[width] != ""
        if too_long.any():
            too_long = _text(chunk[width]) != ""
        if not _is_numeric(chunk[0]):
            hashed = chunk[_text(chunk[0]).str.startswith(("#", "```"))]
            wordy = np.isnan([as_numbers(hashed[k]) for k in numeric]).any(axis=0) | too_long[hashed.index]
            chunk = chunk.drop(hashed.index[wordy])
        for line in chunk.index[too_long[chunk.index]][:1]:
            raise FormatProblem(
                f"line {line} has {layout.cells_on(line)} cells, but the header has {width}; name every "
                "column, and save decimal commas with semicolons between the cells"
            )
        if not _is_numeric(chunk[x]):
            without_x = chunk[_text(chunk[x]) == ""]
            blank = np.all([_text(without_x[k]) == "" for k in used], axis=0)
            chunk = chunk.drop(without_x.index[blank])
            chunk = chunk[chunk[x] != layout.header[x]]
            if not self._started:
                rows = chunk[used].itertuples(index=False)
                numbered = (k for k, row in enumerate(rows) if re.search(r"\b\d", " ".join(map(str, row))))
                chunk = chunk.iloc[next(numbered, len(chunk)) :]
        self._started |= len(chunk) > 0
        return chunk

    def _convert(self, chunk: pd.DataFrame) -> dict[str, np.ndarray]:
        values = {"line": chunk.index.to_numpy()}
        for role, (first, *copies) in self._layout.roles.items():
            values[role] = (self._labels if role in _LABELS else self._numbers)(role, chunk[first])
            for k in copies:
                differs = (as_numbers(chunk[k]) != as_numbers(chunk[first])) & (chunk[k] != chunk[first])
                for line in chunk.index[differs][:1]:
                    raise FormatProblem(
                        f"{len(copies) + 1} columns are named {self._layout.header[first].strip()!r} "
                        f"and differ on line {line}; rename all but one"
                    )
        placed = ~np.isnan(values["x"] + values["y"])
        for role in [role for role in ("frame", "time", "active") if role in values]:
            self._refuse(role, chunk[self._layout.roles[role][0]], placed & np.isnan(values[role]))
        return values

    def _labels(self, role: str, cells: pd.Series) -> np.ndarray:
        places, unique = cells.factorize()
        known = self._codes[role]
        codes = [
            known.setdefault(unicodedata.normalize("NFC", label.strip()), len(known)) for label in unique
        ]
        return np.array(codes, np.int32)[places]

    def _numbers(self, role: str, cells: pd.Series) -> np.ndarray:
        if _is_numeric(cells):
            values = cells.to_numpy(np.float64, copy=True)
            missing = np.isnan(values)
            if cells.dtype.kind == "f" and len(cells):
                k = np.argmax(values != np.rint(values))
                self._marks.setdefault(".", f"line {cells.index[k]} has '{values[k]}'")
        else:
            values = as_numbers(_text(cells).str.lower().replace(_FLAGS) if role == "active" else cells)
            missing = np.isnan(values)
            missing[missing] = _text(cells[missing]).str.lower().isin(MISSING)
            self._note_marks(cells.astype(str))
        wrong = ~(np.abs(values) < 1e15) | (role == "frame") & (values != np.rint(values))
        self._refuse(role, cells, wrong & ~missing)
        return values

    def _note_marks(self, text: pd.Series) -> None:
        for mark in ".,":
            settled = mark in self._marks and (mark == "." or self._comma_is_decimal)
            if settled or mark not in "".join(text.tolist()):
                continue
            marked = text[text.str.contains(mark, regex=False)].str.strip()
            self._marks.setdefault(mark, f"line {marked.index[0]} has {marked.iloc[0]!r}")
            self._comma_is_decimal |= mark == "," and not marked.str.fullmatch(_GROUPED).all()

    def _refuse(self, role: str, cells: pd.Series, wrong: np.ndarray) -> None:
        for line, cell in cells[wrong][:1].items():
            kind = "a whole number" if role == "frame" else "a number"
            cure = f"Correct that row; if this column is not the {role}, pass {how_to_assign(role)} (or none)"
            if re.fullmatch(r"-?\d+([.,\s']\d{3})+[.,]\d+", str(cell).strip()):
                cure = "Save the numbers without thousands separators"
            name = self._layout.header[cells.name].strip()
            raise FormatProblem(
                f"line {line} has {str(cell)[:40]!r} for {name}, which should be {kind}. {cure}"
            )


def as_numbers(cells: pd.Series) -> np.ndarray:
    """With either decimal mark, and NaN for what is no number."""
    import pandas as pd

    if _is_numeric(cells):
        return cells.to_numpy(np.float64)
    text = cells.astype(str).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, copy=True)
    if (odd := np.isnan(values)).any():
        plain = text[odd].str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-").str.strip()
        values[odd] = pd.to_numeric(plain, errors="coerce")
    return values


def _is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype(str).str.strip()
