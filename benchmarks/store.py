"""The data set store: memory for a million frames, the share of time spent writing, and speed beside h5py.

million   a million frames of 36 particles are simulated, verified and read in random batches, each in a
          process of its own, whose peak memory is reported.
share     the melting paper's system and frame rate. Everything that the sweep does outside the engine
          counts as writing: laying out, checksums, writes and commits.
speed     ready-made frames of the paper's size go through the sweep, and are read back at random. The
          peer is plain h5py, which has no checksums or commits. Reads come from the page cache.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import numpy as np

import hpcsim
from benchmarks import common
from hpcsim import engine
from hpcsim.study import Study

BATCH = 256
CHUNK_FRAMES = 40  # about what one run makes in one launch on a GPU


def _study(n: int, runs: int, frames: int, frame_interval: float) -> Study:
    return hpcsim.study.parse(
        f'[model]\nkind = "yukawa"\nn = {n}\ngamma = 350\nf = 4\n'
        f"[run]\nreplicas = {runs}\nequilibrate = 0\nframes = {frames}\nframe_interval = {frame_interval}\n"
    )


def _random_batches(positions: Sequence[Any], frames: int) -> int:
    """Read as training does: each batch draws its frames from all runs."""
    rng = np.random.default_rng(1)
    for _ in range(frames // BATCH):
        picks = rng.integers((len(positions), len(positions[0])), size=(BATCH, 2)).tolist()
        np.stack([positions[run][frame] for run, frame in picks])
    return frames // BATCH * BATCH


def _stage(name: str, folder: Path, frames: int) -> dict[str, Any]:
    began = time.perf_counter()
    if name == "write":
        data = hpcsim.simulate(_study(36, 100, frames // 100, 1e-4), folder, quiet=True)
        frames = sum(run.frames for run in data)
    elif name == "verify":
        result = hpcsim.verify(folder)
        assert result.ok
        frames = result.frames
    else:
        frames = _random_batches([run.positions for run in hpcsim.Dataset(folder)], frames)
    seconds = time.perf_counter() - began
    peak = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024
    return {"stage": name, "frames": frames, "seconds": seconds, "peak_memory_mb": peak / 1e6}


def million(folder: Path, frames: int) -> list[dict[str, Any]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return [pool.submit(_stage, name, folder, frames).result() for name in ("write", "verify", "read")]


def share(folder: Path, frames: int) -> dict[str, Any]:
    stream, in_engine = engine.stream, 0.0

    def timed(*arguments: Any, **keywords: Any) -> Iterator[engine.Chunk]:
        nonlocal in_engine
        asked = time.perf_counter()
        for chunk in stream(*arguments, **keywords):
            in_engine += time.perf_counter() - asked
            yield chunk
            asked = time.perf_counter()

    backend = hpcsim.backends.get()
    runs = backend.units * (4 if backend.kind == "cuda" else 2)
    hpcsim.simulate(_study(1936, runs, 1, 0.01), folder / "compile", quiet=True)
    with mock.patch.object(engine, "stream", timed):
        seconds = _seconds(
            lambda: hpcsim.simulate(_study(1936, runs, frames, 0.2), folder / "out", quiet=True)
        )
    writing = 100 * (1 - in_engine / seconds)
    return {"device": backend.name, "frames": runs * frames, "seconds": seconds, "writing_percent": writing}


def speed(folder: Path, runs: int, frames: int) -> list[dict[str, Any]]:
    study = _study(1936, runs, frames, 0.2)
    rng, shape = np.random.default_rng(1), (CHUNK_FRAMES, 1936, 2)
    arrays = {"positions": rng.random(shape, np.float32), "images": rng.integers(-9, 9, shape, np.int32)}
    stored = {**arrays, "images": arrays["images"].astype(np.int16)}
    observables = dict.fromkeys(engine.OBSERVABLES, np.ones(CHUNK_FRAMES))
    order = [(first, run) for first in range(0, frames, CHUNK_FRAMES) for run in range(runs)]

    def ready_made(jobs: Sequence[engine.Job], *_: Any, **__: Any) -> Iterator[engine.Chunk]:
        spec = jobs[0].spec
        start = spec.initial_state()
        for first, run in order:
            state = replace(start, step=spec.total_steps(first + CHUNK_FRAMES))
            yield engine.Chunk(
                **arrays,
                headings=None,
                observables=observables,
                job=run,
                first_frame=first,
                state=state,
                work=0,
                failure=None,
            )

    def write_plainly() -> None:
        with h5py.File(folder / "plain.h5", "w") as file:
            datasets = {
                (run, name): file.create_dataset(f"{run}/{name}", (frames, *shape[1:]), array.dtype)
                for run in range(runs)
                for name, array in stored.items()
            }
            for first, run in order:
                for name, array in stored.items():
                    datasets[run, name][first : first + CHUNK_FRAMES] = array
            file.flush()
            os.fsync(file.id.get_vfd_handle())

    with mock.patch.object(engine, "stream", ready_made):
        writes = [_seconds(lambda: hpcsim.simulate(study, folder, quiet=True)), _seconds(write_plainly)]
    count = min(40_000, runs * frames) // BATCH * BATCH
    with h5py.File(folder / "plain.h5") as file:
        ours = [run.positions for run in hpcsim.Dataset(folder)]
        plain = [file[f"{run}/positions"] for run in range(runs)]
        reads = [
            common.best_time(lambda: _random_batches(ours, count)),
            common.best_time(lambda: _random_batches(plain, count)),
        ]
    megabytes = len(order) * sum(array.nbytes for array in stored.values()) / 1e6
    verify = megabytes / _seconds(lambda: hpcsim.verify(folder))
    return [
        _beside_h5py("write, MB/s", megabytes, writes),
        _beside_h5py("random reads, frames/s", count, reads),
        {"task": "verify, MB/s", "hpcsim": verify},
    ]


def _beside_h5py(task: str, amount: float, seconds: list[float]) -> dict[str, Any]:
    return {
        "task": task,
        "hpcsim": amount / seconds[0],
        "h5py": amount / seconds[1],
        "ratio": seconds[1] / seconds[0],
    }


def _seconds(work: Callable[[], object]) -> float:
    return common.best_time(work, repeats=1)


def main(options: argparse.Namespace) -> None:
    parts: dict[str, Callable[[Path], list[dict[str, Any]]]] = {
        "million": lambda folder: million(folder, 10_000 if options.quick else 1_000_000),
        "share": lambda folder: [share(folder, 10 if options.quick else 400)],
        "speed": lambda folder: speed(folder, *((4, 80) if options.quick else (64, 1200))),
    }
    results = {}
    for name in options.only or parts:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            results[name] = parts[name](Path(folder))
        common.table(results[name])
    common.save("store", results)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=["million", "share", "speed"])
    parser.add_argument("--folder", help="a folder on the disk to measure; by default the temporary one")
    main(parser.parse_args())
