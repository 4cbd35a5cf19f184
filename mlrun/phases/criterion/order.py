"""The criterion on invariants. A small network judges each particle, and their mean judges the frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from hpcsim.measuring.cache import Arrays
from hpcsim.structure import INVARIANTS
from hpcsim.trajectory import Run
from mlrun.phases.criterion.saved import Answers, Card, undamaged
from mlrun.representations import invariants
from mlrun.representations.invariants import Description
from mlrun.results.values import Value

# Averages over many particles. A camera's noise moves them little, and they hold in a small field.
READS = ("q4_medium", "q4_long", "q6_medium", "q6_long", "density_medium", "layers_near")
_ROWS_AT_ONCE = 2048  # whose layers stay in a core's cache
_FEWEST_PARTICLES = 12  # clear of the edge
_MARGIN = 0.1  # A mean may leave its training range by this, or by the range's own width if that is more.
_OPEN_FILLING = 0.2  # what the rim of a small field may take off the filling besides
_VOTERS = ("q4_own", "q4_long", "q6_own", "q6_long", "layers_near", "defect")
_TELLING = 0.15  # the difference between the phases that gives a voter its vote
_DISCORD = 0.9  # the spread of the votes, from 0 for one phase to 1 for the other, that shows a third one


class OrderDomain(Value):
    """What the criterion remembers of its training data. Tables are by the invariant's name."""

    dim: int
    least: dict[str, float]  # of the frames' means
    most: dict[str, float]
    phases: list[dict[str, float]]  # each phase's mean
    inputs: dict[str, list[float]]  # the least, the greatest, the centre and the spread of single particles

    @classmethod
    def of(cls, dim: int, described: Sequence[Description], high: np.ndarray) -> OrderDomain:
        def by_name(values: np.ndarray) -> dict[str, float]:
            return dict(zip(INVARIANTS, values, strict=True))

        means = np.concatenate([each.means for each in described])
        upper = np.repeat(high, [len(each.means) for each in described])
        phases = [by_name(means[side].mean(axis=0)) for side in (~upper, upper)]
        demixes = abs(phases[1]["unlike"] - phases[0]["unlike"]) > _MARGIN
        names = [*READS, "unlike"] if demixes else READS
        values = invariants.sampled_rows(described)[0][:, invariants.columns(*names)]
        inputs = np.array([values.min(axis=0), values.max(axis=0), *invariants.standard_scale(values)])
        return cls(
            dim=dim,
            least=by_name(means.min(axis=0)),
            most=by_name(means.max(axis=0)),
            phases=phases,
            inputs=dict(zip(names, inputs.T, strict=True)),
        )

    def standardise(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, held within their training range; and which particles lie far outside it."""
        least, most, centre, spread = np.array(list(self.inputs.values()), np.float32).T
        values = table[..., invariants.columns(*self.inputs)]
        held = np.clip(values, least, most)
        far_outside = np.abs(values - held) > np.maximum(most - least, _MARGIN)
        return (held - centre) / spread, far_outside.any(axis=-1)

    def objection(self, means: np.ndarray, known: int, periodic: bool) -> str | None:
        """Why a frame with these `frame_means` is unlike the training data, if it is."""
        if known < _FEWEST_PARTICLES:
            return f"under {_FEWEST_PARTICLES} particles are clear of the edge"
        mean, (low, high) = dict(zip(INVARIANTS, means, strict=True)), self.phases
        separates = abs(high["density_medium"] - low["density_medium"]) > _MARGIN
        for name in (*self.inputs, "filling"):
            least, most = self.least[name], self.most[name]
            margin = max(_MARGIN, most - least) + (_OPEN_FILLING if name == "filling" and not periodic else 0)
            # Where the dense phase is the ordered one, order alone would make a uniform crystal "separated".
            lowest = least / 2 if separates and name == "density_medium" else least - margin
            if not lowest <= mean[name] <= most + margin:
                return (
                    f"its mean {name} is {mean[name]:.2f}, and in training it was {least:.2f} to {most:.2f}"
                )
        votes = {
            name: np.clip((mean[name] - low[name]) / (high[name] - low[name]), 0, 1)
            for name in _VOTERS
            if abs(high[name] - low[name]) > _TELLING
        }
        if votes and np.ptp(list(votes.values())) > _DISCORD:
            one, other = min(votes, key=votes.__getitem__), max(votes, key=votes.__getitem__)
            return f"its {one} is that of one phase, and its {other} that of the other"
        return None


def particle_probability(weights: Arrays, inputs: np.ndarray) -> np.ndarray:
    """The network, in NumPy, so that applying it needs no torch."""
    layers = sorted(int(name.removesuffix(".bias")) for name in weights if name.endswith(".bias"))

    def logits(values: np.ndarray) -> np.ndarray:
        for layer in layers:
            values = values @ weights[f"{layer}.weight"].T
            values += weights[f"{layer}.bias"]
            if layer != layers[-1]:
                np.maximum(values, 0, out=values)
        return values

    rows = inputs.reshape(-1, inputs.shape[-1])
    parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return scipy.special.expit(np.concatenate([logits(part) for part in parts])).reshape(inputs.shape[:-1])


def frame_probability(weights: Arrays, mean: np.ndarray) -> np.ndarray:
    """From the mean probability of each frame's particles."""
    slope, offset = weights["frame"]
    return scipy.special.expit(slope * (mean - 0.5) + offset)


def calibrate(mean: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The slope and the offset of `frame_probability` that fit these frames. A ridge keeps them finite."""

    def loss(line: np.ndarray) -> float:
        logits = np.where(high, 1, -1) * (line[0] * (mean - 0.5) + line[1])
        return float(-scipy.special.log_expit(logits).mean() + 1e-5 * line @ line)

    return scipy.optimize.minimize(loss, [10.0, 0.0]).x


@dataclass(frozen=True)
class OrderCriterion:
    card: Card
    domain: OrderDomain
    weights: Arrays
    device: str

    @classmethod
    def of(cls, card: Card, weights: Arrays, device: str) -> OrderCriterion:
        with undamaged():
            return cls(card, OrderDomain(**card.domain), weights, device)

    def answer(self, run: Run, frames: np.ndarray) -> Iterator[Answers]:
        for table in invariants.tables(run, frames, self.device):
            problems = [
                self.domain.objection(means, known, bool(run.periodic_axes.all()))
                for means, known in zip(*invariants.frame_means(table), strict=True)
            ]
            if run.dim != self.domain.dim:
                problems = [f"the criterion was trained on {self.domain.dim}D frames"] * len(table)
            inputs, strange = self.domain.standardise(table)
            particles = particle_probability(self.weights, inputs)
            particles[strange | np.array([problem is not None for problem in problems])[:, None]] = np.nan
            mean = np.ma.masked_invalid(particles).mean(axis=1).filled(np.nan)
            yield Answers(frame_probability(self.weights, mean), problems, particles, np.isnan(table[..., 0]))
