"""The engine's Arm kernels, under qemu. That is slow, so only the shorter tests are taken."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import arm
from needs import need

HERE = Path(__file__).parent
TESTS = {
    "test_pair_forces.py": [
        "test_forces_and_energies_agree_with_other_engines",
        "test_a_step_without_noise_follows_the_forces",
    ],
    "test_free_particles.py": [
        "test_leimkuhler_matthews_diffusion_lags_by_half_a_step",
        "test_headings_decorrelate_at_the_rotational_diffusion_rate",
        "test_noise_is_gaussian_and_white",
    ],
}


def test_forces_and_free_particles_on_arm():
    need(all(map(shutil.which, arm.TOOLS)), f"needs {' and '.join(arm.TOOLS)}")
    chosen = [f"{HERE.parent / 'physics' / file}::{name}" for file, names in TESTS.items() for name in names]
    path = os.pathsep.join([str(HERE), *sys.path])
    command = [sys.executable, "-m", "pytest", "-q", "-p", "arm", *chosen]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"[1-9]\d* launches on Arm", done.stdout)
