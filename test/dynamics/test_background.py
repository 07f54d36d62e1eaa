import threading
import time

import pytest
import toy

from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.training.background import QUEUE_SIZE, BackgroundTrainer
from ingp_ros.gp.online.tuning import newton
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample, State

CHANNELS = Channels(("a", "b"), ("u",), ("a", "b", "u"), ("a", "b"), ())
MEMORY = Memory.for_channels(CHANNELS, 0.25)


def submit(background, rows):
    for row, (x, y) in enumerate(zip(*toy.data(rows), strict=True)):
        inputs = list(x) + [0.0] * len(MEMORY.likes)
        background.submit(Sample(State(row, row, []), State(row + 1, row + 1, []), inputs, list(y)))


def wait(condition):
    end = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


@pytest.fixture
def failures():
    return []


@pytest.fixture
def background(failures):
    learner = BackgroundTrainer(failures.append)
    learner.start(LearnerSettings(), MEMORY)
    yield learner
    assert learner.stop(90)


def during_tuning(monkeypatch, action):
    """Run the action once, in the background thread, at the 50th sample or so."""
    tune, actions = newton.tune, [action]

    def wrapped(gp, *steps):
        if gp.samples.count > 50 and actions:
            actions.pop()()
        return tune(gp, *steps)

    monkeypatch.setattr(newton, "tune", wrapped)


def test_an_exception_is_reported_and_the_model_rebuilt(background, failures, monkeypatch):
    during_tuning(monkeypatch, lambda: 1 / 0)
    submit(background, 120)
    wait(lambda: background.model and background.model.n_samples == 120)
    assert len(failures) == 1 and "ZeroDivisionError" in failures[0]
    assert background.model.predict([1, 1], [1]) == pytest.approx([1.34, 1], abs=0.05)


def test_a_stalled_learner_drops_the_oldest_samples_and_still_serves(background, monkeypatch):
    stalled, released = threading.Event(), threading.Event()
    during_tuning(monkeypatch, lambda: (stalled.set(), released.wait()))
    submit(background, 70)
    assert stalled.wait(90)
    submit(background, 1000)
    assert background.n_waiting == QUEUE_SIZE and background.counts.dropped >= 1000 - QUEUE_SIZE
    assert background.model.n_samples >= 50

    background.start(LearnerSettings(dt=1.0), Memory.for_channels(CHANNELS, 1.0))
    assert background.model is None
    released.set()
    wait(lambda: background.model)
    assert (background.model.dt, background.model.n_samples) == (
        1.0,
        0,
    )  # Never the old dt's model.
