"""Training a criterion on the labels that the transitions give, and trying it on every sweep."""

from __future__ import annotations

import dataclasses
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from hpcsim import parallel
from hpcsim.errors import DataError
from hpcsim.measuring.cache import Arrays
from hpcsim.trajectory import Run
from mlrun.learners import training
from mlrun.learners.networks import Design, weights_of
from mlrun.phases import peaks
from mlrun.phases.change import Survey, naming_change
from mlrun.phases.criterion import image, order, saved
from mlrun.phases.sweeps import Sweep
from mlrun.phases.validation import Setup
from mlrun.representations import images, invariants
from mlrun.representations.examples import Examples, ExampleTable
from mlrun.results.melting import Confusion, Criterion, CriterionCurve
from mlrun.results.values import Value


@dataclass(frozen=True)
class _Labels:
    """The runs of one sweep in the two phases beside its transition."""

    sweep: Sweep
    value: float
    runs: list[Run]
    high: np.ndarray  # for each of them, whether it is in the upper phase


@dataclass(frozen=True)
class _Trained:
    design: Design
    domain: Value
    key: str
    weights: Arrays
    confidence: Callable[[Sweep], np.ndarray]  # (runs, 2): each run's mean, in the low and the high phase


def establish(
    setup: Setup, surveys: Sequence[Survey], entries: Sequence[Confusion], phases: list[str], notes: list[str]
) -> Criterion | None:
    """Collective. Train on the sweeps that have a transition, but for unseen ones; then apply to all."""
    labels = _labels(surveys, entries) if setup.settings.criterion else []
    if labels:
        fits = _fits(setup, labels)
        labels = [each for each in labels if fits(each.sweep)]
    if not labels:
        notes += _without_one(setup)
        return None

    runs, high = [run for each in labels for run in each.runs], np.concatenate([each.high for each in labels])
    trained = (_on_images if setup.settings.reads_images else _on_invariants)(setup, runs, high)
    card = saved.Card(
        key=trained.key,
        along=labels[0].sweep.along,
        phases=phases,
        image=images.RECIPE if setup.settings.reads_images else None,
        network=dataclasses.asdict(trained.design),
        domain=trained.domain.model_dump(),
        trained_on=[saved.Labelled(where=each.sweep.where, transition=each.value) for each in labels],
    )
    if setup.out and parallel.world().is_root:
        saved.write(setup.out / saved.FOLDER, card, trained.weights)
    curves = [
        _curve(sweep, trained.confidence(sweep), seen=any(each.sweep is sweep for each in labels))
        for sweep in filter(fits, (survey.sweep for survey in surveys))
    ]
    frames = sum(run.frames for run in runs)
    return Criterion(
        model=saved.FOLDER if setup.out else None, frames=frames, network=card.network, curves=curves
    )


def _labels(surveys: Sequence[Survey], entries: Sequence[Confusion]) -> list[_Labels]:
    """From each sweep that is to be seen, its strongest transition of the kind that names the phases."""
    labels, naming = [], naming_change(surveys)
    for survey, entry in zip(surveys, entries, strict=True):
        if naming is None or entry.value is None or not entry.seen:
            continue
        for value in (entry.value, *entry.weaker):
            if survey.nearest(value).resembles(naming):
                labels.append(_labelled(survey, value))
                break
    return labels


def _labelled(survey: Survey, value: float) -> _Labels:
    """Past a reverse transition, a point counts if it has the order of a point in the phase that returns."""
    sweep, beside = survey.sweep, survey.beside(value)
    above = sweep.points > value
    order = np.array([survey.curves[name].mean / least for name, least in survey.least.items()]).T
    alike = (np.abs(order[:, None] - order) < 1).all(axis=2)
    on_opposite_sides = above[:, None] != above
    returns = ~beside & (alike & beside & on_opposite_sides).any(axis=1)
    high, used = np.where(returns, ~above, above)[sweep.point], (beside | returns)[sweep.point]
    return _Labels(sweep, value, list(compress(sweep.runs, used)), high[used])


def _fits(setup: Setup, labels: Sequence[_Labels]) -> Callable[[Sweep], bool]:
    """Which sweeps one criterion can read. On images, those with the most common N, in one shape of box."""
    usual = Counter(each.runs[0].n for each in labels).most_common(1)[0][0]
    example = next(each.runs[0] for each in labels if each.runs[0].n == usual)
    if not setup.settings.reads_images:
        return lambda sweep: sweep.runs[0].dim == example.dim
    domain = image.ImageDomain.of(example)
    return lambda sweep: not any(map(domain.mismatch, sweep.runs))


