"""Every observable by name. `measure`, `score` and `learn` all look here."""

from hpcsim.errors import InputError
from hpcsim.observables import activity, collective, motion, order, profiles, relaxation, statics
from hpcsim.observables.definition import ABSCISSAE, Observable
from hpcsim.schema import suggest

__all__ = ["ABSCISSAE", "BUILT_IN", "OBSERVABLES", "Observable", "check_number", "find", "register"]

BUILT_IN = (
    *statics.OBSERVABLES,
    *activity.OBSERVABLES,
    *motion.OBSERVABLES,
    *relaxation.OBSERVABLES,
    *order.OBSERVABLES,
    *collective.OBSERVABLES,
    *profiles.OBSERVABLES,
)
OBSERVABLES: dict[str, Observable] = {}


def register(*observables: Observable) -> None:
    for observable in observables:
        if observable.name in OBSERVABLES:
            raise InputError(f"There is an observable {observable.name!r} already.")
        OBSERVABLES[observable.name] = observable


def find(name: str) -> Observable:
    if name not in OBSERVABLES:
        raise InputError(f"There is no observable {name!r:.60}: {suggest(name, OBSERVABLES)}")
    return OBSERVABLES[name]


def check_number(observable: Observable) -> Observable:
    if observable.abscissa:
        raise InputError(f"{observable.name} is a curve, and a criterion is one number for each run.")
    return observable


register(*BUILT_IN)
