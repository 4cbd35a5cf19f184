"""Figures of what the phases look like: snapshots, the network's feature maps, and structure."""

import numpy as np

from hpcsim.views.names import abscissa_label, quantity, state, symbol
from hpcsim.views.page import grouped
from hpcsim.views.panels import floats
from hpcsim.views.plots import Plot
from hpcsim.views.style import colour_scale
from mlrun.papers import melting as paper
from mlrun.results.melting import FeatureMap, Melting, Snapshot


def _point(melting: Melting, entry: Snapshot | FeatureMap) -> str:
    return state({**entry.where, melting.along: entry.value}, math=True)


def snapshots(melting: Melting) -> Plot | None:
    pictures = melting.snapshots
    if not pictures:
        return None
    plot = Plot(
        "melting-snapshots",
        "Snapshots",
        "Frames on both sides of the transition, with each particle coloured by its sixfold order. "
        "Of a 3D system, a slab is shown.",
        len(pictures),
        columns=3 if len(pictures) in (5, 6, 9) else 4,
        pictures=True,
    )
    shades = colour_scale((0, 1))
    for picture in pictures:
        phase = f" ({picture.phase})" if picture.phase else ""
        panel = plot.panel(_point(melting, picture) + phase, "x", "y")
        panel.particles("sixfold order", picture.x, picture.y, picture.psi6, picture.box, shades)
    plot.colour_bar(shades, "sixfold order")
    return plot


def feature_maps(melting: Melting) -> Plot | None:
    maps = sorted(melting.feature_maps, key=lambda e: (e.label, e.value, e.layer))
    if not maps:
        return None
    plot = Plot(
        "melting-feature-maps",
        "What the convolutional network sees",
        paper.captioned(
            "feature-maps",
            "Mean excitation of its first three layers at both ends of the sweep; lighter is higher.",
        ),
        len(maps),
        pictures=True,
    )
    for entry in maps:
        title = f"{_point(melting, entry)}, layer {entry.layer}"
        panel, image = plot.panel(title, "column", "row"), np.array(entry.image)
        rows, columns = np.indices(image.shape)
        panel.record("excitation", columns, rows, value=image)
        panel.axes.imshow(
            image, "magma", vmin=0, vmax=255, origin="lower", extent=(0, 1, 0, 1), interpolation="none"
        )
        panel.picture(1, 1)
    return plot


def structure(melting: Melting) -> Plot | None:
    groups = grouped(melting.structure, lambda entry: entry.label)
    if not groups:
        return None
    plot = Plot(
        "melting-structure",
        "Structure",
        "Pair correlation, structure factor and the distribution of local density at each state point. Phase "
        "separation shows as a rise of S at small k and as two peaks in the density.",
        3 * len(groups),
    )
    along = symbol(melting.along)
    kinds = (
        ("r", "g", abscissa_label("r"), "pair correlation"),
        ("k", "s", abscissa_label("k"), "structure factor"),
        ("density", "density_pdf", "local density", "probability density"),
    )
    for row, (label, entries) in enumerate(groups.items()):
        values = [entry.value for entry in entries]
        shades = colour_scale((min(values), max(values)))
        for x, y, x_name, y_name in kinds:
            panel = plot.panel(label, x_name, y_name)
            for entry in entries:
                pairs = floats([getattr(entry, x), getattr(entry, y)])
                filled = ~np.isnan(pairs[1])  # A finite box leaves some bins of k empty.
                style = {"color": shades.to_rgba(entry.value), "lw": 0.9, "label": ""}
                panel.line(f"{along} = {entry.value:g}", *pairs[:, filled], **style)
            panel.log("y" if y == "s" else "")
        plot.colour_bar(shades, quantity(melting.along), row)
    return plot
