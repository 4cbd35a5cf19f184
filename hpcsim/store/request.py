"""Which study made a folder's data, and which frames the folder should hold.

The index records both when a study is run. `study.toml` is the user's copy: editing it changes neither.
"""

import contextlib
import itertools
import os
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path

from hpcsim import study as studies
from hpcsim.errors import InputError, within
from hpcsim.store import disk
from hpcsim.store.folder import Folder
from hpcsim.store.index import Request
from hpcsim.study import Study
from hpcsim.study.source import read_text

STUDY_FILE = "study.toml"


def request_of(folder: Folder) -> Request:
    if folder.is_imported:
        return Request("", {identity: run.capacity for identity, run in folder.runs.items()})
    if folder.index and folder.index.request:
        return folder.index.request
    study = _study_without_index(folder)
    return Request(study.text, _asked_by(study))


def next_request(folder: Folder, study: Study) -> Request:
    """What the folder should hold once `study` is run in it. Runs that were once finished stay."""
    earlier = request_of(folder) if folder.files else Request("", {})
    kept = dict(earlier.kept)
    for identity, run in folder.runs.items():
        commit = run.committed()
        enough = min(run.entry.frames, earlier.asked.get(identity, run.entry.frames))
        if commit is None:  # Nothing says how far it was, so it counts as finished.
            unrecorded = 0 if folder.index else run.capacity
            kept[identity] = max(kept.get(identity, 0), earlier.asked.get(identity, unrecorded))
        elif commit.failure and identity in kept:
            kept[identity] = commit.frames
        elif commit.frames >= enough:
            kept[identity] = max(kept.get(identity, 0), commit.frames)
    asked = _asked_by(study)
    return Request(study.text, asked, {key: n for key, n in kept.items() if n > asked.get(key, 0)})


def study_of(folder: Folder) -> Study:
    """The study that made the data. Edits to its copy count if they leave the runs as they are."""
    study, note = _made_with(folder)
    if note:
        warnings.warn(note, stacklevel=2)
    return study


def note_on_copy(folder: Folder) -> str | None:
    """Why the folder's study.toml is not used, if it is not."""
    return None if folder.is_imported else _made_with(folder)[1]


def absent_files(folder: Folder) -> dict[str, str]:
    """The files that are of no use, or that the request shows to be missing, and why."""
    if folder.lost or _has_room(folder, request_of(folder).wanted):
        return folder.unusable
    return {**folder.unusable, folder.next_file.name: f"missing: {STUDY_FILE} has runs that no file holds"}


def _has_room(folder: Folder, frames: Mapping[str, int]) -> bool:
    return all(key in folder.runs and folder.runs[key].capacity >= count for key, count in frames.items())


def store_copy(folder: Path, text: str) -> None:
    """The file that is there may be the user's own or hold their edits, so it is kept under another name."""
    copy = folder / STUDY_FILE
    if copy.is_file():
        if _text_of(copy) == text:
            return
        names = (copy.with_stem(f"study-replaced-{number}") for number in itertools.count(1))
        with disk.writing(copy):
            shutil.copyfile(copy, next(name for name in names if not os.path.lexists(name)))
    with disk.published(copy) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _made_with(folder: Folder) -> tuple[Study, str | None]:
    recorded, path = _parsed(request_of(folder).study, folder), folder.path / STUDY_FILE
    if not path.is_file() or _text_of(path) == recorded.text:
        return recorded, None
    try:
        copy = _copy_in(folder)
    except InputError as mistake:
        return recorded, f"The study that made the data is used, since its copy has a mistake: {mistake}"
    if _asked_by(copy) == _asked_by(recorded):
        return copy, None
    return recorded, f"{path} has been edited and not simulated. The study that made the data is used."


def _study_without_index(folder: Folder) -> Study:
    """Format 1 recorded a study only in the files that it added, and in its copy.

    A copy that asks for more than the files have room for has been edited, unless a file is lost. A lost
    last file leaves one trace: the study before it was replaced.
    """
    newest = max(reversed(folder.files), key=lambda file: file.manifest.created).manifest
    with contextlib.suppress(InputError):
        copy = _copy_in(folder)
        replaced = (_text_of(path) for path in folder.path.glob("study-replaced-*.toml"))
        if copy.settings == newest.shared_settings and (
            _has_room(folder, _asked_by(copy)) or folder.lost or newest.study in replaced
        ):
            return copy
    return _parsed(newest.study, folder)


def _parsed(text: str, folder: Folder) -> Study:
    """As it was meant when the data was made, whatever defaults and files of diameters have become since."""
    return studies.parse(text, folder.first_release, folder.diameter_files)


def _copy_in(folder: Folder) -> Study:
    text = read_text(path := folder.path / STUDY_FILE)
    with within(str(path)):
        return _parsed(text, folder)


def _asked_by(study: Study) -> dict[str, int]:
    return {identity: run.frames for identity, run in study.runs.items()}


def _text_of(path: Path) -> str | None:
    try:
        return read_text(path)
    except InputError:
        return None
