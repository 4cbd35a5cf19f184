"""GROMACS on one core: Brownian dynamics of a passive Kob-Andersen mixture in 3D.

It has no propulsion, and one cutoff for all pairs. Its lists are rebuilt at fixed intervals, with no check
that they are still complete. conda-forge has it as `gromacs=*=nompi_h*`.
"""

from __future__ import annotations

import re
import resource
import subprocess
from pathlib import Path

from benchmarks.peers.system import DT, System

_BOLTZMANN = 0.0083144626  # kJ/(mol K). Lengths are read as nm, energies as kJ/mol and times as ps.

_TOPOLOGY = """
[ defaults ]
1 2
[ atomtypes ]
A 1 0 A 1.0 1.0
B 1 0 A 0.88 0.5
[ nonbond_params ]
A B 1 0.8 1.5
[ moleculetype ]
A 0
[ atoms ]
1 A 1 A A 1 0
[ moleculetype ]
B 0
[ atoms ]
1 B 1 B B 1 0
[ system ]
Kob-Andersen
[ molecules ]
A {a}
B {b}
"""

_SETTINGS = """
integrator = bd
bd-fric = 1
dt = {dt}
ld-seed = 1
tc-grps = System
tau-t = 1
ref-t = {kelvin}
rvdw = 2.5
rcoulomb = 2.5
verlet-buffer-tolerance = -1
rlist = 2.7
nstlist = 100
comm-mode = none
nstcalcenergy = 100000
nstenergy = 0
nstlog = 0
"""


class Gromacs:
    """Euler-Maruyama dynamics of a ``System`` that is ordered by species. Files go to ``folder``."""

    def __init__(self, system: System, folder: Path) -> None:
        self._folder = folder
        minority = int(system.types.sum())
        (folder / "topol.top").write_text(_TOPOLOGY.format(a=system.n - minority, b=minority))
        kelvin = system.params["temperature"] / _BOLTZMANN
        (folder / "grompp.mdp").write_text(_SETTINGS.format(dt=DT, kelvin=kelvin))
        (folder / "conf.gro").write_text(_coordinates(system))
        self._gmx("grompp")

    def cpu_seconds(self, steps: int) -> float:
        """The CPU time of a process that takes so many steps from the start."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._gmx("mdrun", "-nt", "1", "-nb", "cpu", "-pin", "off", "-noconfout", "-nsteps", str(steps))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    @property
    def build(self) -> str:
        return self._logged(r"GROMACS version: +(\S+)") + " " + self._logged(r"SIMD instructions: +(\S+)")

    def _gmx(self, *arguments: str) -> None:
        command = ["gmx", "-quiet", "-nobackup", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")

    def _logged(self, pattern: str) -> str:
        return str(re.findall(pattern, (self._folder / "md.log").read_text())[0])


def _coordinates(system: System) -> str:
    lines = ["Kob-Andersen", str(system.n)]
    for number, (species, position) in enumerate(zip(system.types, system.positions, strict=True), 1):
        name, place = "AB"[species], "".join(f"{x:8.3f}" for x in position)
        lines.append(f"{number:5}{name:5}{name:>5}{number:5}{place}")
    return "\n".join([*lines, " ".join(f"{edge:.5f}" for edge in system.box), ""])
