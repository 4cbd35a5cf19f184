"""One job writes to a folder at a time.

The claim is a directory `.lease-N`, put in place by a rename, which only one contender can win and which
needs no file lock. Its owner touches it every few seconds. A successor takes N + 1: at once if the owner is
known to be dead, otherwise when the heartbeat has stopped. Nodes' clocks may disagree, so a heartbeat is
watched, and its age only says for how long.
"""

from __future__ import annotations

import contextlib
import json
import operator
import os
import re
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError
from hpcsim.files import opened, visible
from hpcsim.store import disk
from hpcsim.store.processes import Process, slurm_job, start_time, this_machine, this_process

HEARTBEAT = 2.0  # seconds
EXPIRY = 45.0  # seconds for which a silent heartbeat is watched before its lease is taken
_LONG_DEAD = 600.0  # seconds; a heartbeat that seems older is watched only briefly
_BRIEFLY = 4  # beats
_APPEARS_WITHIN = 10.0  # seconds in which a shared file system shows a new lease to all nodes
_DYING = 1.0  # seconds that processes are given to disappear after a kill


@dataclass(frozen=True)
class Holder:
    """Whoever has the newest lease in a folder."""

    path: Path
    owner: dict[str, Any]
    beat: float

    @staticmethod
    def of(folder: Path) -> Holder | None:
        for number in sorted(_generations(folder), reverse=True):
            path = folder / f".lease-{number}"
            with contextlib.suppress(FileNotFoundError):  # released this instant
                with opened(path, os.O_RDONLY) as descriptor:  # NFS asks its server anew only on opening.
                    beat = os.fstat(descriptor).st_mtime
                try:
                    return Holder(path, json.loads((path / "owner.json").read_bytes()), beat)
                except (OSError, ValueError):  # Left by a power cut: only the heartbeat can tell.
                    return Holder(path, {}, beat)
        return None

    @property
    def is_copy(self) -> bool:
        """Whether the lease came along with a copy of its folder.

        Both the path and the inode must differ, since nodes may mount one folder at different paths, and
        some file systems give each node its own inode numbers.
        """
        try:
            here = _place(self.path)
        except FileNotFoundError:  # released this instant
            return False
        return "place" in self.owner and all(map(operator.ne, here, self.owner["place"]))

    def living(self) -> list[bool | None]:
        """For each of the owner's ranks whether it runs; None if that cannot be seen from here."""
        if self.is_copy:
            return [False]
        (*job, restarts), (*our_job, our_restarts) = self.owner.get("slurm", [None, None, 0]), slurm_job()
        if job == our_job and restarts < our_restarts:
            return [False]  # SLURM ends a job before it requeues it.
        # Other users' processes may be hidden.
        here = this_machine() if self.owner.get("user") == os.getuid() else None
        ranks = self.owner.get("processes", [(None, 0, "")])
        return [
            start_time(pid) == start if here and machine == here else None for machine, pid, start in ranks
        ]

    @property
    def seems_alive(self) -> bool:
        living = self.living()
        if any(living) or None not in living:
            return any(living)
        if abs(time.time() - self.beat) < EXPIRY:
            return True
        deadline = time.monotonic() + _BRIEFLY * HEARTBEAT
        while (now := Holder.of(self.path.parent)) == self and time.monotonic() < deadline:
            time.sleep(0.1)
        return now is not None and now != self

    def __str__(self) -> str:
        job = self.owner.get("slurm", [None, None])[1]
        who = f"SLURM job {job}" if job else f"process {self.owner.get('pid', 'unknown')}"
        return f"{who} on {self.owner.get('host', 'another machine')}"


