"""Observables of order: how far bonds and positions agree, defects, and bond order in 3D."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hpcsim import structure
from hpcsim.observables.definition import (
    Average,
    Observable,
    PerFrame,
    Snapshots,
    entry,
    in_plane,
    in_space,
)
from hpcsim.observables.options import Options
from hpcsim.observables.statics import mean_spacing, of_psi6, susceptibility
from hpcsim.observables.tally import Floats, counted, mean_of
from hpcsim.trajectory import Run

_MOST_DEFAULT_BINS = 1000


def over_particles(values: Floats) -> Floats:
    """The mean along the second axis, NaN aside."""
    return mean_of(counted(values.swapaxes(0, 1)).sum(axis=0))


def _moments(order: Floats) -> Floats:
    """m, m^2 and m^4 of each frame, from its order parameter m^2."""
    return np.asarray(order, np.float64)[:, None] ** [0.5, 1, 2]


def _binder(average: Average) -> float:
    _, second, fourth = average.mean
    return 1 - fourth / (3 * second**2)


def long_bins(run: Run, options: Options) -> tuple[float, int]:
    """The reach and the bins of a correlation: by default half the box, in steps of half a mean spacing."""
    r_max = options.r_max or float(run.boxes.min()) / 2
    return r_max, options.bins or int(np.clip(round(2 * r_max / mean_spacing(run)), 1, _MOST_DEFAULT_BINS))


def long_distances(run: Run, options: Options) -> Floats:
    r_max, bins = long_bins(run, options)
    return (np.arange(bins) + 0.5) * r_max / bins


def _correlation(function: Callable[..., Any], frames: Snapshots) -> Floats:
    return frames.apply(function, *long_bins(frames.run, frames.options))[1]


def _decay_exponent(average: Average) -> float:
    """Eta of r^-eta, from the curve's means over two octaves: from 1/8 to 1/4 of its reach, and on to 1/2."""
    place = (np.arange(len(average.mean)) + 0.5) / len(average.mean)
    octaves = [
        average.mean[(place >= low) & (place < 2 * low) & ~np.isnan(average.mean)] for low in (1 / 8, 1 / 4)
    ]
    near, far = (octave.sum() / len(octave) for octave in octaves)
    return np.log2(near / far) if near > 0 and far > 0 else np.nan


def _defect_shares(frames: Snapshots) -> Floats:
    """The share of the judged particles that are of each of the `DEFECT_KINDS`."""
    kind = frames.apply(structure.defects).kind
    numbers = np.column_stack([(kind == each).sum(axis=1) for each in range(len(structure.DEFECT_KINDS))])
    with np.errstate(invalid="ignore"):
        return numbers / numbers.sum(axis=1, keepdims=True)


def _bond_order(frames: Snapshots) -> Floats:
    """The means of the fields of `BondOrder`, over the particles that have them."""
    return over_particles(np.stack(frames.apply(structure.steinhardt), axis=2))


_PSI6 = of_psi6("psi6 moments", _moments)
_BRAGG = PerFrame("Bragg peak moments", lambda frames: _moments(frames.apply(structure.bragg_peak).order))
_G6 = PerFrame(
    "g6", functools.partial(_correlation, structure.orientational_correlation), in_plane, long_distances
)
_GT = PerFrame(
    "positional correlation",
    functools.partial(_correlation, structure.positional_correlation),
    x=long_distances,
)
_DEFECTS = PerFrame("defect kinds", _defect_shares, in_plane)
_BONDS = PerFrame("steinhardt", _bond_order, in_space)


def _defect(name: str, title: str, symbol: str, kind: str) -> Observable:
    share = entry(structure.DEFECT_KINDS.index(kind))
    return Observable(name, f"share of particles in {title}", rf"n_\mathrm{{{symbol}}}", "", _DEFECTS, share)


def _bond(name: str, title: str, symbol: str, field: str) -> Observable:
    return Observable(name, title, symbol, "", _BONDS, entry(structure.BondOrder._fields.index(field)))


OBSERVABLES = (
    Observable("psi6_susceptibility", "orientational susceptibility", r"\chi_6", "", _PSI6, susceptibility),
    Observable("psi6_binder", "Binder cumulant of orientational order", "U_6", "", _PSI6, _binder),
    Observable("g6", "orientational correlation", "g_6(r)", "", _G6, abscissa="r", log=True),
    Observable("g6_exponent", "decay exponent of orientational order", r"\eta_6", "", _G6, _decay_exponent),
    Observable("positional_order", "positional order", r"|\Psi_T|^2", "", _BRAGG, entry(1)),
    Observable(
        "positional_susceptibility", "positional susceptibility", r"\chi_T", "", _BRAGG, susceptibility
    ),
    Observable("positional_binder", "Binder cumulant of positional order", "U_T", "", _BRAGG, _binder),
    Observable("positional_correlation", "positional correlation", "g_T(r)", "", _GT, abscissa="r", log=True),
    Observable(
        "positional_exponent", "decay exponent of positional order", r"\eta_T", "", _GT, _decay_exponent
    ),
    _defect("disclinations", "lone disclinations", "disc", "disclination"),
    _defect("dislocations", "lone dislocations", "disl", "dislocation"),
    _defect("bound_dislocations", "bound pairs of dislocations", "bound", "bound"),
    _defect("defect_clusters", "clusters of defects", "clust", "cluster"),
    _bond("steinhardt_q4", "Steinhardt's q4", "q_4", "q4"),
    _bond("steinhardt_q6", "Steinhardt's q6", "q_6", "q6"),
    _bond("steinhardt_q4_averaged", "Steinhardt's q4, averaged over neighbours", r"\bar q_4", "q4_averaged"),
    _bond("steinhardt_q6_averaged", "Steinhardt's q6, averaged over neighbours", r"\bar q_6", "q6_averaged"),
    _bond("solid_fraction", "share of solid particles", r"x_\mathrm{s}", "solid"),
)
