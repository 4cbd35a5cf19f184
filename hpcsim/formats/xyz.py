"""XYZ and extended XYZ.

chemfiles drops a plain comment line, where LAMMPS puts the timestep, and hands over species and extra
columns one atom at a time. So the comment is read by us and the rest by NumPy.
"""

import re
from typing import IO

import numpy as np

from hpcsim.formats import comment, text
from hpcsim.formats.frame import FormatProblem, Frame

_POSITIONS, _IMAGES, _HEADINGS, _UNWRAPPED = (
    [f"{name}{k}" for k in range(3)] for name in ("pos", "image", "heading", "unwrapped")
)
_TRUTH = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}
_VECTORS = {"pos": "pos", "position": "pos", "position_unfolded": "unwrapped", "vel": "v", "velocity": "v"}
_SCALARS = {
    "name": "species",
    **dict(zip(["x", "y", "z", "imx", "imy", "imz"], _POSITIONS + _IMAGES, strict=True)),
}


class XyzSource(text.TextSource):
    """Rows are taken to be the same particles in every frame, unless there is an ``id`` column."""

    def header(self, file: IO[bytes]) -> text.FrameHeader | None:
        line = text.first_line(file)
        if not line:
            return None
        n = text.whole_number(line, "the particle count on its first line", 1, text.MOST_PARTICLES)
        return comment.header(n, text.next_line(file))

    def frame(self, header: text.FrameHeader, lines: list[bytes]) -> Frame:
        items = header.items
        box, origin = (None if part is None else np.array(part) for part in header.box or (None, None))
        width = len(lines[0].split())
        if "properties" in items:
            names = _names(items["properties"], width)
        else:
            names = _listed_names(items.get("columns", ""), width, 3 if box is None or box[2] else 2)
        numeric = ["id", *text.SIZES, *_POSITIONS, *_IMAGES, *_HEADINGS, *_UNWRAPPED]
        table = text.by_id(text.columns(lines, names, numeric, ["species", "type", "active"]))
        dim = 3 if table.keys() & {"pos2", "unwrapped2"} else 2
        positions, images = text.vectors(table, _UNWRAPPED, dim), text.vectors(table, _IMAGES, dim)
        if positions is None:
            positions = text.vectors(table, _POSITIONS, dim)
        else:
            images = np.zeros_like(positions)
        if positions is None:
            raise FormatProblem("its lines should read 'species x y z', or its Properties include pos:R:3")
        periodic = _truths(items.get("pbc", "T T T").split(), "pbc")
        if len(periodic) != 3:
            raise FormatProblem(f"pbc should be three flags, but is {items['pbc']!r}")
        walls = items.get("walls", "")
        return Frame(
            positions=positions,
            box=box,
            origin=origin,
            periodic=tuple(periodic),
            walls=walls if set(walls) <= set("xyz") else "",  # "walls: yes" is free text, and names no axis
            images=images,
            headings=text.vectors(table, _HEADINGS, dim),
            species=table.get("species", table.get("type")),
            active=np.array(_truths(table["active"].tolist(), "active")) if "active" in table else None,
            diameters=text.diameters(table),
            ids=table.get("id"),
            tracked=items.get("tracked") != "F",
            params={
                key.removeprefix(comment.PARAMETER_PREFIX): float(text.numbers(value, key, 1)[0])
                for key, value in items.items()
                if key.startswith(comment.PARAMETER_PREFIX)
            },
        )


def _listed_names(columns: str, width: int, dim: int) -> list[str]:
    """A name for each field, from the `columns` of atooms and RUMD; without them, species and position."""
    listed = columns.lower().split()
    if not {"name", "species", "type"} & set(listed):
        listed = ["species" if name == "id" else name for name in listed]  # as atooms used to call it
    names = []
    for name in listed:
        names += (
            [f"{_VECTORS[name]}{k}" for k in range(dim)] if name in _VECTORS else [_SCALARS.get(name, name)]
        )
    if not {"pos1", "unwrapped1"} & set(names):
        names = ["species", *_POSITIONS[: 2 if (dim, width) == (2, 3) else 3]]
        if width < len(names):
            # "1 2.5 3.5" may be a species with x and y, or x, y and z.
            raise FormatProblem(f"its lines should read 'species x y z', but the first has {width} field(s)")
    return [*names, *(f"extra{k}" for k in range(width - len(names)))]


def _names(properties: str, width: int) -> list[str]:
    """A name for each field, from ``name:type:count`` triples; a vector's fields are numbered."""
    if not re.fullmatch(r"([^:]+:[SRIL]:[0-9]{1,4}:)+", properties + ":"):
        raise FormatProblem(f"Properties should be like species:S:1:pos:R:3, but is {properties[:80]!r}")
    parts = properties.lower().split(":")
    counts = [int(count) for count in parts[2::3]]
    if sum(counts) != width:
        raise FormatProblem(f"its Properties name {sum(counts)} fields, but its first line has {width}")
    return [
        name if count == 1 else f"{name}{k}"
        for name, count in zip(parts[::3], counts, strict=True)
        for k in range(count)
    ]


def _truths(words: list[str], what: str) -> list[bool]:
    try:
        return [_TRUTH[word.lower()] for word in words]
    except KeyError as error:
        raise FormatProblem(f"{what} should be T or F, but has {error.args[0]!r}") from None
