"""What all benchmarks share: options, timing, tables and the saved JSON."""

from __future__ import annotations

import argparse
import datetime
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
STEP_UNIT = 10  # engines advance by multiples of this many steps

# Distributions whose versions can move a figure.
_RECORDED = re.compile(
    r"active-hpcsim|numpy|scipy|h5py|torch|lightgbm|mpi4py|cupy.*|lammps|freud.*|jax|jax.md|gamdpy|openmm|numba"
    r"|gsd|chemfiles|pandas",
    re.IGNORECASE,
)


def parser(description: str | None) -> argparse.ArgumentParser:
    """An argument parser that already has ``--quick``."""
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    result.add_argument("--quick", action="store_true", help="small sizes, to check that the command works")
    return result


def best_time(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of ``repeats`` timings of ``work()``, in seconds of ``clock``."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


@dataclass(frozen=True)
class Timing:
    steps: int
    seconds: float
    cpu_seconds: float


def time_steps(advance: Callable[[int], object], seconds: float, least: int = STEP_UNIT) -> Timing:
    """Time one call of ``advance(steps)`` of about ``seconds`` and at least ``least`` steps."""
    steps = least
    while True:
        start, cpu_start = time.perf_counter(), time.process_time()
        advance(steps)
        timing = Timing(steps, time.perf_counter() - start, time.process_time() - cpu_start)
        if timing.seconds > 0.6 * seconds:
            return timing
        growth = seconds / timing.seconds
        steps = STEP_UNIT * round(steps / STEP_UNIT * (max(growth, 2) if growth < 20 else 10))


def peak_memory_mib() -> float:
    """The most resident memory that this process has had. Unlike ``ru_maxrss``, it is not inherited."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def choose(given: Sequence[str], known: Collection[str], options: argparse.ArgumentParser) -> list[str]:
    """The parts named on the command line, or else all of them."""
    if unknown := [name for name in given if name not in known]:
        options.error(f"unknown part {unknown[0]!r}: choose from {', '.join(known)}")
    return list(given or known)


def table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows as aligned columns, headed by their keys."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([_cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(len(line[i]) for line in lines) for i in range(len(columns))]
    for line in lines:
        print("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)), flush=True)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def hardware() -> dict[str, Any]:
    """The processor, its usable cores, the memory, any NVIDIA GPUs and the present load."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)$", info, re.MULTILINE)
    gpus: list[str] = []
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
        gpus = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return {
        "cpu": name[1] if name else platform.machine(),
        "simd": [flag for flag in ("avx2", "avx512f", "asimd", "sve") if re.search(rf"\b{flag}\b", info)],
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        "gpus": gpus,
        "load_average": round(os.getloadavg()[0], 2),
    }


def versions() -> dict[str, str]:
    """Python's version and those of the installed libraries and peers."""
    found = {d.name.lower(): d.version for d in metadata.distributions() if _RECORDED.fullmatch(d.name or "")}
    return {"python": platform.python_version(), **dict(sorted(found.items()))}


def results_folder() -> Path:
    """``benchmarks/results``, or the folder that ``HPCSIM_RESULTS`` names."""
    return Path(os.environ.get("HPCSIM_RESULTS") or ROOT / "benchmarks" / "results")


def save(name: str, results: Mapping[str, Any]) -> Path:
    """Write ``results`` with the date, hardware and versions to ``NAME.json`` in the results folder."""
    path = results_folder() / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = {
        **results,
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "hardware": hardware(),
        "versions": versions(),
    }
    # NumPy scalars and arrays both have tolist().
    path.write_text(json.dumps(record, indent=1, default=lambda value: value.tolist()) + "\n")
    print(f"saved {path}", flush=True)
    return path


def run_parts(description: str | None, name: str, parts: Mapping[str, Callable[[Path, bool], Any]]) -> None:
    """Print and save the rows of the parts on the command line. Each is given a folder, and `--quick`."""
    options = parser(description)
    options.add_argument("parts", nargs="*")
    options.add_argument("--folder", type=Path)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in choose(given.parts, parts, options):
            rows = parts[part](given.folder or Path(scratch), given.quick)
            table(rows)
            save(f"{name}-{part}", {"rows": rows})
