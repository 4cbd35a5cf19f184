"""A data set's folder: data.h5, further files beside it, and each run's segments across them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hpcsim import models
from hpcsim.errors import DataError, InputError
from hpcsim.files import nearest_existing, user_path
from hpcsim.store.manifest import Entry
from hpcsim.store.part import Part, Segment
from hpcsim.store.records import Commit
from hpcsim.study import label

STUDY_FILE = "study.toml"


def folder_path(path: str | os.PathLike[str]) -> Path:
    path = user_path(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, but a data set is a folder.")
    if not (above := nearest_existing(path)).is_dir():
        raise InputError(f"{path} cannot be a folder, because {above} is a file.")
    return path


def part_path(folder: Path, number: int) -> Path:
    return folder / (f"data-{number:03d}.h5" if number else "data.h5")


def run_name(point: str, replica: int) -> str:
    return f"{point} replica={replica}".lstrip()


@dataclass(frozen=True)
class Chain:
    """The segments of one run, in order."""

    name: str
    segments: tuple[Segment, ...]

    @property
    def entry(self) -> Entry:
        return self.segments[0].entry

    @property
    def capacity(self) -> int:
        return self.segments[-1].entry.end

    def committed(self) -> Commit | None:
        """The run's commit records as one, as they are now; None if one is damaged."""
        commits = []
        for segment in self.segments:
            if (commit := segment.commit()) is None:
                return None
            commits.append(commit)
            if commit.frames < segment.entry.frames:
                break
        if len(commits) == 1:
            return commits[0]
        return Commit(
            frames=sum(commit.frames for commit in commits),
            step=max(commit.step for commit in commits),
            retries=max(commit.retries for commit in commits),
            written=max(commit.written for commit in commits),
            particles_checksum=commits[0].particles_checksum,
            failure=commits[-1].failure,
            devices=next((commit.devices for commit in reversed(commits) if commit.devices), ()),
        )

    def damaged(self, what: str) -> DataError:
        folder = self.segments[0].part.path.parent
        fix = "simulating the study again remakes it" if self.entry.spec else "import it into a new folder"
        return DataError(
            f"Run {self.name} in {folder} is damaged ({what}). `hpcsim verify` lists all damage; {fix}."
        )


@dataclass(frozen=True)
class Folder:
    path: Path
    parts: tuple[Part, ...]
    chains: dict[str, Chain]  # by key, in the order in which they were added

    @staticmethod
    def scan(path: str | os.PathLike[str]) -> Folder:
        """Whatever data files there are, if any."""
        path = folder_path(path)
        names = os.listdir(path) if path.is_dir() else []
        count = sum(re.fullmatch(r"data(-\d{3,})?\.h5", name) is not None for name in names)
        for number in range(count):
            if part_path(path, number).name not in names:
                raise DataError(
                    f"{part_path(path, number)} is missing, but later files of the data set are there. "
                    "Restore it, or move the later ones away too."
                )
        parts = tuple(Part(part_path(path, number)) for number in range(count))
        return Folder(path, parts, _chains(parts))

    @staticmethod
    def open(path: str | os.PathLike[str]) -> Folder:
        """A folder that must hold data. The name of its data.h5 will do too."""
        given = user_path(path)
        folder = Folder.scan(given.parent if given.name == "data.h5" and given.is_file() else given)
        if not folder.parts:
            fix = "Make one with `hpcsim simulate STUDY -o DIR` or `hpcsim import`."
            if inside := sorted(file.parent for file in given.glob("*/data.h5")):
                fix = f"Give one of the folders inside it, such as {inside[0]}."
            raise DataError(f"{given} holds no data set (there is no data.h5). {fix}")
        return folder

    @property
    def next_part(self) -> Path:
        return part_path(self.path, len(self.parts))

    @property
    def is_imported(self) -> bool:
        return bool(self.parts) and self.parts[0].manifest.settings is None

    @property
    def first_release(self) -> bool:
        """Whether the first release began to simulate here, so that its defaults hold."""
        entries = [] if self.is_imported or not self.parts else self.parts[0].manifest.entries
        return bool(entries) and models.first_release(entries[0].params)


def _chains(parts: tuple[Part, ...]) -> dict[str, Chain]:
    segments: dict[str, list[Segment]] = {}
    for part in parts:
        for segment in part.segments():
            earlier = segments.setdefault(segment.entry.key, [])
            follows = segment.entry.first_frame == (earlier[-1].entry.end if earlier else 0)
            if not follows or part.manifest.settings != parts[0].manifest.settings:
                raise DataError(
                    f"{part.path} belongs to another data set than {parts[0].path}. Move it away."
                )
            earlier.append(segment)
    # A later study may sweep what an earlier one kept fixed, so names are made from all of them.
    swept = list(dict.fromkeys(name for part in parts for name in part.manifest.swept))
    chains = {}
    for key, chain in segments.items():
        entry = chain[0].entry
        name = run_name(label(entry.all_params, swept), entry.replica) if entry.spec else entry.name
        chains[key] = Chain(name, tuple(chain))
    return chains
