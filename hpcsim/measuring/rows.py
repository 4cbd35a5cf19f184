"""Every observable's estimate at every state point, shared among the ranks and their threads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hpcsim import backends, parallel
from hpcsim.errors import InputError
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
    tallies: list[Tally | str]  # for each sampler; text says why there is none
    drift: str | None


def measure_rows(
    points: Sequence[StatePoint], observables: Sequence[Observable], options: Options, cache: Path | None
) -> list[Row]:
    """Collective. Where there are many points, the tallies of only a few are in memory at a time."""
    world = parallel.world()
    threads = min(world.threads, _MOST_THREADS)
    samplers = list(dict.fromkeys(observable.sampler for observable in observables))
    share = functools.partial(_share, threads=threads, device=options.device)

    def sample(point: StatePoint, run: Run) -> _Sampled:
        tallies = [_attempt(sampler, run, options, cache) for sampler in samplers]
        return _Sampled(tallies, None if point.ramps else _drift(run))

    def combine(point: StatePoint, replicas: Sequence[_Sampled]) -> tuple[Any, ...]:
        estimates, problems = {}, {}
        for observable in observables:
            found = [replica.tallies[samplers.index(observable.sampler)] for replica in replicas]
            usable = {
                run: tally for run, tally in zip(point.runs, found, strict=True) if isinstance(tally, Tally)
            }
            if usable:
                estimates[observable.name] = estimate(
                    observable, list(usable.values()), next(iter(usable)), options
                )
            if reasons := [reason for reason in found if isinstance(reason, str)]:
                problems[observable.name] = reasons[0]
        return estimates, problems, next(filter(None, (replica.drift for replica in replicas)), None)

    if len(points) >= _POINTS_EACH * sum(world.allgather(threads)):
        found = share(lambda point: combine(point, [sample(point, run) for run in point.runs]), points)
    else:
        sampled = iter(
            share(lambda pair: sample(*pair), [(point, run) for point in points for run in point.runs])
        )
        found = share(
            lambda pair: combine(*pair), [(point, [next(sampled) for _ in point.runs]) for point in points]
        )
    return [Row(point, *rest) for point, rest in zip(points, found, strict=True)]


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


def _share(function: Callable[[Any], T], items: Sequence[Any], threads: int, device: str) -> list[T]:
    world, backend = parallel.world(), backends.get(device)

    def work(item: Any) -> T:
        with backend.queue():  # A new thread would otherwise use the first GPU.
            return function(item)

    mine = items[world.rank :: world.size]
    if threads == 1:
        answers = list(map(work, mine))
    else:
        with ThreadPoolExecutor(threads) as pool:
            answers = list(pool.map(work, mine))
    shares = world.allgather(answers)
    return [shares[index % world.size][index // world.size] for index in range(len(items))]
