"""Seeded damage to the formats that we parse ourselves: a sound result or our own error, never a crash."""

import os
import random

import numpy as np
import pytest
from dumps import dump_text, walk_text

import hpcsim
from hpcsim.errors import HpcsimError

TRIALS = int(os.environ.get("HPCSIM_FUZZ_TRIALS", "500"))
SAMPLES = {
    "a.dump": walk_text(0, frames=3, n=3),
    "a.xyz": "".join(
        '2\nLattice="9 0 0 0 9 0 0 0 9" Properties=species:S:1:pos:R:3:image:I:3:active:L:1 pbc="T T T" '
        f"Time={t} param_f=4\nA 1 2 {t} 0 0 1 T\nB 4 5 6 -1 0 0 F\n"
        for t in range(3)
    ),
    "a.csv": "A\nframe,particle,x,y,type,active,time\n0,1,1.5,2.5,A,1,0\n0,2,3,4,B,0,0\n1,1,1.7,2.6,A,1,.1\n",
}
PIECES = [
    *"\n\r\t ,;\"'=:-.#0\x00é",
    "",
    "nan",
    "inf",
    "1e308",
    "1e-320",
    "9" * 25,
    "ITEM: ",
    "²",
    "\n\n",
    "-1",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_damage_is_read_soundly_or_refused(tmp_path, name):
    rng, path, refused = random.Random(name), tmp_path / name, 0
    for _ in range(TRIALS):
        text = SAMPLES[name]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            piece = rng.choice(
                [rng.choice(PIECES), text[rng.randrange(len(text) + 1) :][: rng.randrange(20)]]
            )
            text = text[:at] + piece + text[at + rng.choice([0, 1, 1, 2, 8, len(text)]) :]
        path.write_text(text, newline="")
        try:
            run = hpcsim.read(path)
            positions = run.positions[:]
        except HpcsimError as error:
            assert name in str(error)
            refused += 1
            continue
        assert len(run.types) == run.n and (np.diff(run.times) > 0).all(), text
        assert name == "a.csv" or np.isfinite(positions).all(), text
        assert ((positions >= 0) & (positions < run.boxes[:, None]))[..., run.periodic_axes].all(), text
    assert 0 < refused < TRIALS


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_rows_and_columns_gives_the_same_paths(tmp_path, seed):
    rng = np.random.default_rng(seed)
    box, paths = rng.uniform(1, 50, 3), rng.normal(0, 100, (3, 6, 3))
    images, wrapped = np.divmod(paths, box)
    text = ""
    for k in range(3):
        style, values = [("u", paths), ("su", paths / box), ("", wrapped), ("s", wrapped / box)][
            rng.integers(4)
        ]
        table = {"id": np.arange(6) * 3, "q": rng.random(6)}
        for axis, name in enumerate("xyz"):
            table |= {name + style: values[k, :, axis], f"i{name}": images[k, :, axis].astype(int)}
        names = rng.permutation(list(table))
        rows = [[table[name][i] for name in names] for i in rng.permutation(6)]
        text += dump_text([rows], " ".join(names), box, steps=[k])
    (tmp_path / "a.dump").write_text(text)
    np.testing.assert_allclose(hpcsim.read(tmp_path / "a.dump").unwrapped[:], paths, atol=1e-5)
