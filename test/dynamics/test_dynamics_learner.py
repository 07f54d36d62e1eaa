"""`DynamicsLearner`, as a notebook uses it."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import rotor
from hypothesis import given, settings
from hypothesis import strategies as st
from rotor import DT, NAMES

from ingp_ros import DynamicsLearner
from ingp_ros.sampling.decoding import BODY, POSE, TWIST
from ingp_ros.sampling.geometry import wrap

LAST = 399 * rotor.PERIOD


@pytest.fixture(scope="module")
def learner():
    return rotor.trained()


def pushes(values):
    return np.column_stack([values, np.full(len(values), 0.3)])


def test_it_needs_no_ros():
    program = "import sys; from ingp_ros import DynamicsLearner; assert 'rclpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0.01, 0.5), st.floats(-0.5, 1)), min_size=1, max_size=6))
def test_a_forecast_at_any_times_follows_the_plant(learner, pieces):
    lengths, commands = np.array(pieces).T
    truth = [learner.state[:2]]
    for seconds, push in pieces:
        truth.append(rotor.advance(truth[-1], push, seconds))
    times = LAST + np.cumsum([0, *lengths])
    states, std = learner.forecast(times, pushes(commands), return_std=True)
    assert np.abs(wrap(states - truth)).max() < 0.17  # A step blurs the commands within it.
    assert np.abs(wrap(states - truth))[-1].max() < 0.06
    assert (states[0] == learner.state[:2]).all() and not std[0].any() and std[1:].all()


def test_a_step_takes_the_time_weighted_mean_of_its_commands(learner):
    steps = learner.model.rollout(learner.state, pushes([0.5, 0.5, 0.5]))[:, :2]
    states = learner.forecast(DT * np.array([0, 0.25, 0.75, 1, 3]), pushes([1, 0, 1, 0.5]))
    np.testing.assert_allclose(states[3:], steps[[1, 3]], atol=1e-9)
    np.testing.assert_allclose(states[1], 0.75 * steps[0] + 0.25 * steps[1], atol=1e-9)
    assert learner.forecast([LAST], np.zeros((0, 2))).tolist() == [learner.state[:2].tolist()]


def test_the_band_within_a_step_covers_a_fast_response(random):
    learner, speed, dt = DynamicsLearner(["speed"], ["push"], 0.25), 0.0, 0.25
    for step, push in enumerate([*random.uniform(-1, 1, 200), 0, 0, 0, 0]):
        learner.observe(step * dt, [random.normal(speed, 1e-3)], [push])
        speed += (push - speed) * (1 - np.exp(-10 * dt))
    times = np.linspace(0, dt, 6)
    mean, std = learner.forecast(times, np.ones((5, 1)), return_std=True)
    errors = np.abs(mean[:, 0] - (1 - np.exp(-10 * times)))
    assert np.all(errors[1:] < 3 * std[1:, 0]) and std[-1, 0] < 0.1 * std[2, 0]


def test_a_far_forecast_of_a_balanced_plant_stays_in_range_unless_it_clearly_leaves(random):
    learner, position, speed = DynamicsLearner(["position"], ["tilt"], dt=0.1), 0.0, 0.0
    rows = []
    for step in range(700):
        tilt = random.normal(-position - speed, 0.5)
        rows.append((step / 10, [position], [tilt]))
        speed += 0.1 * random.normal(tilt, 0.1)
        position += 0.1 * speed
    for row in rows[:400]:
        learner.observe(*row)
    times, truth, tilts = (np.array(part) for part in zip(*rows[399:], strict=True))
    states, std = learner.forecast(times, tilts[:-1], return_std=True)
    assert np.abs(states - truth)[-100:].max() < 5 * truth.std() < std[-1]
    assert learner.forecast([0, 7], [[0.5]])[1] > 10 * truth.std()


def test_a_body_turns_through_pi_the_short_way():
    learner = DynamicsLearner(BODY, ["u"])
    learner.observe(0.0, [0, 0, 0, 0, 0, 3.1, 0, 0, 0, 0, 0, 1.0], [0])
    times = np.linspace(0, 0.5, 11)
    yaw = learner.forecast(times, np.zeros(10))[:, 5]
    np.testing.assert_allclose(yaw, wrap(3.1 + times), atol=1e-9)
    assert learner.model.channels.outputs == TWIST


@pytest.mark.parametrize("names", [POSE, ("j.position",), ("j.position", "j.effort"), BODY[::-1]])
@pytest.mark.parametrize("commands", [[], ["u"]])
def test_other_names_are_plain_channels(names, commands, random):
    learner = DynamicsLearner(names, commands, dt=1)
    for time in range(6):
        learner.observe(time, random.normal(size=len(names)), np.ones(len(commands)))
    assert learner.model.channels.outputs == names and learner.model.n_samples == 5
    assert learner.forecast([5, 7], np.ones((1, len(commands)))).shape == (2, len(names))


def test_a_channel_that_is_not_learned_has_no_narrow_band():
    std = rotor.trained(40, outputs=["speed"]).forecast([0, 1], pushes([0]), return_std=True)[1]
    assert std[1, 0] > 100 > std[1, 1]


def test_verdicts_trust_only_what_was_checked_and_ordinary():
    learner, verdicts = rotor.trained(0), []
    for number, (time, state, command) in enumerate(rotor.rows(400)):
        state[1] += 3 * (number == 300)
        verdicts.append(learner.observe(time + 100 * (number >= 350), state, command))
    assert verdicts[300].checked and verdicts[300].outlier.tolist() == [False, True]
    assert not any(verdicts[row].checked or verdicts[row].outlier.any() for row in (0, 350))
    assert [verdicts[row].is_trusted for row in (0, 299, 300, 350)] == [False, True, False, False]


def test_bad_rows_and_forecasts_change_nothing(learner):
    other = rotor.trained(0)
    for number, (time, state, command) in enumerate(rotor.rows(400)):
        other.observe(time, state, command)
        if number % 50:
            continue
        other.forecast([time, time + 1], [command], return_std=True)
        for row, cause in [
            ((np.nan, state, command), "time"),
            ((None, state, command), "time"),
            ((1.7e18, state, command), "seconds"),
            ((time + 9, state[:1], command), "state must have shape"),
            ((time + 9, [0, np.inf], command), "state holds"),
            ((time + 9, [0, 1j], command), "state must be real"),
            ((time + 9, state, [0, "full"]), "command must be real"),
            ((time + 9, state, [[0, 0]]), "command must have shape"),
        ]:
            with pytest.raises(ValueError, match=cause):
                other.observe(*row)
    for twin in other, copy.deepcopy(learner):
        assert (twin.forecast([0, 3], [[1, 0.3]]) == learner.forecast([0, 3], [[1, 0.3]])).all()


@pytest.mark.parametrize(
    ("times", "commands", "cause"),
    [
        ([LAST + 1, LAST + 2], [[0, 0]], "last row"),
        ([0, 1, 1], [[0, 0]] * 2, "rising"),
        ([0, 1], [[0, 0]] * 2, r"shape \(1, 2\)"),
        ([0, 1], [[0, np.nan]], "finite"),
        ([0, 1e9], [[0, 0]], "limit"),
    ],
)
def test_a_bad_forecast_is_refused(learner, times, commands, cause):
    with pytest.raises(ValueError, match=cause):
        learner.forecast(times, commands)


def test_bad_names_and_parameters_are_refused():
    for arguments, parameters, cause in [
        (([], ["u"]), {}, "at least one"),
        ((["a"], ["a"]), {}, "of its own"),
        (NAMES, {"capacty": 9}, "did you mean 'capacity'"),
        (NAMES, {"angles": ["angel"]}, "did you mean 'angle'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            DynamicsLearner(*arguments, **parameters)
    with pytest.raises(ValueError, match="observe a row first"):
        DynamicsLearner(*NAMES).forecast([0, 1], [[0, 0]])
