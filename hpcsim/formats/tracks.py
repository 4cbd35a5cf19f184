"""Camera data: a table of detections from trackpy, TrackMate or a spreadsheet."""

import functools
import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcsim.errors import InputError
from hpcsim.files import replacing, user_path
from hpcsim.formats.cells import TableCells, as_numbers
from hpcsim.formats.columns import Assigned, check_assigned, could_number_frames, how_to_assign, listed
from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.geometry import is_flat, window_around
from hpcsim.formats.linking import follow, track_numbers
from hpcsim.formats.options import naming
from hpcsim.formats.species import number_species
from hpcsim.formats.table import TableLayout, find_layout
from hpcsim.formats.text import opener


@dataclass(frozen=True, eq=False)
class Tracks:
    """One entry for each data row of a table, in the file's order and the user's units."""

    positions: np.ndarray
    """NaN for a row that has none."""
    frame: np.ndarray
    track: np.ndarray
    """The user's track numbers (names are numbered), or -1 for a detection that was not linked."""
    track_labels: dict[int, str]
    """How each number is written in the first of ``files``."""
    usable: np.ndarray
    """False for a row that has no position, or that repeats an earlier row."""
    linked: np.ndarray
    """Whether `track` tells which particle this is. It does not once the track has split in two."""
    time: np.ndarray | None
    types: np.ndarray | None
    type_names: tuple[str, ...]
    active: np.ndarray | None
    origin: np.ndarray
    box: np.ndarray
    """The window is from ``origin`` to ``origin + box``."""
    files: tuple[str, ...]
    """Several for a film that came in pieces. ``lines`` count within each; ``layout`` is the first's."""
    lines: np.ndarray
    layout: TableLayout
    decimal: str

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def dim(self) -> int:
        return self.positions.shape[1]

    @functools.cached_property
    def frame_numbers(self) -> np.ndarray:
        """The frames that have detections, in order. There may be gaps."""
        return self.frame[[rows[0] for rows in self.rows]]

    @functools.cached_property
    def rows(self) -> list[np.ndarray]:
        """The usable rows of each of ``frame_numbers``."""
        order = np.argsort(self.frame, kind="stable")
        order = order[self.usable[order]]
        return np.split(order, np.flatnonzero(np.diff(self.frame[order])) + 1)

    def write(self, path: str | os.PathLike[str], added: Mapping[str, np.ndarray]) -> None:
        """The user's table, cell for cell and in its own dialect, with columns added on the right.

        NaN becomes an empty cell. A name that the table already has gets a number, as in ``edge_2``.
        """
        layout = self.layout
        if len(self.files) > 1:
            raise InputError(f"These rows come from {len(self.files)} files; add columns to each alone.")
        if wrong := [name for name, values in added.items() if len(values) != len(self)]:
            raise InputError(f"The columns {wrong} must have one value for each of the {len(self)} rows.")
        names = []
        for name in added:
            spellings = (f"{name}_{k}" if k > 1 else name for k in range(1, len(layout.header) + 2))
            names.append(next(spelling for spelling in spellings if spelling not in layout.header))
        columns = [map(self._cell, np.asarray(values).tolist()) for values in added.values()]
        with (
            replacing(user_path(path)) as partial,
            opener(Path(path))(partial, "wt", encoding="utf-8", errors="surrogateescape", newline="") as file,
            naming(layout.path),
        ):
            layout.copy(
                file, names, ((line, cells) for line, *cells in zip(self.lines, *columns, strict=True))
            )

    def _cell(self, value: object) -> str:
        if isinstance(value, float):
            return self.layout.empty_cell if np.isnan(value) else f"{value:.6g}".replace(".", self.decimal)
        return str(int(value) if isinstance(value, bool) else value)


