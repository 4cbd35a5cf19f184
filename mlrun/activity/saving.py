"""From trained trees to model folders, each calibrated for cameras."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcsim import parallel
from hpcsim.errors import InputError, SimulationError
from mlrun.activity import references
from mlrun.activity.calibrating import FEWEST_FRAMES, calibrate
from mlrun.activity.calibration import Calibration
from mlrun.activity.references import Reference
from mlrun.activity.training import Learned
from mlrun.data import stopping
from mlrun.data.cache import Entry, digest
from mlrun.data.sharing import for_each

Family = tuple[list[Learned], list[Reference]]


def save(learned: Sequence[Learned], simulated: Sequence[Learned], out: Path, device: str) -> list[str]:
    """Collective; returns notes. Those in `simulated` get simulated references, and others their own runs."""
    cache = learned[0].tables.cache
    families, notes = _simulated_families(simulated, cache / "references", device)
    done = {one.setting.index for members, _ in families for one in members}
    families += [([one], _own_runs(one)) for one in learned if one.setting.index not in done]

    saved = for_each(functools.partial(_save_family, out, device), families, device)
    found = {name for names in saved for name in names}
    if bare := [one.setting.label for one in learned if one.model_name(one.voronoi) not in found]:
        notes.append(
            f"Not calibrated for cameras, which takes {FEWEST_FRAMES} frames: {len(bare)} settings, such as "
            f"{bare[0]}."
        )
    return notes


def _save_family(out: Path, device: str, family: Family) -> list[str]:
    """Returns the names of the models that could be calibrated."""
    found = _calibrations(family, device)
    for one in family[0]:
        for fitted, classifier in zip(one.fits, one.classifiers(), strict=True):
            name = one.model_name(fitted)
            calibration = Calibration.from_json(found[name]) if name in found else None
            replace(classifier, calibration=calibration).save(out / "models" / name)
    return list(found)


def _simulated_families(
    learned: Sequence[Learned], folder: Path, device: str
) -> tuple[list[Family], list[str]]:
    members: dict[str, list[Learned]] = {}
    for one in learned:
        members.setdefault(references.family(one.setting), []).append(one)
    families, notes = [], []
    for family in members.values():
        stopping.check(parallel.world())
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
    entry = Entry(members[0].tables.cache, ("calibration", members[0].setting.name), key)
    arrays = entry.load()
    if arrays is None:
        calibrations = calibrate(runs, list(models.values()), device)
        texts = [np.frombuffer(calibration.to_json(), np.uint8) for calibration in calibrations or []]
        entry.save(arrays := dict(zip(models, texts, strict=False)))
    return {name: bytes(text) for name, text in arrays.items()}
