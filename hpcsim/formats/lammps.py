"""LAMMPS text dumps (``dump atom`` and ``dump custom``).

chemfiles reads these too, but drops the box's origin, the boundary styles and the atom ids, which decide
whether a file can be wrapped, unwrapped and followed. So the header is read here and the rest by NumPy.
"""

import functools
import statistics
from decimal import Decimal
from typing import IO

import numpy as np

from hpcsim.formats import text
from hpcsim.formats.frame import FormatProblem, Frame, tilted
from hpcsim.formats.geometry import is_flat

_WRAPPED, _SCALED = ("x", "y", "z"), ("xs", "ys", "zs")
_UNWRAPPED, _SCALED_UNWRAPPED = ("xu", "yu", "zu"), ("xsu", "ysu", "zsu")
_IMAGES, _HEADINGS = ("ix", "iy", "iz"), ("mux", "muy", "muz")
_ACTIVE = ("active", "i_active", "d_active", "v_active")
_STYLES = (_WRAPPED, _UNWRAPPED, _SCALED, _SCALED_UNWRAPPED)
_NUMERIC = ("id", *text.SIZES, *_ACTIVE, *_IMAGES, *_HEADINGS, *(name for style in _STYLES for name in style))
_ONE_LINE_ITEMS = ("TIMESTEP", "TIME", "UNITS", "NUMBER OF ATOMS")


class LammpsSource(text.TextSource):
    """A dump whose columns may differ from frame to frame, and whose rows come in any order."""

    def header(self, file: IO[bytes]) -> text.FrameHeader | None:
        line = text.first_line(file)
        if not line:
            return None
        items: dict[str, str] = {}
        while not line.startswith("ITEM: ATOMS"):
            name = line.removeprefix("ITEM: ")
            if line.startswith("ITEM: BOX BOUNDS"):
                items["boundary"] = name.removeprefix("BOX BOUNDS")
                items["BOX BOUNDS"] = " ".join(text.next_line(file) for _ in range(3))
            elif name in _ONE_LINE_ITEMS:
                items[name] = text.next_line(file)
            elif not line:
                raise FormatProblem("it is cut short in its header")
            else:
                raise FormatProblem(f"expected an ITEM of a LAMMPS atom dump, but found {line[:80]!r}")
            line = text.first_line(file)
        items["columns"] = line.removeprefix("ITEM: ATOMS")
        for name in ("TIMESTEP", "NUMBER OF ATOMS", "BOX BOUNDS"):
            if name not in items:
                raise FormatProblem(f"its header has no 'ITEM: {name}'")
        return text.FrameHeader(
            n=text.whole_number(items["NUMBER OF ATOMS"], "the number of atoms", 1, text.MOST_PARTICLES),
            step=text.whole_number(items["TIMESTEP"], "the timestep"),
            time=text.numbers(items["TIME"], "the time", 1)[0] if "TIME" in items else None,
            box=_box(items["boundary"], items["BOX BOUNDS"]),
            items=items,
        )

    def frame(self, header: text.FrameHeader, lines: list[bytes]) -> Frame:
        assert header.box is not None
        box, origin = np.array(header.box)
        periodic = _periodic(header.items["boundary"])
        names = header.items["columns"].split()
        dim = 3 if any(style[2] in names for style in _STYLES) else 2
        styles = [style for style in _STYLES if set(style[:dim]) <= set(names)]
        if not styles:
            raise FormatProblem(
                f"its columns ({' '.join(names)}) hold no full set of x, xs, xu or xsu coordinates; "
                "dump id type xu yu zu"
            )
        if not lines[-1].endswith(b"\n") and _ends_in_mid_number(lines):
            raise FormatProblem("it is cut short: its last line has no end")
        species = "type" if "type" in names else "element"
        table = text.by_id(text.columns(lines, names, _NUMERIC, [species]))

        def coordinates(style: tuple[str, ...]) -> np.ndarray:
            values = np.stack([table[name] for name in style[:dim]], axis=1)
            return origin[:dim] + values * box[:dim] if style in (_SCALED, _SCALED_UNWRAPPED) else values

        # Far from the box, six digits of xu are too few for structure, but enough to count the boxes crossed.
        finest = (
            styles[0] if len(styles) == 1 else min(styles, key=lambda s: _resolution(lines, names, s, box))
        )
        unwrapped = [style for style in styles if style in (_UNWRAPPED, _SCALED_UNWRAPPED)]
        positions = coordinates(finest)
        images: np.ndarray | None
        if finest in unwrapped:
            images = np.zeros(positions.shape, np.int8)
        elif unwrapped:
            images = np.rint((coordinates(unwrapped[0]) - positions) / np.where(box > 0, box, 1)[:dim])
        else:
            images = _padded(table, _IMAGES, positions)
        return Frame(
            positions=positions,
            box=box,
            origin=origin,
            periodic=periodic,
            images=images,
            headings=_padded(table, _HEADINGS, positions),
            species=table.get(species),
            active=next((table[name] != 0 for name in _ACTIVE if name in table), None),
            diameters=text.diameters(table),
            ids=table.get("id"),
            tracked="id" in table,
        )


def _resolution(lines: list[bytes], names: list[str], style: tuple[str, ...], box: np.ndarray) -> float:
    """The length that the last printed digit of x typically stands for."""
    column = names.index(style[0])
    printed = [Decimal(line.decode().split()[column]) for line in lines[:: 1 + len(lines) // 32]]
    digit = statistics.median(float(x.as_tuple().exponent) if x.is_finite() else 0 for x in printed)
    return 10 ** min(digit, 30) * (box[0] if style in (_SCALED, _SCALED_UNWRAPPED) else 1)


def _ends_in_mid_number(lines: list[bytes]) -> bool:
    """An editor may drop the last line's end. A writer that is stopped leaves a stump of the last field."""
    *others, last = (b"".join(line.split()[-1:]) for line in lines)
    return not last[-1:].isalnum() or (len(others) >= 8 and len(last) + 2 <= min(map(len, others)))


def _padded(table: dict[str, np.ndarray], names: tuple[str, ...], positions: np.ndarray) -> np.ndarray | None:
    """A vector per particle; a plane's dump may have a z column and yet no iz or muz."""
    if names[0] in table and names[2] not in table and is_flat(positions):
        table = table | {names[2]: np.zeros(len(positions))}
    return text.vectors(table, names, positions.shape[1])


@functools.lru_cache(maxsize=1)
def _box(boundary: str, bounds: str) -> text.Box:
    if "abc" in boundary.split():
        raise tilted("the dump has general edge vectors")
    rows = text.numbers(bounds, "the box bounds", 9 if "xy" in boundary.split() else 6).reshape(3, -1)
    if rows[:, 2:].any():
        raise tilted(f"xy, xz, yz = {rows[:, 2].tolist()}")
    return text.Box(tuple(rows[:, 1] - rows[:, 0]), tuple(rows[:, 0]))


@functools.lru_cache(maxsize=1)
def _periodic(boundary: str) -> tuple[bool, ...]:
    words = [word for word in boundary.split() if word not in ("xy", "xz", "yz")]
    if len(words) not in (0, 3) or any(word != "pp" and set(word) - set("fsm") for word in words):
        raise FormatProblem(f"the boundary styles should be like 'pp pp ff', but are {' '.join(words)!r}")
    return tuple(word == "pp" for word in words or ["pp"] * 3)
