"""Naming a process and its SLURM job, so that another process can tell whether it still runs."""

import os
from pathlib import Path
from typing import Any

Process = tuple[str, int, str]  # machine, process id, start time


def this_process() -> Process:
    return this_machine(), os.getpid(), start_time(os.getpid()) or ""


def this_machine() -> str:
    """Within one boot and one namespace, a process id and its start time name a process."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")


def start_time(pid: int) -> str | None:
    """None if there is no such process, or only its remains."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] in (b"Z", b"X") else fields[19].decode()


def slurm_job() -> list[Any]:
    environment = os.environ
    job = [environment.get("SLURM_CLUSTER_NAME"), environment.get("SLURM_JOB_ID")]
    return [*job, int(environment.get("SLURM_RESTART_COUNT") or 0)]