@dataclass(frozen=True)
class Claim:
    """What every rank knows of its job's lease."""

    path: Path
    token: str

    def check(self) -> None:
        """Refuse to go on if another job took the folder while this one was suspended."""
        if not (self.path / self.token).exists():
            raise DataError(
                f"This job has lost its claim on {self.path.parent}: the folder was moved, or another job "
                "took it over. Committed frames are safe."
            )

    def appears(self) -> bool:
        """Whether this node sees the folder in which another has just taken the lease."""
        deadline = time.monotonic() + _APPEARS_WITHIN
        while not (seen := visible(self.path / self.token)) and time.monotonic() < deadline:
            time.sleep(0.2)
        return seen

    def ask_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            (self.path / "stop").touch()

    @property
    def asked_to_stop(self) -> bool:
        return (self.path / "stop").exists()


class Lease:
    """The claim on a folder, held by one process for all `processes` of its job.

    `since` is the time now by the slowest of their clocks: a commit stamped later is this job's.
    """

    def __init__(self, folder: Path, processes: Sequence[Process] = (), since: float | None = None) -> None:
        owner = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "user": os.getuid(),
            "slurm": slurm_job(),
            "processes": list(processes) or [this_process()],
            "since": since or time.time(),
        }
        with disk.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            while not (claim := _contend(folder, owner)):
                time.sleep(0.05)
        self.claim: Claim = claim
        self._ended = threading.Event()
        threading.Thread(target=self._beat, name="hpcsim-lease", daemon=True).start()

    def release(self) -> None:
        self._ended.set()
        if (self.claim.path / self.claim.token).exists():
            _discard(self.claim.path)

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _beat(self) -> None:
        while not self._ended.wait(HEARTBEAT):
            with contextlib.suppress(OSError):
                os.utime(self.claim.path)


def _place(lease: Path) -> tuple[str, int]:
    """The folder's path, and the inode of the lease's record."""
    return os.path.realpath(lease.parent), (lease / "owner.json").stat().st_ino


def _generations(folder: Path) -> list[int]:
    return [int(match[1]) for name in os.listdir(folder) if (match := re.fullmatch(r"\.lease-(\d+)", name))]


def _contend(folder: Path, owner: dict[str, Any]) -> Claim | None:
    """One try to take the lease; None if someone else moved at the same moment."""
    dead = _outlive(folder)
    before, token = set(_generations(folder)), uuid.uuid4().hex
    if (now := Holder.of(folder)) != dead and now is not None:
        return None
    number = max(before, default=0) + 1
    draft, path = folder / f".lease-draft-{token}", folder / f".lease-{number}"
    draft.mkdir()
    try:
        (draft / "owner.json").touch()
        (draft / "owner.json").write_text(json.dumps({**owner, "place": _place(draft)}))
        (draft / token).touch()
        draft.rename(path)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if set(_generations(folder)) == before:
            raise
        return None
    if set(_generations(folder)) - before != {number}:
        _discard(path)
        return None
    for other in folder.glob(".lease-*"):
        if other != path:
            _discard(other)
    return Claim(path, token)


def _outlive(folder: Path) -> Holder | None:
    """Wait until the holder, if there is one, is certainly dead. Refuse if it is alive."""
    first, began = Holder.of(folder), time.monotonic()
    while holder := Holder.of(folder):
        living, waited = holder.living(), time.monotonic() - began
        if not any(living) and None not in living:
            break
        beating = first is None or holder.beat != first.beat
        likely_dead = False in living or time.time() - holder.beat > _LONG_DEAD
        if not any(living) and not beating and waited > (_BRIEFLY * HEARTBEAT if likely_dead else EXPIRY):
            break
        # A job with one dead rank is being ended by its launcher, which is worth waiting for.
        if waited > EXPIRY or (False not in living and waited > _DYING and (any(living) or beating)):
            raise DataError(
                f"{folder} is being written by {holder}. Wait for it, stop it, or choose another folder. "
                "`hpcsim status` shows how far it is."
            )
        time.sleep(0.1)
    return holder


def _discard(path: Path) -> None:
    """Rename first, so that nobody sees half a lease."""
    with contextlib.suppress(OSError):
        path = path.rename(path.with_name(f".lease-old-{uuid.uuid4().hex}"))
    shutil.rmtree(path, ignore_errors=True)
