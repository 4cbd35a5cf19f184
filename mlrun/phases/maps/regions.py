"""The regions of a map: the state points that lie on the same side of every line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hpcsim.measuring.grouping import label
from mlrun.phases import pictures
from mlrun.phases.change import ORDERED, Survey
from mlrun.phases.maps.borders import Border, Passage, borders
from mlrun.phases.maps.mesh import Mesh, Track, meshes
from mlrun.representations.invariants import BOND_ORDER
from mlrun.results.maps import BorderLine, LinePoint, Map, Region, State
from mlrun.results.melting import Snapshot

_ADJECTIVES = {"density contrast": "separated", "clustering": "clustered", "mixing": "mixed"}


@dataclass(frozen=True)
class _Site:
    """A state point."""

    track: Track
    index: int  # among its sweep's points

    @property
    def value(self) -> float:
        return float(self.track.survey.sweep.points[self.index])

    @property
    def point(self) -> tuple[float, float]:
        return self.track.point(self.value)


def draw_up(surveys: Sequence[Survey], along: Sequence[str], device: str) -> tuple[list[Map], list[Snapshot]]:
    """The maps that these sweeps along two parameters make, and a snapshot of each region."""
    maps, snapshots = [], []
    for mesh in meshes(surveys, along):
        found, regions = borders(mesh), []
        for region, typical in _regions(mesh, found):
            run, (x, y) = typical.track.survey.sweep.at(typical.index)[0], typical.point
            snapshots.append(pictures.snapshot(run, {**mesh.where, along[1]: y}, x, region.name, device))
            regions.append(region)
        maps.append(
            Map(
                label=label(mesh.where),
                where=mesh.where,
                along=mesh.along,
                logarithmic=mesh.logarithmic,
                lines=[_line(border) for border in found],
                regions=regions,
            )
        )
    return maps, snapshots


def _regions(mesh: Mesh, found: Sequence[Border]) -> Iterator[tuple[Region, _Site]]:
    """Each with its typical point, the least ordered first."""
    members: dict[tuple[bool, ...], list[_Site]] = {}
    for site, sides in dict(_clear_sites(mesh, found)).items():  # A node is on two edges of a sweep.
        members.setdefault(sides, []).append(site)
    passages = [passage.point for border in found for path in border.paths for passage in path]
    for sides in sorted(members, key=lambda sides: (sum(sides), sides[::-1])):
        typical, points = _innermost(mesh, members[sides], passages), {site.point for site in members[sides]}
        name = _name(typical, found, sides)
        yield Region(name=name, high=list(sides), points=sorted(points), typical=typical.point), typical


def _line(border: Border) -> BorderLine:
    paths = [
        [LinePoint(point=passage.point, band=passage.band, state=_state(passage)) for passage in path]
        for path in border.paths
    ]
    return BorderLine(measure=border.measure, level=border.level, paths=paths, area=border.area)


def _state(passage: Passage) -> State:
    if passage.change is None:
        return "no step"
    if passage.change.converged:
        return "converged"
    return "grazing" if passage.change.grazing else "not converged"


def _clear_sites(mesh: Mesh, found: Sequence[Border]) -> Iterator[tuple[_Site, tuple[bool, ...]]]:
    """Each point of the map that is in no line's interval, and whether it is on the high side of each."""
    passages = [passage for border in found for passage in border.passages.values()]
    for below, above in mesh.edges():
        track, first, last = mesh.stretch(below, above)
        crossed = [passage for passage in passages if passage.track is track]
        for index, value in enumerate(track.survey.sweep.points):
            if first <= value <= last and not any(each.low < value < each.high for each in crossed):
                yield _Site(track, index), tuple(border.is_high(below, above, value) for border in found)


def _innermost(mesh: Mesh, sites: Sequence[_Site], passages: Sequence[tuple[float, float]]) -> _Site:
    """The one nearest the middle of the region, among the half that is farthest from any line."""
    places = mesh.on_square([site.point for site in sites])
    if passages:
        clearance = np.linalg.norm(places[:, None] - mesh.on_square(passages), axis=2).min(axis=1)
        inner = np.flatnonzero(clearance >= np.median(clearance))
    else:
        inner = np.arange(len(sites))
    return sites[inner[np.linalg.norm(places[inner] - places[inner].mean(axis=0), axis=1).argmin()]]


def _name(typical: _Site, found: Sequence[Border], sides: Sequence[bool]) -> str:
    """From the lines that it lies above, and from the bond order at a typical point."""
    high = {border.measure for border, side in zip(found, sides, strict=True) if side}
    adjectives = [word for measure, word in _ADJECTIVES.items() if measure in high]
    if max(typical.track.measure(name, typical.value) for name in BOND_ORDER) <= ORDERED:
        noun = "partly ordered fluid" if high.intersection(BOND_ORDER) else "fluid"
    elif "positional order" in {border.measure for border in found} - high:
        noun = "bond-ordered phase"
    else:
        noun = "fourfold crystal" if "fourfold order" in high else "crystal"
    return " ".join([*adjectives, noun])
