"""Parameters that the user names, by using them in a typed potential."""

from collections.abc import Collection, Mapping
from typing import Any

from hpcsim.models import expression
from hpcsim.schema import is_finite_number, suggest

LETTERS = "abcd"  # of the species
# A stored potential may use a name that has since become a setting. Its value is held under this prefix.
OWN = "potential."


def external_keys(values: Mapping[str, Any]) -> list[str]:
    """The keys that a model's external potential may take: each name, also with the suffix of a species."""
    if not (isinstance(text := values.get("external"), str) and text):
        return []
    try:
        names = expression.parse(text, 3 if values.get("dim") == 3 else 2).parameters
    except ValueError as error:
        raise ValueError(f"external: {error}") from None
    return [*names, *(f"{name}_{letter}" for name in names for letter in LETTERS)]


def with_named_numbers(
    values: Mapping[str, Any], settings: Collection[str], known: list[str], own: Collection[str], user: str
) -> dict[str, Any]:
    """The values, with the named parameters as floats. Any other key that is no setting is refused."""
    named = {key: value for key, value in values.items() if key not in settings or key in own}
    unused = f", which {user} does not use" if known else ""
    for key, value in named.items():
        if key not in known:
            raise ValueError(f"unknown key '{key}'{unused}: {suggest(key, [*settings, *known])}")
        if not is_finite_number(value, largest=1e30) or (key.startswith("cutoff_") and value < 0):
            raise ValueError(f"{key} = {value!r:.60}: should be a finite number, and a cutoff not negative")
    others = {key: value for key, value in values.items() if key not in named}
    return others | {OWN + key if key in own else key: float(value) for key, value in named.items()}
