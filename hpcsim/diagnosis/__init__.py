"""`doctor`: what this machine or job offers hpcsim, and how to get what it lacks."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hpcsim import parallel
from hpcsim.diagnosis import machine, rehearsal
from hpcsim.diagnosis.machine import Finding, Verdict
from hpcsim.errors import InputError
from hpcsim.files import real_path

__all__ = ["Check", "checks", "doctor"]


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def doctor(folder: str | os.PathLike[str] = ".", parts: Sequence[str] = ()) -> tuple[Check, ...]:
    """Try each thing that hpcsim uses, with data going to `folder`. Under MPI, every rank calls this.

    Several ranks also rehearse a job together. `parts` names what the job will do, of "simulate", "melting"
    and "mixture": only those are tried, and what they lack is a problem.
    """
    return tuple(checks(folder, parts))


def checks(folder: str | os.PathLike[str], parts: Sequence[str]) -> Iterator[Check]:
    """`doctor`'s findings as they are made, since a rehearsal that fails may end the job."""
    if unknown := set(parts) - set(rehearsal.STEPS):
        raise InputError(f"There is no part {min(unknown)!r}: choose from {', '.join(rehearsal.STEPS)}.")
    world, path = parallel.world(), real_path(folder)
    mine = [_check(name, probe) for name, probe in machine.probes(path, parts).items()]
    found = world.bcast(_merged(world.gather(mine), world.gather(machine.whereabouts())))
    yield from found
    if world.size == 1 and not parts:
        return
    failed = {check.name.rpartition(": ")[2] for check in found if check.verdict == "problem"}
    if any(check.name == "torch" and check.verdict == "absent" for check in found):
        failed.add("torch")
    for part, step in rehearsal.STEPS.items():
        if (part in parts or not parts) and not failed.intersection(step.needs):
            yield _check(step.name, functools.partial(step.take, path))


def _check(name: str, probe: Callable[[], Finding]) -> Check:
    try:
        return Check(name, *probe())
    except Exception as error:  # A broken installation fails in any way, and the other checks still count.
        return Check(name, "problem", str(error) or type(error).__name__)


def _merged(by_rank: Sequence[list[Check]], places: Sequence[str]) -> list[Check]:
    """Rank 0's checks, each rank's place, and once each the problems that only other ranks have."""
    if len(by_rank) <= 1:
        return by_rank[0] if by_rank else []
    ranks_with: dict[Check, list[int]] = defaultdict(list)
    for rank, theirs in enumerate(by_rank):
        for check in theirs:
            if check.verdict == "problem" and check not in by_rank[0]:
                ranks_with[check].append(rank)
    merged = [*by_rank[0], *(Check(f"rank {rank}", "ok", place) for rank, place in enumerate(places))]
    for check, (first, *others) in ranks_with.items():
        also = f" (and on {len(others)} more)" if others else ""
        merged.append(Check(f"rank {first}: {check.name}", "problem", check.detail + also))
    return merged
