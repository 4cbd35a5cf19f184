"""A signal is heeded wherever in a command it arrives: also between two rounds, or before the learning."""

import signal
from contextlib import contextmanager

import pytest
from submitting import MIXTURE
from test_converging import STUDY

import hpcsim
import mlrun
from hpcsim.sweep import Unfinished, simulation
from hpcsim.sweep.stopping import StopRequest
from mlrun.refinement import rounds


@pytest.fixture(autouse=True)
def unheard_signals_fail():
    """In place of ending the tests' process."""
    numbers = (signal.SIGUSR1, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: pytest.fail("the signal would kill")) for number in numbers]
    yield
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)


@contextmanager
def signalled_after(owner, name, number):
    """The signal arrives when this function has returned."""
    function = getattr(owner, name)

    def signalling(*arguments, **options):
        result = function(*arguments, **options)
        signal.raise_signal(number)
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, signalling)
        yield


@pytest.mark.parametrize(
    ("owner", "name"), [(simulation, "_make"), (rounds, "judge_all")], ids=["last commit", "judging"]
)
def test_a_warning_between_two_rounds_stops_before_the_second(tmp_path, owner, name):
    study = hpcsim.study.parse(STUDY)
    with signalled_after(owner, name, signal.SIGUSR1), pytest.raises(Unfinished, match="SIGUSR1"):
        mlrun.refine(study, tmp_path, "cpu")
    made = {run.key: run.frames for run in hpcsim.Dataset(tmp_path) if run.frames}
    assert made == {key: run.frames for key, run in study.runs.items()}


@pytest.mark.parametrize(
    ("owner", "name"), [(simulation, "_make"), (hpcsim, "simulate")], ids=["last commit", "afterwards"]
)
def test_a_signal_between_simulating_and_learning_stops_the_run(tmp_path, owner, name):
    with signalled_after(owner, name, signal.SIGTERM), pytest.raises(Unfinished, match="SIGTERM"):
        mlrun.run(hpcsim.study.parse(MIXTURE), tmp_path, "cpu")
    assert hpcsim.Dataset(tmp_path).complete and not (tmp_path / "report.html").exists()


def test_a_repeated_warning_does_not_weaken_a_request_to_end():
    with StopRequest() as stop:
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGUSR1)
    assert stop.signal == signal.SIGTERM
    with StopRequest() as later:
        assert not later.due()
