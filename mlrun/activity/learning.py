"""Everything that `learn` does for a [mixture] table, from runs to results and saved models."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.store import Dataset
from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import Run
from mlrun.activity import comparison, explanation, motion, saving, training
from mlrun.activity.extraction import Tables, extract
from mlrun.activity.settings import feature_sets, group, select
from mlrun.activity.splitting import FEWEST_UNITS
from mlrun.activity.training import Learned
from mlrun.data.sharing import for_each, say, worker_processes
from mlrun.papers import mixture as paper
from mlrun.results.mixture import Mixture, SettingData

_WORTH_PROCESSES = 1_000_000  # particles in all frames together


def learn(dataset: Iterable[Run], options: MixtureSettings, out: Path, device: str = "auto") -> Mixture:
    """Collective. Saves the models under `out`, and returns the results on every rank."""
    # Stored runs reach a worker as their place in a file. Others would be copied whole, if they can be.
    large = isinstance(dataset, Dataset) and sum(run.frames * run.n for run in dataset) >= _WORTH_PROCESSES
    with worker_processes() if large else nullcontext():
        return _learn(dataset, options, Path(out), device)


def _learn(dataset: Iterable[Run], options: MixtureSettings, out: Path, device: str) -> Mixture:
    world = parallel.world()
    settings, notes = group(dataset, options.species)
    sets, unused = feature_sets(settings, options)
    notes += unused
    for key, where in (
        ("transfer", options.transfer),
        ("baseline", options.baseline),
        ("cameras", options.cameras),
        ("references", options.references),
    ):
        if where and not select(settings, where, key):
            notes.append(f"No setting matches {key}.")

    say("Learning which particles are active\n  extracting features")
    tables = extract(settings, sets, options, out / "cache" / "mixture", device)
    say("  training trees")
    learned = training.train(tables, options, world)
    notes += _too_few_rows(tables, learned)
    if not learned:
        raise InputError(" ".join(notes))
    filmed = learned if options.cameras is None else _matching(learned, options.cameras)
    simulated = [one for one in filmed if one.setting.simulated]
    if options.references is not None:
        simulated = _matching(simulated, options.references)
    notes += saving.save(learned, filmed, simulated, out, device)

    say("  comparing and explaining the models")
    usual = [one for one in learned if not one.setting.variant]
    best = max(usual or learned, key=lambda one: one.voronoi.scores.accuracy)
    explained = (_matching(usual, [paper.EXPLAINED]) or [best])[0]
    sources, compared = _matching(usual, paper.TRANSFERRED) or [best], [explained]
    if options.transfer is not None:
        sources = _matching(learned, options.transfer)
    if options.baseline is not None:
        compared = _matching(learned, options.baseline)

    described = for_each(functools.partial(_describe, device=device), learned, device)
    curves = for_each(motion.displacements, [one.setting for one in learned], device)
    transfers = for_each(functools.partial(comparison.transfer, sources), learned, compiled=True)
    notes += _caveats(described) + world.bcast(_left_over(out, learned))
    shap, cells, snapshot = explanation.explain(explained, world, device)
    return Mixture(
        dim=explained.setting.dim,
        notes=notes,
        settings=described,
        accuracy=[row for one in learned for row in comparison.accuracies(one)],
        pseudo_static=[row for one in learned for row in comparison.by_window(one)],
        gains=[row for one in learned for row in comparison.gains(one)],
        transfer=[row for rows in transfers for row in rows],
        baseline=[comparison.baseline(one) for one in compared],
        msd=list(filter(None, curves)),
        shap=shap,
        cells=cells,
        snapshot=snapshot,
    )


def summary(mixture: Mixture) -> list[str]:
    """Lines for the terminal."""
    lines = ["Balanced accuracy on unseen data (chance is 0.5), and precision at the true active fraction:"]
    width = max(len(setting.label) for setting in mixture.settings)
    unprinted = {setting.setting: setting.label for setting in mixture.settings}
    for row in mixture.accuracy:
        lines.append(
            f"  {unprinted.pop(row.setting, ''):{width}}  {row.described:26} {row.accuracy:.3f} "
            f"+- {row.error:.3f}  {row.precision:6.1%}"
        )
    if mixture.shap:
        lines.append(f"Leading features at {mixture.shap.label}: {', '.join(mixture.shap.features[:3])}")
    return [*lines, *mixture.notes]


def _matching(learned: Sequence[Learned], where: Sequence[dict[str, float]]) -> list[Learned]:
    return [one for one in learned if one.setting.matches(where)]


def _describe(learned: Learned, device: str) -> SettingData:
    setting = learned.setting
    return SettingData(
        **dict(setting.place),
        label=setting.label,
        params=dict(setting.params),
        base_rate=setting.base_rate,
        runs=len(setting.runs),
        frames=sum(run.frames for run in setting.runs),
        split=learned.voronoi.split.kind,
        **asdict(motion.steadiness(setting, device)),
    )


def _too_few_rows(everything: Sequence[Tables], learned: Sequence[Learned]) -> list[str]:
    fitted = {(one.setting.index, fit.features) for one in learned for fit in one.fits}
    notes = []
    for tables in everything:
        if missing := [f.slug for f in tables.sets if (tables.setting.index, f) not in fitted]:
            notes.append(
                f"{tables.setting.label} has too few rows for {', '.join(missing)}: each kind must be found "
                f"in {FEWEST_UNITS} runs, or have that many particles."
            )
    return notes


def _caveats(settings: Sequence[SettingData]) -> list[str]:
    notes = []
    if any(setting.split == "particles" for setting in settings):
        notes.append(
            "Settings with under three runs were tested on other particles of those runs. Add replicas."
        )
    if ageing := [setting.label for setting in settings if setting.steady is False]:
        notes.append(
            f"Not in a steady state, as the runs still drift (raise `equilibrate`): {'; '.join(ageing)}."
        )
    return notes


def _left_over(out: Path, learned: Sequence[Learned]) -> list[str]:
    """A note on the saved models that this call did not make. They stay valid for what they learnt from."""
    made = {one.model_name(fitted) for one in learned for fitted in one.fits}
    names = sorted({path.parent.name for path in out.glob("models/*/trees.txt")} - made)
    if not names:
        return []
    return [f"Models from an earlier call, and not from these results: {len(names)}, such as {names[0]}."]
