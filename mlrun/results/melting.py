"""The "melting" part of results.json: the transitions of a data set's sweeps, and what was learnt of them."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import ConfigDict

from hpcsim.study.melting import IMAGES, input_of
from mlrun.results.maps import Map
from mlrun.results.values import Numbers, OfSweep, Value

Answer = Literal["found", "none", "undecided"]
Starts = Literal["unchecked", "agree", "disagree", "half"]


class Published(Value):
    value: float
    error: float | None
    method: str


class Transition(OfSweep):
    along: str
    value: float
    low: float  # with `high`, a 95% interval
    high: float
    converged: bool
    changes: list[str]  # The first of these measures places it.
    starts: Starts = "unchecked"  # whether other starts agree; or "half", if that start had to decide
    hysteresis: float | None = None  # then, where the first start put it
    grazing: bool = False  # whether a map's line runs along this sweep, so that others refine it

    @property
    def error(self) -> float:
        """The longer side of the interval."""
        return max(self.high - self.value, self.value - self.low)


class MeasureCurve(OfSweep):
    """A mean over runs at each point, with its standard error."""

    points: list[float]
    values: Numbers
    errors: Numbers


class Verdict(OfSweep):
    """What the order of a sweep shows."""

    along: str | None = None  # None: that of the results
    answer: Answer
    summary: str
    advice: str
    suggest: list[float]  # the points that the advice asks for
    order: dict[str, MeasureCurve]
    paper: Published | None


class HeldOut(Value):
    name: str
    accuracy: Numbers
    value: float | None = None


class Confusion(OfSweep):
    """The W of a sweep. Its parameters and its `value` also stand under their own names, if free."""

    model_config = ConfigDict(extra="allow")

    value: float | None
    error: float | None
    converged: bool
    summary: str
    weaker: list[float] = []
    points: list[float]
    splits: list[float]
    accuracy: list[float]
    baseline: list[float]
    folds: list[HeldOut]
    held_out: str
    test_frames: int
    drifting: list[str]
    drift: dict[str, str] = {}
    suggest: list[float]
    paper: Published | None
    seen: bool = True
    network: dict[str, Any]


class CriterionCurve(OfSweep):
    value: float | None
    error: float | None
    seen: bool
    points: list[float]
    confidence_low: Numbers
    confidence_high: Numbers
    crossings: list[float]
    paper: Published | None


class Criterion(Value):
    model: str | None
    frames: int
    network: dict[str, Any] = {}
    curves: list[CriterionCurve]


class Crossing(OfSweep):
    seen: bool
    value: float | None
    crossings: list[float]
    status: Literal["ok", "missing", "repeated"]


class Threshold(Value):
    threshold: float
    score: float | None
    transitions: list[Crossing]
    range: list[float] | None = None  # of the thresholds that tie for the best score


class Evaluation(Value):
    """An empirical criterion, scored at every threshold."""

    name: str
    label: str
    log: bool
    thresholds: list[float]
    scores: list[float]
    best: Threshold | None
    curves: list[MeasureCurve]
    conventional: Threshold | None = None
    paper_threshold: float | None = None


class ProbePeak(Value):
    value: float
    error: float


class Probe(OfSweep):
    resolution: float
    centres: list[float]
    accuracy: Numbers
    folds: list[HeldOut]
    transitions: list[ProbePeak]
    summary: str


class Size(Value):
    n: float
    value: float | None
    error: float | None
    index: int  # in `confusion`


class SizeFamily(OfSweep):
    sizes: list[Size]
    consistent: bool


class Snapshot(OfSweep):
    value: float
    phase: str | None
    box: list[float]
    x: list[float]
    y: list[float]
    psi6: Numbers


class FeatureMap(OfSweep):
    value: float
    layer: int
    image: list[list[int]]


class StaticStructure(OfSweep):
    value: float
    r: Numbers
    g: Numbers
    k: Numbers
    s: Numbers
    density: Numbers
    density_pdf: Numbers


class PublishedPoint(Value):
    f: float
    gamma: float
    error: float | None
    method: str


class PublishedLine(Value):
    citation: str
    points: list[PublishedPoint]


class Refinement(Value):
    """What a study with a tolerance has taken so far."""

    tolerance: float
    rounds: int
    runs: int
    particle_steps: int
    finished: bool  # False if a budget or a signal stopped it


class Melting(Value):
    along: str
    across: str | None  # the phase diagram's other axis
    phases: list[str]
    device: str = ""
    settings: dict[str, Any]
    notes: list[str]
    method: list[str] = []
    transitions: list[Transition] = []  # Format 1 has neither these nor `sweeps`.
    sweeps: list[Verdict] = []
    maps: list[Map] = []
    refinement: Refinement | None = None
    confusion: list[Confusion]
    criterion: Criterion | None
    evaluation: list[Evaluation]
    ceiling: float | None
    probe: list[Probe]
    finite_size: list[SizeFamily]
    snapshots: list[Snapshot]
    feature_maps: list[FeatureMap]
    structure: list[StaticStructure]
    paper: PublishedLine | None

    @property
    def network_input(self) -> str:
        return input_of(self.settings.get("network", ""))

    @property
    def reads_images(self) -> bool:
        return self.network_input == IMAGES

    def transitions_of(self, sweep: OfSweep) -> list[Transition]:
        return [transition for transition in self.transitions if transition.label == sweep.label]

    def is_converged(self, sweep: OfSweep) -> bool:
        """Whatever is read from a sweep's runs shares confusion's doubts."""
        return all(entry.converged for entry in self.confusion if entry.label == sweep.label)
