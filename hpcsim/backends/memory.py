"""The host memory that is free for this job. A scheduler or a container limits it through a cgroup."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MOUNT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# By the controller's name, which is empty in version 2: the limit, the use, and the prefix in memory.stat.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available() -> int:
    """Bytes that the job's processes on this node may still take. Cached files give way, so they count."""
    free = psutil.virtual_memory().available
    for group, controller, limit in _limits():
        _, use, prefix = _FILES[controller]
        with suppress(OSError):
            counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            cached = sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
            free = min(free, limit - int((group / use).read_text()) + cached)
    return max(0, int(free))


@functools.cache
def _limits() -> list[tuple[Path, str, int]]:
    """The groups that allow less than the node has."""
    found = []
    for group, controller in _groups():
        with suppress(OSError, ValueError):  # no such file, or "max"
            if (limit := int((group / _FILES[controller][0]).read_text())) < psutil.virtual_memory().total:
                found.append((group, controller, limit))
    return found


def _groups() -> Iterator[tuple[Path, str]]:
    """This process's group and those above it: SLURM limits the job, and puts each task further down."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _FILES:
            own = Path(name.lstrip("/"))
            yield from ((_MOUNT / controller / group, controller) for group in (own, *own.parents))
