"""A data set's folder: data.h5, further files beside it, and the runs that they hold.

Scanning gets past any damage. What it could not use is noted, and the rest is as readable as ever.
"""

from __future__ import annotations

import itertools
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError, InputError
from hpcsim.files import nearest_existing, user_path
from hpcsim.models.diameters import path_of
from hpcsim.store.datafile import DataFile, Segment
from hpcsim.store.index import INDEX_FILE, Index, Request
from hpcsim.store.storage import RunStorage
from hpcsim.study import Study, run_name
from hpcsim.study.copies import StudyCopy

_DATA_FILE = re.compile(r"data(?:-(\d{3,}))?\.h5")
_UNREADABLE = "it was not written by hpcsim, or its table of contents is destroyed"


def folder_path(path: str | os.PathLike[str]) -> Path:
    path = user_path(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, but a data set is a folder.")
    if not (above := nearest_existing(path)).is_dir():
        raise InputError(f"{path} cannot be a folder, because {above} is a file.")
    return path


def data_files(path: str | os.PathLike[str]) -> set[str]:
    """The names of those that are in a folder, if there is one."""
    path = folder_path(path)
    return set(filter(_DATA_FILE.fullmatch, os.listdir(path) if path.is_dir() else []))


def _file_name(number: int) -> str:
    return f"data-{number:03d}.h5" if number else "data.h5"


def _file_number(name: str) -> int:
    return int(name.removeprefix("data").removeprefix("-").removesuffix(".h5") or 0)


@dataclass(frozen=True)
class Folder:
    path: Path
    files: tuple[DataFile, ...]  # also missing ones, if the index says what they held
    runs: Mapping[str, RunStorage]  # by identity, in the order in which they were added
    index: Index | None  # None if there is none, or it is damaged or not this folder's
    lost: Mapping[str, str]  # files of which nothing is known, and why
    strays: tuple[str, ...]  # files of another data set

    @staticmethod
    def scan(path: str | os.PathLike[str]) -> Folder:
        """Whatever data files there are, if any."""
        path = folder_path(path)
        if not (present := data_files(path)):
            return Folder(path, (), {}, None, {}, ())
        index = Index.read(path)
        copies = index.files if index else {}
        files, lost = [], {}
        for name in sorted({*present, *copies}, key=_file_number):
            if file := DataFile.open(path / name, copy := copies.get(name)):
                files.append(file)
                if copy and copy != file.contents:
                    index = None
            else:
                lost[name] = _UNREADABLE if name in present else "missing"
        if not files:
            raise DataError(
                f"{path / min(present)} cannot be read: {_UNREADABLE}. "
                "Restore it from a copy, or move it away and make the runs again."
            )
        segments: dict[str, list[Segment]] = {}
        strays = [file for file in files if not _join(file, files[0], segments)]
        files = [file for file in files if file not in strays]
        if not copies:  # Files are numbered without gaps.
            earlier = map(_file_name, range(_file_number(files[-1].path.name)))
            lost |= {name: "missing" for name in earlier if name not in present}
        return Folder(
            path, tuple(files), _named(segments, files), index, lost, tuple(f.path.name for f in strays)
        )

    @staticmethod
    def open(path: str | os.PathLike[str]) -> Folder:
        """A folder that must hold data. The name of its data.h5 will do too."""
        given = user_path(path)
        folder = Folder.scan(given.parent if given.name == "data.h5" and given.is_file() else given)
        if not folder.files:
            if (index := Index.read(folder.path)) and index.files:
                again = "simulate its study" if index.request else "import the runs"
                raise DataError(f"{given / 'data.h5'} is missing. Restore it from a copy, or {again} again.")
            fix = "Make one with `hpcsim simulate STUDY -o DIR` or `hpcsim import`."
            if inside := sorted(file.parent for file in given.glob("*/data.h5")):
                fix = f"Give one of the folders inside it, such as {inside[0]}."
            raise DataError(f"{given} holds no data set (there is no data.h5). {fix}")
        return folder

    @property
    def next_file(self) -> Path:
        """Simulated runs are remade in their place. An import leaves it free for a copy to be restored."""
        taken = {_file_number(name) for name in (*(file.path.name for file in self.files), *self.lost)}
        free = itertools.count(max(taken) if self.is_imported else 0)
        return self.path / _file_name(next(number for number in free if number not in taken))

    @property
    def is_imported(self) -> bool:
        return bool(self.files) and self.files[0].manifest.settings is None

    @property
    def first_release(self) -> bool:
        """Whether the first release began to simulate here, so that its defaults hold."""
        return any(file.manifest.first_release for file in self.files)

    @property
    def diameter_files(self) -> dict[str, str]:
        """The files that runs took their diameters from, by path, each described as it was then."""
        settings = (run.entry.params.get("diameters") for run in self.runs.values())
        return {path_of(setting): setting for setting in settings if setting and isinstance(setting, str)}

    @property
    def unusable(self) -> dict[str, str]:
        """Why each file that adds nothing to `runs` does not."""
        return {**self.lost, **dict.fromkeys(self.strays, "belongs to another data set")}

    @property
    def index_fault(self) -> str | None:
        if self.index is None and (self.path / INDEX_FILE).exists():
            return "damaged, or it lists other files than these"
        if self.index is None and any(file.manifest.format > 1 for file in self.files):
            return "missing"
        return None

    @property
    def study_copy(self) -> StudyCopy:
        return StudyCopy(self.path, self.first_release, self.diameter_files)

    def request(self) -> Request:
        """What the folder should hold. The index records it, so editing study.toml does not change it."""
        if self.is_imported:
            return Request("", {identity: run.capacity for identity, run in self.runs.items()})
        if self.index and self.index.request:
            return self.index.request
        newest = max(reversed(self.files), key=lambda file: file.manifest.created).manifest
        study = self.study_copy.last_simulated(newest.study, newest.shared_settings, self.could_hold)
        return Request(study.text, study.frames_by_run)

    def study(self) -> Study:
        """The study that made the data. Edits to its copy count if they leave the runs as they are."""
        study, note = self.study_copy.or_recorded(self.request().study)
        if note:
            warnings.warn(note, stacklevel=2)
        return study

    def could_hold(self, frames: Mapping[str, int]) -> bool:
        """Whether the files have room for these frames of each run. A lost file may have had any."""
        has_room = (key in self.runs and self.runs[key].capacity >= count for key, count in frames.items())
        return bool(self.lost) or all(has_room)

    def refuse_strays(self) -> None:
        if self.strays:
            raise DataError(
                f"{self.path / self.strays[0]} belongs to another data set than {self.files[0].path}. "
                "Move it away."
            )


def _join(file: DataFile, first: DataFile, segments: dict[str, list[Segment]]) -> bool:
    """Add the file's segments to those of earlier files, unless it contradicts them."""
    if file.manifest.shared_settings != first.manifest.shared_settings:
        return False
    joined = {}
    for segment in file.segments():
        entry = segment.entry
        earlier = segments.get(entry.identity, [])
        if any(
            other.entry.first_frame < entry.end and entry.first_frame < other.entry.end for other in earlier
        ):
            commit = earlier[0].commit()
            if entry.spec or (commit and commit.frames):
                return False
            earlier = []  # An imported run that was lost has been imported again.
        joined[entry.identity] = sorted([*earlier, segment], key=lambda each: each.entry.first_frame)
    segments.update(joined)
    return True


def _named(segments: Mapping[str, list[Segment]], files: Sequence[DataFile]) -> dict[str, RunStorage]:
    """A later study may sweep what an earlier one kept fixed, or add a start, so names depend on them all."""
    swept = list(dict.fromkeys(name for file in files for name in file.manifest.swept))
    starts = {pieces[0].entry.start for pieces in segments.values()}
    runs = {}
    for identity, pieces in segments.items():
        entry = pieces[0].entry
        start: dict[str, Any] = {"start": entry.start} if len(starts) > 1 else {}
        params = {**entry.all_params, **entry.variables, **start}
        name = run_name(params, [*swept, *start], entry.replica) if entry.spec else entry.name
        runs[identity] = RunStorage(name, params, tuple(pieces))
    return runs
