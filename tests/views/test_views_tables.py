"""Curves, maps and the page, from tables whose numbers are known."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from figure_checks import faults, pixels
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from hpcsim.errors import InputError
from hpcsim.observables.registry import OBSERVABLES
from hpcsim.views import plot, quantity, write_measurements
from hpcsim.views.labels import between_decades
from hpcsim.views.names import as_html, symbol
from hpcsim.views.page import measured


def ragged():
    """Each force has couplings of its own."""
    points = [(f, 100 + 7 * f + 50 * k) for f in (0, 2, 8) for k in range(4)]
    rows = [{"f": f, "gamma": g, "n": 100, "psi6": g / 400 - f / 50, "psi6_error": 0.01} for f, g in points]
    return pd.DataFrame(rows)


def curves(count):
    r = np.geomspace(1, 30, 12)
    parts = [
        {"gamma": 10.0 + k, "r": r, "g6": np.exp(-r / (k + 1)) - 1e-3, "g6_error": 1e-3} for k in range(count)
    ]
    return pd.concat(map(pd.DataFrame, parts))


def test_every_label_can_be_typeset_and_spelled():
    for name in (*OBSERVABLES, "gamma", "peclet", "tau", "a$b$c"):
        MathTextParser("path").parse(quantity(name))
        assert not re.search(r"[\\{}]", symbol(name)), name
    assert (quantity("gamma"), quantity("k"), symbol("gamma")) == (r"coupling $\Gamma$", "$k$", "Γ")
    assert as_html("<i> n_d in `a_b`") == "&lt;i&gt; n<sub>d</sub> in <code>a_b</code>"


@given(st.floats(-6, 6), st.floats(0.02, 2.9))
def test_a_short_logarithmic_axis_has_three_to_seven_labels(start, decades):
    low, high = 10**start, 10 ** (start + decades)
    if locator := between_decades(low, high):
        ticks = locator.tick_values(low, high)
        assert 3 <= np.count_nonzero((ticks > low * (1 - 1e-9)) & (ticks < high * (1 + 1e-9))) <= 7
    else:
        assert decades > 1.99


def test_ticks_are_plain_text_and_keep_their_power_of_ten():
    table = pd.DataFrame({"gamma": np.geomspace(2e5, 8e6, 5), "psi6": np.linspace(1e-7, 5e-7, 5)})
    made = plot(table, "psi6", along="gamma")
    made.draw_without_rendering()
    (axes,) = made.axes
    assert {"5×10⁵", "10⁶", "2×10⁶", "5×10⁶"} <= {label.get_text() for label in axes.get_xticklabels()}
    assert "2" in [label.get_text() for label in axes.get_yticklabels()]
    assert axes.yaxis.get_offset_text().get_text() == "×10⁻⁷"


def test_a_map_has_each_points_colour_at_that_point():
    table = ragged().sample(frac=1, random_state=0)
    figure = plot(table, "psi6")
    axes, picture = figure.axes[0], pixels(figure)
    assert (axes.get_xlabel(), axes.get_ylabel()) == (quantity("f"), quantity("gamma"))
    for row in table.itertuples():
        column, line = axes.transData.transform((row.f + 0.5, row.gamma + 15)).astype(int)
        assert (
            np.abs(picture[line, column] - axes.collections[0].to_rgba(row.psi6, bytes=True)[:3]).max() <= 2
        )
    assert faults(figure) == []


def test_curves_hold_the_tables_numbers():
    table = ragged()
    (axes,) = plot(table[::-1], "psi6", along="gamma").axes
    assert [line.get_label() for line in axes.lines] == ["$f$ = 0", "$f$ = 2", "$f$ = 8"]
    np.testing.assert_array_equal(axes.lines[1].get_xydata(), table[table.f == 2][["gamma", "psi6"]])
    assert len(plot(table[table.f == 2], "psi6").axes[0].lines) == 1


@pytest.mark.parametrize("count", [3, 12])
def test_a_correlation_is_logarithmic_and_keeps_what_is_below_zero(count):
    figure = plot(curves(count), "g6")
    (axes,) = figure.axes
    assert (axes.get_xscale(), axes.get_yscale(), len(axes.lines)) == ("log", "symlog", count)
    assert bool(figure.legends) == (count == 3) and faults(figure) == []


def test_the_ways_up_and_down_share_a_panel_and_words_can_be_an_axis():
    loop = pd.DataFrame({"stage": [0, 0, 0, 1, 1, 1], "gamma": [1, 2, 3, 3, 2, 1], "psi6": np.arange(6.0)})
    assert len(plot(loop.assign(psi6_error=np.nan), "psi6").axes[0].lines) == 2
    starts = pd.DataFrame({"start": ["lattice", "random"], "psi6": [0.8, 0.1], "psi6_error": 0.1})
    (axes,) = plot(starts, "psi6").axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["lattice", "random"]


@settings(max_examples=10)
@given(
    st.lists(st.floats(-1e-3, 1e3) | st.just(np.nan), min_size=6, max_size=6), st.sampled_from(["f", None])
)
def test_no_point_is_cut_off(values, along):
    grid = {"f": [1, 10, 100] * 2, "n": [100] * 3 + [400] * 3}
    table = pd.DataFrame({**grid, "diffusion": np.round(values, 9), "diffusion_error": 1e-4})
    assert faults(plot(table, "diffusion", along)) == []


def test_mistakes_are_named():
    table = ragged()
    with pytest.raises(InputError, match="psi6"):
        plot(table, "psi_6")
    with pytest.raises(InputError, match="No parameter varies"):
        plot(table[:1], "psi6")


def test_the_page_has_a_map_its_curves_and_the_numbers(tmp_path):
    odd = "=$\\frac{$<b>"
    wide = ragged().assign(
        **{odd: 1.0, f"{odd}_error": np.nan, "diffusion": np.nan, "diffusion_error": np.nan}
    )
    page = write_measurements(tmp_path / "measure.html", [wide, curves(2)], warnings=[odd]).read_text("utf-8")
    names = re.findall(r'<figure id="measure-(.*?)"', page)
    assert names[:2] == ["psi6-map", "psi6"] and names[-1] == "g6" and len(names) == 5
    assert "0.25 ± 0.01" in page and "no value at any state point" in page and "$<b>" not in page
    with (tmp_path / "figures" / "measure-psi6-map.csv").open(encoding="utf-8") as file:
        assert [float(row["value"]) for row in csv.DictReader(file)] == wide.psi6.tolist()
    write_measurements(tmp_path / "measure.html", [wide[:1]])
    assert not list(tmp_path.glob("figures/*.pdf"))


def test_a_value_keeps_all_the_digits_that_its_error_allows():
    assert measured(812.345678, 0.00012) == "812.34568 ± 0.00012"
    assert measured(1234567.8, 31) == "1234568 ± 31"


def test_dollars_in_the_words_of_an_axis_are_no_formula():
    table = pd.DataFrame({"kind": ["a$x^$b", "$5"], "psi6": [0.1, 0.2], "psi6_error": 0.01})
    assert not faults(plot(table, "psi6"))
