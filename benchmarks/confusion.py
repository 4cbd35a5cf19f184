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
from mlrun.learners import ranks
from mlrun.phases import confusion, groups
from mlrun.phases.validation import Setup
from mlrun.representations import images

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
    device, rows = ranks.torch_device(), []
    with tempfile.TemporaryDirectory() as folder, ranks.process_group(device):
        hpcsim.simulate(parse(STUDY.format(**sizes)), Path(folder) / "data")
        (group,) = groups.group_runs(list(hpcsim.Dataset(Path(folder) / "data")), "gamma")
        confusion.train(Setup(MeltingSettings(epochs=1)), group, images.Frames(group.runs, device))  # warm up
        for training in ("shared", "per-split"):
            setup = Setup(MeltingSettings(training=training, epochs=1 if quick else None))
            start = time.perf_counter()
            tested = confusion.train(setup, group, images.Frames(group.runs, device))
            seconds = time.perf_counter() - start
            entry = confusion.describe(group, tested, {})
            rows.append(
                {"training": training, "seconds": seconds, "gamma": entry["value"], "error": entry["error"]}
            )
    common.table(rows)
    speedup = rows[1]["seconds"] / rows[0]["seconds"]
    same = rows[0]["gamma"] is not None and rows[0]["gamma"] == rows[1]["gamma"]
    print(f"{speedup:.1f} times faster; the peaks {'agree' if same else 'do not agree'}")
    facts = {**sizes, "points": len(group.points), "device": ranks.describe(device)}
    common.save("confusion", {**facts, "rows": rows, "speedup": speedup, "same_peak": same})


if __name__ == "__main__":
    main()
