"""What a particle's colour can say."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, to_rgba_array
from matplotlib.lines import Line2D

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.observables.statics import local_radius
from hpcsim.schema import suggest
from hpcsim.trajectory import Run
from hpcsim.views.names import quantity
from hpcsim.views.style import (
    BLUE,
    GREEN,
    NO_VALUE,
    ORANGE,
    PALE,
    PALETTE,
    PINK,
    PROBABILITY,
    RED,
    SKY,
    WHEEL,
    colour_scale,
)

_FCC_Q6 = 0.5745


@dataclass(frozen=True)
class Colouring:
    """A number for each particle of a frame, and the colours that stand for it. NaN is left white.

    `values(run, frame)` gives the numbers. They lie on a scale `cmap` between `limits`, which by default
    are those of the frames drawn; or they count from 0 through `classes`, each a name and a colour.
    """

    label: str
    values: Callable[[Run, int], np.ndarray]
    limits: tuple[float, float] | None = None
    cmap: str | Colormap = "viridis"
    ticks: dict[float, str] = field(default_factory=dict)
    classes: Sequence[tuple[str, str]] = ()

    def of(self, run: Run, frame: int) -> np.ndarray:
        values = np.asarray(self.values(run, frame))
        if values.shape != (run.n,) or values.dtype.kind not in "biuf":
            raise InputError(
                f"A colour needs one real number for each of the {run.n:,} particles of {run.name}, "
                f"not an array of {values.dtype} with the shape {values.shape}."
            )
        if self.classes and ((values < 0) | (values >= len(self.classes))).any():
            raise InputError(
                f"A colour with {len(self.classes)} classes needs numbers from 0 to {len(self.classes) - 1}, "
                f"or NaN. Those of {run.name} go from {np.nanmin(values)} to {np.nanmax(values)}."
            )
        return values.astype(np.float32)

    def fitted(self, frames: Iterable[np.ndarray]) -> "Colouring":
        """With limits that take in the values of these frames, unless it has limits already."""
        if self.limits or self.classes:
            return self
        finite = (values[np.isfinite(values)] for values in frames)
        ends = [float(end) for values in finite if len(values) for end in (values.min(), values.max())]
        low, high = min(ends, default=0), max(ends, default=1)
        return replace(self, limits=(low, high) if low < high else (low - 0.5, high + 0.5))

    @property
    def scale(self) -> ScalarMappable:
        return colour_scale(self.limits or (0, 1), self.cmap)

    @property
    def handles(self) -> list[Line2D]:
        """For a legend of the classes."""
        return [
            Line2D([], [], marker="o", ms=5, ls="", c=colour, label=name) for name, colour in self.classes
        ]

    def rgba(self, values: np.ndarray) -> np.ndarray:
        """(N, 4) bytes."""
        if not self.classes:
            return self.scale.to_rgba(np.ma.masked_invalid(values), bytes=True)
        table = to_rgba_array([*(colour for _, colour in self.classes), NO_VALUE])
        return np.rint(255 * table).astype(np.uint8)[np.nan_to_num(values, nan=-1).astype(int)]


def probability(what: str, values: Callable[[Run, int], np.ndarray]) -> Colouring:
    return Colouring(f"probability of being {what}", values, (0, 1), PROBABILITY)


def _measured(measure: Callable[..., Any], run: Run, frame: int, **settings: Any) -> Any:
    where = {"periodic": run.periodic, "walls": run.walls, "device": "cpu"}
    return measure(run.positions[frame], run.boxes[frame], **where, **settings)


def _need_plane(run: Run, name: str) -> None:
    if run.dim != 2:
        raise InputError(f"Colouring by {name} is for 2D, and {run.name} is in 3D. Try order.")


def _species(run: Run) -> Colouring:
    names = getattr(run, "type_names", None) or [chr(ord("A") + k) for k in range(run.types.max() + 1)]
    if len(names) > len(PALETTE):
        return Colouring("species", lambda run, _: run.types, (0, len(names) - 1), "turbo")
    colours = (SKY, ORANGE, GREEN, PINK, BLUE, RED)
    return Colouring("species", lambda run, _: run.types, classes=list(zip(names, colours, strict=False)))


def _activity(run: Run) -> Colouring:
    if run.active is None:
        raise InputError(f"{run.name} does not say which particles are active. Import it with --active.")
    classes = [("passive", PALE), ("active", RED)]
    return Colouring("", lambda run, _: np.asarray(run.active), classes=classes)


def _heading(run: Run) -> Colouring:
    if run.headings is None:
        raise InputError(f"{run.name} holds no headings. A study stores them with headings = true in [run].")

    def angles(run: Run, frame: int) -> np.ndarray:
        assert run.headings is not None
        x, y = run.headings[frame].T[:2]
        return np.where(True if run.active is None else run.active, np.degrees(np.arctan2(y, x)), np.nan)

    label = "heading" if run.dim == 2 else "heading in the xy plane"
    return Colouring(label, angles, (-180, 180), WHEEL, {-180: "−x", -90: "−y", 0: "+x", 90: "+y", 180: "−x"})


def _order(run: Run) -> Colouring:
    if run.dim == 2:
        return Colouring("sixfold order |q₆|", lambda *at: np.abs(_measured(structure.psi6, *at)), (0, 1))
    return Colouring(
        quantity("steinhardt_q6_averaged", short=True),
        lambda *at: _measured(structure.steinhardt, *at).q6_averaged,
        (0, _FCC_Q6),
    )


def _orientation(run: Run) -> Colouring:
    _need_plane(run, "orientation")

    def angles(run: Run, frame: int) -> np.ndarray:
        return np.degrees(np.angle(_measured(structure.psi6, run, frame))) / 6

    ticks = {float(angle): f"{angle}°".replace("-", "−") for angle in range(-30, 31, 15)}
    return Colouring("orientation of bonds", angles, (-30, 30), WHEEL, ticks)


def _defects(run: Run) -> Colouring:
    _need_plane(run, "defects")

    def kinds(run: Run, frame: int) -> np.ndarray:
        charge, kind = _measured(structure.defects, run, frame)
        return np.where(kind < 0, np.nan, np.sign(charge) + 1)

    return Colouring("neighbours", kinds, classes=[("≤ 5", BLUE), ("6", PALE), ("≥ 7", RED)])


def _density(run: Run) -> Colouring:
    radius_of = functools.cache(local_radius)  # It reads the first frame, which may rewind a file.

    def densities(run: Run, frame: int) -> np.ndarray:
        return _measured(structure.local_density, run, frame, radius=radius_of(run))

    return Colouring("local density", densities)


COLOURINGS: dict[str, Callable[[Run], Colouring]] = {
    "species": _species,
    "activity": _activity,
    "heading": _heading,
    "order": _order,
    "orientation": _orientation,
    "defects": _defects,
    "density": _density,
}
Colour = str | np.ndarray | Callable[[Run, int], np.ndarray] | Colouring


def colouring_of(run: Run, color: Colour) -> Colouring:
    """From a name, a number for each particle, or a function of a run and a frame that gives those."""
    if isinstance(color, Colouring):
        return color
    if isinstance(color, str):
        if color not in COLOURINGS:
            raise InputError(f"There is no colouring {color!r}: {suggest(color, COLOURINGS)}")
        return COLOURINGS[color](run)
    if callable(color):
        name = getattr(color, "__name__", "")
        return Colouring(name.replace("_", " ") if name.isidentifier() else "", color)
    return Colouring("", lambda *_: color)
