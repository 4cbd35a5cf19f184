"""Whether one stretch of frames goes on from another, judged by their steps and by their particles."""

import numpy as np

from hpcsim.formats.frame import FormatProblem, Frame, Source, Stretch, stated
from hpcsim.formats.options import DECOMPRESSION_ERRORS

_PRINTED = 1e-5  # of the box: how well two files agree on one frame
CLOSE = 0.25  # of the distance between a particle's places in unrelated frames
_CAGED = 1.4  # times the distance in one frame; diffusion goes 1.7 times as far in three
FASTEST = 3  # times the speed from one frame to the next


def clock(source: Source) -> np.ndarray:
    """Steps, or else times, or else the frames' numbers."""
    found = (stated(source.index, name) for name in ("step", "time"))
    return next((values for values in found if values is not None), np.arange(len(source.index)))


def continues(before: Source, after: Source, vouched: bool = False) -> bool:
    """Whether `after` starts with a frame of `before`, or later and from about where that ended.

    If the user has `vouched` for it, or the files' names do, the particles may have moved any distance.
    """
    old, new = clock(before), clock(after)
    last = int(np.searchsorted(old, new[0], side="right")) - 1
    gap = new[0] - old[last]
    if last < 0 or (gap > 0 and last < len(old) - 1):
        return False
    end, start = sound_frame(before, last), sound_frame(after, 0)
    if end is None and gap == 0 and last > 0:  # The job was stopped while it wrote that frame.
        return continues(Stretch(before, 0, last), after, vouched)
    if end is None or start is None or not _same_particles(end, start):
        return False
    if gap == 0:
        return _same_frame(end, start)
    if vouched or len(old) == len(new) == 1:
        return vouched or _is_close(end, start)
    if len(old) > 1:
        interval, near, beside = old[-1] - old[-2], end, sound_frame(before, last - 1)
    else:
        interval, near, beside = new[1] - new[0], start, sound_frame(after, 1)
    if beside is None or interval <= 0 or not _same_particles(near, beside):
        return False
    reach = FASTEST * _distance(near, beside) * max(gap / interval, 1) + _PRINTED * _size(end)
    if _distance(end, start) > reach:
        return False
    return gap <= 1.5 * interval or (_is_close(end, start) and not _stays_in_place(before))


def images_lost(before: Source, after: Source, seam: int | None) -> np.ndarray | int:
    """The box crossings that a restart forgot. `seam` is the frame of `before` that `after` starts with.

    If there is none, they show as a jump far longer than any from one frame to the next.
    """
    last = len(before.index) - 1 if seam is None else seam
    old, new = sound_frame(before, last), sound_frame(after, 0)
    if old is None or new is None or new.box is None or not new.tracked or not _have_paths(old, new):
        return 0
    edges = np.where(new.box > 0, new.box, np.inf)[: new.positions.shape[1]]
    lost = -np.rint(_travelled(old, new) / edges) * new.periodic[: len(edges)]
    if not lost.any():
        return 0
    if seam is None:
        gap, reach = clock(after)[0] - clock(before)[last], []
        for source, k in ((before, last - 1), (after, 0)):
            if len(source.index) > 1:
                one, other = sound_frame(source, k), sound_frame(source, k + 1)
                if one and other and _have_paths(one, other):
                    intervals = gap / (clock(source)[k + 1] - clock(source)[k])
                    reach.append(FASTEST * np.abs(_travelled(one, other)).max() * max(intervals, 1))
        if np.abs(_travelled(old, new)).max() <= max(reach, default=np.inf):
            return 0
    return lost


def repeats_last_frame(before: Source, after: Source) -> bool:
    """Whether `before` moves, and `after` starts with its last frame, whatever their steps say."""
    first, end, start = (
        sound_frame(before, 0),
        sound_frame(before, len(before.index) - 1),
        sound_frame(after, 0),
    )
    return bool(first and end and start and _same_frame(end, start) and not _same_frame(first, end))


def is_next_frame(before: Source, after: Source) -> bool:
    """Whether two files of one frame each show the same particles a moment apart."""
    end, start = sound_frame(before, 0), sound_frame(after, 0)
    if end is None or start is None or not _same_particles(end, start):
        return False
    return _distance(end, start) > 0 and _is_close(end, start)


def sound_frame(source: Source, number: int) -> Frame | None:
    """Damage is reported when the frame is read for its own sake."""
    try:
        frame = source.read(number)
    except (FormatProblem, *DECOMPRESSION_ERRORS, OSError):
        return None
    return frame if frame.positions.size and (np.abs(frame.positions) < 1e30).all() else None


def _same_particles(one: Frame, other: Frame) -> bool:
    return (
        one.positions.shape == other.positions.shape
        and one.periodic == other.periodic
        and np.array_equal(np.asarray(one.ids), np.asarray(other.ids))
        and np.array_equal(_species(one), _species(other))
    )


def _species(frame: Frame) -> np.ndarray:
    species = np.empty(0) if frame.species is None else frame.species
    return species if frame.tracked else np.sort(species)


def _same_frame(one: Frame, other: Frame) -> bool:
    if not _same_particles(one, other):
        return False
    if not one.tracked:  # Its rows may come in any order.
        one, other = (Frame(np.sort(frame.positions, axis=0), frame.box) for frame in (one, other))
    return _distance(one, other) <= _PRINTED * (_size(one) + np.abs(one.positions).max())


def _is_close(one: Frame, other: Frame) -> bool:
    unrelated = _size(one) / 12**0.5
    return _distance(one, other) < CLOSE * unrelated


def _stays_in_place(source: Source) -> bool:
    """Whether particles get no further in all frames than in one. Any two runs of such a solid are close."""
    if len(source.index) < 4:
        return False
    frames = [sound_frame(source, k % len(source.index)) for k in (0, 1, -2, -1)]
    sound = [frame for frame in frames if frame and frames[0] and _same_particles(frames[0], frame)]
    if len(sound) < 4:
        return False
    return _distance(sound[0], sound[3]) <= _CAGED * (_distance(*sound[:2]) + _distance(*sound[2:])) / 2


def _have_paths(one: Frame, other: Frame) -> bool:
    return (
        one.images is not None and other.images is not None and one.positions.shape == other.positions.shape
    )


def _travelled(one: Frame, other: Frame) -> np.ndarray:
    """The displacements that the image flags state."""
    assert one.images is not None and other.images is not None
    edges = 0 if other.box is None else other.box[: other.positions.shape[1]]
    return other.positions - one.positions + (other.images - one.images) * edges


def _distance(one: Frame, other: Frame) -> float:
    """The root mean square displacement, by the shortest way."""
    moved = other.positions - one.positions
    if one.box is not None:
        dim = min(moved.shape[1], len(one.box))
        edges = np.where(one.box[:dim] > 0, one.box[:dim], 1)
        moved[:, :dim] -= np.rint(moved[:, :dim] / edges) * edges * one.periodic[:dim]
    return float(np.sqrt((moved**2).sum(axis=1).mean()))


def _size(frame: Frame) -> float:
    """The diagonal of the box, or of the space that the particles take up, in the plane."""
    return float(np.hypot(*(np.ptp(frame.positions, axis=0) if frame.box is None else frame.box)[:2]))
