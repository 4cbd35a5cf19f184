"""Appending frames to runs, and committing them.

A commit has three steps: write each run's checkpoint into its older slot; wait until the checkpoints and all
frames are on disk; write the commit records. A kill between any two bytes of this leaves the previous commit
whole.
"""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from hpcsim.store.checkup import Restart
from hpcsim.store.datafile import Segment
from hpcsim.store.records import Checkpoint, Commit, checksum, frame_records, raw
from hpcsim.store.sinks import PositionalSink
from hpcsim.store.storage import RunStorage


class ImagesOverflow(Exception):
    """A particle has crossed the box more often than the room laid out for its run can count."""


class RunWriter:
    """One run, from `restart` on. Whatever the file holds beyond that point is withdrawn."""

    def __init__(
        self,
        sink: PositionalSink,
        storage: RunStorage,
        particles: np.ndarray,
        restart: Restart,
        device: str = "",
        retries: int = 0,
    ) -> None:
        self.entry, self.frames = storage.entry, restart.frames
        self._sink, self._storage, self._segments = sink, storage, storage.segments
        self._checkpoint: Checkpoint | None = None
        self._retries, self.failure = retries, ""
        # The slot that each segment's next checkpoint goes to: never the one that a restart would need.
        self._slots = [0] * len(self._segments)
        if restart.slot == 0:
            self._slots[restart.segment] = 1
        self._commits = [self._rewind(segment, particles, restart) for segment in self._segments]
        self._devices = max((commit.devices for commit in self._commits), key=len)
        if device and (not self._devices or self._devices[-1][1] != device):
            self._devices += ((restart.step, device),)

    def append(self, start: int, arrays: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
        """Write frames from `start` on: each of the run's arrays, and its times and observables."""
        stop = start + len(values["time"])
        if start != self.frames or stop > self._storage.capacity:
            raise ValueError(f"frames {start} to {stop} do not follow frame {self.frames}, or have no room")
        for segment, first, count in self._storage.pieces(start, stop):
            entry, rows = segment.entry, slice(first - start, first - start + count)
            data = {
                name: np.ascontiguousarray(arrays[name][rows], entry.dtype(name)) for name in entry.arrays
            }
            if "images" in data and not np.array_equal(data["images"], arrays["images"][rows]):
                most = np.iinfo(entry.dtype("images")).max
                raise ImagesOverflow(f"a particle crossed the box over {most:,} times")
            columns = {name: values[name][rows] for name in values}
            data["records"] = frame_records(entry.datasets["records"][1], entry.salt + first, data, columns)
            for name, array in data.items():
                self._sink.write(segment, name, first - entry.first_frame, array)
        self.frames = stop

    def reached(self, step: int, retries: int, state: bytes) -> None:
        """Note the state that follows the frames appended so far."""
        self._checkpoint, self._retries = Checkpoint(self.frames, step, state), retries

    def fail(self, why: str, retries: int) -> None:
        self.failure, self._retries = why, retries

    def prepare(self) -> list[tuple[Segment, Commit]]:
        """Write the checkpoint. Returns the commit records to write once everything is on disk."""
        counts = [self._count(segment, self.frames) for segment in self._segments]
        changed = [number for number, commit in enumerate(self._commits) if commit.frames != counts[number]]
        if self.failure or not changed:  # These belong to the segment that the run is working on.
            open_ended = (n for n, segment in enumerate(self._segments) if counts[n] < segment.entry.frames)
            changed = sorted({*changed, next(open_ended, len(counts) - 1)})
        last = changed[-1]
        for number in changed:
            self._commits[number] = replace(
                self._commits[number],
                frames=counts[number],
                retries=self._retries,
                written=time.time(),
                failure=self.failure if number == last else "",
                devices=self._devices,
            )
        if self._checkpoint:
            entry = self._segments[last].entry
            slot = self._checkpoint.encode(entry.row_bytes["checkpoints"], entry.salt)
            self._sink.write(self._segments[last], "checkpoints", self._slots[last], slot)
            self._commits[last] = replace(self._commits[last], step=self._checkpoint.step)
            self._slots[last] ^= 1
            self._checkpoint = None
        return [(self._segments[number], self._commits[number]) for number in changed]

    def _rewind(self, segment: Segment, particles: np.ndarray, restart: Restart) -> Commit:
        """Make one segment agree with `restart`, writing only what differs."""
        entry, stored, expected = segment.entry, segment.commit(), checksum(raw(particles))
        if segment.particles(expected) is None:
            self._sink.write(segment, "particles", 0, particles)
        steps = {slot: checkpoint.step for slot in (0, 1) if (checkpoint := segment.checkpoint(slot))}
        commit = replace(
            stored or Commit(retries=self._retries),
            frames=self._count(segment, restart.frames),
            step=max((step for step in steps.values() if step <= restart.step), default=0),
            particles_checksum=expected,
            failure="",
            devices=tuple(change for change in (stored or Commit()).devices if change[0] < restart.step),
        )
        if commit != stored:
            write_commit(self._sink, segment, commit)
        for slot, step in steps.items():
            if step > restart.step:
                self._sink.write(
                    segment, "checkpoints", slot, np.zeros((1, entry.row_bytes["checkpoints"]), "u1")
                )
        return commit

    @staticmethod
    def _count(segment: Segment, frames: int) -> int:
        return min(max(frames - segment.entry.first_frame, 0), segment.entry.frames)


def write_commit(sink: PositionalSink, segment: Segment, commit: Commit) -> None:
    sink.write(segment, "commit", 0, commit.encode(segment.entry.salt))


class Committer:
    """Commits many runs with one wait for the disk, and waits in the background."""

    def __init__(self, sink: PositionalSink, interval: float) -> None:
        self._sink, self._interval = sink, interval
        self._changed: dict[RunWriter, None] = {}
        self._prepared: list[tuple[Segment, Commit]] = []
        self._syncing: Future[None] | None = None
        self._thread = ThreadPoolExecutor(1, "hpcsim-sync")
        self._began = time.monotonic()

    def note(self, writer: RunWriter) -> None:
        """Include this run in the next commit, and move commits along."""
        self._changed[writer] = None
        if self._syncing and self._syncing.done():
            self._finish()
        if not self._syncing and time.monotonic() - self._began >= self._interval:
            self._begin()

    def flush(self) -> None:
        """Commit everything now, durably."""
        self._finish()
        self._begin()
        self._finish()
        self._sink.sync()

    def close(self) -> None:
        self._thread.shutdown()

    def _begin(self) -> None:
        self._prepared = [record for writer in self._changed for record in writer.prepare()]
        self._changed.clear()
        self._began = time.monotonic()
        self._syncing = self._thread.submit(self._sink.sync)

    def _finish(self) -> None:
        if self._syncing:
            self._syncing.result()
            for segment, commit in self._prepared:
                write_commit(self._sink, segment, commit)
            self._syncing = None
