"""Which column of a table plays which role: by the user's word, or by the names that trackers use."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from hpcsim.errors import InputError
from hpcsim.formats.frame import FormatProblem

Assigned = Mapping[str, str | None]  # a column's name by role; None or "none" if the table has no such column

_NUMBER = r"_?(?:id|n[orº]?|n\W\w*|num|number|idx|index|#)"  # as in frame_no, TrackID and Slice n°
_NAMES = {  # for each role, in order of preference
    **{axis: (axis, f"pos(ition)?_{axis}", f"{axis}_(position|[uµμn]m|px|pixels)") for axis in "xyz"},
    "time": ("position_t", "time", "t"),
    "frame": ("frame", "frame_number", "frame_id", "slice", f"(frame|slice){_NUMBER}"),
    "track": (
        *("particle", "track_id", "track", "particle_id", "trajectory", "trackid"),
        f"(particle|track|traj|trajectory){_NUMBER}",
    ),
    "type": ("type", "species"),
    "active": ("active",),
}
_FRAMES_WITHOUT_TIME = (f"time_?step({_NUMBER})?", f"step({_NUMBER})?", f"image{_NUMBER}")
_MOST_NAMED = 12


def check_assigned(assigned: Assigned) -> None:
    if not isinstance(assigned, Mapping) or assigned.keys() - _NAMES.keys():
        raise InputError(
            f"columns gives a column's name for any of {', '.join(_NAMES)}, as in frame=Image,track=Spot; "
            f"not {assigned!r}."
        )


def how_to_assign(role: str, name: str = "NAME") -> str:
    return f"columns={{{role!r}: {name!r}}}, or --columns '{role}={name}'"


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_NAMED])) + (" and more" if len(names) > _MOST_NAMED else "")


def find_roles(header: Sequence[str], assigned: Assigned) -> dict[str, list[int]]:
    """For each role, the columns that bear its name: trackpy's tables repeat their index.

    Empty unless the header has an x and a y.
    """
    names = [_plain(cell) for cell in header]
    roles = {}
    for role, name in assigned.items():
        if name is not None:
            exact = [k for k, cell in enumerate(header) if cell.strip() == name]
            roles[role] = exact or [k for k, plain in enumerate(names) if plain == _plain(name)]
    taken = {k for columns in roles.values() for k in columns}
    free = [name for k, name in enumerate(names) if k not in taken]
    for role, patterns in _NAMES.items():
        if role not in assigned:
            if role == "frame" and not roles.get("time"):  # Beside a time, a step may well be a length.
                patterns = (*patterns, *_FRAMES_WITHOUT_TIME)
            found = next((name for pattern in patterns for name in free if re.fullmatch(pattern, name)), None)
            roles[role] = [k for k, name in enumerate(names) if name == found and k not in taken]
    if not (roles.get("x") and roles.get("y")):
        return {}
    for role, name in assigned.items():
        if name is not None and name.lower() != "none" and not roles[role]:
            raise FormatProblem(f"it has no column {name!r} to take as {role}, only {listed(header)}")
    return {role: roles[role] for role in _NAMES if roles.get(role)}


def could_number_frames(values: np.ndarray) -> bool:
    """Whether a column's numbers group the rows as frames would, and as a flag or a measurement would not."""
    sizes = np.unique(values, return_counts=True)[1]
    if np.isnan(values).any() or not 2 <= len(sizes) <= len(values) / 2:
        return False
    many = len(sizes) > 2
    alike_in_size = bool(2 * sizes.min() >= sizes.max())
    in_order = bool((np.diff(values) >= 0).all())
    return [many, alike_in_size, in_order].count(True) >= 2


def _plain(cell: str) -> str:
    """Letter case and a unit in brackets do not matter."""
    bare = re.split(r"[(\[]", cell.lower().lstrip("# \ufeff\xa0"))[0].strip()
    return re.sub(r"[\s.-]+", "_", bare).rstrip("_")
