"""Snapshots and movies, beside a user's own Matplotlib script: scatter, and an animation through Pillow.

Both draw the same particles, coloured by a number each, into the same number of pixels. Times are CPU time.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from PIL import Image

import hpcsim
from benchmarks import common
from hpcsim.trajectory import ArrayRun

CASES = ((100, 1), (10_000, 1), (1_000_000, 1), (2000, 40), (200_000, 5))  # particles and frames


def by_hand(run: ArrayRun, values: np.ndarray, path: Path, pixels: tuple[int, int]) -> None:
    dpi = pixels[0] / 3.375
    figure = Figure(np.divide(pixels, dpi), dpi)
    axes = figure.add_subplot(aspect="equal", xticks=[], yticks=[])
    dots = axes.scatter(*run.positions[0].T, s=(180 / run.box[0]) ** 2, c=values, lw=0)
    figure.colorbar(dots)
    if run.frames == 1:
        figure.savefig(path)
        return
    writer = PillowWriter(fps=20)
    with writer.saving(figure, path, dpi):
        for frame, positions in enumerate(run.positions):
            dots.set_offsets(positions)
            axes.set_xlabel(f"t = {frame}")
            writer.grab_frame()


def compare(folder: Path, n: int, frames: int) -> dict[str, Any]:
    rng, edge = np.random.default_rng(0), np.sqrt(n / 0.8)
    run, values = ArrayRun(rng.random((frames, n, 2), np.float32) * edge, [edge, edge]), rng.random(n)
    path, repeats = folder / ("a.png" if frames == 1 else "a.gif"), 1 if n * frames > 20_000 else 3
    ours = common.best_time(
        lambda: hpcsim.show(run, path, color=values, diameter=1, overwrite=True), repeats, time.process_time
    )
    with Image.open(path) as picture:
        pixels = picture.size
    peer = common.best_time(lambda: by_hand(run, values, path, pixels), repeats, time.process_time)
    return {"n": n, "frames": frames, "hpcsim_s": ours, "matplotlib_s": peer, "speedup": peer / ours}


def pictures(folder: Path, quick: bool) -> list[dict[str, Any]]:
    compare(folder, 100, 2)  # Loads the kernel and the fonts.
    return [compare(folder, *case) for case in CASES[: 1 if quick else None]]


if __name__ == "__main__":
    common.run_parts(__doc__, "showing", {"pictures": pictures})
