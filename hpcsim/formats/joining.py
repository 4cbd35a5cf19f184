"""The pieces of one run, read as one: restart segments, a file for each frame, restarts within a file."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hpcsim.formats.continuity import clock, continues, images_lost, repeats_last_frame
from hpcsim.formats.frame import FormatProblem, Frame, Source, Stretch


class Joined:
    """Each piece takes over at its first step, so that a frame which a restart wrote again counts once.

    A piece that counts its steps anew, or has none, goes on where the one before it ended.
    """

    def __init__(self, pieces: Sequence[Source], names: Sequence[str] | None = None) -> None:
        self._pieces, self._names, self._open = pieces, names, 0
        self._image_shifts: list[np.ndarray | int] = [0]
        self._seams: list[int | None] = []  # the frame of each piece that the next one starts with
        rows = [piece.index.copy() for piece in pieces]
        for k, (before, after) in enumerate(pairwise(pieces)):
            old, new = clock(before), clock(after)
            if names is None or new[0] > old[0]:
                kept = int(np.searchsorted(old, new[0]))
                repeated = kept < len(old) and old[kept] == new[0]
                anchor = before.index[0], rows[k][0]
            else:
                repeated = repeats_last_frame(before, after)
                kept, anchor = len(old) - repeated, (after.index[0], rows[k][-1])
                before.close()
                after.close()
            for name in ("step", "time"):
                rows[k + 1][name] += anchor[1][name] - anchor[0][name]
            self._seams.append(kept if repeated else None)
            rows[k] = rows[k][:kept]
        self.index = np.concatenate(rows)
        self._starts = np.cumsum([0, *map(len, rows)])

    def read(self, number: int) -> Frame:
        k = int(np.searchsorted(self._starts, number, side="right")) - 1
        frame = self._read(k, number - self._starts[k])
        while frame.images is not None and len(self._image_shifts) <= k:
            self._image_shifts.append(self._image_shifts[-1] + self._images_lost(len(self._image_shifts)))
        if frame.images is None or not np.any(self._image_shifts[k]):
            return frame
        return replace(frame, images=frame.images + self._image_shifts[k])

    def close(self) -> None:
        self._pieces[self._open].close()

    def _turn_to(self, k: int) -> Source:
        """Only one piece is open at a time."""
        if k != self._open:
            self.close()
            self._open = k
        return self._pieces[k]

    def _read(self, k: int, number: int) -> Frame:
        try:
            return self._turn_to(k).read(int(number))
        except FormatProblem as error:
            raise FormatProblem(f"in {self._names[k]}, {error}" if self._names else error) from None

    def _images_lost(self, k: int) -> np.ndarray | int:
        self.close()
        with closing(self._pieces[k - 1]) as before, closing(self._pieces[k]) as after:
            return images_lost(before, after, self._seams[k - 1])


def without_repeats(source: Source) -> Source:
    """A file to which restarts were appended, as one run. If other runs were, it stays as it is."""
    starts = np.flatnonzero(np.diff(clock(source)) <= 0) + 1
    if len(starts) == 0 or (np.diff(source.index["time"]) > 0).all():
        return source
    stretches = [Stretch(source, *ends) for ends in pairwise([0, *starts, len(source.index)])]
    # Two runs from one starting frame also share a frame. Only going back to a later one is a restart.
    restarted = clock(source)[starts].min() > clock(source)[0] or len(stretches[0].index) == 1
    if restarted and all(continues(before, after) for before, after in pairwise(stretches)):
        return Joined(stretches)
    return source
