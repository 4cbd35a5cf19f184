"""Species as a file labels them, to species counted from 0, their sizes and a mask of active particles."""

from collections.abc import Sequence

import numpy as np

from hpcsim.formats.frame import FormatProblem, Frame


def number_species(
    labels: np.ndarray, listed: Sequence[str] | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Indices and names. Without a list in the file, labels are sorted: numbers by value, then words."""
    if listed is not None:
        if labels.max() >= len(listed):
            raise FormatProblem(f"a particle has type {labels.max()}, but only {list(listed)} are named")
        return labels.astype(np.int32), tuple(listed)
    unique, inverse = np.unique(labels, return_inverse=True)
    names = [f"{label:g}" if isinstance(label, float) else str(label) for label in unique.tolist()]
    ordered = sorted(names, key=lambda name: (not name.isdigit(), len(name) if name.isdigit() else 0, name))
    rank = {name: k for k, name in enumerate(ordered)}
    return np.array([rank[name] for name in names], np.int32)[inverse], tuple(ordered)


def split_active(
    types: np.ndarray, names: tuple[str, ...], active: Sequence[str]
) -> tuple[np.ndarray, tuple[str, ...], np.ndarray]:
    """Types, names and the active mask, with each active species merged into its passive form.

    Left as a species of its own, "active" would be a feature from which a classifier reads the answer.
    """
    pairs = [str(item).partition("=") for item in ([active] if isinstance(active, str) else active)]
    twins = {species.strip(): twin.strip() for species, _, twin in pairs}
    passive = [name for name in names if name not in twins]
    for species, twin in twins.items():
        if species not in names:
            raise FormatProblem(f"it has no species {species!r} to call active, only {', '.join(names)}")
        if twin not in passive and (twin or len(passive) > 1):
            raise FormatProblem(
                f"say which passive species ({', '.join(passive) or 'none'}) the active {species} is a form "
                f"of, as in active {species}={passive[0] if passive else 'NAME'}"
            )
    if not passive:
        return types, names, np.ones(len(types), bool)
    merged = [passive.index(twins.get(name, name) or passive[0]) for name in names]
    return np.array(merged, np.int32)[types], tuple(passive), np.isin(names, list(twins))[types]


def fixed_sizes(first: Frame, last: Frame, types: np.ndarray) -> tuple[np.ndarray | None, tuple[float, ...]]:
    """Each particle's diameter if they differ within a species, or else each species' own.

    Sizes that change, as they do in swap Monte Carlo, give neither.
    """
    if first.diameters is None or not np.array_equal(first.diameters, np.asarray(last.diameters)):
        return None, ()
    diameters = first.diameters.astype(np.float64)
    if not (np.isfinite(diameters) & (diameters > 0)).all():
        return None, ()
    by_species = np.zeros(types.max() + 1)
    by_species[types] = diameters
    if np.array_equal(by_species[types], diameters):
        return None, tuple(by_species.tolist())
    return diameters, ()
