"""The settings that observables take."""

from typing import Annotated, Literal

from pydantic import Field

from hpcsim.schema import Strict

_Positive = Annotated[float, Field(gt=0)]
_Count = Annotated[int, Field(ge=1)]


class Options(Strict):
    """Where a setting is None, it follows from the run."""

    device: str = "auto"
    frames: _Count | None = None
    """The most frames of a run to compute from, evenly spread. Default: all."""
    origins: _Count | None = None
    """Time origins of a run, for what is measured from displacements."""
    cluster_cutoff: _Positive = 2 ** (1 / 6)
    """Particles closer than this belong to one cluster; in their mean diameter, if the run has
    diameters. Default: the range of the WCA potential."""
    r_max: _Positive | None = None
    """How far curves over the distance reach."""
    bins: Annotated[int, Field(ge=1, le=8192)] | None = None
    """Points of a curve over the distance or the wave number."""
    axis: Literal["x", "y", "z"] | None = None
    """Of the density profile. Default: the last axis with walls, or else the last axis."""
    wavenumber: _Positive | None = None
    """k in Fs(k, t). Default: 2 pi over the spacing of a close-packed crystal of the same density."""
    overlap_distance: _Positive | None = None
    """A particle that has moved less than this overlaps with itself. Default: 0.3 such spacings."""
    species: Annotated[int, Field(ge=0)] | None = None
    """The species, from 0, whose displacements or density profile are measured. Default: all."""
