"""From a preset's name or a file to plain tables."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.schema import suggest

MAX_BYTES = 4_000_000
_PRESETS = Path(__file__).parent.parent / "presets"
_NAMED_CHOICES = ("kind", "integrator", "start", "propulsion", "size_distribution", "walls")


def presets() -> dict[str, Path]:
    """The studies that ship with the package, by name."""
    return {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}


def locate(source: str | os.PathLike[str]) -> Path:
    """The file that a name stands for. A file of that name wins over a preset."""
    path, known = user_path(source), presets()
    if os.path.exists(path) and not path.is_dir():
        return path
    if (name := os.fspath(source).lower()) in known:
        return known[name]
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name a study file, such as {path / 'study.toml'}.")
    raise InputError(f"{os.fspath(source)!r} is neither a file nor a preset: {suggest(name, known)}")


def read_text(path: Path) -> str:
    """UTF-8 with or without a byte order mark, and any line ending."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. A study is a TOML file, saved as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a study. Use ranges.")
    return text


def tables(text: str) -> dict[str, Any]:
    """The TOML document with its keys in lower case, except for the names that a potential uses."""
    try:
        document = tomllib.loads(text)
        return _lower(document, set(re.findall(r"\w+", " ".join(_potentials(document)))))
    except InputError:
        raise
    except RecursionError:
        raise InputError("not valid TOML: brackets are nested too deeply.") from None
    except ValueError as error:
        place, lines = re.search(r"at line (\d+)", str(error)), text.split("\n")
        line = lines[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        line = line.replace("\xa0", "<a no-break space: type a plain one>")
        raise InputError(
            f"not valid TOML: {error}\n    {line.strip()[:200]}\n"
            'Write each key once, text in straight quotes (kind = "wca") and numbers like 0.5 or 1e-4.'
        ) from None


def _potentials(value: Any, key: str = "") -> list[str]:
    if isinstance(value, dict):
        return [text for name, item in value.items() for text in _potentials(item, name)]
    if isinstance(value, list):
        return [text for item in value for text in _potentials(item, key)]
    return [value] if key.lower() in ("potential", "external") and isinstance(value, str) else []


def _spelt(name: str, keep: set[str]) -> str:
    """In lower case, unless a potential uses it. A suffix such as _b or _ab is always in lower case."""
    if name in keep:
        return name
    stem, _, pair = name.rpartition("_")
    return f"{stem}_{pair.lower()}" if stem in keep and len(pair) <= 2 else name.lower()


def _lower(value: Any, keep: set[str], path: tuple[str, ...] = ()) -> Any:
    if isinstance(value, list):
        return [_lower(item, keep, path) for item in value]
    if isinstance(value, str) and path[0] == "stage":  # the name of a parameter or a variable
        return _spelt(value.strip(), keep)
    if isinstance(value, str) and path[-1] in _NAMED_CHOICES:
        return value.strip().lower()
    if not isinstance(value, dict):
        return value
    lowered: dict[str, Any] = {}
    for typed, item in value.items():
        name = _spelt(typed, keep) if len(path) == 1 else typed.lower()
        if name in lowered:
            raise InputError(f"{typed!r} is given twice, in different letter case. Keep one.")
        lowered[name] = _lower(item, keep, (*path, name))
    return lowered
