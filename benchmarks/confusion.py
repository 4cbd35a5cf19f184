"""Learning by confusion on a 28-point grid: one network with a head per split, against a training per split.

Both learn from the same simulated frames with the same network, epochs and folds. The system is smaller
than the paper's so that the 54 trainings of the second way finish in minutes.
"""

import tempfile
import time
from pathlib import Path

import hpcsim
from benchmarks import common
from hpcsim.study import parse
from hpcsim.study.melting import MeltingSettings
from mlrun import phases
from mlrun.learners import ranks

STUDY = """
[model]
kind = "yukawa"
n = {n}
[[sweep]]
f = 4
gamma = {{ from = 100, to = 640, step = 20 }}
[run]
replicas = 2
equilibrate = {equilibrate}
frames = {frames}
frame_interval = 0.2
"""


def main() -> None:
    quick = common.parser(__doc__).parse_args().quick
    sizes = (
        {"n": 64, "equilibrate": 2.0, "frames": 20}
        if quick
        else {"n": 256, "equilibrate": 40.0, "frames": 150}
    )
    rows, images = [], {"network": "small", "criterion": False, "compare": []}
    with tempfile.TemporaryDirectory() as folder:
        hpcsim.simulate(parse(STUDY.format(**sizes)), Path(folder) / "data")
        runs = hpcsim.Dataset(Path(folder) / "data")
        phases.learn(runs, MeltingSettings(**images, epochs=1), folder)  # Warms up, and describes the runs.
        for training in ("shared", "per-split"):
            settings = MeltingSettings(**images, training=training, epochs=2 if quick else None)
            start = time.perf_counter()
            (entry,) = phases.learn(runs, settings, folder).confusion
            seconds = time.perf_counter() - start
            rows.append(
                {"training": training, "seconds": seconds, "gamma": entry.value, "error": entry.error}
            )
    common.table(rows)
    speedup = rows[1]["seconds"] / rows[0]["seconds"]
    same = rows[0]["gamma"] is not None and rows[0]["gamma"] == rows[1]["gamma"]
    print(f"{speedup:.1f} times faster; the peaks {'agree' if same else 'do not agree'}")
    facts = {**sizes, "points": len(entry.points), "device": ranks.describe(ranks.torch_device())}
    common.save("confusion", {**facts, "rows": rows, "speedup": speedup, "same_peak": same})


if __name__ == "__main__":
    main()