def read_tracks(
    path: str | os.PathLike[str], window: Sequence[float] | None = None, columns: Assigned | None = None
) -> Tracks:
    """Read a table. ``window`` is (x0, x1, y0, y1[, z0, z1]); by default it just holds all detections.

    ``columns`` names the column that plays a role, as in {"frame": "Image", "track": "Spot"}.
    """
    assigned = columns or {}
    check_assigned(assigned)
    with naming(path):
        layout = find_layout(user_path(path), assigned)
        cells = TableCells(layout)
        values = cells.values
        positions = _positions(values)
        placed = ~np.isnan(positions[:, 0])
        if "frame" in values:
            frame = np.nan_to_num(values.pop("frame"), copy=False, nan=-1).astype(np.int64)
        elif "time" in values:
            frame = np.unique(values["time"], return_inverse=True)[1]
        else:
            frame = np.zeros(len(positions), np.int64)
            if "frame" not in assigned:
                _refuse_unnamed_frames(layout, values["line"][placed])
        track, labels = np.full(len(frame), -1), {}
        if "track" in values:
            numbers = track_numbers(cells.labels["track"])
            track = numbers[values.pop("track")]
            labels = dict(zip(numbers.tolist(), cells.labels["track"], strict=True))
        usable, linked = follow(frame, track, positions, values["line"], layout)
        types, names = _species(cells, usable) if "type" in values else (None, ())
        origin, box = window_of(positions, window)
    return Tracks(
        positions=positions,
        frame=frame,
        track=track,
        track_labels=labels,
        usable=usable,
        linked=linked,
        time=values.get("time"),
        types=types,
        type_names=names,
        active=values["active"] != 0 if "active" in values else None,
        origin=origin,
        box=box,
        files=(str(path),),
        lines=values["line"],
        layout=layout,
        decimal=cells.decimal,
    )


def _positions(values: dict[str, np.ndarray]) -> np.ndarray:
    if "x" not in values or np.isnan(values["x"] + values["y"]).all():
        raise FormatProblem("it has a header but no rows of numbers")
    positions = np.stack([values.pop(axis) for axis in "xyz" if axis in values], axis=1)
    if positions.shape[1] == 3:
        whole = ~np.isnan(positions).any(axis=1)
        if not whole.any() or is_flat(positions[whole]):
            positions = positions[:, :2].copy()
    positions[np.isnan(positions).any(axis=1)] = np.nan
    return positions


def _refuse_unnamed_frames(layout: TableLayout, lines: np.ndarray) -> None:
    """Without its column of frames, a film would pass for one crowded frame."""
    if not layout.unused:
        return
    parts: dict[int, list[np.ndarray]] = {k: [] for k in layout.unused}
    for chunk in layout.chunks(layout.unused):
        for k in parts:
            cells = chunk[k][chunk.index.isin(lines)]
            numbers = as_numbers(cells)
            if np.isnan(numbers).all():  # The name of each frame's image has its number.
                numbers = as_numbers(cells.astype(str).str.extract(r"(\d+)\D*$", expand=False))
            parts[k].append(numbers)
    if names := [layout.header[k].strip() for k in parts if could_number_frames(np.concatenate(parts[k]))]:
        raise FormatProblem(
            f"no column is named frame or time, but {listed(names)} could number the frames. Name the column "
            f"of frames with {how_to_assign('frame', names[0])}; for a single frame, give none as its name"
        )


def _species(cells: TableCells, usable: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    codes = cells.values["type"]
    present = np.unique(codes[usable])
    labels = [cells.labels["type"][code] for code in present]
    spelled: dict[str, str] = {}
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).rstrip(".")
        other = spelled.setdefault(plain.casefold() if len(plain) > 1 else plain, label)
        if other != label:
            raise FormatProblem(f"its types {other!r} and {label!r} may be one species or two; rename one")
    numbers, names = number_species(np.array(labels))
    return numbers[np.searchsorted(present, codes).clip(max=len(present) - 1)], names


def window_of(positions: np.ndarray, window: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.nanmin(positions, axis=0), np.nanmax(positions, axis=0)
    if window is None:
        return low, window_around(low, high)
    edges = np.asarray(window, np.float64).ravel()
    if len(edges) != 2 * len(low) or not ((edges[::2] <= low) & (high <= edges[1::2])).all():
        extent = np.stack([low, high], axis=1).ravel().tolist()
        raise FormatProblem(f"the window {edges.tolist()} must hold all detections, which span {extent}")
    return edges[::2], window_around(edges[::2], edges[1::2])
