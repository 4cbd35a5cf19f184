"""Changing which files a folder has: adding one, and mending those that are damaged.

Only the holder of the folder's lease calls these. The index never lists a file before it is in place.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcsim.files import unused_path
from hpcsim.store import disk, layout
from hpcsim.store.datafile import DataFile
from hpcsim.store.folder import Folder
from hpcsim.store.index import Index, Request


def record(folder: Folder, request: Request | None) -> None:
    """Bring the index up to date."""
    if (index := _index(folder, request)) != folder.index:
        index.write(folder.path)


@contextmanager
def new_file(folder: Folder, request: Request | None) -> Iterator[Path]:
    """A scratch name that becomes the folder's next file if the block succeeds."""
    path = folder.next_file
    _remove_scratch(folder)
    with disk.published(path) as scratch:
        yield scratch
        if folder.index is None:  # A file of this format is never without an index.
            record(folder, _standing_request(folder))
    added = DataFile.open(path)
    files = {**_index(folder, request).files, path.name: added.contents if added else None}
    Index(files, request).write(folder.path)


def mend_files(folder: Folder) -> list[str]:
    """Make every file whole, apart from the runs in it. Returns what was done, as sentences.

    A simulated file that is lost is laid out afresh. An imported one is given up.
    """
    folder.refuse_strays()
    _remove_scratch(folder)
    request, listed, notes = _standing_request(folder), {}, []
    for name in folder.lost:
        notes.append(_give_up(folder.path / name))
    for file in folder.files:
        if file.contents_are_sound or any(segment.commit() for segment in file.segments()):
            if faults := file.faults():
                notes.append(f"Mended {file.path.name}: {', '.join(faults)}.")
            contents = layout.restore(file)
        else:  # Nothing shows that this is our file at all, so it is not written to.
            notes.append(_give_up(file.path))
            if folder.is_imported:
                continue
            with disk.published(file.path) as scratch:
                contents = layout.create(scratch, file.contents.text).contents
        listed[file.path.name] = contents
    if folder.files and (index := Index(listed, request)) != folder.index:
        index.write(folder.path)
    return notes


def remove_files(folder: Folder) -> None:
    """Only for files that hold no work."""
    Index({}, None).write(folder.path)
    for file in reversed(folder.files):
        file.path.unlink(missing_ok=True)


def _index(folder: Folder, request: Request | None) -> Index:
    return Index(
        {**{file.path.name: file.contents for file in folder.files}, **dict.fromkeys(folder.lost)}, request
    )


def _standing_request(folder: Folder) -> Request | None:
    return folder.request() if folder.files and not folder.is_imported else None


def _give_up(path: Path) -> str:
    if not path.exists():
        return f"{path.name} is missing."
    with disk.writing(path):
        moved = path.rename(unused_path(path.parent, path.name + ".damaged-{}"))
    return f"{path.name} holds nothing that can be read, and is now {moved.name}."


def _remove_scratch(folder: Folder) -> None:
    """A killed job's half-made file may have reserved much of the disk. Format 1 called it .new."""
    for pattern in (".data*.partial", ".study.toml.*.partial", ".data*.h5.new"):
        for path in folder.path.glob(pattern):
            path.unlink(missing_ok=True)
