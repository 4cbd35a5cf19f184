"""[[stage]] tables and blocks of frames, as people write them and as they get them wrong."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_study_files import VALUES

from hpcsim import study as studies
from hpcsim.engine.stages import Change
from hpcsim.errors import InputError
from hpcsim.sweep import room

TEXT = """[model]
kind = "yukawa"
n = 100
gamma = 100

[[sweep]]
tau = [1, 10]

[[stage]]
duration = "tau"
frames = 10
gamma = { to = 400 }

[[stage]]
duration = 2
frames = 0
temperature = { from = 2, to = "temperature", geometric = true }

[[stage]]
f = 4

[run]
frame_interval = 0.01
block_length = 1
blocks = 2
"""


def specs(text):
    return room.run_specs(studies.parse(text))


def test_a_parameter_keeps_its_value_until_a_stage_names_it():
    _, run = studies.parse(TEXT).runs.values()
    assert [(stage.duration, stage.changes) for stage in run.stages] == [
        (10, (Change("f", 0, 0), Change("gamma", 100, 400), Change("temperature", 1, 1))),
        (2, (Change("f", 0, 0), Change("gamma", 400, 400), Change("temperature", 2, 1, geometric=True))),
        (0, (Change("f", 4, 4), Change("gamma", 400, 400), Change("temperature", 1, 1))),
    ]
    assert (run.frames, run.params["tau"], run.varying) == (10 + 2 * 18 + 1, 10, ["f", "gamma"])


@pytest.mark.parametrize("sampling", ["block_length = 1\nblocks = 2", "frames = 7"])
def test_a_run_can_be_asked_for_again_from_its_parameters_and_length(sampling):
    study = studies.parse(TEXT.replace("block_length = 1\nblocks = 2", sampling))
    asked = [(run.params, study.run.for_block(run.length)) for run in study.runs.values()]
    assert study.with_points(asked).runs == study.runs


@pytest.mark.parametrize(
    "text",
    [TEXT.upper().replace("TRUE", "true"), TEXT.replace("400", "4e2"), studies.template.commented(TEXT)],
    ids=["upper case", "floats", "commented"],
)
def test_spelling_does_not_change_the_runs(text):
    assert specs(text) == specs(TEXT)


@pytest.mark.parametrize(
    ("old", "new"),
    [("400", "401"), ("frames = 10", "frames = 5"), ("true", "false"), ("length = 1", "length = 2")],
)
def test_stages_and_blocks_are_part_of_a_runs_identity(old, new):
    assert not specs(TEXT.replace(old, new)).keys() & specs(TEXT).keys()


def test_the_default_cutoff_is_long_enough_for_every_stage():
    def cutoff(model):
        return (
            studies.parse(TEXT.replace("f = 4", "density = 0.3").replace("n = 100", model)).points[0].cutoff
        )

    assert cutoff("n = 100") == cutoff("n = 100\ndensity = 0.3") > 2
    assert cutoff("n = 100\ncutoff = 2") == 2


def test_a_species_needs_its_own_propulsion_before_a_stage_changes_it():
    with pytest.raises(InputError, match=r"f_b needs a value of its own in \[model\]"):
        studies.parse('model = { kind = "kob-andersen" }\nstage = [{ duration = 1, frames = 1, f_b = 2 }]')


def test_a_typed_parameter_keeps_its_case_and_is_no_variable():
    model = '[model]\nkind = "custom"\nn = 64\ncutoff = 2\npotential = "A / r**6"\n[[sweep]]\nA = [3]\n'
    (run,) = studies.parse(
        model + '[[stage]]\nduration = 1\nframes = 1\nA = { from = 1, to = "A" }'
    ).runs.values()
    assert (run.stages[0].changes, run.model.params["A"]) == ((Change("A", 1, 3),), 3)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("f = 4", "n = 200", r"\[\[stage\]\] 3: n cannot change during a run. These can: .*gamma"),
        ("f = 4", "polydispersity = 0.1", "polydispersity cannot change"),
        ("f = 4", 'propulsion = "ornstein-uhlenbeck"', "propulsion cannot change"),
        ("f = 4", "wall_stiffness = 9", "no effect without walls"),
        ("f = 4", "aspect = 2", "aspect cannot change"),
        ("f = 4", "active_fraction = 0.5", "active_fraction cannot change"),
        ("f = 4", "peclet = 4", "the yukawa model has no parameter 'peclet'"),
        ("f = 4", "temperatur = 4", "did you mean 'temperature'"),
        ("f = 4", "f = -1", r"\[\[stage\]\] 3: f = -1"),
        ("f = 4", "f = [1, 2]", r"f takes one value.*\[\[sweep\]\]"),
        ("f = 4", "f = true", "should be a finite number"),
        ("f = 4", 'f = "4"', "without quotes"),
        ("f = 4", "f = { to = 4 }", "'duration' is missing"),
        ("f = 4", "", r"\[\[stage\]\] 3: it is empty"),
        ("f = 4", "density = 30", r"\[\[stage\]\] 3: .*under twice the cutoff"),
        ("duration = 2\n", "", r"\[\[stage\]\] 2: 'duration' is missing"),
        ("duration = 2", "duration = 0", "at least 1e-12"),
        ("duration = 2", "duration = 1e30", "should be under"),
        ("frames = 10\n", "", r"\[\[stage\]\] 1: 'frames' is missing"),
        ("frames = 10", "frames = 2.5", "whole number"),
        ("frames = 10", "frames = 200000000", "over the limit"),
        ("to = 400", "too = 400", "did you mean 'to'"),
        ("to = 400", "from = 400", "needs its last value"),
        ("from = 2", "from = 0", "needs positive ends"),
        ('"tau"', '"tao"', "tau"),
        ("tau = [1, 10]", "f = [1, 10]", "'tau' is neither"),
        ("tau = [1, 10]", 'tau = ["long"]', "should be a finite number"),
        ("blocks = 2", "frames = 20", "counted in `blocks`"),
        ("blocks = 2", "", "'blocks' is missing"),
        ("block_length = 1", "block_length = 0.025", "whole multiple"),
        ("block_length = 1\nblocks = 2", "", "'frames' is missing"),
        (TEXT[TEXT.index("[run]") :], "", r"\[\[stage\]\] 3 is the last and has no frames"),
        ("blocks = 2", "blocks = 2\ndt = 0.005", r"\[\[stage\]\] \d: dt = 0.005 is too long"),
        ("[run]", "[melting]\ntolerance = 0.1\n[run]", "tolerance .* cannot be used"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_refused_with_its_place_and_fix(old, new, said):
    assert TEXT.count(old) == 1
    with pytest.raises(InputError, match=said):
        specs(TEXT.replace(old, new))


@settings(max_examples=150)
@given(
    st.sampled_from(['"tau"', "10", "400", "2", '"temperature"', "true", "4", "0.01", "1"]),
    st.sampled_from(VALUES),
)
def test_no_value_ends_in_another_kind_of_error(old, value):
    head, tables = TEXT.split("[[stage]]", 1)
    text = f"{head}[[stage]]" + tables.replace(f"= {old}\n", f"= {value}\n").replace(
        f"= {old} ", f"= {value} "
    )
    with contextlib.suppress(InputError):
        assert all(spec.dt > 0 for spec in specs(text).values())
