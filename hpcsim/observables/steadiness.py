"""Whether a run's energy and order have stopped changing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hpcsim import structure
from hpcsim.observables.lags import check_run
from hpcsim.trajectory import Run

_FEWEST = 20  # frames
_RARITY = 1e-4  # of a change that counts as drift, in one comparison
_NEGLIGIBLE = {"psi6": 0.02, "energy": 2e-4}  # absolute; relative to the mean
_CHANGE_OF_PHASE = 0.3  # in psi6


@dataclass(frozen=True)
class Stationarity:
    verdict: Literal["steady", "drifting", "too short"]
    reason: str

    @property
    def drifting(self) -> bool:
        return self.verdict == "drifting"


def stationarity(run: Run, *, device: str = "auto") -> Stationarity:
    """Whether energy or psi6 differs between the ends of the run by more than its fluctuations explain.

    psi6 is computed, for up to 200 frames, if a 2D run has not stored it. "too short" also covers a run that
    has neither series. A state that outlasts the run, such as a crystal yet to melt, counts as steady.
    """
    check_run(run)
    series = {name: run.observable(name) for name in _NEGLIGIBLE if name in run.observables}
    if "psi6" not in series and run.dim == 2 and run.frames >= _FEWEST:
        frames = np.linspace(0, run.frames - 1, min(run.frames, 200)).astype(int)
        series["psi6"] = np.concatenate(
            [
                structure.psi6_order(
                    run.positions[some],
                    run.boxes[some],
                    periodic=run.periodic,
                    walls=run.walls,
                    device=device,
                    check=False,
                )
                for some in np.array_split(frames, min(len(frames), 1 + len(frames) * run.n // 10**6))
            ]
        )
    series = {name: values[np.isfinite(values)] for name, values in series.items()}
    series = {name: values for name, values in series.items() if len(values) >= _FEWEST}
    if not series:
        return Stationarity("too short", f"it takes the energy or psi6 of {_FEWEST} frames to tell")

    for name, values in series.items():
        tenth = len(values) // 10
        start, end = values[:tenth].mean(), values[-tenth:].mean()
        negligible = _NEGLIGIBLE[name] * (1 if name == "psi6" else abs(values.mean()))
        changed_phase = name == "psi6" and abs(end - start) > _CHANGE_OF_PHASE
        if changed_phase or _starts_apart(values, negligible) or _starts_apart(values[::-1], negligible):
            return Stationarity("drifting", f"{name} went from {start:.5g} to {end:.5g}")
    return Stationarity("steady", f"no drift in {' or '.join(series)}")


def _starts_apart(values: NDArray[np.float64], negligible: float) -> bool:
    """Whether the first tenth or third differs from the last half.

    The fluctuations are those of the last half about a straight line, so that a drift cannot pass for noise.
    Their correlation time sets the number of independent samples, and through it Student's threshold.
    """
    from scipy import special

    late = values[len(values) // 2 :]
    steps = np.arange(len(late))
    noise = late - np.polyval(np.polyfit(steps, late, 1), steps)
    time = _correlation_time(noise)
    freedom = max(len(late) / time / 3, 2.5)  # a third, because slow series hide much of their spread
    for early in (values[: len(values) // 10], values[: len(values) // 3]):
        error = noise.std(ddof=2) * np.sqrt(min(time / len(early), 1) + time / len(late))
        if abs(early.mean() - late.mean()) > max(negligible, -special.stdtrit(freedom, _RARITY / 2) * error):
            return True
    return False


def _correlation_time(noise: NDArray[np.float64]) -> float:
    """Frames per independent sample: 1 + 2 times the autocorrelation, summed until it turns negative."""
    covariance = np.fft.irfft(np.abs(np.fft.rfft(noise, 2 * len(noise))) ** 2)[: len(noise)]
    if not covariance[0] > 0:
        return 1.0
    return float(1 + 2 * covariance[1 : np.argmax(covariance < 0)].sum() / covariance[0])
