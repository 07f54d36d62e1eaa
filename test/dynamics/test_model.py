"""The immutable model, and its bytes."""

from dataclasses import replace

import numpy as np
import pytest
import toy
from documented import Documented

from ingp_ros import DynamicsLearner
from ingp_ros.dynamics import wire
from ingp_ros.gp.kernels import NAMES
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sim.blimp import Blimp


def fly(learner, rows):
    blimp, random, command = Blimp(), np.random.default_rng(0), np.zeros(3)
    for row in range(rows):
        command = (0.95 * command + 0.12 * random.normal(size=3)).clip(-1, 1)
        learner.observe(row / 4, blimp.measure(), command)
        if row < rows - 1:
            blimp.step(command, 0.25)
    return blimp, learner.state, command, learner.model


def blimp_learner(**parameters):
    return DynamicsLearner(BODY, ["thrust", "tilt", "tail"], **parameters)


@pytest.fixture(scope="module")
def flown():
    return fly(blimp_learner(), 400)


def test_a_rollout_follows_the_blimp_with_growing_uncertainty(flown):
    blimp, state, command, model = flown
    states, std = model.rollout(state, np.tile(command, (8, 1)), return_std=True)
    error = wrap(states[-1, :12] - blimp.foresee(blimp.state, command, 2.0)[:12])
    assert np.abs(error).max() < 0.1 and np.all(np.abs(error) < 4 * std[-1, :12])
    assert not std[0].any() and np.all(np.diff(std[:, :3], axis=0) > 0)
    batch = model.rollout(state, np.tile(command, (2, 5, 8, 1)))
    np.testing.assert_array_equal(batch[1, 4], states)


def test_one_wild_plan_gets_a_wide_band_and_spoils_no_other(flown):
    _, state, command, model = flown
    plans = np.tile(command, (2, 200, 1))
    plans[1, ::2], plans[1, 1::2] = 1e308, -1e308
    states, std = model.rollout(state, plans, return_std=True)
    assert np.isfinite(states).all() and np.isfinite(std).all()
    assert np.all(std[1, 4, 6:12] > 100 * std[0, 4, 6:12])
    np.testing.assert_array_equal(states[0], model.rollout(state, plans[0]))


@pytest.mark.parametrize("yaw", [0.3, np.pi - 1e-7])
@pytest.mark.parametrize("size", [12, None], ids=["measured", "whole"])
def test_a_and_b_equal_finite_differences(flown, yaw, size):
    _, state, command, model = flown
    point = np.array([*state[:5], yaw, *state[6:size], *command])
    centre = model.rollout(point[:-3], point[None, -3:])[1]
    expected = toy.differences(
        lambda p: wrap(model.rollout(p[:-3], p[None, -3:])[1] - centre), point, 1e-5
    )
    np.testing.assert_allclose(np.hstack(model.linearize(point[:-3], command)), expected, atol=1e-5)


def test_a_and_b_of_a_tumbling_body_whose_height_is_learned(random):
    learner = DynamicsLearner(BODY, ["u"], outputs=["z", "vx", "wy"])
    for row in range(30):
        learner.observe(row / 4, np.sin(row / 5 + np.arange(12)), random.normal(size=1))
    model, point = learner.model, np.append(learner.state, 0.4)
    expected = toy.differences(lambda p: model.advance(p[:-1], p[-1:]), point, 1e-6)
    np.testing.assert_allclose(np.hstack(model.linearize(point[:-1], [0.4])), expected, atol=1e-6)


def test_a_rollouts_band_equals_a_dense_propagation(flown, random):
    _, state, command, model = flown
    model, plan = replace(model, far_widening=1.0), command + 0.1 * random.normal(size=(5, 3))
    states, std = model.rollout(state, plan, return_std=True)
    covariance, carried = np.zeros((len(state),) * 2), np.zeros((len(state), 6))
    for k, step in enumerate(zip(states, plan, strict=False)):
        A, doubt = model.linearize(*step)[0], model.doubt(*step)
        noise = model.predict(*step, return_std=True)[1] ** 2 - doubt**2
        G = toy.differences(lambda by, s=step: shifted(model, by).advance(*s), np.zeros(6), 1e-6)
        covariance, carried = A @ covariance @ A.T + G * noise @ G.T, A @ carried + G * doubt
        expected = np.sqrt(covariance.diagonal() + (carried**2).sum(axis=1))
        np.testing.assert_allclose(std[k + 1], expected, rtol=1e-5, atol=1e-9)


def shifted(model, by):
    mean = model.predictor.mean
    centre = mean.centre + np.append(np.zeros(model.memory.shape[0]), by)
    return with_mean(model, centre=centre)


def with_mean(model, **parts):
    mean = model.predictor.mean._replace(**parts)
    return replace(model, predictor=replace(model.predictor, mean=mean))


