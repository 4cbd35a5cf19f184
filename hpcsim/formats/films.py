"""Tables that are pieces of one film: which they are, and their rows as one table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hpcsim.errors import InputError
from hpcsim.formats.continuity import CLOSE, FASTEST
from hpcsim.formats.pieces import Name
from hpcsim.formats.species import number_species
from hpcsim.formats.tracks import Tracks, window_of

_FEWEST = 10  # detections, where only they tell that two stills belong together
_MOST_RIVALS = 4  # films whose detections a table is compared with: those with the closest names


def into_films(tables: Sequence[Tracks], join: bool | None) -> list[list[Tracks]]:
    """The tables of each film, in order. They are found, unless `join` is all or none."""
    films: list[list[Tracks]] = []
    for table in sorted(tables, key=lambda table: (_span(table)[0], _name(table))):
        if join and films and not _may_follow(films[0][-1], table):
            raise InputError(
                f"{films[0][-1].files[0]} and {table.files[0]} are not pieces of one film: the second must "
                "have the same columns, and later frames. Read each alone."
            )
        if join and films:
            films[0].append(table)
        elif join is None and (film := _continued(films, table)):
            film.append(table)
        else:
            films.append([table])
    return films


def as_one_table(film: Sequence[Tracks], window: Sequence[float] | None) -> Tracks:
    """Each piece takes over at its first frame. Tracks that were linked apart get numbers of their own."""
    if len(film) == 1:
        return film[0]
    parts = [_up_to(before, after) for before, after in pairwise(film)] + [film[-1]]
    frames, tracks, shift, highest = [parts[0].frame], [parts[0].track], 0, -1
    for before, after in pairwise(parts):
        highest = max(highest, tracks[-1].max())
        shift = shift if _share_tracks(before, after) else highest + 1
        tracks.append(np.where(after.track < 0, -1, after.track + shift))
        frames.append(
            after.frame + (0 if _is_later(before, after) else frames[-1].max() + 1 - _span(after)[0])
        )

    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _by_row(film[0])}
    columns |= {"frame": np.concatenate(frames).astype(np.int64), "track": np.concatenate(tracks)}
    if "time" in columns and "frame" not in film[0].layout.roles:
        columns["frame"] = np.unique(columns["time"], return_inverse=True)[1]
    type_names: tuple[str, ...] = ()
    if "types" in columns:
        labels = np.concatenate([np.array(part.type_names)[part.types] for part in parts])
        columns["types"], type_names = number_species(labels)
    origin, box = window_of(columns["positions"], window)
    files = tuple(part.files[0] for part in parts)
    return replace(film[0], files=files, origin=origin, box=box, type_names=type_names, **columns)  # type: ignore[arg-type]


def _continued(films: list[list[Tracks]], table: Tracks) -> list[Tracks] | None:
    """The film that `table` goes on from. A still with no later number can only follow the one before it."""
    name = _name(table)
    rivals = [film for film in reversed(films) if _is_later(film[-1], table)] or films[-1:]
    rivals.sort(key=lambda film: _name(film[-1]).unlikeness(name))
    return next((film for film in rivals[:_MOST_RIVALS] if _goes_on(film[-1], table)), None)


def _by_row(table: Tracks) -> list[str]:
    names = ("positions", "frame", "track", "usable", "linked", "time", "types", "active", "lines")
    return [name for name in names if getattr(table, name) is not None]


def _name(table: Tracks) -> Name:
    return Name.of(table.files[0])


def _clock(table: Tracks) -> np.ndarray:
    """Each row's frame number, or else its time."""
    return table.frame if table.time is None or "frame" in table.layout.roles else table.time


def _span(table: Tracks) -> tuple[float, float]:
    return _clock(table)[table.rows[0][0]], _clock(table)[table.rows[-1][0]]


def _is_later(before: Tracks, after: Tracks) -> bool:
    return _span(after)[0] > _span(before)[0]


def _up_to(table: Tracks, after: Tracks) -> Tracks:
    kept = (_clock(table) < _span(after)[0]) | (not _is_later(table, after))
    return replace(table, **{name: getattr(table, name)[kept] for name in _by_row(table)})


def _may_follow(before: Tracks, after: Tracks) -> bool:
    if before.dim != after.dim or before.layout.roles.keys() != after.layout.roles.keys():
        return False
    if _is_later(before, after):
        return _span(after)[1] >= _span(before)[1]
    return len(before.rows) == len(after.rows) == 1 and after.time is None


def _goes_on(before: Tracks, after: Tracks) -> bool:
    if not _may_follow(before, after) or _name(before).is_other_replica(_name(after)):
        return False
    last = next(rows for rows in reversed(before.rows) if _clock(before)[rows[0]] <= _span(after)[0])
    end, start = before.positions[last], after.positions[after.rows[0]]
    if not _is_later(before, after) and (
        np.array_equal(end, start) or not _name(before).precedes(_name(after))
    ):
        return False
    return len(end) >= (2 if _is_later(before, after) else _FEWEST) and _lies_on(start, end)


def _lies_on(points: np.ndarray, others: np.ndarray) -> bool:
    """Whether `points` are under half as far from the nearest of `others` as they are after a shift."""
    from scipy.spatial import KDTree

    tree = KDTree(others)
    spacing = np.median(tree.query(others, [2])[0])
    shifts = spacing * np.random.default_rng(0).normal(size=(8, 1, points.shape[1]))
    return bool(np.median(tree.query(points)[0]) < np.median(tree.query(points + shifts)[0]) / 2)


def _share_tracks(before: Tracks, after: Tracks) -> bool:
    """Whether a track's number means the same particle in both: then none of them jumps between the two."""
    (old, old_places), (new, new_places) = _paths(before), _paths(after)
    shared, last, first = np.intersect1d(old[::-1], new, return_indices=True)
    if len(shared) == 0:
        return True
    if any(before.track_labels[number] != after.track_labels[number] for number in shared.tolist()):
        return False
    jumps = np.linalg.norm(new_places[first] - old_places[::-1][last], axis=1)
    steps = np.concatenate([_steps(old, old_places), _steps(new, new_places)])
    if len(steps):
        return jumps.max() <= FASTEST * steps.max()
    return np.median(jumps) <= CLOSE * np.linalg.norm(old_places.std(axis=0))


def _paths(table: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """The tracks and positions of the linked rows, by track and then by frame."""
    rows = np.lexsort((table.frame, table.track))
    rows = rows[table.linked[rows]]
    return table.track[rows], table.positions[rows]


def _steps(tracks: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(positions, axis=0), axis=1)[np.diff(tracks) == 0]
