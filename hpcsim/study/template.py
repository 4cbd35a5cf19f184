"""A preset, as a commented study to edit."""

import json
import os
from pathlib import Path

from hpcsim import models
from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.study import source
from hpcsim.study.parsing import parse

_HINTS = {
    "[model]": "# The model's parameters, one value each. kind: {kinds}.",
    "[[sweep]]": (
        "# Each [[sweep]] block is a grid over any model parameters, and the study is their union. A value\n"
        "# is a number, a range such as {{ from = 310, to = 390, step = 10 }}, or a list of both."
    ),
    "[[stage]]": (
        "# Stages follow `equilibrate`. Each holds parameters (f = 4) or ramps them (f = {{ to = 4 }})\n"
        "# for its `duration`, and stores `frames` frames. The frames of [run] come after the last."
    ),
    "[run]": (
        "# Each point is run `replicas` times: for `equilibrate` time units, then for `frames` frames that\n"
        "# are `frame_interval` apart. Points, replicas and frames can be added to a data set later."
    ),
    "[melting]": "# What `hpcsim learn` does. Changing it never invalidates the data.",
    "[mixture]": "# What `hpcsim learn` does. Changing it never invalidates the data.",
}
_OPTIONAL_RUN_KEYS = {
    "blocks": "# blocks = 4            # with block_length, in place of frames: logarithmic frames",
    "dt": "# dt = 1e-4             # by default it follows from the model",
    "integrator": '# integrator = "euler"  # by default "leimkuhler-matthews"',
    "start": '# start = "random"      # by default "lattice"; also "half", or a list of several',
    "headings": "# headings = true       # also store each particle's direction",
}


def init(preset: str = "melting-quick", path: str | os.PathLike[str] = "study.toml") -> Path:
    """Write a preset to `path`, with comments and the defaults that it leaves out. Never replaces a file."""
    path = user_path(path)
    if os.fspath(preset).endswith(".toml") and not user_path(preset).exists():
        raise InputError(f"There is no {preset} to start from. To write it: hpcsim init [PRESET] -o {preset}")
    text = commented(source.read_text(source.locate(preset)))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists already. Choose another name, or remove it.") from None
    return path


def commented(text: str) -> str:
    """The same study with a comment above each table, and its unused keys as comments inside."""
    study, tables = parse(text), source.tables(text)
    defaults = study.points[0].params
    unused = {
        "[model]": [
            f"# {key} = {json.dumps(value)}"
            for key, value in defaults.items()
            if key not in (*study.fixed, *study.swept)
        ],
        "[run]": [line for key, line in _OPTIONAL_RUN_KEYS.items() if key not in tables.get("run", {})],
    }
    lines: list[str] = []
    pending: list[str] = []  # comments for the end of the table that is being copied
    hints = dict(_HINTS)
    for line in [*text.rstrip("\n").split("\n"), ""]:
        if not line.strip():
            lines, pending = lines + pending, []
        if (table := line.partition("#")[0].strip()) in hints:
            lines += [*pending, hints.pop(table).format(kinds=", ".join(models.KINDS))]
            pending = unused.get(table, [])
        lines.append(line)
    return "\n".join(lines)
