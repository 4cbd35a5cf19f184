"""A table of detections behind the `Run` interface."""

import numpy as np

from hpcsim.formats.columns import how_to_assign, listed
from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.options import ReadOptions, select_frames
from hpcsim.formats.species import split_active
from hpcsim.formats.tracks import Tracks
from hpcsim.trajectory import Frames, Run


class TrackRun(Run):
    """An open window with a column for each track, which is NaN in frames where the track was not seen.

    Unlinked detections fill further columns, whose id is -1. A column has one species and one label, so a
    track whose type changes has several. Frames without any detection are left out, and ``times`` shows
    the gap.
    """

    periodic = False
    ids: np.ndarray

    def __init__(self, tracks: Tracks, options: ReadOptions) -> None:
        if np.any(options.periodic) or options.dim not in (None, tracks.dim):
            raise FormatProblem(f"it is a table of {tracks.dim}D detections in an open window")
        if options.walls:
            raise FormatProblem("it is a table of detections in an open window; leave out walls")
        self.name, self.files = tracks.files[0], tracks.files
        self.params, self.replica = dict(options.params), options.replica
        self.tracks, self.origin, self.box = tracks, tracks.origin, tracks.box
        chosen = select_frames(len(tracks.rows), options.frames)
        self.rows = [tracks.rows[k] for k in chosen]
        """The table's rows that each frame holds."""
        self.counts = np.array([len(rows) for rows in self.rows])
        self._set_times(tracks.frame_numbers[chosen], options.dt)
        self._set_columns()
        self.type_names = tracks.type_names or ("1",)
        if options.active:
            self.types, self.type_names, self.active = split_active(
                self.types, self.type_names, options.active
            )
        self.track_ids = np.unique(self.ids[self.ids >= 0])
        self.tracked = len(self.track_ids) > 0
        shape = (len(chosen), len(self.ids), tracks.dim)
        self.positions = Frames(shape, np.float32, lambda at: self._read(at, np.float32))

    @property
    def unwrap_problem(self) -> str | None:
        if self.tracked:
            return None
        others = [self.tracks.layout.header[k] for k in self.tracks.layout.unused]
        if not others:
            return "it has no tracks. Link its detections, and name that column 'track'"
        return (
            f"it has no tracks. If one of {listed(others)} tells them, name it with {how_to_assign('track')}"
        )

    @property
    def unwrapped(self) -> Frames:
        """With all the digits of the table."""
        shape, no_path = super().unwrapped.shape, self.ids[:, None] < 0
        return Frames(shape, np.float64, lambda at: np.where(no_path, np.nan, self._read(at, np.float64)))

    def _set_times(self, numbers: np.ndarray, dt: float | None) -> None:
        tracks = self.tracks
        self.steps = numbers if "frame" in tracks.layout.roles else None
        self.has_time_unit = dt is not None or tracks.time is not None
        self.times = numbers * (dt or 1.0)
        if dt is None and tracks.time is not None:
            self.times = tracks.time[[rows[0] for rows in self.rows]]
            if not (np.diff(self.times) > 0).all():
                raise FormatProblem(
                    "its times do not grow with its frame numbers; give the time per frame with dt"
                )
            if self.steps is not None and len(numbers) > 1:
                self.times = _regular(numbers, self.times)

    def _set_columns(self) -> None:
        tracks = self.tracks
        kinds = np.zeros(len(tracks), np.int32) if tracks.types is None else 2 * tracks.types
        if tracks.active is not None:
            kinds += tracks.active
        used = np.concatenate(self.rows)
        self.column_of_row = np.full(len(tracks), -1, np.int32)
        ids: list[int] = []
        column_kinds: list[int] = []
        for kind in np.unique(kinds[used]):
            rows = used[tracks.linked[used] & (kinds[used] == kind)]
            numbers = np.unique(tracks.track[rows])
            self.column_of_row[rows] = len(ids) + np.searchsorted(numbers, tracks.track[rows])
            unlinked = used[~tracks.linked[used] & (kinds[used] == kind)]
            frames = tracks.frame[unlinked]
            place_in_frame = np.arange(len(unlinked)) - np.searchsorted(frames, frames)
            self.column_of_row[unlinked] = len(ids) + len(numbers) + place_in_frame
            ids += [*numbers, *[-1] * (place_in_frame.max(initial=-1) + 1)]
            column_kinds += [kind] * (len(ids) - len(column_kinds))
        # Tracks go in order of id, and unlinked detections in the order in which they first come.
        first_row = np.full(len(ids), len(tracks))
        np.minimum.at(first_row, self.column_of_row[used], used)
        order = np.lexsort((first_row, np.array(ids), np.less(ids, 0)))
        self.column_of_row[used] = np.argsort(order)[self.column_of_row[used]]
        self.ids = np.array(ids, np.int64)[order]
        self.types, is_active = np.divmod(np.array(column_kinds, np.int32)[order], 2)
        self.active = None if tracks.active is None else is_active > 0

    def _read(self, indices: np.ndarray, dtype: type) -> np.ndarray:
        block: np.ndarray = np.full((len(indices), self.n, self.dim), np.nan, dtype)
        for frame, index in zip(block, indices, strict=True):
            rows = self.rows[index]
            frame[self.column_of_row[rows]] = self.tracks.positions[rows] - self.origin
        return block


def _regular(steps: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Times that are evenly spaced but for their printed digits, made exactly so."""
    interval = (times[-1] - times[0]) / (steps[-1] - steps[0])
    even = times[0] + (steps - steps[0]) * interval
    return even if np.abs(even - times).max() < 0.02 * interval else times
