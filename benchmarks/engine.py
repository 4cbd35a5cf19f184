"""Our engine on a CPU, beside its peers. Each part takes under two minutes and saves engine-PART.json.

Y, K2, K3, Y-large   particle-steps per CPU-second on one core: Euler, dt = 1e-4, the same start, taking turns
passive              the same for K3 with no propulsion, beside GROMACS, whose `gmx` must be on the PATH
calls                Y in calls of `advance(1)`, against one long call
accuracy             time to a given simulated time at each engine's own step, and the bias in the energy
sizes                rate and peak memory from 1024 to 1,048,576 particles
cores                one large run on one core and on all
typed                Y with its potential typed as an expression, against the built-in one
separation           a phase-separated WCA system against a uniform one

With --avx2 our kernels are held to AVX2, and results go to engine-PART-avx2.json.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from benchmarks import common, workloads
from benchmarks.peers.gromacs_cpu import Gromacs
from benchmarks.peers.lammps_cpu import Lammps
from benchmarks.peers.system import DT
from benchmarks.peers.worker import Case, measure
from hpcsim import models, structure

Rows = list[dict[str, Any]]
STEPS = {"Y": 10_000, "K2": 20_000, "K3": 5_000, "Y-large": 300}  # in one turn
CORES = len(os.sched_getaffinity(0))


def take_turns(jobs: Mapping[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """The least CPU time of each job. Alternating exposes all of them to the same state of the machine."""
    times = [
        {name: common.best_time(job, 1, time.process_time) for name, job in jobs.items()}
        for _ in range(turns)
    ]
    return {name: min(turn[name] for turn in times) for name in jobs}


def ratio(name: str, quick: bool) -> Rows:
    system, steps = workloads.equilibrated(workloads.MODELS[name]), STEPS[name] // (20 if quick else 1)
    ours, theirs = workloads.simulation(system), Lammps(system)
    jobs = {"hpcsim": lambda: ours.advance(steps), "LAMMPS": lambda: theirs.advance(steps)}
    rates = {key: system.n * steps / t for key, t in take_turns(jobs, 2 if quick else 5).items()}
    energies = {"hpcsim_energy": ours.energy, "LAMMPS_energy": theirs.energy}
    return [{"workload": name, **rates, "ratio": rates["hpcsim"] / rates["LAMMPS"], **energies}]


def passive(quick: bool) -> Rows:
    """GROMACS's time leaves out its start, which is that of a run of no steps."""
    model = models.create(workloads.MODELS["K3"].params | {"f": 0})
    system, steps = workloads.equilibrated(model), STEPS["K3"] // (20 if quick else 1)
    ours, our_times, their_times = workloads.simulation(system), [], []
    with tempfile.TemporaryDirectory() as folder:
        theirs = Gromacs(system, Path(folder))
        start = min(theirs.cpu_seconds(0) for _ in range(3))
        for _ in range(2 if quick else 5):
            our_times.append(common.best_time(lambda: ours.advance(steps), 1, time.process_time))
            their_times.append(theirs.cpu_seconds(steps) - start)
        details = {"hpcsim_device": ours.device, "GROMACS_build": theirs.build}
    rates = {"hpcsim": system.n * steps / min(our_times), "GROMACS": system.n * steps / min(their_times)}
    return [{"workload": "passive K3", **rates, "ratio": rates["hpcsim"] / rates["GROMACS"], **details}]


def calls(quick: bool) -> Rows:
    run, steps = workloads.simulation(workloads.equilibrated(workloads.MODELS["Y"])), 100 if quick else 2000
    jobs = {"single": lambda: [run.advance(1) for _ in range(steps)], "long": lambda: run.advance(steps)}
    costs = {f"microseconds_{name}": 1e6 * seconds / steps for name, seconds in take_turns(jobs, 5).items()}
    return [{**costs, "ratio": costs["microseconds_single"] / costs["microseconds_long"]}]


def typed(quick: bool) -> Rows:
    system, steps = workloads.equilibrated(workloads.MODELS["Y"]), STEPS["Y"] // (20 if quick else 1)
    params = system.params | {"kind": "custom", "potential": "gamma * exp(-screening * r) / r"}
    systems = {"built_in": system, "typed": dataclasses.replace(system, params=params)}
    jobs = {
        name: functools.partial(workloads.simulation(each).advance, steps) for name, each in systems.items()
    }
    rates = {name: system.n * steps / seconds for name, seconds in take_turns(jobs, 5).items()}
    return [{**rates, "ratio": rates["typed"] / rates["built_in"]}]


