"""What the commands do, and when the data cannot tell."""

import numpy as np
import pytest
import rotor

from ingp_ros import DynamicsLearner

EFFECTS = np.array([[1.5, 1.5], [-1.0, 1.0]])
TRUTH = EFFECTS * (1 - np.exp(-0.8)) / 0.8  # After a second.


def cruise(excitation, offset=0, hold=5):
    """A ferry whose joint thrust follows its speed. Its commands change every `hold` rows."""
    random, learner = np.random.default_rng(3), DynamicsLearner(["u", "r"], ["port", "starboard"])
    state, current = np.array([1.0, 0.0]), np.zeros(2)
    for row in range(2500):
        seen = random.normal(state, 0.005)
        if row % hold == 0:
            rudder = 0.2 * np.sign(np.sin(row / 170)) - 0.5 * seen[1]
            sent = random.normal(
                0.27 + 0.3 * (1 - seen[0]) + np.array([-rudder, rudder]), excitation
            )
        if row >= offset:
            learner.observe(row / 20, seen, sent)
        current = random.normal(0.97 * current, 0.015)
        state = state + (EFFECTS @ sent + current - 0.8 * state) * (1 - np.exp(-0.04)) / 0.8
    return learner


@pytest.mark.parametrize(("offset", "hold"), [(0, 5), (2, 5), (0, 1)])
def test_under_feedback_alone_the_gains_are_unknown(offset, hold):
    learner = cruise(0.0, offset, hold)
    gains, model, sent = learner.gains(), learner.model, learner.last_command
    assert gains.unknown == ("port", "starboard")
    assert np.all(np.abs(gains.mean - TRUTH) < 3 * gains.std)
    states, std = model.rollout(learner.state, np.tile([[sent], [sent + 0.3]], (1, 4, 1)), True)
    assert abs(states[1, -1, 0] - states[0, -1, 0] - 0.3 * TRUTH[0].sum()) < 3 * std[1, -1, 0]
    assert model.doubt(learner.state, sent + 0.3)[0] > 5 * model.doubt(learner.state, sent)[0]
    assert max(model.memory.delays) < 0.15


@pytest.mark.parametrize("offset", [0, 2])
def test_with_excitation_they_are_known(offset):
    gains = cruise(0.2, offset).gains()
    np.testing.assert_allclose(gains.mean, TRUTH, rtol=0.15)
    assert np.all(gains.std < 0.2 * np.abs(TRUTH)) and gains.unknown == ()


def test_a_quick_robot_under_held_random_commands_is_not_under_feedback(random):
    learner, speed = DynamicsLearner(["v", "w"], ["a", "b"]), np.zeros(2)
    for row, command in enumerate(np.repeat(random.uniform(-1, 1, (60, 2)), 17, axis=0)):
        learner.observe(row / 20, random.normal(speed, 0.003), command)
        speed += (command - speed) * -np.expm1([-0.1, -0.15])
    gains = learner.gains()
    assert gains.mean == pytest.approx(np.diag(-np.expm1([-2, -3])), abs=0.03)
    assert gains.unknown == () and gains.std.max() < 0.1


def test_a_command_that_never_varied_is_unknown_and_one_that_does_nothing_is_not(random):
    assert rotor.trained(200).gains().unknown == ("trim",)
    learner = rotor.trained(0)
    for time, state, (push, _) in rotor.rows(600):
        learner.observe(time, state, [push, random.normal()])
    gains = learner.gains(0.5)  # Not a whole number of steps.
    assert gains.mean[1] == pytest.approx([2 * (1 - np.exp(-0.5)), 0], abs=0.03)
    assert gains.unknown == ()


def test_nothing_is_known_at_first_and_a_bad_time_is_refused():
    learner = rotor.trained(1)
    assert learner.gains().unknown == ("push", "trim")
    for seconds in 0, -1, np.nan, 1e9:
        with pytest.raises(ValueError, match="seconds"):
            learner.gains(seconds)
