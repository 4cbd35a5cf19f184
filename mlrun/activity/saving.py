"""From trained trees to model folders, each calibrated for cameras."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcsim import parallel
from hpcsim.errors import InputError, SimulationError
from hpcsim.measuring.cache import digest
from mlrun.activity import references
from mlrun.activity.calibrating import FEWEST_FRAMES, calibrate
from mlrun.activity.calibration import Calibration
from mlrun.activity.references import Reference
from mlrun.activity.training import Learned
from mlrun.data import stopping
from mlrun.data.cache import LearningEntry
from mlrun.data.sharing import for_each, say

Family = tuple[list[Learned], list[Reference]]


def save(
    learned: Sequence[Learned],
    filmed: Sequence[Learned],
    simulated: Sequence[Learned],
    out: Path,
    device: str,
) -> list[str]:
    """Collective; returns notes. Those in `filmed` are calibrated: on simulated references if they are in
    `simulated`, and otherwise on their own runs.
    """
    families, notes = _simulated_families(simulated, learned[0].tables.cache / "references", device)
    done = {one.setting.index for members, _ in families for one in members}
    families += [([one], _own_runs(one)) for one in filmed if one.setting.index not in done]
    if families:
        say("  calibrating for cameras")
    calibrations = for_each(functools.partial(_calibrations, device=device), families, device)
    found = {name: text for family in calibrations for name, text in family.items()}
    jobs = [(one, [found.get(one.model_name(fitted)) for fitted in one.fits]) for one in learned]
    for_each(functools.partial(_write, out), jobs, device)
    if bare := [one.setting.label for one in filmed if one.model_name(one.voronoi) not in found]:
        notes.append(
            f"Not calibrated for cameras, which takes {FEWEST_FRAMES} frames: {len(bare)} settings, such as "
            f"{bare[0]}."
        )
    return notes


def _write(out: Path, job: tuple[Learned, Sequence[bytes | None]]) -> None:
    """A setting's models, each with its calibration if it has one."""
    learned, texts = job
    for fitted, classifier, text in zip(learned.fits, learned.classifiers(), texts, strict=True):
        calibration = Calibration.from_json(text) if text else None
        replace(classifier, calibration=calibration).save(out / "models" / learned.model_name(fitted))


def _simulated_families(
    learned: Sequence[Learned], folder: Path, device: str
) -> tuple[list[Family], list[str]]:
    members: dict[str, list[Learned]] = {}
    for one in learned:
        members.setdefault(references.family(one.setting), []).append(one)
    families, notes = [], []
    for family in members.values():
        stopping.check(parallel.world())
        say(f"  simulating references for {family[0].setting.label}")
        try:
            families.append((family, references.simulate([one.setting for one in family], folder, device)))
        except (InputError, SimulationError) as error:
            label = family[0].setting.label
            notes.append(f"Models at {label} cannot estimate an active fraction: a reference failed. {error}")
    return families, notes


def _own_runs(learned: Learned) -> list[Reference]:
    fitted = learned.voronoi
    return references.own(learned.setting, fitted.answers.rows.run[fitted.split.folds[0].train].tolist())


def _calibrations(family: Family, device: str) -> dict[str, bytes]:
    """Each model's calibration as JSON, by the model's name."""
    members, runs = family
    models = {one.model_name(fit): (fit.features, fit.trees[0]) for one in members for fit in one.fits}
    key = digest(models, [(one.run.fingerprint(), one.run.frames, one.trained_on) for one in runs])
    entry = LearningEntry(members[0].tables.cache, ("calibration", members[0].setting.name), key)
    arrays = entry.load()
    if arrays is None:
        calibrations = calibrate(runs, list(models.values()), device)
        texts = [np.frombuffer(calibration.to_json(), np.uint8) for calibration in calibrations or []]
        entry.save(arrays := dict(zip(models, texts, strict=False)))
    return {name: bytes(text) for name, text in arrays.items()}
