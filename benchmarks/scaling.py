"""Strong and weak scaling of `simulate` over ranks, and the share of its time that goes into writing.

The work is the melting paper's: N = 1936, f = 4, a frame every 0.2. Strong scaling keeps the number of runs
fixed; weak scaling keeps the runs of each rank fixed. The time is that of the whole `hpcsim.simulate` call,
with layout and the last commit, and with kernels compiled beforehand. Efficiency is the rate of one rank
relative to that in the smallest job. jobs/scaling.sbatch runs this on SLURM.

With --learning: the strong scaling of one LightGBM model, and of one network under DDP.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import common
from benchmarks.scaling_learning import LEARNERS
from hpcsim import parallel

STUDY = """
[model]
kind = "yukawa"
n = 1936
f = 4
gamma = 350

[run]
replicas = {runs}
equilibrate = 0.0
frames = {frames}
frame_interval = 0.2
"""


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument(
        "--ranks", type=int, nargs="+", help="default: 1, 2, 4, ... up to the number of cores"
    )
    parser.add_argument("--launcher", default="mpiexec -n {ranks}", help="default: %(default)s")
    parser.add_argument(
        "--runs", type=int, default=2, help="runs a rank in the largest job; on GPUs, hundreds"
    )
    parser.add_argument("--frames", type=int, default=400, help="frames a run")
    parser.add_argument("--device", default="cpu", help="cpu, with one core a rank, or cuda")
    parser.add_argument("--folder", type=Path, default=Path(), help="where data is written and then removed")
    parser.add_argument("--learning", action="store_true", help="time learning in place of simulation")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return simulate(options) if options.worker == "simulate" else learn(options)
    if options.quick:
        options.frames = 10
    counts = sorted(options.ranks or [2**k for k in range(len(os.sched_getaffinity(0)).bit_length())])
    if options.learning:
        return compare_learning(options, counts)

    measured = functools.cache(functools.partial(measure, options, "simulate"))
    rows = []
    for kind in ("strong", "weak"):
        jobs = [measured(n, options.runs * (counts[-1] if kind == "strong" else n)) for n in counts]
        rates = [job["particle_steps_per_second"] / job["ranks"] for job in jobs]
        rows += [
            {"scaling": kind, **job, "efficiency": r / rates[0]} for job, r in zip(jobs, rates, strict=True)
        ]
    common.table(rows)
    saved = common.save("scaling", {"device": options.device, "frames": options.frames, "rows": rows})
    plot(rows, saved.with_suffix(".png"))


def compare_learning(options: argparse.Namespace, counts: list[int]) -> None:
    rows = []
    for learner in LEARNERS:
        jobs = [measure(options, learner, ranks, options.runs) for ranks in counts]
        rows += [{"learner": learner, **job, "speedup": jobs[0]["seconds"] / job["seconds"]} for job in jobs]
    common.table(rows)
    common.save("scaling-learning", {"device": options.device, "quick": options.quick, "rows": rows})


def measure(options: argparse.Namespace, task: str, ranks: int, runs: int) -> dict[str, Any]:
    """One job's figures, from ranks started for it."""
    with tempfile.TemporaryDirectory(dir=options.folder.resolve(), prefix="scaling-") as folder:
        launcher = shlex.split(options.launcher.replace("{ranks}", str(ranks)))
        worker = [sys.executable, "-m", "benchmarks.scaling", f"--worker={task}", f"--folder={folder}"]
        worker += ["--quick"] if options.quick else []
        worker += [f"--runs={runs}", f"--frames={options.frames}", f"--device={options.device}"]
        environment = os.environ | ({"OMP_NUM_THREADS": "1"} if options.device == "cpu" else {})
        environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for mpiexec
        subprocess.run([*launcher, *worker], cwd=common.ROOT, env=environment, check=True)
        figures: dict[str, Any] = json.loads(Path(folder, "figures.json").read_text())
    if figures["ranks"] != ranks:
        raise SystemExit(f"The launcher started {figures['ranks']} ranks, not {ranks}.")
    return figures


def learn(options: argparse.Namespace) -> None:
    """What every rank does with --learning."""
    world, figures = parallel.world(), LEARNERS[options.worker](options.quick, options.device)
    if world.is_root:
        (options.folder / "figures.json").write_text(json.dumps({"ranks": world.size, **figures}))


def simulate(options: argparse.Namespace) -> None:
    """What every rank does otherwise."""
    import hpcsim
    from hpcsim.store.writer import Committer, RunWriter

    world = parallel.world()
    warm_up = hpcsim.study.parse(STUDY.format(runs=options.runs, frames=1))
    hpcsim.simulate(warm_up, options.folder / "warm-up", options.device, quiet=True)

    writes: list[float] = []
    for owner, name in ((RunWriter, "append"), (Committer, "note"), (Committer, "flush")):
        setattr(owner, name, _timed(getattr(owner, name), writes))
    study = hpcsim.study.parse(STUDY.format(runs=options.runs, frames=options.frames))
    world.barrier()
    start = time.perf_counter()
    dataset = hpcsim.simulate(study, options.folder / "data", options.device, quiet=True)
    seconds, writing = map(
        max, zip(*world.allgather((time.perf_counter() - start, sum(writes))), strict=True)
    )
    if world.is_root:
        steps = sum(run.n * run.frames * run.spec["frame_steps"] for run in dataset)
        figures = {
            "ranks": world.size,
            "nodes": world.nodes,
            "runs": options.runs,
            "seconds": seconds,
            "particle_steps_per_second": steps / seconds,
            "writing_share": writing / seconds,  # checksums, writes and waits for the disk, on the worst rank
        }
        (options.folder / "figures.json").write_text(json.dumps(figures))


def _timed(function: Any, times: list[float]) -> Any:
    def timed(*arguments: Any, **keywords: Any) -> None:
        times.append(common.best_time(lambda: function(*arguments, **keywords), repeats=1))

    return timed


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(100, color="0.7", linewidth=1)
    for kind, style in (("strong", "o-"), ("weak", "s--")):
        points = [(row["ranks"], 100 * row["efficiency"]) for row in rows if row["scaling"] == kind]
        axes.plot(*zip(*points, strict=True), style, label=f"{kind} scaling")
    counts = sorted({row["ranks"] for row in rows})
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, map(str, counts))
    axes.set(xlabel="ranks", ylabel="parallel efficiency (%)", ylim=(0, 1.1 * axes.get_ylim()[1]))
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=150)
    print(f"saved {path}")


if __name__ == "__main__":
    main()
