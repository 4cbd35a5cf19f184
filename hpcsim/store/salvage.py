"""Recovering a file's table of contents from the file itself, where no index has a copy.

Format 1 had no index. There the manifest stands in for a lost first page, and HDF5's structure for a lost
manifest. The salted checksums of each run then tell whether it has been found rightly.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcsim import models
from hpcsim import study as studies
from hpcsim.store.contents import Contents, Header, structure_checksum
from hpcsim.store.manifest import DATASETS, FRAME_DTYPES, Manifest, group_name, imported_key, salt_of
from hpcsim.store.reader import Reader
from hpcsim.store.records import PAGE, Checkpoint, Commit, whole_pages

_MANIFEST_BEGINS = b'{"entries": ['
_HDF5_BEGINS = b"\x89HDF\r\n\x1a\n"
_LONGEST_STRUCTURE = 1 << 30  # bytes; twice that of the most runs that a study can have


def without_header(reader: Reader) -> Contents | None:
    """The manifest begins on a page of its own, and the offsets on the next one after it."""
    pages = range(PAGE, min(reader.size, _LONGEST_STRUCTURE), PAGE)
    found = (at for at in pages if reader.read(at, len(_MANIFEST_BEGINS)) == _MANIFEST_BEGINS)
    if (manifest_at := next(found, None)) is None:
        return None
    blocks = [reader.read(manifest_at, PAGE)]
    while 0 not in blocks[-1]:
        blocks.append(reader.read(manifest_at + len(blocks) * PAGE, PAGE))
    text = b"".join(blocks)
    try:
        text = text[: json.JSONDecoder().raw_decode(text.decode("latin-1"))[1]]
        entries = Manifest.decode(text).entries
    except (ValueError, TypeError):
        return None
    offsets_at = manifest_at + whole_pages(len(text))
    table = reader.read(offsets_at, 8 * len(DATASETS) * len(entries))
    offsets = np.frombuffer(table, "<i8")
    placed = offsets[offsets != -1]
    if (
        placed[0] != offsets_at + whole_pages(len(table))
        or (placed % PAGE).any()
        or (np.diff(placed) <= 0).any()
    ):
        return None
    last = entries[-1]
    size = int(placed[-1]) + last.frames * last.row_bytes[last.arrays[-1]]
    structure_is_spared = reader.read(PAGE, len(_HDF5_BEGINS)) == _HDF5_BEGINS
    structure = structure_checksum(reader, manifest_at) if structure_is_spared else 0
    return Contents.placed(
        text, table, manifest_at=manifest_at, offsets_at=offsets_at, size=size, structure=structure
    )


def without_manifest(path: Path, reader: Reader, header: Header) -> Contents | None:
    """HDF5 is given the file only if its structure matches the checksum, since damage can crash it."""
    if (
        reader.size < header.size
        or structure_checksum(reader, header.manifest_at) != header.structure_checksum
    ):
        return None
    remains = list(_surviving_entries(reader.read(header.manifest_at, header.manifest_bytes)))
    with h5py.File(path, locking=False) as file:
        if file.attrs["format"] != 1:
            return None
        groups = [file[group_name(index)] for index in range(len(file["runs"]))]
        offsets = [[g[name].id.get_offset() if name in g else -1 for name in DATASETS] for g in groups]
        fields = {
            "entries": [_entry(group, remains) for group in groups],
            **{name: file.attrs[name] for name in ("study", "device", "created")},
            **{name: json.loads(file.attrs[name]) for name in ("settings", "versions")},
        }
    if fields["study"]:
        study = studies.parse(fields["study"], first_release=True)
        fields |= {"swept": study.swept, "fixed": study.fixed}
    # It is padded to the length that HDF5 has for it. Without defaults it is the shorter of the two.
    text = json.dumps(fields).encode()[:-1].ljust(header.manifest_bytes - 1) + b"}"
    return Contents.placed(
        text,
        np.array(offsets, "<i8").tobytes(),
        manifest_at=header.manifest_at,
        offsets_at=header.offsets_at,
        size=header.size,
        structure=header.structure_checksum,
    )


def _surviving_entries(damaged: bytes) -> Iterator[dict[str, Any]]:
    text = damaged.decode("latin-1")
    for match in re.finditer('{"key": ', text):
        try:
            entry = json.JSONDecoder().raw_decode(text, match.start())[0]
            kept = {name: entry[name] for name in ("key", "name", "periodic", "knows_active")}
            if entry["key"] == imported_key(entry["name"], entry["params"], entry["replica"]):
                yield kept
        except (ValueError, KeyError):
            continue


def _entry(group: Any, remains: list[dict[str, Any]]) -> dict[str, Any]:
    frames, n, _ = group["positions"].shape
    entry = {
        "params": json.loads(group.attrs["params"]),
        "replica": int(group.attrs["replica"]),
        "n": n,
        "box": group.attrs["box"].tolist(),
        "frames": frames,
        "first_frame": int(group.attrs["first_frame"]),
        "arrays": [name for name in FRAME_DTYPES if name in group],
        "observables": [name for name in group["records"].dtype.names[1:] if not name.endswith("checksum")],
    }
    if spec := json.loads(group.attrs["spec"]):
        key = f"{models.restore(entry['params']).identity}-{entry['replica']}"
        state_bytes = Checkpoint.room_in(group["checkpoints"].shape[1])
        return {"key": key, "name": "", **entry, "spec": spec, "state_bytes": state_bytes}
    # Only the manifest had an imported run's name, and without it no checksum of the run can be tested.
    commit = group["commit"][:].tobytes()
    for number, known in enumerate(remains):
        if Commit.decode(commit, salt_of(known["key"])):
            return {**remains.pop(number), **entry}
    name = f"{Path(group.file.filename).name}:{group.name}"
    return {"key": name, "name": name, **entry}
