"""The training loop: ranks, pages, resuming and the networks' sizes."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import launch
import numpy as np
import pytest
import ranks_program
import torch
from synthetic_phases import crystal, gas, image_settings, sweep

from hpcsim.study.melting import MeltingSettings
from hpcsim.sweep import Unfinished
from mlrun import phases as melting
from mlrun.data import stopping
from mlrun.learners import checkpoints, ranks, training
from mlrun.learners.networks import Design
from mlrun.representations import coordinates, images


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_match_one_process_even_with_more_ranks_than_frames(count, tmp_path):
    done = launch.run(count, ranks_program.__file__, str(tmp_path / "out.npz"))
    assert done.returncode == 0, done.stderr
    alone, together = ranks_program.outcome(), np.load(tmp_path / "out.npz")
    assert alone["tally"] == together["tally"].tolist() == [7, 10]
    assert np.abs(alone["trained"] - alone["untrained"]).max() > 5e-3
    assert alone["transitions"] == together["transitions"].tolist() != []
    assert together["rehearsed"].tolist() == [
        f"{count} ranks by gloo over lo, on cpu",
        f"{count} ranks trained one model over MPI",
    ]
    for name in ("trained", "starved", "particles"):
        np.testing.assert_allclose(together[name], alone[name], atol=1e-5)


def test_one_failing_rank_stops_them_all(tmp_path):
    done = launch.run(2, ranks_program.__file__, str(tmp_path / "out.npz"), "fail")
    assert done.returncode != 0
    assert "cannot read its data" in done.stderr and "Traceback" not in done.stderr


def test_a_pass_shows_each_selected_frame_once_whatever_is_cached(monkeypatch, device):
    runs = sweep([gas] * 3, frames=23, replicas=1) + sweep([gas], frames=2, replicas=1)
    selection = np.r_[0:23, 28:35, 69:71]
    monkeypatch.setattr(images, "PAGE_BYTES", 4000)
    passes = []
    for memory in (1 << 40, 22_000, 0):
        frames = images.Images(runs, 8, ranks.torch_device(device), memory)
        for _ in range(2):
            batches = [batch for page in frames.batches(selection, 4, (1,)) for batch in page]
            assert torch.cat([batch.run for batch in batches]).bincount().tolist() == [23, 7, 0, 2]
            passes.append(torch.cat([batch.inputs for batch in batches]))
        assert frames.pages == 6 and len(frames._cache) == {0: 0, 22_000: 2}.get(memory, 6)
    place = ranks.torch_device(device)
    with ThreadPoolExecutor(1) as reader:
        ready = {run: reader.submit(coordinates.on_device, run, np.arange(run.frames), place) for run in runs}
    for preloaded in (ready, coordinates.preload(runs, place, 1 << 40)):
        pages = images.Images(runs, 8, place, 0, preloaded).batches(selection, 4, (1,))
        passes.append(torch.cat([batch.inputs for page in pages for batch in page]))
    assert all(torch.equal(passes[0], other) for other in passes)


def test_interrupted_learning_resumes_to_the_same_result(monkeypatch, tmp_path):
    runs, chosen = sweep([gas] * 2 + [crystal] * 3), image_settings(criterion=True)
    monkeypatch.setattr(images, "PAGE_BYTES", 40_000)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "LOOK_SECONDS", 0)
    steps, stops, adam = [], [], torch.optim.Adam.step

    def step(*arguments, **keywords):
        if len(steps) in stops:
            stops.remove(len(steps))
            raise KeyboardInterrupt
        steps.append(None)
        return adam(*arguments, **keywords)

    monkeypatch.setattr(torch.optim.Adam, "step", step)
    unbroken = melting.learn(runs, chosen, tmp_path / "unbroken", "cpu")
    total = len(steps)
    assert unbroken.criterion

    steps.clear()
    stops += [total // 7, total // 2, total - 9]  # in the first fold, the second, and the criterion
    while stops:
        with pytest.raises(KeyboardInterrupt):
            melting.learn(runs, chosen, tmp_path / "broken", "cpu")
    for _ in range(2):
        assert melting.learn(runs, chosen, tmp_path / "broken", "cpu") == unbroken
        assert len(steps) == total
    assert len(list(tmp_path.glob("broken/cache/*/*"))) == len(runs) + 2  # no checkpoint is left


@pytest.mark.parametrize("name", ["small", "alexnet"])
def test_turns_that_are_warned_at_once_each_take_a_step_and_end_alike(name, monkeypatch, tmp_path):
    monkeypatch.setattr(images, "PAGE_BYTES", 1600)
    frames = images.Images(sweep([gas, crystal], frames=5, replicas=1), 64, torch.device("cpu"), 1 << 30)
    design = Design(name, 64, (8,), 1 if name == "alexnet" else 2, 3, 1e-3)
    lesson = training.Lesson("test", design, frames, np.arange(10), np.eye(2), np.ones(2), 1, tmp_path)
    unbroken, turns, network = training.fit(lesson), 0, None
    while network is None and turns < 20:
        with stopping.listening(), contextlib.suppress(Unfinished):
            turns += 1
            signal.raise_signal(signal.SIGUSR1)
            network = training.fit(lesson)
    steps = sum(1 for page in frames.batches(lesson.rows, 3, (0,)) for _ in page) * design.epochs
    assert frames.pages > 1 and turns == steps + 1
    torch.testing.assert_close(network.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_other_data_or_settings_are_not_answered_from_a_checkpoint(tmp_path, device):
    def transition(low, **changes):
        runs = sweep([gas] * low + [crystal] * (6 - low))
        return melting.learn(runs, image_settings(**changes), tmp_path, device).confusion[0].value

    assert [transition(2), transition(4), transition(4, learning_rate=1e-9)] == [2.5, 4.5, None]


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("paper", (224**2 + 1) * 2000 + 2001 * 2000 + 2001 * 2),
        ("small", (112**2 + 1) * 128 + 129 * 128 + 129 * 2),
        ("alexnet", 61_100_840 - 2 * 64 * 11**2 - 998 * 4097),  # ImageNet's, less 2 channels and 998 classes
    ],
)
def test_networks_have_their_published_sizes(name, weights):
    design = Design.choose(MeltingSettings(network=name), particles=1936, rows=100_000)
    with torch.device("meta"):
        network = design.build(heads=2, columns=design.pixels**2)
    assert sum(parameter.numel() for parameter in network.parameters()) == weights
