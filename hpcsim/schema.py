"""Strict, frozen settings objects whose errors name the key and the fix."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from hpcsim.errors import InputError


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_finite_number(value: Any, largest: float = 1e300) -> bool:
    """Also false for a whole number that is too large to become a float."""
    return is_number(value) and abs(value) < largest


def check_whole(name: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise InputError(f"{name} = {value!r:.60} should be an integer")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r:.60}: {suggest(str(value), choices)}")


def explain(error: ValidationError, cls: type[BaseModel]) -> str:
    """One clause for each problem that validation found."""
    clauses = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            clauses.append(f"unknown key '{key}': {suggest(key, cls.model_fields)}")
        elif problem["type"] == "missing":
            clauses.append(f"'{key}' is missing")
        elif problem["type"] == "value_error":
            clauses.append((f"{key}: " if key else "") + str(problem["ctx"]["error"]))
        else:
            message = problem["msg"].removeprefix("Input ")
            clauses.append(f"{key} = {problem['input']!r:.60}: {message[0].lower()}{message[1:]}")
    return "; ".join(clauses)


class Strict(BaseModel):
    """Refuses unknown keys, text or booleans for numbers, and values that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        # Grids are often made with NumPy, whose scalars strict validation would refuse.
        plain = {key: v.item() if getattr(v, "shape", None) == () else v for key, v in values.items()}
        try:
            super().__init__(**plain)
        except ValidationError as error:
            raise InputError(explain(error, type(self))) from None
