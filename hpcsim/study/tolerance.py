"""What a study with a tolerance may leave out: the step of its range, and how long its first runs are."""

from collections.abc import Mapping, Sequence
from typing import Any

from hpcsim import models
from hpcsim.errors import InputError
from hpcsim.study import grid
from hpcsim.study.melting import MeltingSettings

_FIRST_RUNS = {"replicas": 2, "equilibrate": 0.0, "frames": 100}
_FRAME_INTERVAL = 0.2  # of the time in which a free particle diffuses by about its spacing


def first_round(
    blocks: Sequence[Mapping[str, Any]], melting: MeltingSettings
) -> tuple[list[dict[str, Any]], MeltingSettings]:
    """The blocks with a coarse grid for each bare range, and the settings that search along it."""
    bare = dict.fromkeys(name for block in blocks for name, value in block.items() if grid.is_bare(value))
    names = [name for name in melting.directions if name] or list(bare)
    if len(names) > 2 or bare.keys() - names:
        raise InputError(
            f"A tolerance refines {' and '.join(names) if melting.along else 'one or two parameters'}, and "
            f"this study has no step for {' and '.join(bare)}. Give the others a step or a list of values."
        )
    if "n" in names:
        raise InputError("A tolerance cannot refine n, which takes only whole numbers.")
    filled = [
        {
            name: grid.first_points(f"[[sweep]] {number}, {name}", value) if grid.is_bare(value) else value
            for name, value in block.items()
        }
        for number, block in enumerate(blocks, 1)
    ]
    along = names[0] if len(names) == 1 else names
    return filled, melting.model_copy(update={"along": along}) if names else melting


def with_defaults(
    run: Mapping[str, Any], base: Mapping[str, Any], blocks: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """The [run] table. Runs need no `equilibrate`, since each one's settling is found from its energy."""
    run = {**_FIRST_RUNS, **run}
    if "frame_interval" not in run:
        points = list(grid.expand(base, [{k: v for k, v in block.items() if k != "run"} for block in blocks]))
        typical = models.create(points[len(points) // 2])
        if not typical.temperature:
            raise InputError("[run] needs a frame_interval: at temperature 0 there is no default.")
        run["frame_interval"] = float(f"{_FRAME_INTERVAL * typical.spacing**2 / typical.temperature:.1g}")
    return run
