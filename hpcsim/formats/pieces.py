"""Which files are pieces of one run, and which are runs of their own.

A piece that passed for a replica would put a run's training frames beside its test frames.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hpcsim.errors import InputError
from hpcsim.formats.continuity import clock, continues, is_next_frame, repeats_last_frame
from hpcsim.formats.frame import Frame, Source

_REPLICA = re.compile(r"(?<![a-z])(seed|rep|replica)[-_=]?$", re.IGNORECASE)


class Name(NamedTuple):
    """A file's path, split so that dump.900 comes before dump.1000."""

    words: list[str]
    numbers: list[int]

    @classmethod
    def of(cls, path: str) -> "Name":
        parts = re.split(r"([0-9]{1,30})", path)
        return cls(parts[::2], [int(digits) for digits in parts[1::2]])

    def differences(self, other: "Name") -> list[tuple[str, int, int]]:
        """Each number that differs: the text before it, its value here, and its value in `other`."""
        triples = zip(self.words, self.numbers, other.numbers, strict=False)
        return [triple for triple in triples if triple[1] != triple[2]]

    def unlikeness(self, other: "Name") -> tuple[bool, int]:
        """a/dump.200 is more like a/dump.100 than like b/dump.100."""
        return self.words != other.words, len(self.differences(other))

    def is_other_replica(self, other: "Name") -> bool:
        return self.words == other.words and any(
            _REPLICA.search(word) for word, _, _ in self.differences(other)
        )

    def precedes(self, other: "Name") -> bool:
        """Whether the names are alike but for one number, which may come twice and is larger in `other`."""
        changes = {(mine, theirs) for _, mine, theirs in self.differences(other)}
        return self.words == other.words and len(changes) == 1 and self.numbers < other.numbers


class Piece:
    """A file. It keeps its first and last frame until it is closed, as both are looked at more than once."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.index, self._source = name, source.index, source
        self._ends: dict[int, Frame] = {}
        self.start, self.end = clock(source)[[0, -1]].tolist()
        self.has_clock = not np.isnan([self.index["step"][0], self.index["time"][0]]).all()
        self.split_name = Name.of(name)

    def read(self, number: int) -> Frame:
        if number in self._ends:
            return self._ends[number]
        frame = self._source.read(number)
        if number in (0, len(self.index) - 1):
            self._ends[number] = frame
            self._source.close()
        return frame

    def close(self) -> None:
        self._ends.clear()
        self._source.close()

    def rest(self) -> None:
        """Give up the file handle, but not the frames."""
        self._source.close()


def into_runs(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces of each run, in order."""
    chains: list[list[Piece]] = []
    latest: list[Piece] = []
    for piece in _in_order(pieces):
        earlier = [chain for chain in chains if chain[-1].start < piece.start and chain[-1].end <= piece.end]
        earlier.sort(key=lambda chain: chain[-1].split_name.unlikeness(piece.split_name))
        found = next((chain for chain in earlier if _goes_on(chain[-1], piece)), None)
        if found is None and latest and _goes_on_uncounted(latest[-1], piece):
            found = latest
        if found is None:
            chains.append(found := [])
        else:
            found[-1].close()
        piece.rest()
        found.append(piece)
        latest = found
    return chains


def in_one_run(pieces: list[Piece]) -> list[Piece]:
    """The pieces in order, where the user says that they are of one run."""
    ordered = _in_order(pieces)
    for before, after in pairwise(ordered):
        if after.start > before.start:
            fits = before.end <= after.end and continues(before, after, vouched=True)
        else:
            fits = not (before.has_clock or after.has_clock) or repeats_last_frame(before, after)
        before.close()
        if not fits:
            raise InputError(
                f"{before.name} (from {before.start:.15g} to {before.end:.15g}) and {after.name} (from "
                f"{after.start:.15g} to {after.end:.15g}) are not pieces of one run: the second must have "
                "the same particles, and start after the first or with one of its frames. Read each alone."
            )
    return ordered


def _in_order(pieces: list[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: (piece.start, piece.split_name))


def _goes_on(before: Piece, after: Piece) -> bool:
    single = len(before.index) == len(after.index) == 1
    if before.split_name.is_other_replica(after.split_name):
        return False
    if single and before.split_name.words != after.split_name.words:
        return False
    found = continues(before, after, vouched=single and before.split_name.precedes(after.split_name))
    before.rest()
    return found


def _goes_on_uncounted(before: Piece, after: Piece) -> bool:
    """For the next file by name, if its steps start anew or it has none."""
    if before.start != after.start or before.split_name.is_other_replica(after.split_name):
        return False
    if len(before.index) > 1:
        return repeats_last_frame(before, after)
    in_a_series = before.split_name.precedes(after.split_name) and len(after.index) == 1
    return in_a_series and not after.has_clock and is_next_frame(before, after)
