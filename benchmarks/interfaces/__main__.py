"""Each command and the main Python functions, on small and on large inputs. Saves interfaces-PART.json.

start      --help, imports, the first compilation, planning
data       simulate, stages, status, verify, repair, export, import; reading, observables and structure
measuring  measure, for each family of observables
showing    show: snapshots, sweeps and movies
melting    learn, score, predict and the report; maps, tolerances and the checks from other starts
mixture    learn, the calibration, and predict on data sets and camera tables

A command's time includes starting Python. Rows that do not begin with "hpcsim " are calls in a Python that
has done its imports, unless they say otherwise. Kernels are compiled beforehand.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.interfaces import data, inputs, learning, looking, starting

PARTS = {
    "start": starting.start,
    "data": data.data,
    "measuring": looking.measuring,
    "showing": looking.showing,
    "melting": learning.melting,
    "mixture": learning.mixture,
}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    options.add_argument("--folder", type=Path, help="keep the inputs here, for later calls")
    options.add_argument(
        "--rows", type=re.compile, help='time only where "TASK: INPUT" matches; save nothing'
    )
    given = options.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(common.ROOT), *filter(None, sys.path)])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        inputs.write_studies(folder)
        for part in common.choose(given.parts, PARTS, options):
            with contextlib.chdir(folder):
                tasks = PARTS[part](["small"] if given.quick else ["small", "large"])
                rows = [task.timed() for task in tasks if not given.rows or given.rows.search(str(task))]
            if rows:
                common.table(rows)
            if not given.rows:
                common.save(f"interfaces-{part}", {"quick": given.quick, "rows": rows})


if __name__ == "__main__":
    main()
