"""Which runs a data set has, so that no frames are imported twice.

A copy posing as a replica would put training frames into the test set.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.formats.continuity import continues
from hpcsim.formats.frame import FormatProblem, Frame, blank_index
from hpcsim.formats.pieces import Name
from hpcsim.formats.run import FileRun
from hpcsim.store.run import StoredRun
from hpcsim.trajectory import Run


class Catalogue:
    """Runs by their last frame and by their file, so that the cost of a look-up does not grow with them."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._by_ending: dict[tuple[str, str], Run] = {}
        self._unread: dict[str, list[Run]] = defaultdict(list)  # by state point
        self._by_file: dict[str, list[Run]] = defaultdict(list)
        self._by_start: dict[str, dict[float, list[Run]]] = defaultdict(lambda: defaultdict(list))
        self._next_replica: dict[str, int] = defaultdict(int)
        self._damaged: dict[tuple[str, str], int] = {}  # replicas, by state point and name
        for run in runs:
            self.add(run)

    def add(self, run: Run) -> None:
        self._unread[_point(run)].append(run)
        self._by_file[os.path.abspath(run.name)].append(run)
        self._next_replica[_point(run)] = max(self._next_replica[_point(run)], run.replica + 1)

    def next_replica(self, run: Run) -> int:
        """A file whose stored run is damaged takes that run's place. Call it after `twin_of`."""
        return self._damaged.pop((_point(run), run.name), self._next_replica[_point(run)])

    def twin_of(self, run: Run) -> Run | None:
        """The same run, if it is here. One that shares frames with it but differs otherwise is refused."""
        namesakes = filter(self._is_sound, self._by_file[os.path.abspath(run.name)])
        earlier = [other for other in namesakes if _overlap(run, other)]
        for other in (*self._ending_alike(run), *earlier):
            if not (differences := _differences(run, other)):
                return other
            raise InputError(
                f"{run.name} shares frames with the run {other.name} (replica {other.replica}), but has "
                f"other {' and '.join(differences)}. Nothing was added: a stored run is never changed, and a "
                "second copy would pass for an independent one. Leave it out, or import into a new folder."
            )
        return None

    def refuse_piece(self, run: Run) -> None:
        """Refuse a run that goes on from one that is here, or leads up to it. Call it after `twin_of`."""
        by_start, start = self._by_start[_point(run)], run.times[0]
        earlier = by_start.get(max((time for time in by_start if time < start), default=np.nan), [])
        later = by_start.get(min((time for time in by_start if time > start), default=np.nan), [])
        for before, after in (*((other, run) for other in earlier), *((run, other) for other in later)):
            judged_already = isinstance(before, FileRun) and isinstance(after, FileRun)  # as they were read
            if not judged_already and _goes_on(before, after):
                raise InputError(
                    f"{after.name} goes on from {before.name}, so it is no replica. Nothing was added: a "
                    "stored run is never changed. Import all its pieces into a new folder in one call, with "
                    "join=True or --join. If they are independent, pass join=False or --no-join."
                )

    def _ending_alike(self, run: Run) -> list[Run]:
        """Reaching a last frame can take a pass over the file, so only a point with several runs pays."""
        point = _point(run)
        if point not in self._unread:
            return []
        for other in filter(self._is_sound, self._unread[point]):
            self._by_ending[point, other.fingerprint([-1], any_order=True)] = other
            self._by_start[point][other.times[0]].append(other)
        self._unread[point].clear()
        found = self._by_ending.get((point, run.fingerprint([-1], any_order=True)))
        return [] if found is None else [found]

    def _is_sound(self, run: Run) -> bool:
        """Whether what runs are compared by can be read. A damaged one is noted, and compared with none."""
        try:
            _ = run.times, run.types, run.positions[-1]
        except DataError:
            if not isinstance(run, StoredRun):
                raise
            self._damaged[_point(run), run.name] = run.replica
            return False
        return True


class _AsSource:
    """A run's frames as a file would give them. Windows have corners of their own, so those are centred."""

    def __init__(self, run: Run) -> None:
        self._run, self.index = run, blank_index(run.frames)
        self.index["time"] = run.times

    def read(self, number: int) -> Frame:
        run = self._run
        try:
            positions = run.positions[number].astype(np.float64)
        except DataError as error:
            raise FormatProblem(str(error)) from None
        positions -= positions.mean(axis=0) * ~run.periodic_axes
        return Frame(positions, run.boxes[number], periodic=tuple(run.periodic_axes), species=run.types)

    def close(self) -> None:
        """A run closes its own file."""


def _goes_on(before: Run, after: Run) -> bool:
    if Name.of(before.name).is_other_replica(Name.of(after.name)):
        return False
    filmed = before.may_be_filmed and after.may_be_filmed
    if (
        filmed
        and before.steps is not None
        and after.steps is not None
        and after.steps[0] == before.steps[-1] + 1
    ):
        return True  # A film's next frame, whatever its tracks are called.
    return before.times[-1] <= after.times[-1] and continues(_AsSource(before), _AsSource(after))


def _point(run: Run) -> str:
    """Equal for equal parameters, such as 4 and 4.0."""
    values = ((name, np.asarray(value).tolist()) for name, value in run.params.items())
    return repr(sorted((name, float(v) if isinstance(v, int) else v) for name, v in values))


def _overlap(run: Run, other: Run) -> bool:
    """Whether two runs agree at the last time that both have, as when a file has grown since its import."""
    _, mine, theirs = np.intersect1d(run.times, other.times, return_indices=True)
    if len(mine) == 0:
        return False
    with suppress(DataError):  # The stored frame is damaged.
        return other.fingerprint(theirs[-1:], any_order=True) == run.fingerprint(mine[-1:], any_order=True)
    return False


def _differences(run: Run, other: Run) -> list[str]:
    same = {
        "parameters": _point(run) == _point(other),
        "frames or times": np.array_equal(run.times, other.times),
        "species": np.array_equal(run.types, other.types)
        and np.array_equal(np.asarray(run.active), np.asarray(other.active)),
        "boundaries": (run.periodic, run.walls) == (other.periodic, other.walls),
        "unwrapping": (run.unwrap_problem is None) == (other.unwrap_problem is None),
    }
    return [name for name, equal in same.items() if not equal]
