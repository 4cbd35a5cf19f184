"""Every method in turn, gathered into the "melting" part of results.json."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.learners import ranks, training
from mlrun.papers import melting as paper
from mlrun.phases import confusion, criterion, evaluation, groups, measures, pictures, probe, sizes, wording
from mlrun.phases.groups import Group
from mlrun.phases.validation import Setup, design_for
from mlrun.representations import images


def analyse(
    dataset: Iterable[Run], settings: MeltingSettings | None, out: Path | None, device: str
) -> dict[str, Any]:
    study = getattr(dataset, "study", None)
    setup = Setup(settings or MeltingSettings(), study.seed if study else 0, out)
    settings, place = setup.settings, ranks.torch_device(device)
    sweeps, notes = _prepare(list(dataset), setup, place)
    along, kind = sweeps[0].along, sweeps[0].runs[0].params.get("kind")
    melts = along == "gamma" and kind == "yukawa"
    phases = settings.phases or (["liquid", "solid"] if melts else [f"low {along}", f"high {along}"])

    entries, probes, maps = [], [], []
    with ranks.process_group(place):
        for group in sweeps:
            frames = images.Frames(group.runs, place)
            tested = confusion.train(setup, group, frames)
            entry = confusion.describe(group, tested, measures.drifting(group, place.type))
            network = dataclasses.asdict(design_for(setup, group))
            entries.append({**entry, "seen": not group.is_among(settings.unseen), "network": network})
            maps += tested[0].feature_maps
            training.say(f"  sweep {len(entries)} of {len(sweeps)} learnt ({group.label})")
            if settings.probe:
                probes.append(probe.probe(setup, group, frames))
            frames.forget()
        values = [entry["value"] for entry in entries]
        learnt = criterion.establish(setup, sweeps, values, phases, place) if settings.criterion else None
    if settings.criterion and not learnt:
        notes.append(
            "No criterion was trained: it needs a sweep with a transition, in boxes of one shape and N."
        )
    if out and not learnt:
        notes += criterion.set_aside(out) if settings.criterion else criterion.left_over(out)

    compared = measures.built_in(settings, kind, place.type)
    evaluations = [_evaluate(measure, sweeps, entries, notes, place.type) for measure in compared]
    melting = {
        "along": along,
        "across": _across(sweeps),
        "phases": phases,
        "device": ranks.describe(place),
        "settings": settings.model_dump(),
        "notes": notes,
        "confusion": entries,
        "criterion": learnt,
        "evaluation": evaluation.ranked([entry for entry in evaluations if entry]),
        "ceiling": evaluation.ceiling(entries),
        "probe": probes,
        "finite_size": sizes.compare(entries),
        "snapshots": pictures.snapshots(sweeps, values, phases, place.type),
        "feature_maps": maps,
        "structure": [
            point
            for group in sweeps
            if settings.structure
            for point in measures.static_structure(group, place.type)
        ],
        "paper": {"citation": paper.CITATION, "points": paper.POINTS}
        if all(map(paper.is_its_model, sweeps))
        else None,
    }
    return results.plain({**melting, "method": wording.method(melting, images.RECIPE)})


def _prepare(runs: Sequence[Run], setup: Setup, device: torch.device) -> tuple[list[Group], list[str]]:
    """The sweeps that can be learnt, and why any others cannot. Whatever would fail later fails here."""
    settings, runs = setup.settings, [run for run in runs if run.frames]
    if not runs:
        raise InputError("There are no frames to learn from.")
    if solid := next((run for run in runs if run.dim != 2), None):
        raise InputError(f"Learning by confusion works on images of 2D systems, and {solid.name} is 3D.")
    found = groups.group_runs(runs, groups.choose_along(runs, settings.along))
    sweeps = [group for group in found if not group.shortage()]
    shortages = [shortage for group in found if (shortage := group.shortage())]
    if not sweeps:
        raise InputError(f"Too little data. {shortages[0]}")
    for name, values in settings.unseen.items():
        for value in values:
            if not any(group.where.get(name) == value for group in found):
                raise InputError(f"melting.unseen has {name} = {value:g}, and there is no such sweep.")
    if all(group.is_among(settings.unseen) for group in sweeps):
        raise InputError("melting.unseen names every sweep, which leaves none to train or score on.")
    for group in sweeps:
        if settings.probe:
            probe.intervals(group, settings.probe_resolution)
        training.check_memory(design_for(setup, group), len(group.points), images.Frames(group.runs, device))

    world = parallel.world()
    training.say(
        f"Learning from {sum(group.frames.sum() for group in sweeps):,} frames with the {settings.network} "
        f"network on {ranks.describe(device)}" + f", {world.size} ranks" * (world.size > 1)
    )
    return sweeps, [f"Left out {shortage}" for shortage in shortages]


def _evaluate(
    measure: measures.Measure,
    sweeps: Sequence[Group],
    entries: Sequence[dict[str, Any]],
    notes: list[str],
    device: str,
) -> dict[str, Any] | None:
    """A criterion's curves and scores. Where it cannot be measured, a note says why."""
    training.say(f"  measuring {measure.name}")
    runs = [run for group in sweeps for run in group.runs]
    values, problems = zip(*measures.for_each(measure.attempt, runs, device), strict=True)
    if any(problems):
        notes.append(f"{measure.name} is missing for {sum(map(bool, problems))} runs: {max(problems)}")
    if not np.isfinite(values).any():
        return None
    shares = np.split(np.array(values), np.cumsum([len(group.runs) for group in sweeps])[:-1])
    curves = [measures.curve(group, share) for group, share in zip(sweeps, shares, strict=True)]
    same = all(map(paper.is_its_model, sweeps))
    usual = paper.EQUILIBRIUM_THRESHOLDS.get(measure.name) if same else None
    return {
        "name": measure.name,
        "label": measure.label,
        **evaluation.evaluate(entries, curves, measure.log),
        "conventional": None if usual is None else evaluation.at_threshold(entries, curves, usual),
        "paper_threshold": paper.BEST_THRESHOLDS.get(measure.name) if same else None,
    }


def _across(sweeps: Sequence[Group]) -> str | None:
    """The phase diagram's other axis."""
    counts = {
        name: len({group.where[name] for group in sweeps})
        for name in sweeps[0].where
        if name != "n" and all(groups.is_number(group.where[name]) for group in sweeps)
    }
    return max(counts, key=counts.__getitem__) if max(counts.values(), default=1) > 1 else None
