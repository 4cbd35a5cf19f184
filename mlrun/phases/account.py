"""The report's account of how the results were obtained."""

from __future__ import annotations

from mlrun.phases import peaks, steps
from mlrun.representations.images import RECIPE
from mlrun.results.melting import Melting


def account(melting: Melting) -> list[str]:
    """A few sentences on each method that these results used."""
    first = melting.confusion[0]
    network = first.network
    kind = "AlexNet with dropout" if network["name"] == "alexnet" else "A dense network"
    per_split = melting.settings["training"] == "per-split"
    held_out = {
        "replicas": "Each replica was held out in turn, so nothing is tested on a training run.",
        "time blocks": "With one run at a point, blocks of time were held out in turn, with a gap on each "
        "side. These are not independent runs, so slow motion can flatter the accuracy.",
    }
    reads = f"Confusion was learnt from {melting.network_input}."
    if melting.reads_images:
        reads = (
            f"For confusion each frame became an image of {network['pixels']} x {network['pixels']} pixels "
            f"({RECIPE}), at a new random periodic shift every time. Its transition is a middle peak at "
            f"which order changes too, and that stands {peaks.LEAST_HEIGHT:g} grid points' worth of accuracy "
            f"and {peaks.STANDARD_ERRORS:g} standard errors above its valleys, the majority baseline, and "
            "what the grid's spacing explains. Its error is the spread of the folds' peaks, and at least "
            "half a step."
        )
    sentences = [
        "Each particle was described by numbers that do not depend on orientation, units or the box. A "
        f"transition is a large step in one of their means, at least {steps.STEEPER:g} times as steep as "
        "on either side and beyond the scatter of whole runs. It lies where the step is steepest. Its 95% "
        "interval allows for that scatter and for the spacing of the grid.",
        reads,
        f"{kind} (hidden layers {', '.join(map(str, network['hidden']))}) was trained "
        f"{'once' if per_split else 'with a head'} for each trial split: binary cross-entropy, Adam at "
        f"{network['learning_rate']:g}, batches of {network['batch']}, {network['epochs']} epochs "
        f"({first.label}).",
        *(held_out[name] for name in dict.fromkeys(entry.held_out for entry in melting.confusion)),
    ]
    if melting.criterion:
        sentences.append(
            "The criterion was trained on runs labelled by those transitions. Its transition is where the "
            "mean confidences in the two phases cross."
        )
    if melting.evaluation:
        sentences.append(
            "An empirical criterion's score is confusion's accuracy at the split that it predicts, averaged "
            "over sweeps other than unseen ones. The ends of a W score as its valleys do."
        )
    if melting.probe:
        sentences.append("The probe is the accuracy of telling apart the two ends of a narrow interval.")
    return sentences
