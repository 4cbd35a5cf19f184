"""The studies and files that the rows work on. Each is made when a row first needs it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

import hpcsim
from benchmarks.interfaces.tasks import Step, command, unless_there

_MELTING = """
model = {{ kind = "yukawa", n = {n} }}
sweep = [{{ f = 4, gamma = {{ from = 100, to = 800, step = {step} }} }}]
[run]
start = "lattice"
replicas = {replicas}
equilibrate = 1.0
frames = {frames}
frame_interval = 0.01
[melting]
"""
_MIXTURE = """
model = {{ kind = "kob-andersen", n = {n}, active_fraction = 0.1 }}
run = {{ replicas = 3, equilibrate = 0.2, frames = {frames}, frame_interval = 0.002 }}
mixture = {{ references = [] }}
"""
_LOOP = """
model = {{ kind = "yukawa", n = {n}, f = 4, gamma = 600 }}
sweep = [{{ tau = {{ from = 0.5, to = 1, step = {step} }} }}]
stage = [
    {{ duration = "tau", frames = 50, gamma = {{ to = 150 }} }},
    {{ duration = "tau", frames = 50, gamma = {{ to = 600 }} }},
]
run = {{ replicas = {replicas} }}
"""
_LOGARITHMIC = """
model = {{ kind = "yukawa", n = {n}, f = 4 }}
sweep = [{{ gamma = {{ from = 100, to = 200, step = {step} }} }}]
run = {{ replicas = {replicas}, equilibrate = 0.1, frame_interval = 0.001, block_length = 0.2, blocks = 10 }}
"""
_RANGE = """
model = {{ kind = "yukawa", n = 100 }}
sweep = [{{ f = {forces}, gamma = {{ from = 100, to = 1000 }} }}]
run = {{ frames = 40, frame_interval = 0.2 }}
melting = {{ tolerance = 0.2 }}
"""
STUDIES = {
    "melting-small": _MELTING.format(n=144, step=100, replicas=2, frames=20),
    "melting-large": _MELTING.format(n=1936, step=100, replicas=2, frames=1000),
    "mixture-small": _MIXTURE.format(n=200, frames=20),
    "mixture-large": _MIXTURE.format(n=1000, frames=200),
    "loop-small": _LOOP.format(n=144, step=0.5, replicas=2),
    "loop-large": _LOOP.format(n=1936, step=0.1, replicas=2),
    "logarithmic-small": _LOGARITHMIC.format(n=144, step=100, replicas=2),
    "logarithmic-large": _LOGARITHMIC.format(n=1936, step=25, replicas=2),
    "tolerance": _RANGE.format(forces=4),
    "unchecked": """
model = { kind = "yukawa", n = 144 }
sweep = [{ f = 4, gamma = [100, 150, 200, 250, 350, 450, 600, 800] }]
run = { replicas = 2, equilibrate = 8.0, frames = 30, frame_interval = 0.2 }
[melting]
""",
    "400-runs": """
model = { kind = "yukawa", n = 100 }
sweep = [{ f = { from = 0, to = 9, step = 1 }, gamma = { from = 40, to = 800, step = 40 } }]
run = { replicas = 2, equilibrate = 2.0, frames = 20, frame_interval = 0.05, headings = true }
melting = { along = ["gamma", "f"] }
""",
    "100k-particles": """
model = { kind = "wca", n = 100_000, peclet = 20 }
sweep = [{ packing_fraction = [0.4, 0.7] }]
run = { equilibrate = 0.02, frames = 10, frame_interval = 0.002, headings = true, start = "random" }
""",
    "3d": """
model = { kind = "wca", dim = 3, n = 4000, peclet = 20 }
sweep = [{ packing_fraction = [0.3, 0.5] }]
run = { equilibrate = 0.1, frames = 40, frame_interval = 0.002, headings = true, start = "random" }
""",
    "film": """
model = { kind = "kob-andersen", n = 1000, active_fraction = 0.05 }
run = { equilibrate = 2.0, frames = 40, frame_interval = 0.02 }
""",
    # These are only planned.
    "many-runs": _MELTING.format(n=1936, step=0.35, replicas=5, frames=100),
    "many-loops": _LOOP.format(n=1936, step=0.00025, replicas=5),
    "many-logarithmic": _LOGARITHMIC.format(n=1936, step=0.05, replicas=5),
    "many-ranges": _RANGE.format(forces=list(range(100))),
}


def write_studies(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in STUDIES.items():
        (folder / f"{name}.toml").write_text(text)


def simulation(name: str) -> Step:
    return command(f"simulate {name}.toml -o {name}")


def simulated(name: str) -> Step:
    return unless_there(name, simulation(name))


def dump_pieces(folder: str, pieces: int, frames: int, n: int) -> Step:
    """Makes LAMMPS dumps of one random walk, in `pieces` files of so many frames."""

    def write() -> None:
        rng, edge = np.random.default_rng(0), n**0.5
        positions = rng.uniform(0, edge, (n, 2))
        Path(folder).mkdir()
        for step in range(pieces * frames):
            positions += rng.normal(0, 0.05, positions.shape)
            with Path(folder, f"dump.{step - step % frames}.lammpstrj").open("a") as file:
                file.write(
                    f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{n}\nITEM: BOX BOUNDS pp pp pp\n"
                    f"0 {edge}\n0 {edge}\n-0.5 0.5\nITEM: ATOMS id type xu yu\n"
                )
                rows = np.column_stack([np.arange(n) + 1, positions])
                file.write("%d 1 %g %g\n" * n % tuple(rows.ravel().tolist()))

    return unless_there(folder, write)


def camera_table(path: str, frames: int, tiles: int) -> Step:
    """Makes a table of tracks in pixels: the run `film`, repeated `tiles` times along each axis."""

    def write() -> None:
        simulated("film")()
        run = hpcsim.Dataset("film")[0]
        corners = np.indices((tiles, tiles)).reshape(2, -1).T * run.box
        positions = (run.positions[:frames][:, None] + corners[:, None]).reshape(frames, -1, 2)
        frame, particle = np.indices(positions.shape[:2]).reshape(2, -1)
        x, y = 12 * positions.reshape(-1, 2).T
        pd.DataFrame({"frame": frame, "particle": particle, "x": x, "y": y}).round(1).to_csv(
            path, index=False
        )

    return unless_there(path, write)