def _without_one(setup: Setup) -> list[str]:
    """Notes on why there is no criterion, and on one that an earlier call left."""
    world, notes, wanted = parallel.world(), [], setup.settings.criterion
    if wanted:
        needs = "a sweep with a transition"
        if setup.settings.reads_images:
            needs += " by confusion on images, in boxes of one shape and N"
        notes.append(f"No criterion was trained: it needs {needs}.")
    if setup.out and world.is_root and (setup.out / saved.FOLDER).exists():
        if wanted:
            name = saved.set_aside(setup.out)
            notes.append(f"The criterion of an earlier call is not from these results. It is now {name}.")
        else:
            notes.append(f"{saved.FOLDER} is from an earlier call, and not from these results.")
    return world.bcast(notes)


def _lesson(setup: Setup, runs: Sequence[Run], examples: Examples, targets: np.ndarray) -> training.Lesson:
    rows = np.arange(len(examples.run))
    design = Design.choose(setup.settings, max(run.n for run in runs), len(rows))
    weights = np.ones(len(runs))
    return training.Lesson(
        "criterion", design, examples, rows, targets.astype(float), weights, setup.seed, setup.cache
    )


def _weights(setup: Setup, lesson: training.Lesson) -> Arrays:
    """The saved network's, if it was trained on this very lesson; otherwise a new one's."""
    try:
        card, weights = saved.read(setup.out / saved.FOLDER) if setup.out else (None, {})
    except DataError:
        card, weights = None, {}
    if not all(parallel.world().allgather(card is not None and card.key == lesson.key)):
        weights = weights_of(training.fit(lesson))
        if parallel.world().is_root:
            lesson.entry("checkpoint").discard()
    return weights


def _on_invariants(setup: Setup, runs: Sequence[Run], high: np.ndarray) -> _Trained:
    described = invariants.describe(runs, setup.cache, setup.device.type)
    domain = order.OrderDomain.of(runs[0].dim, described, high)
    values, run, frame = invariants.sampled_rows(described)
    lesson = _lesson(
        setup, runs, ExampleTable(domain.standardise(values)[0], run, frame, setup.device), high[:, None]
    )
    weights = _weights(setup, lesson)

    def mean_probability(each: invariants.Description) -> np.ndarray:
        return order.particle_probability(weights, domain.standardise(each.sample)[0]).mean(axis=1)

    means = [mean_probability(each) for each in described]
    weights["frame"] = order.calibrate(np.concatenate(means), np.repeat(high, [len(mean) for mean in means]))

    def confidence(sweep: Sweep) -> np.ndarray:
        described = invariants.describe(sweep.runs, setup.cache, setup.device.type)
        upper = np.array(
            [order.frame_probability(weights, mean_probability(each)).mean() for each in described]
        )
        return np.column_stack([1 - upper, upper])

    return _Trained(lesson.design, domain, lesson.key, weights, confidence)


def _on_images(setup: Setup, runs: Sequence[Run], high: np.ndarray) -> _Trained:
    lesson = _lesson(setup, runs, setup.images(runs), np.column_stack([~high, high]))
    design, weights = lesson.design, _weights(setup, lesson)
    network = image.network_of(design, weights, setup.device)
    orientation = image.shared_orientation(runs, setup.device.type)
    domain = image.ImageDomain.of(runs[0]).model_copy(update={"orientation": orientation})

    def confidence(sweep: Sweep) -> np.ndarray:
        frames = setup.images(sweep.runs, design.pixels)
        tally = training.tally(network, frames, np.arange(len(frames.run)), design.batch, setup.seed)
        return tally.confidence / tally.rows[:, None]

    return _Trained(design, domain, lesson.key, weights, confidence)


def _curve(sweep: Sweep, confidence: np.ndarray, seen: bool) -> CriterionCurve:
    """A sweep's transition is where the two mean confidences cross. The error is the replicas' spread."""

    def mean(included: np.ndarray) -> np.ndarray:
        frames = sweep.frames * included
        with np.errstate(invalid="ignore"):
            return (sweep.total(confidence * frames[:, None]) / sweep.total(frames)[:, None]).T

    replica = np.array([run.replica for run in sweep.runs])
    low, high = mean(np.ones(len(replica)))
    found = peaks.crossings(sweep.points, high - low, 0)
    value = error = None
    if found:
        value = statistics.median_low(found)
        each = [np.diff(mean(replica == number), axis=0)[0] for number in np.unique(replica)]
        by_replica = [crossings for curve in each if (crossings := peaks.crossings(sweep.points, curve, 0))]
        distances = [np.abs(np.array(crossings) - value).min() for crossings in by_replica]
        step = np.diff(sweep.points)[np.searchsorted(sweep.points[1:-1], value)]
        error = float(max(np.sqrt(np.mean(np.square([0, *distances]))), step / 2))
    return CriterionCurve(
        **sweep.heading,
        value=value,
        error=error,
        seen=seen,
        points=sweep.points.tolist(),
        confidence_low=low,
        confidence_high=high,
        crossings=found,
        paper=sweep.published,
    )
