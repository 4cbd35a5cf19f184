"""What a study with a tolerance costs, and whether its intervals are honest.

python -m benchmarks.refinement cost        f = 4 from a bare range, beside a uniform grid
python -m benchmarks.refinement coverage    40 seeds of a small system, beside one much longer study

With --folder the simulations are kept there, and used again; CPU time then counts only what was left to do.
"""

import time

import numpy as np

import hpcsim
import mlrun
from benchmarks import common
from hpcsim.study import parse
from hpcsim.study.melting import MeltingSettings
from mlrun.phases import change, sweeps
from mlrun.representations import invariants

RANGE = """seed = {seed}
[model]
kind = "yukawa"
n = {n}
f = {f}
[[sweep]]
gamma = {{ from = 100, to = {top} }}
[melting]
tolerance = {tolerance}
"""
LONG = """
[model]
kind = "yukawa"
n = 144
[[sweep]]
gamma = [100, 130, 160, {{ from = 180, to = 220, step = 4 }}, 240, 300, 400]
[run]
replicas = 4
equilibrate = 100.0
frames = 1000
frame_interval = {interval}
"""


def cost(folder, quick):
    study = parse(RANGE.format(seed=1, n=144 if quick else 1936, f=4, top=1000, tolerance=0.02))
    start = time.process_time()
    refined = mlrun.refine(study, folder / "cost")
    minutes = (time.process_time() - start) / 60
    (survey,), stored = refined.surveys, hpcsim.Dataset(folder / "cost")
    (found,) = survey.transitions()

    # The uniform grid has the step and the length of the runs at the transition, and only their first start.
    above = np.searchsorted(survey.sweep.points, found.value)
    step = np.diff(survey.sweep.points)[above - 1]
    there = stored.select(gamma=survey.sweep.points[above], start="lattice")
    run = study.run.for_block({"replicas": len(there), "frames": there[0].frames})
    uniform = study.with_points(
        [({**study.asked[0][0], "gamma": x}, run) for x in np.arange(100.0, 1000, step)]
    )
    saving = uniform.particle_steps / refined.progress.particle_steps
    result = found.model_dump(include={"value", "low", "high", "converged"})
    return [{**result, **refined.progress.model_dump(), "cpu_minutes": minutes, "saving": saving}]


def coverage(folder, quick):
    long = hpcsim.simulate(parse(LONG.format(interval=0.05 if quick else 1.0)), folder / "long")
    (sweep,), _ = sweeps.usable_sweeps(long, MeltingSettings())
    (truth,) = change.survey(sweep, invariants.describe(sweep.runs, None, "auto"), {}).transitions()
    found = []
    for seed in range(201, 203 if quick else 241):
        study = parse(RANGE.format(seed=seed, n=144, f=0, top=400, tolerance=0.04))
        found += mlrun.refine(study, folder / f"seed-{seed}").surveys[0].transitions()
    return [
        {
            "long": truth.value,
            "long_error": truth.error,
            "transitions": len(found),
            "converged": sum(each.converged for each in found),
            "covered": sum(each.low <= truth.value <= each.high for each in found),
            "mean": np.mean([each.value for each in found]),
            "scatter": np.std([each.value for each in found]),
            "half_width": np.mean([each.high - each.low for each in found]) / 2,
        }
    ]


if __name__ == "__main__":
    common.run_parts(__doc__, "refinement", {"cost": cost, "coverage": coverage})
