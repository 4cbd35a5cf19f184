"""What running a study asks of a folder, and what the folder lacks of what was asked."""

import shutil

from hpcsim.store import disk
from hpcsim.store.folder import Folder
from hpcsim.store.index import Request
from hpcsim.study import Study
from hpcsim.study.copies import STUDY_FILE, StudyCopy


def next_request(folder: Folder, study: Study) -> Request:
    """What the folder should hold once `study` is run in it. Runs that were once finished stay."""
    earlier = folder.request() if folder.files else Request("", {})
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
    asked = study.frames_by_run
    return Request(study.text, asked, {key: n for key, n in kept.items() if n > asked.get(key, 0)})


def store_copy(copy: StudyCopy, text: str) -> None:
    """The file that is there may be the user's own or hold their edits, so it is kept under another name."""
    if copy.path.is_file():
        if copy.has_text(text):
            return
        with disk.writing(copy.path):
            shutil.copyfile(copy.path, copy.unused_name())
    with disk.published(copy.path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def note_on_copy(folder: Folder) -> str | None:
    """Why the folder's study.toml is not used, if it is not."""
    return None if folder.is_imported else folder.study_copy.or_recorded(folder.request().study)[1]


def absent_files(folder: Folder) -> dict[str, str]:
    """The files that are of no use, or that the request shows to be missing, and why."""
    if folder.could_hold(folder.request().wanted):
        return folder.unusable
    return {**folder.unusable, folder.next_file.name: f"missing: {STUDY_FILE} has runs that no file holds"}
