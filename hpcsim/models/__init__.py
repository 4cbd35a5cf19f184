"""Models: frozen sets of parameters that know their box, species and pair potential."""

from collections.abc import Mapping
from typing import Any

from hpcsim.errors import InputError
from hpcsim.models.base import Model
from hpcsim.models.custom import Custom
from hpcsim.models.lattices import roomiest_lattice
from hpcsim.models.reach import PAPER_CUTOFF
from hpcsim.models.standard import WCA, KobAndersen, Yukawa
from hpcsim.schema import suggest

__all__ = [
    "KINDS",
    "WCA",
    "Custom",
    "KobAndersen",
    "Model",
    "Yukawa",
    "create",
    "first_release",
    "followers",
    "restore",
    "with_later_parameters",
]

KINDS: dict[str, type[Model]] = {"yukawa": Yukawa, "kob-andersen": KobAndersen, "wca": WCA, "custom": Custom}


def create(params: Mapping[str, Any]) -> Model:
    """The model that `params["kind"]` names, with the other entries as its parameters."""
    if "kind" not in params:
        raise InputError(f"'kind' is missing: choose from {', '.join(KINDS)}")
    kind = str(params["kind"]).lower()
    if kind not in KINDS:
        raise InputError(f"unknown kind {params['kind']!r}: {suggest(kind, KINDS)}")
    return KINDS[kind](**{**params, "kind": kind})


def restore(params: Mapping[str, Any]) -> Model:
    """The model of a stored run, or of a study in a folder that the first release began.

    What is left out has that release's default: a Yukawa cutoff of 2, and the lattice that n chose.
    """
    if str(params.get("kind")).lower() == "yukawa":
        params = {"cutoff": PAPER_CUTOFF, **params}
    model = create(params)
    if "lattice" in model.model_fields_set:
        return model
    return model.model_copy(update={"lattice": roomiest_lattice(model.n, model.dim)})


def with_later_parameters(params: Mapping[str, Any]) -> Mapping[str, Any]:
    """A simulated run's stored parameters, and the values that it has of those that were added since."""
    if first_release(params):
        return restore(params).params
    later = (name for name in Model.model_fields if name not in params)
    return {**params, **{name: Model.model_fields[name].default for name in later}}


def first_release(params: Mapping[str, Any]) -> bool:
    """Whether a simulated run's parameters, as stored, are from the first release."""
    return not isinstance(params.get("lattice"), str)


def followers(params: Mapping[str, Any]) -> set[str]:
    """The parameters of a run that merely follow from its others, as the Yukawa cutoff does by default."""
    try:
        defaults = create(params).dependent_defaults()
    except InputError:  # the labels of imported data
        return set()
    return {name for name, default in defaults.items() if params.get(name) == default}
