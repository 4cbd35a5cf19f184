"""Every method in turn, gathered into the "melting" part of results.json."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hpcsim import observables, parallel
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.data.sharing import for_each, say
from mlrun.learners import ranks
from mlrun.papers import melting as paper
from mlrun.phases import change, confusion, empirical, evaluation, pictures, probe, sizes, starts
from mlrun.phases.account import account
from mlrun.phases.criterion import learning as criterion
from mlrun.phases.direction import note_on_choice
from mlrun.phases.maps import regions
from mlrun.phases.sweeps import Sweep, crossing_sweeps, other_axis, usable_sweeps
from mlrun.phases.validation import Setup
from mlrun.phases.verdict import verdict
from mlrun.representations import invariants
from mlrun.results.melting import Confusion, Evaluation, Melting


def analyse(
    dataset: Iterable[Run],
    settings: MeltingSettings,
    out: Path | None,
    device: str,
    surveyed: Sequence[change.Survey],
    checks: Sequence[Run],
) -> Melting:
    study = getattr(dataset, "study", None)
    # The networks learn along the first parameter. Of a map's other sweeps, only the order is used.
    judged = [each for each in surveyed if each.sweep.along == surveyed[0].sweep.along]
    runs = [run for each in judged for run in each.sweep.runs] or list(dataset)
    sweeps, notes = usable_sweeps(runs, settings)
    if choice := note_on_choice([run for run in runs if run.frames], settings):
        notes.insert(0, choice)
    known = {each.sweep.label: each for each in judged}
    setup = Setup(settings, ranks.torch_device(device), study.seed if study else 0, out).preloading(sweeps)
    along, size = sweeps[0].along, parallel.world().size
    device = setup.device.type  # Kernels run where the networks do.
    say(
        f"Learning from {sum(sweep.frames.sum() for sweep in sweeps):,} frames with the {settings.network} "
        f"network on {ranks.describe(setup.device)}{f', {size} ranks' if size > 1 else ''}"
    )

    drift = {} if surveyed else _drifting(runs, device)

    def survey(sweep: Sweep, described: Sequence[invariants.Description]) -> change.Survey:
        own = {run.name: drift[run.name] for run in sweep.runs if run.name in drift}
        return starts.checked(change.survey(sweep, described, own), checks, setup.cache, device)

    crossing = [each for each in surveyed if each.sweep.along != along] or [
        survey(sweep, invariants.describe(sweep.runs, setup.cache, device))
        for sweep in crossing_sweeps(runs, settings)
    ]
    surveys, verdicts, entries, probes, excitations = [], [], [], [], []
    with ranks.process_group(setup.device):
        for sweep in sweeps:
            described = invariants.describe(sweep.runs, setup.cache, device)
            surveys.append(known.get(sweep.label) or survey(sweep, described))
            verdicts.append(verdict(surveys[-1]))
            examples = setup.examples(sweep, described)
            tested = confusion.train(setup, sweep, examples)
            entries.append(confusion.describe(setup, surveys[-1], verdicts[-1], tested))
            excitations += pictures.feature_maps(sweep, tested[0].excitations)
            if settings.probe:
                probes.append(probe.probe(setup, surveys[-1], examples))
            del examples  # Its pages may fill the device.
            say(f"  sweep {len(entries)} of {len(sweeps)} learnt ({sweep.label})")
        named = next(filter(None, map(change.phase_names, surveys)), [f"low {along}", f"high {along}"])
        phases = settings.phases or named
        learnt = criterion.establish(setup, surveys, entries, phases, notes)

    separates = any(found.measures[0] == "density contrast" for each in surveys for found in each.changes)
    compared = empirical.built_in(settings, sweeps[0].runs[0].dim, separates, device)
    evaluations = [_evaluate(measure, sweeps, entries, notes, device) for measure in compared]
    if crossing:
        maps, snapshots = regions.draw_up(surveys + crossing, [along, crossing[0].sweep.along], device)
    else:
        maps, snapshots = [], pictures.snapshots(surveys, phases, device)
    with_structure = sweeps if settings.structure else []
    melting = Melting(
        along=along,
        across=other_axis(sweeps),
        phases=phases,
        device=ranks.describe(setup.device),
        settings=settings.model_dump(),
        notes=notes,
        transitions=[transition for each in surveys + crossing for transition in each.transitions()],
        sweeps=[*verdicts, *map(verdict, crossing)],
        maps=maps,
        confusion=entries,
        criterion=learnt,
        evaluation=evaluation.ranked([entry for entry in evaluations if entry]),
        ceiling=evaluation.ceiling(entries),
        probe=probes,
        finite_size=sizes.compare(entries),
        snapshots=snapshots,
        feature_maps=excitations,
        structure=[point for each in with_structure for point in pictures.static_structure(each, device)],
        paper=paper.line() if _are_the_papers(sweeps) else None,
    )
    return melting.model_copy(update={"method": account(melting)})


def _are_the_papers(sweeps: Sequence[Sweep]) -> bool:
    return all(paper.is_its_sweep(sweep.runs[0], sweep.along) for sweep in sweeps)


def _drifting(runs: Sequence[Run], device: str) -> dict[str, str]:
    """The runs that were still changing while they were sampled, by name, and how."""
    verdicts = for_each(lambda run: observables.stationarity(run, device=device), runs, device)
    return {run.name: found.reason for run, found in zip(runs, verdicts, strict=True) if found.drifting}


def _evaluate(
    measure: empirical.Measure,
    sweeps: Sequence[Sweep],
    entries: Sequence[Confusion],
    notes: list[str],
    device: str,
) -> Evaluation | None:
    """A criterion's curves and scores. Where it cannot be measured, a note says why."""
    say(f"  measuring {measure.name}")
    runs = [run for sweep in sweeps for run in sweep.runs]
    values, problems = zip(*for_each(measure.attempt, runs, device), strict=True)
    if any(problems):
        notes.append(f"{measure.name} is missing for {sum(map(bool, problems))} runs: {max(problems)}")
    if not np.isfinite(values).any():
        return None
    shares = np.split(np.array(values), np.cumsum([len(sweep.runs) for sweep in sweeps])[:-1])
    curves = [sweep.curve(share) for sweep, share in zip(sweeps, shares, strict=True)]
    found = evaluation.evaluate(measure.name, measure.label, entries, curves, measure.log)
    if not _are_the_papers(sweeps) or measure.name not in paper.BEST_THRESHOLDS:
        return found
    usual = evaluation.at_threshold(entries, curves, paper.EQUILIBRIUM_THRESHOLDS[measure.name])
    return found.model_copy(
        update={"conventional": usual, "paper_threshold": paper.BEST_THRESHOLDS[measure.name]}
    )
