"""LAMMPS on one core, with the fastest styles of its PyPI build and its default (uniform) noise."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers.system import DT, System

# Kob-Andersen: (type, type, epsilon, sigma).
_PAIRS = [(1, 1, 1.0, 1.0), (1, 2, 1.5, 0.8), (2, 2, 0.5, 0.88)]


class Lammps:
    """Euler-Maruyama dynamics of a Yukawa or Kob-Andersen ``System``, and further commands, if any."""

    def __init__(
        self, system: System, dt: float = DT, skin: float | None = None, additions: Sequence[str] = ()
    ) -> None:
        # The wheel links against the mpich wheel's library, which is not on the loader's path.
        for library in Path(sys.prefix, "lib").glob("libmpi.so.12"):
            ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)
        from lammps import lammps

        self._lammps = lammps(cmdargs=["-log", "none", "-screen", "none", "-nocite"])
        self._create(system)
        self._lammps.commands_list(
            [
                *_interactions(system, skin),
                "neigh_modify every 1 delay 0 check yes",
                *_dynamics(system),
                *additions,
                f"timestep {dt}",
                "thermo_style custom step pe",
                "thermo 0",
                "run 0 post no",
            ]
        )

    def _create(self, system: System) -> None:
        flat = system.dim == 2
        extent = " ".join(f"0 {edge:.17g}" for edge in system.box) + (" -0.5 0.5" if flat else "")
        self._lammps.commands_list(
            [
                "package omp 1" if system.params["kind"] == "yukawa" else "",
                "units lj",
                f"dimension {system.dim}",
                "atom_style hybrid sphere dipole",
                f"region box block {extent}",
                f"create_box {system.types.max() + 1} box",
            ]
        )
        positions = np.zeros((system.n, 3))
        positions[:, : system.dim] = system.positions % system.box
        ids = range(1, system.n + 1)
        self._lammps.create_atoms(system.n, ids, (system.types + 1).tolist(), positions.ravel().tolist())
        self._lammps.commands_list(["mass * 1", "set group all dipole/random 1 1.0"])

    def advance(self, steps: int) -> None:
        self._lammps.command(f"run {steps} pre no post no")

    @property
    def energy(self) -> float:
        """Potential energy per particle."""
        return float(self._lammps.get_thermo("pe"))


def _interactions(system: System, skin: float | None) -> list[str]:
    p = system.params
    if p["kind"] == "yukawa":
        return [
            f"pair_style yukawa/omp {p['screening']} {p['cutoff']}",
            f"pair_coeff * * {p['gamma']}",
            f"neighbor {skin or 0.5} bin",
        ]
    if p["kind"] != "kob-andersen":
        return []  # The caller adds its own.
    return [
        "pair_style lj/cut/opt 2.5",
        *(f"pair_coeff {a} {b} {epsilon} {sigma} {2.5 * sigma}" for a, b, epsilon, sigma in _PAIRS),
        "pair_modify shift yes",
        f"neighbor {skin or (0.3 if system.dim == 2 else 0.25)} bin",
    ]


def _dynamics(system: System) -> list[str]:
    """Only active particles carry a heading: the others take the cheaper point-particle fix."""
    p = system.params
    temperature, group, passive = p["temperature"], "all", []
    if not system.active.all():
        group = "active"
        passive = [
            "group active id " + " ".join(map(str, np.flatnonzero(system.active) + 1)),
            "group passive subtract all active",
            f"fix passive passive brownian {temperature} 2 gamma_t 1",
        ]
    friction = temperature / p["rotational_diffusion"]
    return [
        *passive,
        f"fix move {group} brownian/sphere {temperature} 1 gamma_t 1 gamma_r {friction}",
        f"fix push {group} propel/self dipole {p['f']}",
    ]
