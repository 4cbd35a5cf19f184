"""What `hpcsim measure` costs, and how often its error bars are right.

scaling   CPU time and peak memory of `hpcsim.measure` on a data set, and on one with ten times the frames
coverage  how often one error to either side holds the exact value; it should be 68%
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal

import hpcsim
from benchmarks import common
from hpcsim.observables.settling import Excerpt
from hpcsim.trajectory import ArrayRun, Run

Rows = list[dict[str, Any]]
_SEED = 61
_SETS = {
    "stored": ["energy", "pressure", "psi6"],
    "each frame": ["defects", "g6"],
    "displacements": ["diffusion", "relaxation_time"],
}
_OF_LIQUIDS = ["energy", "psi6", "diffusion", "lindemann", "relaxation_time", "psi6_susceptibility", "chi4"]


def _liquid(folder: Path, n: int, gamma: float, **run: float) -> Path:
    settings = "\n".join(f"{name} = {value}" for name, value in run.items())
    text = f'seed = {_SEED}\n[model]\nkind = "yukawa"\nn = {n}\ngamma = {gamma}\nf = 4\n[run]\n{settings}'
    hpcsim.simulate(hpcsim.study.parse(text), folder, quiet=True)
    return folder


def cost(folder: str, names: Sequence[str]) -> None:
    """In a process of its own, so that the peak memory is this call's. The first call loads the kernels."""
    hpcsim.measure(Excerpt(hpcsim.Dataset(folder)[0], 0, 24), names)
    seconds = [
        common.best_time(lambda: hpcsim.measure(folder, names), 1, time.process_time) for _ in range(2)
    ]
    print(json.dumps({"seconds": seconds[0], "again": seconds[1], "peak MiB": common.peak_memory_mib()}))


def scaling(folder: Path, quick: bool) -> Rows:
    rows = []
    for frames in (50, 500) if quick else (1000, 10_000):
        data = _liquid(
            folder / f"frames-{frames}",
            1936,
            250,
            replicas=1,
            equilibrate=1,
            frames=frames,
            frame_interval=0.002,
        )
        for kind, names in _SETS.items():
            script = f"from benchmarks.measuring import cost; cost({str(data)!r}, {names!r})"
            done = subprocess.run(
                [sys.executable, "-c", script], cwd=common.ROOT, capture_output=True, check=True
            )
            rows.append({"observables": kind, "frames": frames, **json.loads(done.stdout)})
    return sorted(rows, key=lambda row: row["observables"])


def _in_trials(runs: Sequence[Run], replicas: int) -> list[Run]:
    parts: list[Run] = [Excerpt(run, 0, run.frames) for run in runs[: len(runs) // replicas * replicas]]
    for number, part in enumerate(parts):
        part.params = {"trial": number // replicas}
    return parts


def _counted(data: str, runs: Sequence[Run], replicas: int, exact: dict[str, Any], **options: Any) -> Rows:
    """With a curve among them, each `exact` has a value for every lag, and the lags count alike.

    `least` and `most` are the shares at the worst lag and at the safest.
    """
    table = hpcsim.measure(_in_trials(runs, replicas), list(exact), **options)
    trials, rows = len(runs) // replicas, []
    for name, value in exact.items():
        found, error = (table[column].to_numpy().reshape(trials, -1) for column in (name, f"{name}_error"))
        by_lag = np.mean(np.abs(found - value) <= error, axis=0)
        shares = {"within one error": by_lag.mean(), "least": by_lag.min(), "most": by_lag.max()}
        rows.append({"data": data, "observable": name, "replicas": replicas, **shares})
    return rows


def _series(rng: np.random.Generator, frames: int, correlation_time: float) -> Run:
    """The energy of one particle, with mean 0, variance 1 and an exponential correlation."""
    memory, noise = np.exp(-1 / correlation_time), rng.normal(size=frames)
    noise[0] /= np.sqrt(1 - memory**2)
    energy = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)
    return ArrayRun(np.zeros((frames, 1, 3)), [1, 1, 1], observables={"energy": energy})


def coverage(folder: Path, quick: bool) -> Rows:
    """For the liquid, whose values have no closed form, those of all its replicas together stand in."""
    warnings.filterwarnings("ignore", "Runs were still changing")
    rng, rows = np.random.default_rng(_SEED), []
    for length in (100, 10):
        for replicas in (1, 3):
            runs = [_series(rng, 500, 500 / length) for _ in range((20 if quick else 1000) * replicas)]
            exact = {"energy": 0.0, "energy_fluctuation": 1.0}
            rows += _counted(f"series of {length} correlation times", runs, replicas, exact)
    for gamma, interval in ((150, 0.04), (250, 0.1), (265, 0.1)):  # From 250, runs freeze now and then.
        sampling = {"equilibrate": 50 * interval, "frames": 128, "frame_interval": interval}
        liquid = _liquid(folder / f"liquid-{gamma}", 144, gamma, replicas=6 if quick else 300, **sampling)
        runs = list(hpcsim.Dataset(liquid))
        together = hpcsim.measure(runs, _OF_LIQUIDS, wavenumber=3)
        for replicas in (1, 3):
            exact = {name: together[name].to_numpy() for name in _OF_LIQUIDS}
            rows += _counted(f"Yukawa liquid at {gamma}", runs, replicas, exact, wavenumber=3)
    return rows


if __name__ == "__main__":
    common.run_parts(__doc__, "measuring", {"scaling": scaling, "coverage": coverage})
