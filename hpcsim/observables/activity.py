"""What the propulsion does: the effective speed, and the swim, total and wall pressure.

The swim pressure is the virial sum of p . r / (dim V) of the propulsion forces p. That sum grows ever noisier
as particles wander. But p forgets itself at the rate 1 / tau and turns at the rate omega, so in a steady
state <p* r> = <p* v> / (1 / tau + i omega), with vectors in the plane as complex numbers. A frame gives that.
"""

import numpy as np

from hpcsim import engine
from hpcsim.observables.definition import Observable, PerFrame, Snapshots
from hpcsim.observables.statics import first_moment, stored
from hpcsim.observables.tally import Floats
from hpcsim.trajectory import Run


def _needs(run: Run) -> str | None:
    if run.model is None:
        return "it was not simulated here, so its forces are unknown"
    if run.headings is None:
        return (
            "its headings were not stored. Put `headings = true` in the study's [run] table, and simulate it "
            "into a new folder"
        )
    return None


def _sample(frames: Snapshots) -> Floats:
    """(frames, 3): the effective speed, the swim pressure and the total pressure."""
    run = frames.run
    assert run.model is not None and run.headings is not None and run.active is not None
    headings = run.headings[frames.numbers].astype(np.float64)
    speed, swim = np.full((2, len(headings)), np.nan)
    for k, (positions, box, e) in enumerate(zip(frames.positions, frames.boxes, headings, strict=True)):
        now = {name: float(values[frames.numbers[k]]) for name, values in run.varying.items()}
        model = run.model.model_copy(update=now) if now else run.model
        forces, _ = engine.pair_forces(
            model, positions, box, run.types, frames.options.device, diameters=run.diameters
        )
        propulsion = (model.propulsion_by_species[run.types] * run.active)[:, None] * e
        velocity = propulsion + forces
        if run.active.any():
            speed[k] = np.vdot(e[run.active], velocity[run.active]) / run.active.sum()
        power = np.vdot(propulsion, velocity)
        sideways = propulsion[:, 0] @ velocity[:, 1] - propulsion[:, 1] @ velocity[:, 0]
        if rate := complex(model.reorientation_rate, model.chirality):
            swim[k] = (complex(power, sideways) / rate).real / (run.dim * box.prod())
        elif not propulsion.any():
            swim[k] = 0
    return np.stack([speed, swim, swim + frames.stored("pressure")], axis=1)


_ACTIVITY = PerFrame("activity", _sample, _needs)
_PRESSURE = "energy / volume"

OBSERVABLES = (
    Observable("effective_speed", "effective speed", "v", "length / time", _ACTIVITY, lambda a: a.mean[0]),
    Observable(
        "swim_pressure", "swim pressure", r"P_\mathrm{swim}", _PRESSURE, _ACTIVITY, lambda a: a.mean[1]
    ),
    Observable(
        "total_pressure", "total pressure", r"P_\mathrm{total}", _PRESSURE, _ACTIVITY, lambda a: a.mean[2]
    ),
    Observable(
        "wall_pressure",
        "pressure on the walls",
        r"P_\mathrm{wall}",
        _PRESSURE,
        stored("wall_pressure"),
        first_moment,
        default=True,
    ),
)
