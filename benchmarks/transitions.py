"""How often the default method is wrong, and how long it takes.

python -m benchmarks.transitions null      transitions found in sweeps that have none
python -m benchmarks.transitions travel    the criterion of melting-quick, on other systems and on crops
python -m benchmarks.transitions speed     describing a frame on one core; `learn` on melting-quick

With --folder the simulations are kept there, and used again.
"""

import shutil
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import numpy as np

import hpcsim
import mlrun
from benchmarks import common, null_sweeps
from hpcsim import structure
from hpcsim.models import Custom, Yukawa
from hpcsim.study import parse
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import ArrayRun
from mlrun.phases import change, sweeps, verdict
from mlrun.representations import invariants

FIRST_SEED = 1000  # The rule was chosen on seeds below 105.


def null(folder, quick):
    small, large = (7, 1) if quick else (210, 15)
    counts = {}
    for seed in range(FIRST_SEED, FIRST_SEED + small + large):
        kind, replicas, text = null_sweeps.study(seed, large=seed >= FIRST_SEED + small)
        hpcsim.simulate(parse(text), folder / str(seed))
        (sweep,), _ = sweeps.usable_sweeps(hpcsim.Dataset(folder / str(seed)), MeltingSettings())
        survey = change.survey(sweep, invariants.describe(sweep.runs, None, "auto"), {})
        found = verdict.verdict(survey)
        if found.answer != "none":
            print(f"seed {seed} ({kind}): {found.summary}", flush=True)
        for group in (kind, f"replicas: {replicas}", "all"):
            counts.setdefault(group, Counter(none=0, undecided=0, found=0))[found.answer] += 1
    return [{"sweeps": group, **counts[group]} for group in sorted(counts)]


def frames_of(model, start, frames):
    simulation = hpcsim.Simulation(model, seed=5, start=start)
    simulation.advance(round(10 / simulation.dt))
    taken = []
    for _ in range(frames):
        simulation.advance(round(0.25 / simulation.dt))
        taken.append(simulation.positions)
    return np.array(taken), simulation.box


def camera_view(frames, box, random):
    """Each frame turned, cropped to a square or a disc, with noise of 0.03 spacings, in other units."""
    half, seen = random.uniform(0.2, 0.34) * box.min(), []
    for frame in frames:
        angle = random.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        points = (frame - box / 2) @ turn + random.normal(0, 0.03, frame.shape)
        points[np.linalg.norm(points, ord=random.choice([2, np.inf]), axis=1) > half] = np.nan
        seen.append(points + half)
    unit = random.uniform(0.1, 30)
    return ArrayRun(unit * np.array(seen), [unit * 2 * half] * 2, periodic=False)


def travel(folder, quick):
    mlrun.run("melting-quick", folder / "quick")
    dipoles = partial(Custom, n=900, potential="a / r**3", cutoff=4)  # They freeze near a = 12.
    systems = {
        "dipoles": [(dipoles(a=a), a > 12) for a in (3, 6, 9, 15, 20, 40)],
        "other N": [
            (Yukawa(n=n, f=4, gamma=g), g > 340) for n in (256, 1950, 4096) for g in (150, 260, 420, 700)
        ],
        "other f": [(Yukawa(n=900, f=0, gamma=g), g > 220) for g in (60, 170, 280, 500)],
    }
    random, rows = np.random.default_rng(0), {}
    for name, cases in systems.items():
        for model, solid in cases:
            frames, box = frames_of(model, "random" if model.n == 1950 else "lattice", 4 if quick else 40)
            views = {name: ArrayRun(frames, box)}
            if model.n >= 900:
                views["turned, noisy crops"] = camera_view(frames, box, random)
            for view, run in views.items():
                probability = mlrun.predict(folder / "quick/models/criterion", run).probability
                tally = rows.setdefault(view, Counter(right=0, wrong=0, refused=0))
                tally.update(
                    np.where(
                        np.isnan(probability),
                        "refused",
                        np.where((probability > 0.5) == solid, "right", "wrong"),
                    ).tolist()
                )
    return [{"frames": name, **tally} for name, tally in rows.items()]


def one_by_one(function, frames):
    """A lone frame is worked on by one core."""
    for frame in frames:
        function(frame)


def speed(folder, quick):
    hpcsim.simulate("melting-quick", folder / "quick")
    runs, rows = hpcsim.Dataset(folder / "quick"), []
    for network in ("invariants", "small"):
        for made in ("cache", "models"):
            shutil.rmtree(folder / "quick" / made, ignore_errors=True)
        command = [sys.executable, "-m", "hpcsim", "learn", folder / "quick", "--set", f"network={network}"]
        seconds = common.best_time(partial(subprocess.run, command, check=True, capture_output=True), 1)
        rows.append({"job": f"learn, network = {network}", "seconds": seconds})
    for name, run in (("liquid", runs[0]), ("solid", runs[-1])):
        describe, frames = partial(structure.invariants, box=run.box, device="cpu"), run.positions[:50]
        seconds = (
            common.best_time(partial(one_by_one, describe, frames), 3 if quick else 20, time.process_time)
            / 50
        )
        rows.append({"job": f"invariants of a {name} frame of {run.n}", "cpu_ms": 1000 * seconds})
    return rows


if __name__ == "__main__":
    common.run_parts(__doc__, "transitions", {"null": null, "travel": travel, "speed": speed})
