"""Every observable's estimate at every state point, shared among the ranks and their threads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hpcsim import backends, parallel
from hpcsim.errors import DataError, InputError
from hpcsim.measuring.cache import digest
from hpcsim.measuring.choosing import OwnFunctionError
from hpcsim.measuring.points import StatePoint
from hpcsim.measuring.sampling import tally_of
from hpcsim.observables.definition import Observable, Sampler
from hpcsim.observables.options import Options
from hpcsim.observables.steadiness import stationarity
from hpcsim.observables.tally import Tally
from hpcsim.observables.uncertainty import Estimate, estimate
from hpcsim.trajectory import Run

T = TypeVar("T")
Progress = Callable[[float], None]  # is told the share of this rank's work that is done
_MOST_THREADS = 4  # More only queue for the interpreter's lock.
_POINTS_EACH = 4  # With fewer state points than this for each thread, single runs are dealt out instead.


@dataclass(frozen=True)
class Row:
    """By the observable's name: its estimate, and why it lacks a replica or all of them."""

    point: StatePoint
    estimates: dict[str, Estimate]
    problems: dict[str, str]
    drift: str | None  # how a replica was still changing


@dataclass(frozen=True)
class _Sampled:
    tallies: list[Tally | str]  # for each observable; text says why there is none
    drift: str | None


def measure_rows(
    points: Sequence[StatePoint],
    observables: Sequence[Observable],
    options: Options,
    cache: Path | None,
    progress: Progress | None = None,
) -> list[Row]:
    """Collective. Where there are many points, the tallies of only a few are in memory at a time."""
    world = parallel.world()
    threads = min(world.threads, _MOST_THREADS)
    if len(set(world.allgather(digest([(point.where, len(point.runs)) for point in points])))) > 1:
        raise DataError("The data set grew while the ranks opened it. Measure it again.")
    share = functools.partial(_share, threads=threads, device=options.device)
    sample = functools.partial(_sample, observables, options, cache)
    combine = functools.partial(_combine, observables, options)

    if len(points) >= _POINTS_EACH * sum(world.allgather(threads)):
        found = share(
            lambda point: combine(point, [sample(point, run) for run in point.runs]), points, progress
        )
    else:
        runs = [(point, run) for point in points for run in point.runs]
        sampled = iter(share(lambda pair: sample(*pair), runs, progress))
        by_point = [(point, [next(sampled) for _ in point.runs]) for point in points]
        found = share(lambda pair: combine(*pair), by_point, None)
    return [Row(point, *rest) for point, rest in zip(points, found, strict=True)]


def _sample(
    observables: Sequence[Observable], options: Options, cache: Path | None, point: StatePoint, run: Run
) -> _Sampled:
    samplers = dict.fromkeys(observable.sampler for observable in observables)
    tallies = {sampler: _attempt(sampler, run, options, cache) for sampler in samplers}
    return _Sampled([tallies[each.sampler] for each in observables], None if point.ramps else _drift(run))


def _combine(
    observables: Sequence[Observable], options: Options, point: StatePoint, replicas: Sequence[_Sampled]
) -> tuple[dict[str, Estimate], dict[str, str], str | None]:
    """A `Row` without its point, whose runs cannot be sent to another rank."""
    estimates, problems = {}, {}
    for number, observable in enumerate(observables):
        tallies, runs = [], []
        for run, replica in zip(point.runs, replicas, strict=True):
            if isinstance(found := replica.tallies[number], str):
                problems[observable.name] = found
            else:
                tallies.append(found)
                runs.append(run)
        if tallies:
            estimates[observable.name] = estimate(observable, tallies, runs[0], options)
    return estimates, problems, next(filter(None, (replica.drift for replica in replicas)), None)


def _attempt(sampler: Sampler, run: Run, options: Options, cache: Path | None) -> Tally | str:
    """A run that does not suit leaves a gap. Damaged data and a device's failure end the call."""
    try:
        return sampler.needs(run) or tally_of(sampler, run, options, cache)
    except OwnFunctionError:
        raise
    except InputError as error:
        return str(error).rstrip(".")


def _drift(run: Run) -> str | None:
    """Judged from stored values alone, so that it costs next to nothing."""
    if "energy" not in run.observables or (run.dim == 2 and "psi6" not in run.observables):
        return None
    verdict = stationarity(run)
    return verdict.reason if verdict.drifting else None


def _share(
    function: Callable[[Any], T], items: Sequence[Any], progress: Progress | None, threads: int, device: str
) -> list[T]:
    world, backend = parallel.world(), backends.get(device)

    def work(item: Any) -> T:
        with backend.queue():  # A new thread would otherwise use the first GPU.
            return function(item)

    mine, answers = items[world.rank :: world.size], []
    pool = ThreadPoolExecutor(threads)
    try:
        for answer in (pool.map if threads > 1 else map)(work, mine):
            answers.append(answer)
            if progress:
                progress(len(answers) / len(mine))
    finally:
        pool.shutdown(cancel_futures=True)
    shares = world.allgather(answers)
    return [shares[index % world.size][index // world.size] for index in range(len(items))]
