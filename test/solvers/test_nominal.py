"""Learning only what a user's own physics leaves over."""

import numpy as np
import pytest
import toy

from ingp_ros import DynamicsLearner, DynamicsModel
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sampling.geometry import wrap

DT, NAMES = 0.1, (["angle", "rate"], ["torque"])


def pendulum(state, command, friction=0.0, gain=2.0, seconds=DT):
    for _ in range(round(seconds / 0.025)):
        state[1] += 0.025 * (gain * command[0] - 6 * np.sin(state[0]) - friction * state[1])
        state[0] = wrap(state[0] + 0.025 * state[1])
    return state  # Changed in place, as users' functions may.


def swing(learner, seconds, period=DT):
    random, state = np.random.default_rng(0), np.array([2.5, 4.0])
    for row in range(round(seconds / period)):
        if row % round(3 * DT / period) == 0:
            torque = random.uniform(-3, 3, 1)
        learner.observe(row * period, state + random.normal(0, 1e-4, 2), torque)
        last, state = state, pendulum(state.copy(), torque, 0.5, 1.6, period)
    return last


def learner_with(nominal, **parameters):
    return DynamicsLearner(*NAMES, DT, nominal=nominal, angles=["angle"], **parameters)


@pytest.fixture(scope="module")
def taught():
    swing(learner := learner_with(pendulum), 10)
    return learner


@pytest.mark.parametrize("period", [DT, DT / 4])
def test_it_forecasts_better_than_the_physics_or_a_little_data_alone(period):
    errors, times, plan = [], DT * np.arange(6), np.ones((5, 1))
    for learner in (
        learner_with(pendulum),
        learner_with(None),
        learner_with(pendulum, learning=False),
    ):
        truth = pendulum(swing(learner, 2.5, period), [1.0], 0.5, 1.6, 5 * DT)
        states = learner.forecast(times, plan)
        errors.append(np.abs(wrap(states[-1] - truth)))
    assert errors[0].max() < 0.3 * min(errors[1].max(), errors[2].max())


def tumbling(state, command):
    after = state + 0.1 * np.sin(np.roll(state, 6)) + 0.1 * command[0]
    return np.concatenate([after[:3], wrap(after[3:6]), after[6:]])


def test_it_is_the_physics_until_it_has_learned():
    learner, state = DynamicsLearner(BODY, ["u"], DT, nominal=tumbling), np.linspace(0.1, 1.2, 12)
    state[5] = 3.1
    learner.observe(0.0, state, [0.5])
    expected = tumbling(tumbling(state, [0.5]), [0.5])
    np.testing.assert_allclose(learner.forecast([0, 2 * DT], [[0.5]])[1], expected, atol=1e-12)
    change = tumbling(state, [0.5])[6:] - state[6:]
    np.testing.assert_allclose(learner.model.predict(learner.state, [0.5]), change)


@pytest.mark.parametrize("is_body", [False, True])
def test_a_and_b_equal_finite_differences(taught, is_body, random):
    learner = taught
    if is_body:
        learner = DynamicsLearner(BODY, ["u"], DT, nominal=tumbling)
        for row in range(30):
            learner.observe(row * DT, 0.3 * np.sin(row / 5 + np.arange(12)), random.normal(size=1))
    model, point = learner.model, np.append(learner.state, 0.4)
    expected = toy.differences(lambda p: model.advance(p[:-1], p[-1:]), point, 1e-6)
    assert model.n_samples
    np.testing.assert_allclose(np.hstack(model.linearize(point[:-1], [0.4])), expected, atol=1e-5)


def test_a_rollouts_memory_is_what_the_learner_would_remember():
    learner = learner_with(pendulum)
    state = swing(learner, 10)
    learner.command(9.9, [1.0])
    expected = learner.model.rollout(learner.state, [[1.0]])[1]
    learner.observe(10.0, pendulum(state, [1.0], 0.5, 1.6), [1.0])
    np.testing.assert_allclose(wrap(learner.state - expected), 0, atol=0.02)


def test_a_file_opens_only_with_its_physics(taught, tmp_path):
    taught.save(path := tmp_path / "model.npz")
    expected = taught.model.predict(taught.state, [1.0])
    for model in (
        DynamicsModel.load(path, nominal=pendulum),
        DynamicsLearner.load(path, nominal=pendulum).model,
        learner_with(pendulum, model_path=str(path)).model,
    ):
        np.testing.assert_allclose(model.predict(taught.state, [1.0]), expected, atol=1e-3)
    for load in DynamicsModel.load, DynamicsLearner.load:
        with pytest.raises(ValueError, match="same nominal"):
            load(path)
    swing(plain := learner_with(None), 1)
    plain.save(path)
    with pytest.raises(ValueError, match="without nominal"):
        DynamicsModel.load(path, nominal=pendulum)


@pytest.mark.parametrize("nominal", ["numpy.add", lambda x, u: x[:1], lambda x, u: x * np.nan])
def test_physics_that_cannot_be_used_is_named(nominal):
    with pytest.raises(ValueError, match="nominal"):
        swing(learner_with(nominal), 1)


def test_a_trusting_model_expects_a_lasting_push_at_once_and_then_hands_back():
    learner, push = learner_with(pendulum), np.array([0.0, 0.5])
    state, misses, is_own = swing(learner, 10), [], []
    learner.command(9.9, [1.0])
    for row, pushed in enumerate([push] * 3 + [0 * push] * 12):
        models = learner.model, learner.trusting_model
        state = pendulum(state, [1.0], 0.5, 1.6) + pushed
        misses.append([model.advance(learner.state, [1.0])[1] - state[1] for model in models])
        learner.observe(10.0 + row * DT, state, [1.0])
        is_own.append(learner.trusting_model is learner.model)
    wary, trusting = np.abs(misses[2])
    assert trusting < 0.05 and wary > 2 * trusting
    assert not is_own[0] and any(is_own)
