"""The page, its figures and their numbers, from results.json alone."""

import base64
import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import made_up_results as made_up
import pytest
from figure_checks import faults

from hpcsim.errors import DataError
from hpcsim.views import styled
from hpcsim.views.plots import Plot
from mlrun import pipeline, report, results
from mlrun.results.whole import Results

FIGURES = {
    "melting": "phase-diagram order confusion criterion evaluation-diffusion probe finite-size "
    "snapshots structure feature-maps",
    "mixture": "accuracy map transfer feature-sets pseudo-static shap cells snapshot msd",
}
NO_EXTRAS = {"criterion": None, "paper": None} | {
    key: []
    for key in (
        "evaluation",
        "probe",
        "finite_size",
        "snapshots",
        "feature_maps",
        "structure",
        "transitions",
        "sweeps",
    )
}


def page_of(folder, **chapters):
    results.write(folder, made_up.results(**chapters))
    return report.write(folder).read_text(encoding="utf-8")


def numbers(folder, name, series):
    with (folder / "figures" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["series"] == series]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    return folder, page_of(folder, melting=made_up.melting(), mixture=made_up.mixture())


def test_every_figure_is_in_the_page_and_beside_it(full):
    folder, page = full
    names = {f"{chapter}-{name}" for chapter, listed in FIGURES.items() for name in listed.split()}
    assert set(re.findall(r'<figure id="(.*?)"', page)) == names
    for name in names:
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert len((folder / "figures" / f"{name}.csv").read_text(encoding="utf-8").splitlines()) > 3


@styled()
def test_every_figure_fits_a_journal_and_cuts_off_no_point(full):
    found = Results.read(full[0])
    sections = [
        *report.melting.chapter(found.melting).sections,
        *report.mixture.chapter(found.mixture).sections,
    ]
    plots = [part for section in sections for part in section.shown if isinstance(part, Plot)]
    assert {plot.name: wrong for plot in plots if (wrong := faults(plot.arrange()))} == {}


def test_a_notebook_shows_the_summary_and_one_figure(full):
    shown = pipeline.Found(results.read(full[0]))._repr_mimebundle_()
    assert "f = 4" in shown["text/plain"] and shown["text/html"].count("data:image/png") == 1


def test_the_page_is_self_contained(full):
    page = full[1]
    assert all(source.startswith("data:image/") for source in re.findall(r'src="(.*?)"', page))
    assert not re.search(r"<script|<link|@import|url\(|https?://", page)
    for picture in re.findall(r'base64,(.*?)"', page):
        assert not re.search(rb'href="(?!#|data:)', base64.b64decode(picture))


def test_csv_files_hold_the_results(full):
    folder = full[0]
    found = results.read(folder)
    curve = [
        row for row in numbers(folder, "melting-confusion", "all held-out data") if "f = 4" in row["panel"]
    ]
    entry = found["melting"]["confusion"][1]
    assert [[float(row[k]) for row in curve] for k in "xy"] == [entry["splits"], entry["accuracy"]]
    published = numbers(folder, "melting-phase-diagram", "published")[:3]
    assert {float(row["x"]): float(row["y"]) for row in published} == made_up.PUBLISHED
    cells = {
        (float(r["x"]), float(r["y"])): float(r["value"]) for r in numbers(folder, "mixture-map", "accuracy")
    }
    rows = [row for row in found["mixture"]["accuracy"] if row["features"] == "voronoi"]
    assert cells == {(row["f"], row["active_fraction"]): row["accuracy"] for row in rows}


def test_caveats_come_before_the_figures(full):
    folder, page = full
    top, cells = page[: page.index("<figure")], re.sub("(</?td.*?>)+", "|", page)
    assert "Not converged: f = 4." in top and top.count('class="flag"') == 1
    assert "|350|343 to 358|orientational order, defects|345 ± 5|+1.4%|" in cells
    assert "|355 ± 10|345 ± 5|+2.9%|" in cells
    assert "<td>gamma=345</td>" in page
    assert {row["x"] for row in numbers(folder, "melting-phase-diagram", "not converged")} == {"4"}
    assert "precision of 13.3%" in page


def test_no_transition_and_stale_figures(full, tmp_path):
    shutil.copytree(full[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "figures" / "melting-mine.pdf").write_text("mine")
    melting = made_up.melting() | NO_EXTRAS
    for entry in melting["confusion"]:
        entry.update(value=None, error=None, paper=None, summary="flat", held_out="time blocks")
    page = page_of(tmp_path, melting=melting)
    assert "No transition found" in page and "not on independent replicas" in page and "Published" not in page
    left = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert left == {"melting-confusion", "melting-phase-diagram", "melting-mine"}


def test_a_transition_that_needs_nothing_more_gets_no_empty_advice():
    melting = made_up.melting()
    for sweep in melting["sweeps"][1:]:
        sweep["advice"] = ""
    sections = report.melting.chapter(
        Results.model_validate(made_up.results(melting=melting)).melting
    ).sections
    (advice,) = (
        part for each in sections for part in each.shown if getattr(part, "title", "") == "What to do next"
    )
    assert len(advice.rows) == 1


def test_imported_mixture_without_parameters(tmp_path):
    mixture = made_up.mixture() | {"shap": None, "cells": None, "snapshot": None}
    for key in ("settings", "accuracy", "pseudo_static", "transfer", "baseline", "gains", "msd"):
        unknown = {"f": None, "params": {}, "split": "particles", "error": None}
        mixture[key] = [row | unknown for row in mixture[key] if row["setting"] == 0]
    page = page_of(tmp_path, mixture=mixture)
    assert "Too few runs" in page and "Published" not in page and 'id="mixture-feature-sets"' in page


def test_users_text_stays_text(tmp_path):
    text = '=1+1 <script>"&$\\frac{$'
    melting = made_up.melting() | NO_EXTRAS | {"along": text, "phases": [text, text], "notes": [text]}
    melting["confusion"] = [entry | {"label": text} for entry in melting["confusion"][:1]]
    page = page_of(tmp_path, melting=melting, study=text)
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert numbers(tmp_path, "melting-confusion", "majority baseline")[0]["panel"].startswith(
        "'=1+1 <script>"
    )


def test_results_of_a_newer_format_are_refused(tmp_path):
    (tmp_path / "results.json").write_text(json.dumps({"format": results.FORMAT + 1}))
    with pytest.raises(DataError, match="Upgrade"):
        report.write(tmp_path)


def test_stored_results_are_drawn_without_torch_or_pyplot(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data" / "formats" / "v1" / "results" / "results.json", tmp_path)
    script = (
        "import sys, mlrun.report; mlrun.report.write(sys.argv[1]); "
        "assert not {'torch', 'lightgbm', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert 'id="melting-confusion"' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_failed_runs_weaker_peaks_and_sizes_without_a_transition_are_shown(tmp_path):
    melting = made_up.melting()
    sizes = [size | {"value": None, "error": None} for size in melting["finite_size"][0]["sizes"]]
    melting |= NO_EXTRAS | {"across": None, "finite_size": [melting["finite_size"][0] | {"sizes": sizes}]}
    melting["confusion"][0]["weaker"] = [175.5]
    data = {"runs": 1, "frames": 1, "failed": {"gamma=9 replica=1": "it blew up"}}
    page = page_of(tmp_path, melting=melting, data=data)
    top = page[: page.index("<figure")]
    assert "gamma=9 replica=1: it blew up" in top and "<td>175.5</td>" in top
    assert numbers(tmp_path, "melting-finite-size", "transition")[0]["panel"] == "No size shows a transition"