def test_many_plans_in_single_precision_are_well_within_a_tenth_of_the_std(flown, random):
    _, state, _, model = flown
    plans = random.uniform(-1, 1, (210, 6, 3)) * np.geomspace(0.1, 30, 210)[:, None, None]
    states, std = model.rollout(state, plans, return_std=True)
    exact, exact_std = model.rollout(state, plans[::2], return_std=True)
    errors = np.abs(states[::2] - exact)
    assert errors.any() and np.all(errors <= 0.02 * exact_std + 1e-12)
    np.testing.assert_allclose(std[::2], exact_std, rtol=0.02)


def test_weights_that_cancel_too_far_keep_many_plans_exact(flown):
    _, state, command, model = flown
    model = with_mean(model, weights=1e6 * model.predictor.mean.weights)
    batch = model.rollout(state, np.tile(command, (210, 2, 1)))
    np.testing.assert_array_equal(batch[-1], model.rollout(state, np.tile(command, (2, 1))))


def test_a_wrong_shape_names_the_channels(flown):
    with pytest.raises(ValueError, match="thrust, tilt, tail"):
        flown[3].predict(np.zeros(12), np.zeros(2))


def test_affine_terms_give_the_next_state_without_a_jump_at_pi(flown):
    _, state, command, model = flown
    states = np.tile(state, (3, 1))
    states[:, 5], states[:, 11] = [0.3, np.pi - 1e-4, 7.0], 0.2
    A, B, c = model.affine(states, command)
    after = np.einsum("kij,kj->ki", A, states) + B @ command + c
    np.testing.assert_allclose(wrap(after - model.rollout(states, [command])[:, 1]), 0, atol=1e-9)
    assert np.abs(after - states)[:, 5].max() < 0.2


def assert_as_documented(model, state, command):
    page, point = Documented(wire.to_bytes(model)), np.append(state, command)
    mean, std = model.predict(state, command, return_std=True)
    np.testing.assert_allclose([page.change(point)[0], page.std(point)], [mean, std], rtol=1e-6)
    np.testing.assert_allclose(
        page.next_state(point), model.rollout(state, [command])[1], atol=1e-9
    )
    derivatives = np.hstack(model.linearize(state, command))
    np.testing.assert_allclose(page.a_and_b(point), derivatives, atol=1e-6)


@pytest.mark.parametrize("dt", [0.02, 0.25])
def test_the_description_covers_delays_angles_and_channels_that_never_varied(dt, random):
    names = ["angle", "rate", "still"], ["push", "idle"]
    learner = DynamicsLearner(*names, dt, angles=["angle"], command_delay=1.5 * dt)
    state, pushes = np.array([0.0, 0.0, 2.0]), random.normal(size=60)
    for row, push in enumerate(pushes):
        state[:2] = wrap(state[0] + 0.3 * state[1]), 0.8 * state[1] + pushes[row - 2]
        learner.observe(row * dt, state, [push, 1.0])
    learner.interrupt()
    for command in ([0.3, 1.0], [0.3, 0.5], [40.0, 1.0]):
        assert_as_documented(learner.model, learner.state, command)


@pytest.mark.parametrize("kernel", NAMES)
def test_the_message_can_be_evaluated_from_its_description_alone(kernel, random):
    learner = blimp_learner(kernel=kernel)
    fly(learner, 60)
    for each in learner.trainer.gp._state.outputs:
        shape = each.covariance.expansion
        shape.units[:, 1:], shape.readout[:] = (
            0.2 * random.random(a.shape) for a in (shape.units[:, 1:], shape.readout)
        )
        each.rebuild()
    learner.observe(15.0, learner.state[:12], command := [0.5, -0.9, 0.1])
    model, state = learner.model, learner.state
    data, expected = wire.to_bytes(model), model.predict(state, command, return_std=True)
    assert_as_documented(model, state, command)
    copy = wire.from_bytes(data)
    np.testing.assert_array_equal(copy.predict(state, command, return_std=True), expected)
    assert (copy.memory, copy.sequence, copy.stamp) == (model.memory, model.sequence, 15.0)


@pytest.mark.parametrize(("n", "m", "dt", "most"), [(6, 8, 0.25, 1.2e6), (14, 7, 0.05, 3e6)])
def test_a_full_models_message_is_small(n, m, dt, most, random):
    learner = DynamicsLearner([f"s{i}" for i in range(n)], [f"u{i}" for i in range(m)], dt)
    for row in range(7):
        learner.observe(row * dt, random.normal(size=n), random.normal(size=m))
    assert len(wire.to_bytes(learner.model)) + 8 * (808 - 8) * (2 * n + m) < most


def test_a_model_that_knows_nothing_travels_too():
    model = wire.from_bytes(wire.to_bytes(blimp_learner().model))
    mean, std = model.predict(np.zeros(12), np.zeros(3), return_std=True)
    assert not mean.any() and std.min() > 100


def test_damaged_bytes_are_refused(flown):
    data = wire.to_bytes(flown[3])
    spoiled = [
        data[:at] + b"\xff\xff\xff\x7f" + data[at + 4 :]
        for at in (0, 4, 32, 36, 40, 44, 48, 52, 56, 60, 68, len(data) - 4)
    ]
    for damaged in (b"", data[:-8], data + bytes(8), *spoiled):
        with pytest.raises(ValueError, match="model"):
            wire.from_bytes(damaged)
