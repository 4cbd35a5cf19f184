"""Whether the band between the two melting steps is hexatic: the rule, the table and the figure.

hpcsim simulate melting-hexatic -o DIR
python -m benchmarks.hexatic DIR           measures each run, saves hexatic*.csv, and judges
python -m benchmarks.hexatic DIR --late    the same from the second half of each run
python -m benchmarks.hexatic               judges the saved files again
"""

import argparse
import multiprocessing
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import hpcsim
from benchmarks import common
from hpcsim.observables import stationarity
from hpcsim.observables.settling import Excerpt
from hpcsim.views import figure, quantity, styled
from hpcsim.views.style import INK, ramp

# For each kind of order: its curve, its exponent, and the largest exponent that the theory of KTHNY allows.
ORDERS = {"g6": ("g6_exponent", 1 / 4), "positional_correlation": ("positional_exponent", 1 / 3)}
EXPONENTS = [exponent for exponent, _ in ORDERS.values()]
NUMBERS = [*EXPONENTS, "psi6", "psi6_binder", "positional_order", "dislocations", "disclinations", "defects"]
PHASES = {("fast", "fast"): "liquid", ("slow", "fast"): "hexatic", ("slow", "slow"): "solid"}
GONE = 0.01  # A correlation below this, from an eighth to a quarter of the box, has decayed.
RUN = ["f", "gamma", "n", "start"]


def measure_run(folder: Path, index: int, late: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers of one run and of each of its halves, and its two curves."""
    whole = hpcsim.Dataset(folder)[index]
    run = Excerpt(whole, whole.frames // 2 if late else 0, whole.frames)
    where = {name: run.params.get(name, "lattice") for name in RUN}
    table = hpcsim.measure(run, [*NUMBERS, *ORDERS], device="cpu").assign(**where)
    numbers = table[[*RUN, *with_errors(NUMBERS)]].head(1)
    numbers = numbers.assign(first=run.times[0], last=run.times[-1], verdict=stationarity(run).verdict)
    for half, ends in {"early": (0, run.frames // 2), "late": (run.frames // 2, run.frames)}.items():
        part = hpcsim.measure(Excerpt(run, *ends), EXPONENTS, device="cpu")
        numbers = numbers.assign(**{f"{name}_{half}": part[name].item() for name in EXPONENTS})
    for curve in ORDERS:
        place = table["r"] / run.box.min()
        numbers[f"{curve}_far"] = table[curve][place.between(1 / 8, 1 / 4)].mean()
    return numbers, table[[*RUN, "r", *with_errors(ORDERS)]]


def with_errors(names: Iterable[str]) -> list[str]:
    return [column for name in names for column in (name, f"{name}_error")]


def measure_folder(folder: Path, late: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    runs = [(folder, index, late) for index in range(len(hpcsim.Dataset(folder)))]
    os.environ["OMP_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(min(len(runs), len(os.sched_getaffinity(0)))) as pool:
        numbers, curves = zip(*pool.starmap(measure_run, runs, chunksize=1), strict=True)
    return pd.concat(numbers).sort_values(RUN), pd.concat(curves).sort_values([*RUN, "r"])


def decay(run: pd.Series, curve: str) -> str:
    """Slow or fast if the exponent is two errors from its limit, and both halves of the run agree."""
    name, limit = ORDERS[curve]
    if run[f"{curve}_far"] < GONE:
        return "fast"
    margin = 2 * run[f"{name}_error"]
    values = np.array([run[name] - margin, run[name] + margin, run[f"{name}_early"], run[f"{name}_late"]])
    return "slow" if (values < limit).all() else "fast" if (values > limit).all() else "unclear"


def size_exponent(point: pd.DataFrame, name: str) -> float:
    """Eta of L^-eta, between the two largest sizes."""
    means = point.groupby("n")[name].mean().tail(2)
    return (
        -2 * float(np.diff(np.log(means))[0] / np.diff(np.log(means.index))[0]) if len(means) > 1 else np.nan
    )


def phase(point: pd.DataFrame) -> str:
    """What all starts at the largest size agree on, if they are steady."""
    largest = point[point["n"] == point["n"].max()]
    found = {PHASES.get(tuple(decay(run, curve) for curve in ORDERS)) for _, run in largest.iterrows()}
    if len(found) > 1 or (largest["verdict"] != "steady").any():
        return "cannot tell"
    # Out of equilibrium a crystal is not bound by 1/3, so the Bragg peak must also fall faster than 1 / L.
    if found == {"hexatic"} and not size_exponent(point, "positional_order") > 1:
        return "cannot tell"
    return found.pop() or "cannot tell"


def judge(numbers: pd.DataFrame) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for _, point in numbers.groupby(["f", "gamma"]):
        verdicts = {
            "size_6": size_exponent(point, "psi6"),
            "size_T": size_exponent(point, "positional_order"),
            "phase": phase(point),
        }
        for _, run in point.iterrows():
            shown = run[[*RUN, *with_errors(EXPONENTS), "dislocations", "verdict"]].to_dict()
            rows.append(shown | {curve: decay(run, curve) for curve in ORDERS} | verdicts)
    return rows


@styled()
def draw(curves: pd.DataFrame, path: Path) -> None:
    """Both correlations at each point's largest size, a row for each force."""
    largest = curves[
        (curves["n"] == curves.groupby(["f", "gamma"])["n"].transform("max")) & (curves["r"] > 2)
    ]
    made, rows = figure(largest["f"].nunique(), len(ORDERS), height=5.4, sharex=True, squeeze=False)
    for axes, (force, sweep) in zip(rows, largest.groupby("f"), strict=True):
        colours = dict(zip(sweep["gamma"].unique(), ramp(sweep["gamma"].nunique()), strict=True))
        for ax, (curve, (_, limit)) in zip(axes, ORDERS.items(), strict=True):
            for (gamma, n, start), run in sweep.groupby(["gamma", "n", "start"]):
                style = {"label": f"$\\Gamma$ = {gamma:g}, $N$ = {n}"} if start == "lattice" else {"ls": "--"}
                smooth = run.groupby(np.arange(len(run)) // 4)[
                    ["r", curve]
                ].mean()  # over a lattice's ripples
                ax.loglog(smooth["r"], smooth[curve].where(smooth[curve] > 0), c=colours[gamma], **style)
            ends = np.array([2, sweep["r"].max()])
            ax.loglog(ends, (ends / 2) ** -limit, ":", c=INK)
            ax.set(title=f"$f$ = {force:g}", ylabel=quantity(curve))
            ax.set_xticks([2, 5, 10, 20, 50], ["2", "5", "10", "20", "50"])
            ax.tick_params(axis="x", which="minor", labelbottom=False)
        axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)
    for ax in rows[-1]:
        ax.set_xlabel("distance $r$")
    made.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--late", action="store_true")
    options = parser.parse_args()
    files = [common.results_folder() / name for name in ("hexatic.csv", "hexatic-curves.csv")]
    if options.folder:
        common.results_folder().mkdir(parents=True, exist_ok=True)
        for table, file in zip(measure_folder(options.folder, options.late), files, strict=True):
            table.to_csv(file, index=False, float_format="%.5g")
    numbers, curves = map(pd.read_csv, files)
    common.table(judge(numbers))
    draw(curves, common.ROOT / "docs/images/hexatic.png")


if __name__ == "__main__":
    main()
