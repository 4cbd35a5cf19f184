"""Reading a whole run against its checksums: what is damaged, and from where it can carry on."""

from dataclasses import dataclass

from hpcsim.store.datafile import Segment
from hpcsim.store.records import Commit
from hpcsim.store.storage import RunStorage

_BLOCK_BYTES = 1 << 22
_BLOCK_FRAMES = 1 << 14


@dataclass(frozen=True, order=True)
class Restart:
    """A checkpoint all of whose frames are sound. The default is the start of the run."""

    step: int = 0
    frames: int = 0
    segment: int = -1
    slot: int = -1


@dataclass(frozen=True)
class Checkup:
    frames: int  # committed, as far as the commit records can be read
    failed: bool
    damage: tuple[str, ...]
    restart: Restart


def examine(storage: RunStorage) -> Checkup:
    """Safe while a job writes: commit records are read first, and what they count is never changed."""
    damage = [f"frames {gap.start} to {gap.stop - 1} are in a lost file" for gap in storage.gaps()]
    frames, step, failed = 0, 0, False
    for segment in storage.segments:
        file = segment.file.path.name
        if (commit := segment.commit()) is None:
            damage.append(f"commit record in {file}")
            commit = Commit()
        elif commit.frames and segment.particles(commit.particles_checksum) is None:
            damage.append(f"particle table in {file}")
        if frames == segment.entry.first_frame:
            frames, step, failed = frames + commit.frames, max(step, commit.step), bool(commit.failure)

    restarts = [Restart()]
    for number, segment in enumerate(storage.segments):
        for slot in (0, 1):
            if checkpoint := segment.checkpoint(slot):
                restarts.append(Restart(checkpoint.step, checkpoint.frames, number, slot))
    if max(restarts).step < step:
        damage.append("checkpoint")

    # A kill between a checkpoint and its commit leaves sound frames beyond the committed ones.
    sound, reach = 0, max(frames, max(restarts).frames)
    for segment in storage.segments:
        if sound == segment.entry.first_frame:
            sound = _first_damaged(segment, min(reach, segment.entry.end))
            if sound < min(frames, segment.entry.end):
                damage.append(f"frame {sound} in {segment.file.path.name}")
    return Checkup(frames, failed, tuple(damage), max(r for r in restarts if r.frames <= sound))


def _first_damaged(segment: Segment, end: int) -> int:
    """The first frame before `end` that fails a checksum, or else `end`."""
    entry = segment.entry
    largest = entry.row_bytes["positions"]
    block = max(1, min(_BLOCK_BYTES // largest, _BLOCK_FRAMES, end - entry.first_frame))
    buffer = memoryview(bytearray(block * largest))
    for first in range(entry.first_frame, end, block):
        count = min(block, end - first)
        sound = len(segment.records(first, count))
        for name in entry.arrays:
            sound = min(sound, segment.read(name, first, count, buffer[: count * entry.row_bytes[name]]))
        if sound < count:
            return first + sound
    return end
