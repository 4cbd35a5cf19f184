"""Studies as people write them, and as they get them wrong."""

import contextlib
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcsim import study as studies
from hpcsim.errors import InputError
from hpcsim.study import grid
from hpcsim.sweep import room

TEXT = """seed = 7

[model]
kind = "yukawa"
n = 64

[[sweep]]
f = [0, 4]
gamma = [250, { from = 310, to = 330, step = 10 }]

[[sweep]]
f = 4.0
gamma = [250, 500]

[run]
replicas = 3
equilibrate = 2
frames = 10
frame_interval = 0.2
"""


def meaning(study):
    return study.seed, study.points, study.run, study.melting, study.mixture, study.swept


def test_a_study_is_the_union_of_its_grids():
    study = studies.parse(TEXT)
    first = [(f, gamma) for f in (0, 4) for gamma in (250, 310, 320, 330)]
    assert [(point.f, point.gamma) for point in study.points] == [*first, (4, 500)]
    assert (study.seed, study.swept, study.fixed, study.melting) == (7, ("f", "gamma"), ("kind", "n"), None)
    assert study.label(study.points[-1]) == "f=4 gamma=500"
    assert len(room.run_specs(study)) == 27


@given(
    st.decimals(-5, 5, places=2), st.decimals(-2, 2, places=3).filter(bool), st.integers(0, 40), st.booleans()
)
def test_ranges_hold_the_decimals_that_were_meant(first, step, steps, beyond):
    last = first + step * (steps + Decimal("0.5") * beyond)
    block = {"x": {"from": float(first), "to": float(last), "step": float(step)}}
    assert [point["x"] for point in grid.expand({}, [block])] == [
        float(first + k * step) for k in range(steps + 1)
    ]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.upper().encode(),
        TEXT.replace("gamma", "Gamma").replace("[run]", "  [ Run ]  # Zeit: größer").rstrip().encode(),
    ],
    ids=["bom", "crlf", "cr", "upper case", "mixed"],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "study.toml").write_bytes(saved)
    assert meaning(studies.load(tmp_path / "study.toml")) == meaning(studies.parse(TEXT))


def test_a_potential_keeps_the_case_of_its_names():
    model = (
        '[Model]\nKind = "Custom"\nPotential = "A / r**6 + a / r**3"\na = 2\nA_AA = 5\nN = 64\nCutoff = 2\n'
    )
    study = studies.parse(model + "[sweep]\nA = [1, 3]\n" + TEXT[TEXT.index("[run]") :])
    assert [(point.params["A"], point.params["a"]) for point in study.points] == [(1, 2), (3, 2)]
    assert study.points[0].params["A_aa"] == 5


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("gamma = [250, 500]", "gama = 500", r"\[model\] at f=4 gama=500: .*did you mean 'gamma'"),
        ("replicas", "replica", r"\[run\]: .*did you mean 'replicas'"),
        ("[run]", "[runs]", "did you mean 'run'"),
        ("seed = 7", "frames = 7", "only the seed stands above"),
        ("seed = 7", "seed = -1", "seed must be a whole number"),
        ("seed = 7", "seed = 7\nSeed = 8", "given twice"),
        ("frames = 10", "", "'frames' is missing"),
        ("frames = 10", "frames = 0", "frames = 0"),
        ("frames = 10", 'frames = "10"', "frames = '10'"),
        ("frames = 10", "frames = 1000000000", "100000000"),
        ("frame_interval = 0.2", "frame_interval = nan", "frame_interval"),
        ("frame_interval = 0.2", "frame_interval = 0,2", r"(?s)line 19.*frame_interval = 0,2.*like 0.5"),
        ('"yukawa"', "\u201cyukawa\u201d", "straight quotes"),
        ('"yukawa"', '"yukava"', "did you mean 'yukawa'"),
        ("n = 64", "n = 4", "raise n"),
        ("n = 64", "n = [64, 100]", r"n takes one value.*\[\[sweep\]\]"),
        ("[model]", "[[model]]", "single brackets"),
        ("f = [0, 4]", "f = []", r"\[\[sweep\]\] 1, f: the list is empty"),
        ("f = [0, 4]", "f = [[0, 4]]", "list inside a list"),
        ("f = 4.0\ngamma = [250, 500]", "", r"\[\[sweep\]\] 2 is empty"),
        ("step = 10", "step = 0", "Use a positive step"),
        ("to = 330", "to = 300", "Use a negative step"),
        ("to = 330", "to = inf", "`to` must be a finite number"),
        ("to = 330", "stop = 330", "from, to and step"),
        ("step = 10", "step = 2e-8", "1,000,000,001 points.*at most 100,000"),
        ("step = 10", "step = 1e-300", "at most 100,000"),
        ("f = [0, 4]", "f = { from = 0, to = 3, step = 1e-4 }", "120,004 points"),
        ("replicas = 3", "replicas = 20000", "limit of 100,000 runs"),
        ("[run]", "[melting]\nepochz = 3\n[run]", r"\[melting\]: unknown key 'epochz'"),
        ("seed = 7", "seed = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_refused_with_its_place_and_fix(tmp_path, old, new, said):
    assert old in TEXT
    (tmp_path / "mine.toml").write_text(TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=said) as refusal:
        studies.load(tmp_path / "mine.toml")
    assert "mine.toml" in str(refusal.value)


def test_what_is_no_study_is_named(tmp_path):
    (tmp_path / "wide.toml").write_text(TEXT, encoding="utf-16")
    (tmp_path / "empty.toml").touch()
    cases = {
        tmp_path / "wide.toml": "UTF-8",
        tmp_path / "empty.toml": r"\[model\] table is missing",
        tmp_path: "is a folder",
        "/dev/zero": "too large",
        "melting-quik": "did you mean 'melting-quick'",
    }
    for source, said in cases.items():
        with pytest.raises(InputError, match=said):
            studies.load(source)


VALUES = [
    "0",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "true",
    '"x"',
    "[]",
    "{}",
    "[{}]",
    "2020-01-01",
    "9" * 400,
    "[1, 'a']",
]


@settings(max_examples=400)
@given(st.integers(0, len(TEXT.splitlines()) - 1), st.sampled_from(VALUES), st.integers(0, 3))
def test_no_value_ends_in_another_kind_of_error(line, value, piece):
    lines = TEXT.splitlines()
    pieces = lines[line].split(" = ")
    if len(pieces) > 2 and piece:  # inside a range
        pieces[piece + 1] = value + pieces[piece + 1].lstrip("0123456789")
        lines[line] = " = ".join(pieces)
    else:
        lines[line] = f"{pieces[0].strip('[]') or 'dt'} = {value}"
    with contextlib.suppress(InputError):
        assert all(spec.dt > 0 for spec in room.run_specs(studies.parse("\n".join(lines))).values())


@pytest.mark.parametrize("name", studies.presets())
def test_each_preset_can_run_and_init_keeps_its_meaning(tmp_path, name):
    preset = studies.load(name.upper())
    replicas = min(run.replicas for _, run in preset.asked)  # A block may set its own.
    assert len(room.run_specs(preset)) == len(preset.runs) >= len(preset.points) * replicas
    assert meaning(studies.load(studies.init(name, tmp_path / "study.toml"))) == meaning(preset)
