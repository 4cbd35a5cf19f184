"""Count how often `predict` is right about camera data: its interval, its error rates and its refusals.

    python -m benchmarks.camera FOLDER [--seed N]

`mixture-quick` is run into FOLDER/quick, and fresh samples into FOLDER/samples-N. They have aged for longer
than the training runs. Each is filmed through every camera, and scored by the preset's models.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
import mlrun
from benchmarks import common
from hpcsim import study
from hpcsim.trajectory import ArrayRun, Run

SAMPLES = """
seed = {seed}
[model]
kind = "kob-andersen"
f = 100
[[sweep]]
active_fraction = [0, 0.008, 0.02, 0.05, 0.1, 0.15, 0.2]
[[sweep]]
active_fraction = 0
temperature = [0.75, 1.0, 1.5]
[run]
replicas = {replicas}
equilibrate = 5.0
frames = 20
frame_interval = 0.1
"""
PIXELS = 10  # to a diameter


@dataclass(frozen=True)
class Camera:
    """Written apart from the cameras that the models are calibrated with. Lengths are in diameters."""

    noise: float = 0
    pixel: float = 0
    missed: float = 0
    strays: float = 0
    round: bool = False


ORDINARY = {
    "clean": Camera(),
    "noise 0.03": Camera(noise=0.03),
    "whole pixels": Camera(pixel=0.1),
    "5% missed": Camera(missed=0.05),
    "round field": Camera(round=True),
    "all four, 1% strays": Camera(0.03, 0.1, 0.05, 0.01, round=True),
}
WORSE = {
    "noise 0.06": Camera(noise=0.06),
    "noise 0.1": Camera(noise=0.1),
    "4 pixels": Camera(pixel=0.25),
    "10% missed": Camera(missed=0.1),
    "20% missed": Camera(missed=0.2),
    "5% strays": Camera(strays=0.05),
}
FOOTAGE = {"small frame": (14, 1), "frame": (28, 1), "movie": (28, 12)}  # the field's width, and frames
DEMO = "voronoi-no-species-f100-fraction0.008"
CASES = [  # a model, the active fraction that the user gives, the cameras, and the footage
    (DEMO, None, ORDINARY | WORSE, list(FOOTAGE)),
    (DEMO, 0.5, ORDINARY, ["frame"]),
    ("voronoi-no-species-f100-fraction0.1", None, ORDINARY, ["small frame", "frame"]),
    ("neighborhood-f100-fraction0.008", None, ORDINARY, ["frame"]),
    ("pseudo-static-10-f100-fraction0.1", None, ORDINARY, ["movie"]),
]


def film(run: Run, camera: Camera, width: float, frames: int, rng: np.random.Generator) -> ArrayRun:
    """A field at a random place, in pixels. What is not seen is NaN; the last rows are false detections."""
    start, strays = rng.integers(run.frames - frames + 1), round(camera.strays * run.n)
    false = rng.random((frames, strays, 2)) * run.box
    positions = np.concatenate([run.positions[start : start + frames], false], axis=1)
    positions = (positions + rng.random(2) * run.box) % run.box
    outside = np.linalg.norm(positions - width / 2, 2 if camera.round else np.inf, axis=2) > width / 2
    positions += rng.normal(0, camera.noise, positions.shape)
    if camera.pixel:
        positions = np.round(positions / camera.pixel) * camera.pixel
    positions[outside | (rng.random(outside.shape) < camera.missed)] = np.nan
    return ArrayRun(
        (positions + 1) * PIXELS,
        np.full(2, (width + 2) * PIXELS),
        types=np.append(run.types, rng.choice(run.types, strays)),
        active=np.append(np.asarray(run.active), np.zeros(strays, bool)),
        periodic=False,
    )


def trial(model: Path, run: Run, seen: ArrayRun, given: float | None) -> dict[str, Any]:
    prediction = mlrun.predict(model, seen, active_fraction=given, device="cpu")
    truth = run.params["active_fraction"]
    if not prediction.samples:
        return {"answered": False, "truth": truth}
    (sample,), known = prediction.samples, ~np.isnan(prediction.probability)
    assert sample.interval is not None
    active = np.asarray(seen.active)[prediction["particle"][known]]
    called = prediction.probability[known] > 0.5
    return {
        "answered": True,
        "truth": truth,
        "covered": sample.interval[0] <= truth <= sample.interval[1],
        "width": sample.interval[1] - sample.interval[0],
        "rate": called[~active].mean(),
        "miss": abs(called[~active].mean() - sample.false_positive_rate),
        "called": called.sum(),
        "right": (called & active).sum(),
        "promised": (sample.precision or 0) * called.sum(),
    }


def tally(trials: Sequence[dict[str, Any]]) -> dict[str, Any]:
    given = [one for one in trials if one["answered"]]
    row: dict[str, Any] = {"samples": len(trials), "answered": len(given)}
    if given:
        called, controls = sum(one["called"] for one in given), [one for one in given if one["truth"] == 0]
        row |= {
            "covered": sum(one["covered"] for one in given),
            "median width": float(np.median([one["width"] for one in given])),
            "controls": len(controls),
            "contain 0": sum(one["covered"] for one in controls),
            "rate within 0.05": sum(one["miss"] <= 0.05 for one in given),
            "largest miss": max(one["miss"] for one in given),
            "mean rate": float(np.mean([one["rate"] for one in given])),
            "precision": sum(one["right"] for one in given) / max(called, 1),
            "stated": sum(one["promised"] for one in given) / max(called, 1),
        }
    return row


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--seed", type=int, default=2029)
    arguments = options.parse_args()
    folder, rng = arguments.folder, np.random.default_rng(arguments.seed)
    if not all((folder / "quick" / "models" / name).is_dir() for name, *_ in CASES):
        mlrun.run("mixture-quick", folder / "quick")
    text = SAMPLES.format(seed=arguments.seed, replicas=1 if arguments.quick else 4)
    runs = hpcsim.simulate(study.parse(text), folder / f"samples-{arguments.seed}")

    tables: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for name, given, cameras, footages in CASES:
        for run, camera, footage in itertools.product(runs, cameras, footages):
            seen = film(run, cameras[camera], *FOOTAGE[footage], rng)
            one = trial(folder / "quick" / "models" / name, run, seen, given)
            if camera in WORSE:
                tables["worse"][f"{camera}, {footage}"].append(one)
                continue
            keys = {"model": f"{name}, {footage}", "camera": camera, "truth": str(one["truth"]), "all": "all"}
            for table, key in ({"even odds": camera} if given else keys).items():
                tables[table][key].append(one)
    found = {
        name: [{name: key, **tally(trials)} for key, trials in rows.items()] for name, rows in tables.items()
    }
    for rows in found.values():
        common.table(rows)
    if not arguments.quick:
        common.save("camera", {"seed": arguments.seed, **found})


if __name__ == "__main__":
    main()
