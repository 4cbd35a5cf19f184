"""Swimmers, walls, fields and diameters, one at a time, beside LAMMPS. Saves additions.json.

Particle-steps per CPU-second on one core: Euler, dt = 1e-4, the same start, taking turns. Each is added to
workload Y unless its name says otherwise. LAMMPS has no tumbling, chiral or Ornstein-Uhlenbeck swimmers.
"""

from __future__ import annotations

import dataclasses
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from benchmarks import common, workloads
from benchmarks.engine import take_turns
from benchmarks.peers.lammps_cpu import Lammps
from hpcsim import models
from hpcsim.models import Model

C0, C2, C4 = -28 / 1.25**12, 48 / 1.25**14, -21 / 1.25**16
GLASS = models.Custom(
    potential="(sigma/r)**12 + c0 + c2*(r/sigma)**2 + c4*(r/sigma)**4",
    c0=C0,
    c2=C2,
    c4=C4,
    cutoff=1.25,
    polydispersity=0.23,
    size_distribution="inverse-cube",
    non_additivity=0.2,
    temperature=0.2,
    f=1,
)
_SCRATCH = tempfile.TemporaryDirectory()


def yukawa(**changes: Any) -> Model:
    return models.create(workloads.MODELS["Y"].params | changes)


def walls(model: Model) -> list[str]:
    """As a table, which LAMMPS runs twice as fast as a formula."""
    h, table = np.linspace(0.02, 0.5, 2000), Path(_SCRATCH.name, "wall")
    rows = [
        1 + np.arange(len(h)),
        h,
        model.landscape.wall_energy(h, 0.5),
        model.wall_stiffness * (0.5 - h) * 0.5 / h,
    ]
    np.savetxt(table, np.transpose(rows), "%.12g", header=f"WALL\nN {len(h)}\n", comments="")
    face = f"EDGE {table} WALL 0.5"
    fix = f"fix walls all wall/table linear {len(h)} ylo {face} yhi {face} units box"
    return ["change_box all boundary p f p", fix, "fix_modify walls energy yes"]


def gravity(model: Model) -> list[str]:
    return [*walls(model), "fix weight all addforce 0 -0.5 0", "fix_modify weight energy yes"]


def obstacle(model: Model) -> list[str]:
    x, y = model.box / 2
    return [f"fix obstacle all indent 300 sphere {x} {y} 0 5 units box", "fix_modify obstacle energy yes"]


def by_species(model: Model) -> list[str]:
    commands = ["unfix push"]
    for kind, f in enumerate(model.propulsion_by_species, 1):
        commands += [f"group s{kind} type {kind}", f"fix push{kind} s{kind} propel/self dipole {f}"]
    return commands


def diameters(model: Model) -> list[str]:
    assert model.particle_diameters is not None
    return [f"set atom {k} diameter {d}" for k, d in enumerate(model.particle_diameters, 1)]


def discs(model: Model) -> list[str]:
    pair = [
        f"pair_style lj/cut/sphere {2 ** (1 / 6)}",
        "pair_coeff * * 1",
        "pair_modify mix arithmetic shift yes",
    ]
    return [*diameters(model), *pair, "neighbor 0.4 bin"]


def glass(model: Model) -> list[str]:
    energy = f"step(1.25-x)*(x^-12+({C0})+({C2})*x^2+({C4})*x^4); x=r/(radi+radj)/(1-0.4*abs(radi-radj))"
    pair = [f"pair_style lepton/sphere {model.interaction.range}", f'pair_coeff * * "{energy}"']
    return [*diameters(model), *pair, "neighbor 0.3 bin"]


# A model, and the commands that add its feature in LAMMPS.
CASES: dict[str, tuple[Model, Callable[[Model], list[str]] | None]] = {
    "none": (yukawa(), lambda _: []),
    "tumbles": (yukawa(tumble_rate=1), None),
    "chirality": (yukawa(chirality=1), None),
    "ornstein-uhlenbeck": (yukawa(propulsion="ornstein-uhlenbeck"), None),
    "walls": (yukawa(walls="y"), walls),
    "gravity": (yukawa(walls="y", external="g * y", g=0.5), gravity),
    "obstacle": (yukawa(external="100 * max(5 - sqrt((x - Lx/2)**2 + (y - Ly/2)**2), 0)**3"), obstacle),
    "K2-by-species": (models.KobAndersen(f=5, f_b=2, active_fraction=1), by_species),
    "WCA-diameters": (models.WCA(polydispersity=0.1, peclet=30), discs),
    "WCA-diameters-3D": (models.WCA(polydispersity=0.1, peclet=30, packing_fraction=0.5, dim=3), discs),
    "glass": (GLASS, glass),
}


def compare(name: str, quick: bool) -> dict[str, Any]:
    model, commands = CASES[name]
    start = hpcsim.Simulation(model, seed=1, device="cpu")
    start.advance(round((0.2 if quick else 1) / start.dt))
    system = workloads.system_of(model, start.positions)
    ours, steps = workloads.simulation(system), {"hpcsim": 2000 if quick else 6000}
    engines: dict[str, Any] = {"hpcsim": ours}
    if commands:
        derived = {"temperature": model.temperature, "rotational_diffusion": model.rotational_diffusion}
        system = dataclasses.replace(system, params=system.params | derived)
        engines["LAMMPS"] = Lammps(system, additions=commands(model))
        steps["LAMMPS"] = steps["hpcsim"] // 10
    first_energies = {f"{key}_energy": engine.energy for key, engine in engines.items()}
    jobs = {key: functools.partial(engine.advance, steps[key]) for key, engine in engines.items()}
    rates = {key: model.n * steps[key] / t for key, t in take_turns(jobs, 2 if quick else 4).items()}
    ratio = rates["hpcsim"] / rates["LAMMPS"] if commands else None
    return {"addition": name, **rates, "ratio": ratio, **first_energies}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("names", nargs="*")
    given = options.parse_args()
    rows = [compare(name, given.quick) for name in common.choose(given.names, CASES, options)]
    common.table(rows)
    common.save("additions", {"rows": rows})


if __name__ == "__main__":
    main()
