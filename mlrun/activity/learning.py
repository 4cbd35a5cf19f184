"""Everything that `learn` does for a [mixture] table, from runs to results and saved models."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.activity.settings import Setting, group, select
from mlrun.activity.stages import Work
from mlrun.representations.sets import FeatureSet

PAPER_SOURCES = ((100, 0.008), (50, 0.008), (100, 0.05))  # (f, active fraction); it explains the first


def learn(
    dataset: Iterable[Run], options: MixtureSettings, out: Path, device: str = "auto"
) -> dict[str, Any]:
    """Collective. Saves the models under `out`, and returns the results on every rank."""
    world = parallel.world()
    settings, notes = group(dataset, options.species)
    sets = _feature_sets(settings, options, notes)
    named = {
        key: select(settings, where, key)
        for key, where in (("transfer", options.transfer), ("baseline", options.baseline))
        if where is not None
    }
    notes += [f"No setting matches {key}." for key in named if getattr(options, key) and not named[key]]
    work = Work(options, Path(out), device, world, notes)
    work.extract(settings, sets)
    learned = work.classify(settings, sets)
    if not learned:
        raise InputError(" ".join(notes))

    usual = [setting for setting in learned if not setting.variant]
    papers = [
        s for f, share in PAPER_SOURCES for s in usual if s.matches([{"f": f, "active_fraction": share}])
    ]
    best = max(usual or learned, key=lambda setting: work.models[setting.index].scores["accuracy"])
    showcase = papers[0] if papers and papers[0].matches([{"f": 100, "active_fraction": 0.008}]) else best
    for setting in named.get("baseline", [showcase]):
        work.compare_network(setting)
    work.transfer(named.get("transfer", papers or [best]), learned)
    work.displacements(learned)
    work.check_steadiness(learned)
    notes += world.bcast(_left_over(Path(out), work.found))
    return results.plain({"dim": showcase.dim, "notes": notes, **work.found, **work.explain(showcase)})


def summary(result: dict[str, Any]) -> list[str]:
    """Lines for the terminal."""
    lines = ["Balanced accuracy on unseen data (chance is 0.5), and precision at the true active fraction:"]
    width = max(len(setting["label"]) for setting in result["settings"])
    labels = {setting["setting"]: setting["label"] for setting in result["settings"]}
    for row in result["accuracy"]:
        features = row["features"] + (f", {row['frames']} frames" if row["frames"] > 1 else "")
        lines.append(
            f"  {labels.pop(row['setting'], ''):{width}}  {features:26} {row['accuracy']:.3f} "
            f"+- {row['error']:.3f}  {row['precision']:6.1%}"
        )
    leading = ", ".join(result["shap"]["features"][:3])
    return [*lines, f"Leading features at {result['shap']['label']}: {leading}", *result["notes"]]


def _left_over(out: Path, found: dict[str, list[dict[str, Any]]]) -> list[str]:
    """A note on the saved models that this call did not make. They stay valid for what they learnt from."""
    made = {row["model"] for row in (*found["accuracy"], *found["pseudo_static"])}
    names = sorted({path.parent.name for path in out.glob("models/*/trees.txt")} - made)
    return [
        f"Models from an earlier call, and not from these results: {len(names)}, such as {name}."
        for name in names[:1]
    ]


def _feature_sets(
    settings: list[Setting], options: MixtureSettings, notes: list[str]
) -> list[list[FeatureSet]]:
    """For each setting, the sets to learn from. The Voronoi set comes first."""
    first = dict.fromkeys([FeatureSet("voronoi", options.species), FeatureSet("voronoi", species=False)])
    sets = [list(first) for _ in settings]
    for kind in dict.fromkeys(kind for kind in options.features if kind != "voronoi"):
        chosen = select(settings, options.only[kind], f"only.{kind}") if kind in options.only else settings
        if not chosen:
            notes.append(f"No setting matches only.{kind}, so those features were not used.")
        for frames in sorted(set(options.windows)) if kind == "pseudo-static" else [1]:
            short = [setting for setting in chosen if max(run.frames for run in setting.runs) < frames]
            if short:
                notes.append(
                    f"At {len(short)} settings no run has the {frames} frames of a pseudo-static window."
                )
            for index in {setting.index for setting in chosen} - {setting.index for setting in short}:
                sets[index].append(FeatureSet(kind, options.species, frames))
    return sets
