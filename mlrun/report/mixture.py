"""The chapter on telling active particles from passive ones."""

from collections.abc import Sequence

from hpcsim.views.page import Chapter, Section, Table, measured, number, settings_table
from mlrun.papers import mixture as paper
from mlrun.report import mixture_figures as figures
from mlrun.report import mixture_pictures as pictures
from mlrun.results.mixture import Accuracy, Mixture

_METHOD = (
    "Gradient-boosted trees (LightGBM) label each particle as active or passive from its surroundings. "
    "Training and test rows are balanced, so chance is 0.5; precision is given at the true fraction of "
    "active particles, where false alarms can outnumber finds even at a high accuracy. The Voronoi features "
    "describe a particle's own cell, the shell features its radial and angular environment, and the "
    "pseudo-static ones the statistics of its cell over many frames, in any order."
)
_CITATION = f'"The mixture paper" is by {paper.CITATION}.'


def chapter(mixture: Mixture) -> Chapter:
    compared = paper.is_its_model(mixture)
    shared = [
        f"{figures.name_of(mixture, row)} ({row.features})" for row in mixture.accuracy if row.split != "runs"
    ]
    warning = (
        f"Too few runs to test on unseen ones, so other particles of the training runs were used: "
        f"{'; '.join(shared)}. Accuracies may be too high and errors too small."
    )
    return Chapter(
        title=f"Active or passive, in {mixture.dim}D",
        findings=_findings(mixture),
        warnings=[warning] if shared else [],
        notes=mixture.notes,
        sections=[
            Section(
                "Accuracy",
                [
                    _claims(mixture) if compared else None,
                    figures.accuracy(mixture),
                    figures.accuracy_map(mixture),
                    figures.transfer(mixture),
                    _accuracy(mixture),
                ],
            ),
            Section(
                "Other features",
                [figures.feature_sets(mixture), figures.pseudo_static(mixture), _gains(mixture)],
            ),
            Section(
                "What gives an active particle away",
                [
                    pictures.shap(mixture),
                    pictures.cells(mixture),
                    pictures.snapshot(mixture),
                    pictures.msd(mixture),
                ],
            ),
            Section("Method", [_METHOD, _CITATION, _data(mixture), _common(mixture)]),
        ],
    )


def _findings(mixture: Mixture) -> list[str]:
    findings = []
    if rows := figures.voronoi_rows(mixture):
        best = max(rows, key=lambda row: row.accuracy)
        findings.append(
            "From one snapshot, Voronoi features reach an accuracy of "
            f"{measured(best.accuracy, best.error, '.3f')} at {figures.name_of(mixture, best)}. At the true "
            f"fraction of active particles, that is a precision of {number(best.precision, '.1%')}."
        )
        if len(rows) > 1:
            above = sum(row.accuracy > paper.BOUNDARY for row in rows)
            findings.append(f"They exceed {paper.BOUNDARY} at {above} of {len(rows)} settings.")
    if wins := [row for row in mixture.gains if row.wins]:
        most = max(wins, key=lambda row: row.gain)
        findings.append(
            f"Other single-snapshot features do better: {most.features} gains "
            f"{measured(most.gain, most.error, '.3f')} at {figures.name_of(mixture, most)}."
        )
    if mixture.shap:
        findings.append(f"The leading Voronoi feature is {pictures.feature_words(mixture.shap.features[0])}.")
    return findings


def _span(values: list[float], spec: str = ".2f") -> str | None:
    if not values:
        return None
    ends = " to ".join(dict.fromkeys(format(value, spec) for value in (min(values), max(values))))
    return f"{ends} ({len(values)} setting{'s' * (len(values) > 1)})"


def _claims(mixture: Mixture) -> Table:
    """The paper gives no table of values, so its statements stand beside ours over the same ranges."""
    rows = figures.voronoi_rows(mixture)
    own = {row.setting: row.accuracy for row in rows}

    def of(features: str) -> list[Accuracy]:
        return [row for row in mixture.accuracy if row.features == features and row.setting in own]

    def leading(features: Sequence[str]) -> str:
        return ", ".join(map(pictures.feature_words, features[:3]))

    over_shells = [row.accuracy - own[row.setting] for row in of("shells")]
    where_hard = [row.accuracy for row in of("pseudo-static") if own[row.setting] < paper.BOUNDARY]
    over_network = [row.trees - row.accuracy for row in mixture.baseline]
    claims = [
        *((c.region, c.accuracy, _span([r.accuracy for r in rows if c.covers(r)])) for c in paper.CLAIMS),
        ("Shells minus Voronoi", paper.SHELLS_MINUS_VORONOI, _span(over_shells, "+z.2f")),
        (f"Pseudo-static, where one frame is below {paper.BOUNDARY}", paper.PSEUDO_STATIC, _span(where_hard)),
        ("Trees minus a neural network", paper.TREES_MINUS_NETWORK, _span(over_network, "+.3f")),
        (
            "Leading features",
            f"{leading(paper.LEADING_FEATURES)} (2D)",
            leading(mixture.shap.features) if mixture.shap else None,
        ),
    ]
    filled = [[subject, published, here] for subject, published, here in claims if here]
    return Table("Beside the published claims", ["Accuracy", "Published", "Here"], filled)


def _accuracy(mixture: Mixture) -> Table:
    rows = [
        [
            figures.name_of(mixture, row),
            row.described,
            measured(row.accuracy, row.error, ".3f"),
            number(row.sensitivity, ".3f"),
            number(row.specificity, ".3f"),
            number(row.precision, ".1%"),
            f"{row.rows:,}",
        ]
        for row in mixture.accuracy
    ]
    header = ["Setting", "Features", "Accuracy", "Sensitivity", "Specificity", "Precision", "Rows"]
    caption = "Precision: of the particles called active, the share that are, at the true active fraction."
    return Table("Accuracy and precision of every model", header, rows, caption, folded=len(rows) > 16)


def _gains(mixture: Mixture) -> Table:
    rows = [
        [
            figures.name_of(mixture, row),
            row.features,
            measured(row.gain, row.error, ".3f"),
            "yes" if row.wins else "no",
        ]
        for row in mixture.gains
    ]
    header = ["Setting", "Features", "Gain in accuracy", "Beyond its error"]
    caption = "Other single-snapshot features minus the Voronoi ones, on the same test rows."
    return Table("Richer features", header, rows, caption, folded=len(rows) > 16)


def _data(mixture: Mixture) -> Table:
    rows = [[s.label, number(s.base_rate), str(s.runs), f"{s.frames:,}", s.split] for s in mixture.settings]
    return Table("Data", ["Setting", "True fraction", "Runs", "Frames", "Split by"], rows, folded=True)


def _common(mixture: Mixture) -> Table:
    every = [setting.params for setting in mixture.settings] or [{}]
    common = {
        key: value for key, value in every[0].items() if all(other.get(key) == value for other in every)
    }
    return settings_table("Parameters common to all settings", common)
