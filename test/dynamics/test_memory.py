"""Lags, delays and hidden state, found with no setting."""

import numpy as np
import pytest
import rotor
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.learning import lags
from benchmarks.learning.flights import learner_for, score_flight
from ingp_ros import DynamicsLearner


@pytest.mark.parametrize("dt", [0.05, 0.1, 0.3])
def test_a_rollout_advances_the_memory_as_time_does(dt, random):
    learner = DynamicsLearner(["a"], ["u", "v"], dt, learning=False)
    commands = random.normal(size=(60, 2))
    for row, command in enumerate(commands):
        learner.observe(row * dt, [0.0], command)
        if row == 40:
            foreseen = learner.model.rollout(learner.state, commands[40:-1])
    assert len(learner.state) == len(learner.model.channels.state) >= 20
    np.testing.assert_allclose(foreseen[-1], learner.state, atol=5e-3)


@given(delay=st.floats(0, 0.4), lag=st.floats(0.01, 1), dt=st.sampled_from([0.05, 0.1, 0.25]))
def test_the_acting_command_is_that_of_a_delay_and_a_lag(delay, lag, dt):
    """After a unit step, against the exact response's mean over each step."""
    learner = DynamicsLearner(["a"], ["u"], dt)
    memory = learner.model.memory
    weights, state = memory.weights(delay, lag), np.zeros(len(memory.channels.state))
    for step in range(30):
        times = np.maximum((step + (np.arange(200) + 0.5) / 200) * dt - delay, 0)
        acting = (
            1 + weights @ memory.differences(state[1:], np.ones(1), np.zeros(1))[memory.n_changes :]
        )
        assert acting == pytest.approx(np.mean(1 - np.exp(-times / lag)), abs=0.03)
        state[1:] = memory.transition @ np.append(state, [1, 0, 0])


@pytest.mark.parametrize(("lag", "delay"), [(0.0, 0.0), (0.0, 0.4), (1.0, 0.4)])
def test_it_forecasts_nearly_as_well_as_a_learner_that_is_told_both(lag, delay):
    flight, acting = lags.record(lags.PLANTS["vectored thrust"], lag, delay, seed=7, steps=400)
    learner, told = learner_for(flight, {}), flight | {"command": acting}
    ours = score_flight(flight, learner)
    assert ours.error < 1.2 * score_flight(told, learner_for(told, {})).error
    assert min(ours.inside_first, ours.inside_last) > 0.85
    assert learner.model.memory.lags == pytest.approx((lag, lag), abs=0.2)
    assert learner.model.memory.delays == pytest.approx((delay, delay), abs=0.05)


def test_a_swing_that_is_not_measured_is_foreseen():
    flight, _ = lags.record(lags.PLANTS["crane"], 0.0, 0.0, seed=7, steps=400)
    assert score_flight(flight, learner_for(flight, {})).error < 0.12


def test_a_swing_behind_a_long_lag_is_not_taken_for_drift():
    flight, _ = lags.record(lags.PLANTS["crane"], 1.0, 0.4, seed=2)
    assert score_flight(flight, learner_for(flight, {})).error < 0.1


def test_commands_from_before_the_first_row_do_not_hide_a_long_lag():
    flight, _ = lags.record(lags.PLANTS["car with encoders"], 1.0, 0.0, seed=2)
    learner = learner_for(flight, {})
    for row in zip(flight["time"][:1500], flight["state"], flight["command"], strict=False):
        learner.observe(*row)
    assert learner.model.memory.lags == pytest.approx((1.0, 1.0), abs=0.2)


def test_commands_in_transit_act_in_a_rollout():
    learner = rotor.trained(0)
    for time, state, command in rotor.rows(597, late=8):
        learner.observe(time, state, command)
    plans = np.array([[[0.0, 0.3]] * 3, [[1.0, 0.3]] * 3])
    speeds = learner.model.rollout(learner.state, plans)[..., 1]
    truth = [state[1] for _, state, _ in rotor.rows(605, late=8)][596::4]
    np.testing.assert_allclose(speeds[:, :3], [truth] * 2, atol=0.03)
    assert speeds[1, 3] - speeds[0, 3] == pytest.approx(0.36, abs=0.04)


def test_a_hint_longer_than_the_usual_memory_is_followed():
    learner = rotor.trained(0, command_delay=2.0)
    for row in rotor.rows(600, late=40):
        learner.observe(*row)
    assert abs(learner.gains(1.8).mean[1, 0]) < 0.1 < 1.1 < learner.gains(3.0).mean[1, 0]


def test_a_glitch_is_not_remembered():
    learner, clean = rotor.trained(0), rotor.trained(300)
    for number, (time, state, command) in enumerate(rotor.rows(300)):
        learner.observe(time, np.add(state, [0, 50 * (number == 295)]), command)
    np.testing.assert_allclose(learner.state, clean.state, atol=0.05)
