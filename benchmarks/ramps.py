"""The speed of a ramp, beside the same runs held at its middle.

    python -m benchmarks.ramps [--device cuda] [--steps 20000]

Each run is a Yukawa crystal of 1936 particles at its own f, with a frame every 400 steps. Building a ramp's
models is in the time. A CPU is timed by the process's CPU time and a GPU by the clock.
"""

import argparse
import time
from typing import Any

import numpy as np

from benchmarks import common
from hpcsim import backends, engine, models
from hpcsim.engine.stages import Change, Stage

DT, FRAME_STEPS = 4e-4, 400
CASES = {
    "held": (Change("gamma", 600.0, 600.0),),
    "ramp of gamma": (Change("gamma", 500.0, 700.0),),
    "ramp of the density": (Change("density", 0.97, 1.03),),
}


def rate(changes: tuple[Change, ...], steps: int, runs: int, backend: backends.Backend) -> float:
    """Particle-steps a second."""
    stage = Stage(steps * DT, steps // FRAME_STEPS, changes)
    points = [models.Yukawa(gamma=600, f=f) for f in np.linspace(2, 4, runs)]
    specs = [engine.RunSpec.create(model, 1, 0, 0, None, DT, stages=(stage,)) for model in points]
    clock = time.process_time if backend.kind == "cpu" else time.perf_counter
    began = clock()
    work = sum(
        chunk.work for chunk in engine.stream([engine.Job(spec, stage.frames) for spec in specs], backend)
    )
    return work / (clock() - began)


def measure(options: argparse.Namespace) -> list[dict[str, Any]]:
    backend = backends.get(options.device)
    steps, runs = 2 * FRAME_STEPS if options.quick else options.steps, options.runs or backend.units
    rate(CASES["held"], FRAME_STEPS, runs, backend)  # compiles
    rounds = [
        [rate(changes, steps, runs, backend) for changes in CASES.values()] for _ in range(options.rounds)
    ]
    best = np.max(rounds, axis=0)
    return [
        {"case": case, "runs": runs, "steps": steps, "rate": found, "of_held": found / best[0]}
        for case, found in zip(CASES, best, strict=True)
    ]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--runs", type=int, help="by default one for each core or multiprocessor")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rows = measure(options)
    common.table(rows)
    common.save(f"ramps-{options.device}", {"rows": rows})


if __name__ == "__main__":
    main()
