"""One row of the table: what is timed, and what must be done first."""

from __future__ import annotations

import contextlib
import io
import os
import resource
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import common

Step = Callable[[], object]


@dataclass(frozen=True)
class Task:
    """The steps in `before` are not timed. They let each row be timed alone, and again."""

    label: str
    input: str
    call: Step
    before: Sequence[Step] = ()

    def __str__(self) -> str:
        return f"{self.label}: {self.input}"

    def timed(self) -> dict[str, Any]:
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            for step in self.before:
                step()
            cpu = _cpu_seconds()
            seconds = common.best_time(self.call, 1)
        return {
            "task": self.label,
            "input": self.input,
            "seconds": seconds,
            "cpu_seconds": _cpu_seconds() - cpu,
        }


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def python(*arguments: str, **environment: str) -> Step:
    def run() -> None:
        line = [sys.executable, *arguments]
        done = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{' '.join(line)} failed:\n{done.stderr}")

    return run


def command(line: str) -> Step:
    return python("-m", "hpcsim", *line.split())


def without(*paths: str) -> Step:
    """Removes these files and folders."""

    def remove() -> None:
        for path in map(Path, paths):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)

    return remove


def unless_there(path: str, make: Step) -> Step:
    return lambda: Path(path).exists() or make()


def copied(source: str, target: str) -> Step:
    """Makes `target` a copy of a data set, without what was derived from it."""
    derived = ("cache", "models", "results.json")
    copy = partial(shutil.copytree, source, target, ignore=shutil.ignore_patterns(*derived))
    return lambda: (without(target)(), copy())
