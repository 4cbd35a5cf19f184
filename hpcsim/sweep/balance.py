"""What is left to do in a folder, and which rank does what."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hpcsim.parallel import World
from hpcsim.store.checkup import Checkup, Restart, examine
from hpcsim.store.folder import Folder
from hpcsim.store.manifest import Entry
from hpcsim.sweep.stopping import StopRequest
from hpcsim.sweep.wording import counted, first_few


@dataclass(frozen=True)
class PendingRun:
    """A run that is to be brought from `restart` up to `frames` frames."""

    identity: str
    frames: int
    restart: Restart
    cost: float


def what_is_left(
    folder: Folder, world: World, stop: StopRequest
) -> tuple[list[PendingRun] | None, list[str]]:
    """Check everything that is stored, each rank its share.

    Returns what is left, or None if a signal cut the check short; and what to tell the user.
    """
    wanted, pending, damaged, stored = folder.request().wanted, [], [], 0
    for identity, storage in list(folder.runs.items())[world.rank :: world.size]:
        if stop.due():
            break
        checkup = examine(storage)
        stored += checkup.frames
        if run := _left_of(storage.entry, checkup, wanted.get(identity, 0)):
            pending.append(run)
        if checkup.damage:
            damaged.append(f"Remaking {storage.name}, which is damaged: {', '.join(checkup.damage)}")
    if any(world.allgather(stop.due())):
        return None, []
    pending = [run for share in world.allgather(pending) for run in share]
    notes = first_few([note for share in world.allgather(damaged) for note in share])
    if stored := sum(world.allgather(stored)):
        notes.insert(0, f"Found {counted(stored, 'frame')}; {counted(len(pending), 'run')} left to simulate.")
    return pending, notes


def _left_of(entry: Entry, checkup: Checkup, wanted: int) -> PendingRun | None:
    """Damaged frames are remade even if the study no longer names them."""
    if not checkup.damage and (checkup.failed or checkup.frames >= wanted):
        return None
    frames, restart = max(wanted, checkup.frames), checkup.restart
    cost = entry.run_spec().cost_after(restart.step, frames) if restart.frames < frames else 0.0
    return PendingRun(entry.identity, frames, restart, cost)


def sources_first(folder: Folder, pending: Sequence[PendingRun]) -> Iterator[list[PendingRun]]:
    """The runs in batches, such that one that begins from another's frame comes after it."""
    while pending:
        unmade = {run.identity for run in pending}
        waiting = {run.identity for run in pending if _source_of(folder, run) in unmade}
        if waiting == unmade:  # Their sources are namesakes in another folder.
            waiting = set()
        yield [run for run in pending if run.identity not in waiting]
        pending = [run for run in pending if run.identity in waiting]


def _source_of(folder: Folder, run: PendingRun) -> str | None:
    origin = (folder.runs[run.identity].entry.spec or {}).get("origin")
    return origin["run"] if origin else None


def assign(pending: Sequence[PendingRun], ranks: int) -> list[list[PendingRun]]:
    """Each run in turn, dearest first, goes to the rank with the least work so far."""
    shares: list[list[PendingRun]] = [[] for _ in range(ranks)]
    loads = [(0.0, rank) for rank in range(ranks)]
    for run in sorted(pending, key=lambda run: (-run.cost, run.identity)):
        load, rank = loads[0]
        shares[rank].append(run)
        heapq.heapreplace(loads, (load + run.cost, rank))
    return shares
