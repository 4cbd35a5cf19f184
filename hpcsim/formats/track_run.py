"""A table of detections behind the `Run` interface."""

import numpy as np

from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.options import ReadOptions, select_frames
from hpcsim.formats.species import split_active
from hpcsim.formats.tracks import Tracks
from hpcsim.trajectory import Frames, Run


class TrackRun(Run):
    """An open window with a column for each track, which is NaN in frames where the track was not seen.

    Unlinked detections fill further columns, in ``positions`` only: they have no path, so their
    ``unwrapped`` is NaN. Frames without any detection are left out, and ``times`` shows the gap.
    """

    periodic = False

    def __init__(self, tracks: Tracks, name: str, options: ReadOptions) -> None:
        if options.periodic or options.dim not in (None, tracks.dim):
            raise FormatProblem(f"it is a table of {tracks.dim}D detections in an open window")
        self.name, self.params, self.replica = name, dict(options.params), options.replica
        self.tracks, self.origin, self.box = tracks, tracks.origin, tracks.box
        chosen = select_frames(len(tracks.rows), options.frames)
        self._rows = [tracks.rows[k] for k in chosen]
        self.steps = tracks.frame_numbers[chosen]
        self.counts = np.array([len(rows) for rows in self._rows])
        self.has_time_unit = options.dt is not None or tracks.time is not None
        self.times = self.steps * (options.dt or 1.0)
        if options.dt is None and tracks.time is not None:
            self.times = _regular(self.steps, tracks.time[[rows[0] for rows in self._rows]])

        used = np.concatenate(self._rows)
        self.track_ids = np.unique(tracks.track[used][tracks.track[used] >= 0])
        self._column = np.searchsorted(self.track_ids, tracks.track)
        n = len(self.track_ids)
        for rows in self._rows:
            unlinked = rows[tracks.track[rows] < 0]
            self._column[unlinked] = len(self.track_ids) + np.arange(len(unlinked))
            n = max(n, len(self.track_ids) + len(unlinked))

        def by_column(values: np.ndarray, what: str) -> np.ndarray:
            result = np.zeros(n, values.dtype)
            result[self._column[used]] = values[used]
            if (result[self._column[used]] != values[used]).any():
                raise FormatProblem(f"'{what}' varies along a track, or among the unlinked detections")
            return result

        self.types = np.zeros(n, np.int32) if tracks.types is None else by_column(tracks.types, "type")
        self.type_names = tracks.type_names or ("1",)
        self.active = None if tracks.active is None else by_column(tracks.active, "active")
        if options.active:
            self.types, self.type_names, self.active = split_active(
                self.types, self.type_names, options.active
            )
        self.positions = Frames((len(chosen), n, tracks.dim), np.float32, lambda at: self._read(at, False))

    @property
    def unwrapped(self) -> Frames:
        return Frames(self.positions.shape, np.float64, lambda at: self._read(at, True))

    def _read(self, indices: np.ndarray, paths: bool) -> np.ndarray:
        block = np.full((len(indices), self.n, self.dim), np.nan, np.float64 if paths else np.float32)
        for frame, index in zip(block, indices, strict=True):
            rows = self._rows[index]
            frame[self._column[rows]] = self.tracks.positions[rows] - self.origin
        if paths:
            block[:, len(self.track_ids) :] = np.nan
        return block


def _regular(steps: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Times that are evenly spaced but for their printed digits, made exactly so."""
    if not (np.diff(times) > 0).all():
        raise FormatProblem("its times do not grow with its frame numbers; give the time per frame with dt")
    if len(steps) < 2:
        return times
    interval = (times[-1] - times[0]) / (steps[-1] - steps[0])
    even = times[0] + (steps - steps[0]) * interval
    return even if np.abs(even - times).max() < 0.02 * interval else times
