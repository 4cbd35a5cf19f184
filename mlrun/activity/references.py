"""The runs that a model is calibrated on.

Active particles heat the passive ones around them, so a setting's own runs cannot tell what another active
fraction looks like, nor a warmer sample with none. Short simulations can, where the data was simulated.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from hpcsim import study as studies
from hpcsim.measuring.cache import digest
from hpcsim.trajectory import Run
from mlrun.activity.sampling import base_rate
from mlrun.activity.settings import Setting

FRACTIONS = (0.0, 0.015, 0.05, 0.11, 0.22, 0.4)
TEMPERATURES = (0.75, 1.3, 2.2, 3.5)  # as multiples of the setting's
PARTICLES, FRAMES = 1000, 40
SHORTEST_START, SHORTEST_INTERVAL = 2.0, 0.05  # Shorter runs remember their lattice, as no sample does.
_BEYOND = 1.3  # The highest fraction is at least this many times that of any setting.


@dataclass(frozen=True)
class Reference:
    run: Run
    fraction: float
    temperature: float
    trained_on: bool = False  # whether the models that are calibrated have seen it


def family(setting: Setting) -> str:
    """Settings of one family differ only in size and active fraction, and share their references."""
    return digest(sorted(_shared(setting).items()))


def own(setting: Setting, trained_on: Sequence[int]) -> list[Reference]:
    """The setting's own runs, given the numbers of those that its saved models have seen."""
    return [Reference(run, setting.base_rate, 0.0, k in trained_on) for k, run in enumerate(setting.runs)]


def simulate(settings: Sequence[Setting], folder: Path, device: str) -> list[Reference]:
    """Collective. A run for each fraction and temperature, for one family. They are kept under `folder`."""
    text = _study(settings)
    runs = hpcsim.simulate(studies.parse(text), folder / digest(text)[:16], device=device, quiet=True)
    return [Reference(run, base_rate(run), run.params.get("temperature", 0.0)) for run in runs]


def _shared(setting: Setting) -> dict[str, Any]:
    model = setting.runs[0].model  # Its parameters leave out a start, and the variables of stages.
    params = model.params if model else setting.params
    return {name: value for name, value in params.items() if name not in ("n", "active_fraction")}


def _study(settings: Sequence[Setting]) -> str:
    model, times = _shared(settings[0]), settings[0].runs[0].times
    highest = min(1.0, round(_BEYOND * max(setting.params["active_fraction"] for setting in settings), 2))
    sweep = {"active_fraction": [*FRACTIONS, highest] if highest > FRACTIONS[-1] else FRACTIONS}
    if model.get("temperature"):
        temperature = model.pop("temperature")
        sweep["temperature"] = [round(temperature * factor, 12) for factor in TEMPERATURES]
    # Frames as far apart as the setting's, unless they would then take longer than one of its runs
    interval = min(times[-1] / FRAMES, np.diff(times).mean() if len(times) > 1 else np.inf)
    run = {
        "equilibrate": max(float(times[0]), SHORTEST_START),
        "frames": FRAMES,
        "frame_interval": max(float(f"{interval:.6g}"), SHORTEST_INTERVAL),
    }
    n = settings[0].runs[0].n if model["diameters"] else PARTICLES  # A file lists just so many.
    return _table("[model]", {**model, "n": n}) + _table("[[sweep]]", sweep) + _table("[run]", run)


def _table(header: str, values: Mapping[str, Any]) -> str:
    """JSON spells numbers, text and lists as TOML does."""
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in values.items() if value is not None)
    return f"{header}\n{''.join(lines)}"
