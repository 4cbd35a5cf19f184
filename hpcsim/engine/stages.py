"""Stages: the parts of a run in which parameters are held at other values than the model's, or ramped."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.errors import InputError, within
from hpcsim.models import Model
from hpcsim.models.interaction import Floats
from hpcsim.models.timestep import step_range
from hpcsim.schema import suggest

# Numbers that say which particles there are, or what shape their box has.
_FIXED = (
    "aspect", "active_fraction", "polydispersity", "non_additivity", "fraction_b", "fraction_c", "fraction_d",
)  # fmt: skip
_PROBES = (0.0, 0.25, 0.5, 0.75, 1.0)  # the places in a ramp at which its time step is worked out
_JUST_INSIDE = 1e-9  # of a ramp


@dataclass(frozen=True)
class Change:
    """One parameter during a stage. It is held if `first` and `last` are equal."""

    name: str
    first: float
    last: float
    geometric: bool = False

    def at(self, done: ArrayLike, whole: float = 1.0) -> Floats:
        """The values after `done` of `whole` parts. The way back passes through exactly the same ones."""
        done = np.asarray(done, np.float64)
        if self.first == self.last:
            return np.full(done.shape, self.first)
        if self.geometric:
            values = self.first ** ((whole - done) / whole) * self.last ** (done / whole)
        else:
            values = (self.first * (whole - done) + self.last * done) / whole
        return np.reshape([float(f"{value:.12g}") for value in np.ravel(values)], done.shape)


@dataclass(frozen=True)
class Stage:
    """`changes` has every parameter that any stage of the run names."""

    duration: float  # 0 for a last stage that holds its values during the run's own frames
    frames: int
    changes: tuple[Change, ...]

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        changes = tuple(Change(**change) for change in record["changes"])
        return cls(record["duration"], record["frames"], changes)

    @property
    def ramps(self) -> bool:
        return any(change.first != change.last for change in self.changes)

    def held(self) -> "Stage":
        """What follows this stage, if no other does."""
        return Stage(0.0, 0, tuple(Change(change.name, change.last, change.last) for change in self.changes))

    def model_at(self, model: Model, done: float, whole: float = 1.0) -> Model:
        return _changed(model, _values_at(self.changes, done, whole))

    def model_within(self, model: Model, fraction: float) -> Model:
        """Never quite at an end, since a term that is exactly 0 there would be compiled out of the kernel."""
        return self.model_at(model, min(max(fraction, _JUST_INSIDE), 1 - _JUST_INSIDE))

    def probes(self, model: Model) -> list[Model]:
        """Models that stand for all that the stage passes through."""
        return [self.model_at(model, fraction) for fraction in (_PROBES if self.ramps else _PROBES[:1])]


@functools.lru_cache(maxsize=8192)
def _values_at(changes: tuple[Change, ...], done: float, whole: float) -> tuple[tuple[str, float], ...]:
    return tuple((change.name, float(change.at(done, whole))) for change in changes)


@functools.lru_cache(maxsize=8192)
def _changed(model: Model, values: tuple[tuple[str, float], ...]) -> Model:
    """Defaults that depend on the changed parameters, such as a cutoff, stay as they are."""
    return type(model)(**{**model.params, **dict(values)}) if values else model


def changeable_parameters(model: Model) -> list[str]:
    fixed = _FIXED if model.walls else (*_FIXED, "wall_stiffness")
    return [name for name, value in model.params.items() if type(value) is float and name not in fixed]


def check_changeable(model: Model, name: str) -> None:
    if name in (changeable := changeable_parameters(model)):
        return
    if name == "wall_stiffness":
        raise InputError("wall_stiffness has no effect without walls")
    if name in type(model).model_fields and getattr(model, name) is None:
        raise InputError(f"{name} needs a value of its own in [model] before a stage can change it")
    if name in model.params:
        raise InputError(f"{name} cannot change during a run. These can: {', '.join(changeable)}")
    hint = suggest(name, ["duration", "frames", *changeable])
    raise InputError(f"the {model.kind} model has no parameter {name!r}: {hint}")


def checked_probes(model: Model, stages: Sequence[Stage]) -> Iterator[tuple[str, Model]]:
    """Models that stand for all the stages, each with the place to name if it is refused."""
    for number, stage in enumerate(stages, 1):
        place = f"[[stage]] {number}"
        with within(place):
            found = stage.probes(model)
            smallest = np.min([each.box for each in found], axis=0)
            for each in found:  # Between two probes, the box may shrink faster than the cutoff.
                each.interaction.check_box(
                    smallest, model.wall_axes, "raise n, or lower the density or the cutoff", "lower n"
                )
                if each.propulsion_by_species[model.unpropelled_species].any():
                    raise InputError(
                        "it propels a species that is passive in [model]. Give that species a propulsion "
                        "there, and let the first stage start from 0"
                    )
                step_range(each)  # refuses a potential that particles would fall into
        yield from ((place, each) for each in found)
