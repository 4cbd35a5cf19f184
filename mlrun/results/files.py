"""results.json, and the files of the models beside it: written whole or not at all."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError
from hpcsim.files import replacing, user_path

FORMAT = 2
NAME = "results.json"


def read(folder: str | Path) -> dict[str, Any]:
    """Everything that `learn` found in a data set's folder."""
    path = user_path(folder) / NAME
    if not path.is_file():
        raise DataError(f"{folder} holds no {NAME}. Run `hpcsim learn {folder}` first.")
    return read_json(path)


def write(folder: str | Path, results: Mapping[str, Any]) -> Path:
    return write_json(user_path(folder) / NAME, results)


def read_json(path: Path) -> dict[str, Any]:
    """A file from `write_json`. A damaged one, or one from a newer version, is refused."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f"{path} is damaged ({error}). Run `hpcsim learn` to write it again.") from error
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise DataError(f"{path} was not written by hpcsim: it has no format version.")
    if content["format"] > FORMAT:
        raise DataError(
            f"{path} has format {content['format']}, and this hpcsim reads up to {FORMAT}. Upgrade hpcsim."
        )
    return content


def write_json(path: Path, content: Mapping[str, Any]) -> Path:
    with replacing(path) as draft:
        draft.write_text(json.dumps(plain({"format": FORMAT, **content}), allow_nan=False) + "\n")
    return path


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_summed(path: Path, content: bytes) -> str:
    """Write a part of a model, and return the checksum for its model.json."""
    with replacing(path) as draft:
        draft.write_bytes(content)
    return checksum(content)


def plain(value: Any) -> Any:
    """`value` in JSON's types: arrays become lists, and NaN and infinities become None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value
