"""Refuses a model whose parameters do not go together. Each check raises ValueError."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hpcsim.models.diameters import DISTRIBUTIONS
from hpcsim.models.lattices import LATTICES
from hpcsim.schema import suggest

if TYPE_CHECKING:
    from hpcsim.models.base import Model

DERIVABLE = ("temperature", "density", "rotational_diffusion")  # parameters of most models; WCA derives them
_ONLY_WITH = {
    "wall_stiffness": ["walls"],
    "size_distribution": ["polydispersity"],
    "non_additivity": ["polydispersity", "diameters"],
}


def check_parameters(model: Model) -> None:
    lattices = [name for name, lattice in LATTICES.items() if lattice.dim == model.dim]
    if model.lattice not in lattices:
        raise ValueError(
            f"there is no lattice {model.lattice!r:.60} in {model.dim}D: {suggest(model.lattice, lattices)}"
        )
    if sum(model.minorities) > 1 + 1e-12:
        raise ValueError(f"the fractions of the species add up to {sum(model.minorities):.4g}, more than 1")
    if "z" in model.walls and model.dim == 2:
        raise ValueError("a wall across z needs dim = 3")
    if model.size_distribution not in DISTRIBUTIONS:
        hint = suggest(model.size_distribution, DISTRIBUTIONS)
        raise ValueError(f"unknown size_distribution {model.size_distribution!r:.60}: {hint}")
    if model.polydispersity and model.diameters:
        raise ValueError("polydispersity and diameters both set the sizes; remove one")
    for name, needs in _ONLY_WITH.items():
        is_changed = getattr(model, name) != type(model).model_fields[name].default
        if is_changed and model.model_fields_set.isdisjoint(needs):
            raise ValueError(f"{name} has no effect without {' or '.join(needs)}")
    if derived := [name for name in DERIVABLE if name in (model.model_extra or {})]:
        raise ValueError(f"{derived[0]} follows from the other parameters of this model; remove it")
    _ = model.landscape  # Each of its parameters needs a value.


def check_fit(model: Model) -> None:
    """Of the sizes to the potential, and of both to the box."""
    interaction, box = model.interaction, model.box
    interaction.check_sizes()
    or_aspect = ", or bring aspect nearer to 1" if "aspect" in model.model_fields_set else ""
    interaction.check_box(
        box,
        model.wall_axes,
        f"raise n, or lower the density or the cutoff{or_aspect}",
        f"lower n or raise the density{or_aspect}",
    )
    least = interaction.sizes.largest if interaction.sizes else 1
    if narrow := [box[axis] for axis in model.wall_axes if box[axis] < least]:
        raise ValueError(
            f"the walls are {narrow[0]:.3g} apart, but a particle needs {least:.3g}; "
            f"raise n or lower the density{or_aspect}"
        )
