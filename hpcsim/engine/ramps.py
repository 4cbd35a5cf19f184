"""The constants that the kernels need at each stop of a ramp.

The steps between two stops take the parameters of their middle, which makes the staircase second-order
accurate. A frame is then measured with the parameters of its own moment, at a second stop of no steps.

A GPU passes stops far faster than Python builds models. So only a few dozen models are built for a ramp,
and polynomials through their constants give the rest, to about 1e-6. The result for a moment does not depend
on which other moments are asked for, so a run's bits do not depend on its launches.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hpcsim.engine.schedule import Period
from hpcsim.engine.tables import System
from hpcsim.engine.tuning import Lists, choose_lists
from hpcsim.models.interaction import Floats

Words = NDArray[np.float32]  # a row for each moment. A column that never changes may hold an integer's bits.

_NODES = np.linspace(0, 1, 5)  # of a quartic
_TOLERANCE = 2e-5  # of one quartic through a panel. Those through its halves are 32 times closer.
_NARROWEST = 2.0**-10  # of the ramp. What is not smooth even in such a panel is built model by model.


@dataclass(frozen=True)
class Moments:
    """A leg's part of a ramp."""

    lists: Lists
    rows: Words  # the kernels' `Run`, for each stop
    moves_lists: bool  # whether the box or a cutoff changes, so that lists must be rebuilt at each stop
    boxes: Floats | None  # for each frame, exactly as the kernels have them; None if the box stays
    temperatures: Floats  # for each frame


class Ramp:
    """`system_at` gives the system after a fraction of the period."""

    def __init__(self, period: Period, system_at: Callable[[float], System], skin: float | None) -> None:
        self._period, self._system_at = period, system_at
        first, last = system_at(0.0), system_at(1.0)
        self.system = max(first, last, key=lambda system: system.step_cost)
        self._moves_box = not np.array_equal(first.box, last.box)
        self._moves_cutoffs = not np.array_equal(first.interaction.cutoffs, last.interaction.cutoffs)
        widest = max(first, last, key=lambda system: system.interaction.range)
        tightest = replace(widest, box=np.minimum(first.box, last.box))
        self._lists = choose_lists(tightest, max(choose_lists(end, skin).skin for end in (first, last)))
        self._exact = functools.lru_cache(maxsize=2048)(self._build)
        self._is_smooth = functools.cache(self._quartic_fits)

    def moments(
        self, begin: int, stops: Sequence[tuple[int, bool]]
    ) -> tuple[list[tuple[int, bool]], Moments]:
        """The stops of a leg that begins at this step, with a second one at each frame."""
        doubled, middles = [], []
        for step, is_frame in stops:
            doubled.append((step, False))
            middles.append((begin + step) / 2)
            if is_frame:
                doubled.append((step, True))
                middles.append(step)
            begin = step
        fractions = (np.array(middles) - self._period.begin) / self._period.steps
        words = self._within(0.0, 1.0, fractions, smooth=False)
        frames = words[[is_frame for _, is_frame in doubled]]
        row_begins = 1 + self.system.dim
        return doubled, Moments(
            self._lists,
            rows=words[:, row_begins:],
            moves_lists=self._moves_box or self._moves_cutoffs,
            boxes=frames[:, 1:row_begins].astype(float) if self._moves_box else None,
            temperatures=frames[:, 0].astype(float),
        )

    def _build(self, fraction: float) -> Words:
        """The temperature, the box, and then the kernels' `Run`."""
        system = self._system_at(fraction)
        row = np.frombuffer(system.row(self._lists.skin, self._lists.cells), np.float32)
        return np.concatenate([np.array([system.temperature, *system.box], np.float32), row])

    def _within(self, low: float, width: float, fractions: Floats, smooth: bool) -> Words:
        """For increasing fractions in one panel, which is halved until a quartic fits."""
        if smooth:
            return _quartic(self._nodes(low, width), (fractions - low) / width)
        if width <= _NARROWEST:
            return np.array([self._exact(fraction) for fraction in fractions.tolist()])
        smooth, half = self._is_smooth(low, width), width / 2
        split = np.searchsorted(fractions, low + half)
        halves = (low, fractions[:split]), (low + half, fractions[split:])
        return np.concatenate(
            [self._within(start, half, part, smooth) for start, part in halves if len(part)]
        )

    def _nodes(self, low: float, width: float, places: Floats = _NODES) -> Words:
        return np.array([self._exact(fraction) for fraction in (low + width * places).tolist()])

    def _quartic_fits(self, low: float, width: float) -> bool:
        between = (_NODES[:-1] + _NODES[1:]) / 2
        exact, fitted = self._nodes(low, width, between), _quartic(self._nodes(low, width), between)
        differ = (exact.view(np.uint32) != fitted.view(np.uint32)).any(axis=0)
        exact, fitted = exact[:, differ], fitted[:, differ]
        return bool((np.abs(fitted - exact) <= _TOLERANCE * np.abs(exact).max(axis=0)).all())


def _quartic(nodes: Words, places: Floats) -> Words:
    """Lagrange's formula, term by term: a matrix product could round differently for another shape."""
    changing = (nodes.view(np.uint32) != nodes[0].view(np.uint32)).any(axis=0)
    total = np.zeros((len(places), changing.sum()))
    for node, values in zip(_NODES, nodes[:, changing], strict=True):
        others = _NODES[node != _NODES]
        total += np.prod((places[:, None] - others) / (node - others), axis=1)[:, None] * values
    words = np.tile(nodes[0], (len(places), 1))
    words[:, changing] = total
    return words
