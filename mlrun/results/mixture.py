"""What `learn` finds about telling active particles from passive ones."""

from __future__ import annotations

from typing import Literal

from mlrun.results.values import Numbers, Value, Where

SplitBy = Literal["runs", "particles"]


class OfSetting(Value):
    """Where a result lies on the map of force and active fraction."""

    setting: int
    f: float | None
    active_fraction: float
    variant: str
    """The other parameters, where they differ from most settings'."""


class NamedSetting(OfSetting):
    label: str


class SettingData(NamedSetting):
    """The runs that share all their parameters."""

    params: Where
    base_rate: float
    """The true share of active particles."""
    runs: int
    frames: int
    split: SplitBy
    drifting: int | None = None
    """How many runs fail the stationarity test."""
    energy_change: float | None = None
    """A particle's energy in the last third of a run less that in the first, averaged over the runs."""
    energy_change_error: float | None = None
    steady: bool | None = None
    """None if the runs cannot tell."""


class Scores(Value):
    """A classifier's record on balanced rows that it never saw."""

    accuracy: float
    error: float | None
    sensitivity: float
    specificity: float
    precision: float
    """At the true share of active particles."""
    rows: int


class SettingScores(Scores, OfSetting):
    """Scores at one setting."""


class Accuracy(SettingScores):
    features: str
    frames: int
    split: SplitBy
    model: str
    """Its folder under models/."""

    @property
    def described(self) -> str:
        """The feature set, with its window."""
        return f"{self.features}, {self.frames} frames" if self.frames > 1 else self.features


class Transfer(SettingScores):
    trained_on: NamedSetting


class Baseline(SettingScores):
    """The network's scores."""

    trees: float
    """The trees' accuracy on the same rows."""


class Gain(OfSetting):
    """A richer set's accuracy less that of the Voronoi features, on the same rows."""

    features: str
    gain: float
    error: float | None
    wins: bool


class Displacements(NamedSetting):
    """The mean squared displacement of each kind."""

    time: list[float]
    active: Numbers
    passive: Numbers


class Explanation(Value):
    """Something shown for one setting alone."""

    setting: int
    label: str


class Shap(Explanation):
    """Features by falling importance. `values` and `feature_values` have a list of particles for each."""

    features: list[str]
    importance: list[float]
    importance_error: Numbers | None = None
    values: list[Numbers]
    feature_values: list[Numbers]


class Cell(Value):
    """A Voronoi cell around a particle at the origin."""

    vertices: list[list[float]]
    centroid: list[float]
    neighbors: list[list[float]]
    offset: float


class TypicalCells(Explanation):
    active: list[Cell]
    passive: list[Cell]


class ScoredFrame(Explanation):
    box: list[float]
    x: list[float]
    y: list[float]
    probability: Numbers
    active: list[int]


class Mixture(Value):
    dim: int
    notes: list[str]
    settings: list[SettingData]
    accuracy: list[Accuracy]
    """Every setting and feature set; pseudo-static sets with their longest window."""
    pseudo_static: list[Accuracy]
    """Every window, starting from the single snapshot."""
    gains: list[Gain]
    transfer: list[Transfer]
    baseline: list[Baseline]
    msd: list[Displacements]
    shap: Shap | None
    cells: TypicalCells | None
    snapshot: ScoredFrame | None

    def setting(self, index: int) -> SettingData:
        """Settings with too little data are left out, so an index is not a position in `settings`."""
        return next(setting for setting in self.settings if setting.setting == index)


class Rates(Value):
    """What to expect of calling active the particles with a probability above 0.5."""

    false_positive_rate: float
    """The expected share of the passive particles that are called active."""
    sensitivity: float
    """The same for the active ones."""
    precision: float | None
    """The expected share of active particles among those called; None if none is."""


class Sample(Rates):
    """What `predict` finds for a run or a table as a whole."""

    name: str
    active_fraction: float | None
    """Estimated from the cells. None if the model has no simulated references."""
    interval: tuple[float, float] | None
    """Its 95% interval."""
    assumed: float
    """The active fraction that the probabilities assume."""
    noise: float | None
    """The estimated error of each coordinate, in diameters. It and the next two need a calibration."""
    missed: float | None
    strays: float | None
