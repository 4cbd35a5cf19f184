"""Results in words: lines for the terminal, and the report's account of the method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlrun.phases import peaks

Entry = Mapping[str, Any]


def summary(melting: Entry) -> list[str]:
    """What `learn` prints."""
    along = melting["along"]
    lines = ["Transition by confusion:"]
    for entry in melting["confusion"]:
        lines.append(f"  {entry['label']}: {entry['summary']}{_published(entry)}")
        if entry["suggest"]:
            aim = "look further" if entry["value"] is None else "narrow it"
            lines.append(f"    to {aim}, add {along} = {', '.join(f'{x:g}' for x in entry['suggest'])}")
    if melting["criterion"]:
        lines.append("Transition by the criterion:")
        unsteady = {entry["label"] for entry in melting["confusion"] if not entry["converged"]}
        for curve in melting["criterion"]["curves"]:
            found = "the confidences do not cross"
            if curve["value"] is not None:
                found = f"{along} = {curve['value']:.4g} +- {curve['error']:.3g}"
            remarks = [f"{len(curve['crossings'])} crossings"] * (len(curve["crossings"]) > 1)
            remarks.append("trained on" if curve["seen"] else "unseen")
            remarks += ["NOT CONVERGED"] * (curve["label"] in unsteady)
            lines.append(f"  {curve['label']}: {found} ({', '.join(remarks)}){_published(curve)}")
    lines += [f"Probe, {entry['label']}: {entry['summary']}" for entry in melting["probe"]]
    for family in melting["finite_size"]:
        sizes = ", ".join(str(size["n"]) for size in family["sizes"])
        lines.append(f"Finite size, {family['label']}, N = {sizes}: {size_verdict(family)}")
    if melting["evaluation"] and melting["ceiling"] is not None:
        lines += [f"Empirical criteria (at most {melting['ceiling']:.4f}):", *ranking(melting["evaluation"])]
    return lines + [f"Note: {note}" for note in melting["notes"]]


def size_verdict(family: Entry) -> str:
    """What a family of sizes shows."""
    found = [size["value"] is not None for size in family["sizes"]]
    if not all(found):
        return f"{'not every' if any(found) else 'no'} size shows a transition"
    return "the sizes agree within errors" if family["consistent"] else "the sizes do not agree"


def ranking(evaluations: Sequence[Entry]) -> list[str]:
    """A line for each criterion: its score, its best threshold, and any crossing that is not unique."""
    width = max((len(entry["name"]) for entry in evaluations), default=0)
    lines = []
    for entry in evaluations:
        best, text = entry["best"], "no score: it does not vary"
        if best:
            low, high = best["range"]
            text = f"{best['score']:.4f} at the threshold {best['threshold']:.3g}"
            text += f" ({low:.3g} to {high:.3g} tie)" if low < high else ""
            for transition in best["transitions"]:
                if transition["status"] != "ok":
                    text += f"; {transition['status']} crossing at {transition['label']}"
        lines.append(f"  {entry['name']:<{width}}  {text}")
    return lines


def _published(entry: Entry) -> str:
    return f"  [paper: {entry['paper']['value']:g}]" if entry["paper"] else ""


def method(melting: Entry, recipe: str) -> list[str]:
    """How these results were obtained."""
    first, settings = melting["confusion"][0], melting["settings"]
    network = first["network"]
    kind = "AlexNet with dropout" if network["name"] == "alexnet" else "A dense network"
    heads = (
        "once for each trial split"
        if settings["training"] == "per-split"
        else "with a head for each trial split"
    )
    held_out = {
        "replicas": "Each replica was held out in turn, so no test frame comes from a training run.",
        "time blocks": "With one run at a point, blocks of time were held out in turn, with a gap on each "
        "side. These are not independent runs, so slow motion can flatter the accuracy and the error.",
    }
    sentences = [
        f"Each frame became an image of {network['pixels']} x {network['pixels']} pixels ({recipe}), at a "
        "new random periodic shift every time.",
        f"{kind} (hidden layers {', '.join(map(str, network['hidden']))}) was trained {heads}: binary "
        f"cross-entropy, Adam at {network['learning_rate']:g}, batches of {network['batch']}, "
        f"{network['epochs']} epochs ({first['label']}).",
        *(held_out[name] for name in dict.fromkeys(entry["held_out"] for entry in melting["confusion"])),
        f"A transition is a middle peak that stands {peaks.LEAST_HEIGHT:g} grid points' worth of accuracy "
        f"and {peaks.STANDARD_ERRORS:g} standard errors above its valleys, the majority baseline, and what "
        "the grid's spacing explains. Its error is the spread of the folds' peaks, and at least half a step.",
    ]
    if melting["criterion"]:
        sentences.append(
            f"The criterion was trained on {melting['criterion']['frames']} frames labelled by those "
            "transitions. Its transition is where the mean confidences in the two phases cross."
        )
    if melting["evaluation"]:
        sentences.append(
            "An empirical criterion's score is confusion's accuracy at the split that it predicts, averaged "
            "over sweeps other than unseen ones. The ends of a W score as its valleys do."
        )
    if melting["probe"]:
        sentences.append("The probe is the accuracy of telling apart the two ends of a narrow interval.")
    return sentences
