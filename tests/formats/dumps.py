"""Small LAMMPS dumps for tests."""

from pathlib import Path

import numpy as np

AWKWARD = Path(__file__).parents[1] / "data" / "awkward"  # small files, each written to show one difficulty


def dump_text(frames, columns="id type x y", box=(10, 10, 10), boundary="pp pp pp", steps=None):
    """Each of `frames` is a list of rows."""
    text = ""
    for k, rows in enumerate(frames):
        text += f"ITEM: TIMESTEP\n{steps[k] if steps else k}\nITEM: NUMBER OF ATOMS\n{len(rows)}\n"
        text += f"ITEM: BOX BOUNDS {boundary}\n" + "".join(f"0 {edge}\n" for edge in box)
        text += f"ITEM: ATOMS {columns}\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)
    return text


def walk_text(seed, frames=4, n=30):
    """Unwrapped random walks."""
    rng = np.random.default_rng(seed)
    paths = rng.uniform(0, 10, (n, 2)) + rng.normal(size=(frames, n, 2)).cumsum(axis=0)
    return dump_text(
        [[(i, 1 + i % 2, *xy) for i, xy in enumerate(frame)] for frame in paths], "id type xu yu"
    )
