"""The density along an axis, for systems that walls or fields make uneven."""

import numpy as np

from hpcsim.errors import InputError
from hpcsim.observables.definition import Observable, PerFrame, Snapshots
from hpcsim.observables.options import Options
from hpcsim.observables.statics import centres
from hpcsim.observables.tally import Floats
from hpcsim.trajectory import Run


def _axis(run: Run, options: Options) -> int:
    if options.axis is None:
        return run.walls[-1] if run.walls else run.dim - 1
    if (axis := "xyz".index(options.axis)) >= run.dim:
        raise InputError(f"{run.name} has no axis {options.axis}.")
    return axis


def _positions(run: Run, options: Options) -> Floats:
    return centres(float(run.box[_axis(run, options)]), options)


def _density_profile(frames: Snapshots) -> Floats:
    """The slabs divide each frame's own box."""
    run, options = frames.run, frames.options
    axis, slabs = _axis(run, options), len(_positions(run, options))
    chosen = slice(None) if options.species is None else run.types == options.species
    fractions = frames.positions[:, chosen, axis] / frames.boxes[:, axis, None]
    counts = [np.histogram(each[np.isfinite(each)], slabs, (0, 1))[0] for each in fractions]
    return np.asarray(np.array(counts) * slabs / frames.boxes.prod(axis=1, keepdims=True))


OBSERVABLES = (
    Observable(
        "density_profile",
        "number density",
        r"\rho",
        "1 / volume",
        PerFrame("density_profile", _density_profile, x=_positions),
        abscissa="position",
    ),
)
