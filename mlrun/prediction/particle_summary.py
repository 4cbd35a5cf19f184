"""A mixture model's answers as lines for the terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from mlrun.activity.camera import LIMITS
from mlrun.activity.model import Classifier
from mlrun.results.mixture import Sample

_MOST_SAMPLES = 8
_FAULTS = {"noise": "noise", "missed": "missed particles", "strays": "false detections"}


def summary(
    model: Classifier,
    columns: Mapping[str, np.ndarray],
    frames: int,
    samples: Sequence[Sample],
    objections: Sequence[tuple[str, int, str]],
) -> tuple[str, ...]:
    """`columns` hold the particles of all `frames`; an objection is a run's name, a frame and the reason."""
    probability, edge, strange = columns["probability"], columns["edge"], columns["out_of_domain"]
    answered = ~np.isnan(probability)
    lines = [
        f"Model: {model.features.name} features, trained at {model.trained_on.label}.",
        f"{len(probability):,} particles in {frames:,} frame{'s' * (frames > 1)}: {answered.sum():,} "
        f"answered, {strange.sum():,} out of domain, {(edge & ~strange).sum():,} at the edge.",
    ]
    if short := np.count_nonzero(~answered & ~edge & ~strange):
        lines.append(f"{short:,} are not on a track with {model.features.frames} usable frames.")
    if samples:
        lines.append(f"{(probability > 0.5).sum():,} have a probability above 0.5, and are called active.")
    if len(samples) == 1:
        lines += about(samples[0])
    else:
        for sample in samples[:_MOST_SAMPLES]:
            lines += [f"{sample.name}:", *(f"  {line}" for line in about(sample))]
        if len(samples) > _MOST_SAMPLES:
            lines.append(f"And {len(samples) - _MOST_SAMPLES:,} more runs: choose among them with --where.")
    if samples:
        lines.append(_basis(model, samples[0]))
    if objections:
        name, number, why = objections[0]
        lines.append(
            f"Out of domain: {len(objections):,} of {frames:,} frames are unlike the training data, and get "
            f"no probability. In frame {number} of {name}, {why}."
        )
    return tuple(lines)


def about(sample: Sample) -> list[str]:
    lines = []
    if sample.interval:
        low, high = sample.interval
        control = " There may be no active particle at all." if low == 0 else ""
        lines.append(
            f"Active fraction: {sample.active_fraction:.1%} (95% interval {low:.2%} to {high:.2%}).{control}"
        )
    if sample.noise is not None:
        lines.append(
            f"Camera errors, roughly: noise of {sample.noise:.3f} diameters, {sample.missed:.1%} of the "
            f"particles missed, {sample.strays:.1%} false detections."
        )
    if poor := [name for name, limit in LIMITS.items() if (getattr(sample, name) or 0) > limit]:
        lines.append(
            f"That is beyond the limit for {' and '.join(_FAULTS[name] for name in poor)}, but not "
            "clearly enough to refuse the sample. Check with more frames or a larger field."
        )
    precision = "" if sample.precision is None else f", precision {sample.precision:.0%}"
    lines.append(
        f"Probabilities assume an active fraction of {sample.assumed:.2%}. Expected in this data: "
        f"false-positive rate {sample.false_positive_rate:.1%}, "
        f"sensitivity {sample.sensitivity:.0%}{precision}."
    )
    return lines


def _basis(model: Classifier, sample: Sample) -> str:
    if sample.interval:
        return "The fraction is that of particles as forceful as in training; weaker ones count for less."
    lacks = "has no simulated references" if model.calibration else "is not calibrated for cameras"
    return (
        f"This model {lacks}, so it cannot estimate the active fraction or tell a passive control from an "
        "active sample. The rates hold only if the assumed fraction is right. `hpcsim learn` on a simulated "
        "study gives models that can."
    )
