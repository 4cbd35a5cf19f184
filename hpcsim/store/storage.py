"""Where one run is stored: a segment in each file that has room for some of its frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hpcsim.errors import DataError
from hpcsim.store.datafile import Segment
from hpcsim.store.manifest import Entry
from hpcsim.store.records import Commit


@dataclass(frozen=True)
class RunStorage:
    name: str
    params: Mapping[str, Any]
    segments: tuple[Segment, ...]  # in the order of their frames

    @property
    def entry(self) -> Entry:
        return self.segments[0].entry

    @property
    def capacity(self) -> int:
        return self.segments[-1].entry.end

    def gaps(self, frames: int = 0) -> Iterator[range]:
        """Frames without room: those whose file is lost, and those from the capacity up to `frames`."""
        begins = [*(segment.entry.first_frame for segment in self.segments), frames]
        ends = [0, *(segment.entry.end for segment in self.segments)]
        return (range(end, begin) for end, begin in zip(ends, begins, strict=True) if end < begin)

    def pieces(self, start: int, stop: int) -> Iterator[tuple[Segment, int, int]]:
        """The segments that hold some of these frames, each with its first one and their number."""
        for segment in self.segments:
            first, end = max(start, segment.entry.first_frame), min(stop, segment.entry.end)
            if first < end:
                yield segment, first, end - first

    def committed(self) -> Commit | None:
        """The run's commit records as one, as they are now; None if one is damaged or lost."""
        commits, frames = [], 0
        for segment in self.segments:
            if segment.entry.first_frame != frames or (commit := segment.commit()) is None:
                return None
            commits.append(commit)
            frames += commit.frames
            if commit.frames < segment.entry.frames:
                break
        if len(commits) == 1:
            return commits[0]
        return Commit(
            frames=frames,
            step=max(commit.step for commit in commits),
            retries=max(commit.retries for commit in commits),
            written=max(commit.written for commit in commits),
            particles_checksum=commits[0].particles_checksum,
            failure=commits[-1].failure,
            devices=next((commit.devices for commit in reversed(commits) if commit.devices), ()),
        )

    @property
    def set_aside(self) -> bool:
        """Whether this is an imported run that a repair gave up. Its bytes are still in the file."""
        commit = None if self.entry.spec else self.committed()
        return commit is not None and commit.frames == 0

    def damaged(self, what: str) -> DataError:
        folder = self.segments[0].file.path.parent
        return DataError(
            f"Run {self.name} in {folder} is damaged ({what}). `hpcsim verify` lists all damage, "
            "and `hpcsim repair` mends the folder."
        )