def accuracy(quick: bool) -> Rows:
    """Y lies at the melting line, where energies wander, so the bias is also taken on either side of it."""
    rows = []
    for gamma in (350,) if quick else (200, 350, 600):
        system = workloads.equilibrated(models.create(workloads.MODELS["Y"].params | {"gamma": gamma}))
        default = workloads.simulation(system, dt=None, integrator="leimkuhler-matthews")
        limit = workloads.simulation(system, dt=DT, integrator="leimkuhler-matthews")  # its bias goes as dt^2
        engines: dict[str, tuple[Any, float]] = {
            "hpcsim": (default, default.dt),
            "LAMMPS": (Lammps(system), DT),
        }
        jobs = {name: functools.partial(e.advance, round(0.5 / dt)) for name, (e, dt) in engines.items()}
        seconds = take_turns(jobs, 1 if quick else 3)
        limit.advance(round(1.5 / DT))
        duration = 0.3 if quick else 6
        exact, exact_error = _mean_energy(limit, DT, 2 * duration)
        for name, (engine, dt) in engines.items():
            mean, error = _mean_energy(engine, dt, duration * (2 if name == "hpcsim" else 1))
            rows.append(
                {
                    "gamma": gamma,
                    "engine": name,
                    "dt": dt,
                    "seconds_a_time_unit": seconds[name] / 0.5,
                    "times_sooner": seconds["LAMMPS"] / seconds[name],
                    "bias": mean - exact,
                    "error": float(np.hypot(error, exact_error)),
                }
            )
    return rows


def _mean_energy(engine: Any, dt: float, duration: float) -> tuple[float, float]:
    """The energy per particle over `duration`, and its standard error from 10 blocks."""
    series = []
    for _ in range(10 * round(duration / 0.1)):
        engine.advance(round(0.01 / dt))
        series.append(engine.energy)
    blocks = np.reshape(series, (10, -1)).mean(axis=1)
    return float(blocks.mean()), float(blocks.std(ddof=1) / np.sqrt(10))


def sizes(quick: bool) -> Rows:
    """Ids are shuffled, as they are after a long run. Memory is the whole process's, Python included."""
    rows = []
    for n in (workloads.TILE * 4**k for k in range(2 if quick else 6)):
        system = workloads.yukawa(n)
        system = dataclasses.replace(system, positions=np.random.default_rng(0).permutation(system.positions))
        cases = [Case(name, system, least_steps=200) for name in ("hpcsim", "LAMMPS")]  # a few list rebuilds
        rows += measure(cases, 0.2 if quick else 1, 600, 600)
    return rows


def cores(quick: bool) -> Rows:
    system = workloads.yukawa(16_384 if quick else 262_144)
    counts = sorted({1, CORES})
    cases = [Case("hpcsim", system, environment={"OMP_NUM_THREADS": str(count)}) for count in counts]
    one, *_ = rows = measure(cases, 0.2 if quick else 4, 300, 300)
    return [
        {"cores": count, "n": system.n, "rate": row["rate"], "speedup": row["rate"] / one["rate"]}
        for count, row in zip(counts, rows, strict=True)
    ]


def separation(quick: bool) -> Rows:
    """One density and time step at two Peclet numbers. Only the higher keeps a dense slab together."""
    rows = []
    for name, peclet in (("uniform", 20), ("separated", 200)):
        model = models.WCA(n=2500 if quick else 10_000, peclet=peclet, packing_fraction=0.5)
        lattice = hpcsim.Simulation(model, device="cpu").positions
        squeeze = 0.5 / 0.8 if name == "separated" else 1
        run = workloads.simulation(workloads.system_of(model, lattice * [squeeze, 1]), dt=5e-5)
        run.advance(round((0.2 if quick else 5) / run.dt))
        steps = 200 if quick else 5000
        seconds = common.best_time(functools.partial(run.advance, steps), 3, time.process_time)
        density = structure.local_density(run.positions, run.box, 3.0, device="cpu")
        low, high = np.percentile(density / model.density, [5, 95])
        rows.append(
            {"state": name, "rate": model.n * steps / seconds, "density_5%": low, "density_95%": high}
        )
    return rows


PARTS: dict[str, Callable[[bool], Rows]] = {
    **{name: functools.partial(ratio, name) for name in STEPS},
    **{part.__name__: part for part in (passive, calls, typed, accuracy, sizes, cores, separation)},
}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    options.add_argument("--avx2", action="store_true")
    arguments = options.parse_args()
    if arguments.avx2:
        os.environ["HPCSIM_TARGET"] = "-march=x86-64-v3"
    os.environ["OMP_NUM_THREADS"] = "1"  # before either engine counts its cores
    for name in common.choose(arguments.parts, PARTS, options):
        rows = PARTS[name](arguments.quick)
        common.table(rows)
        suffix = "-avx2" if arguments.avx2 else ""
        common.save(f"engine-{name}{suffix}", {"quick": arguments.quick, "rows": rows})


if __name__ == "__main__":
    main()
