"""The immutable model, and its bytes."""

import struct

import numpy as np
import pytest
import toy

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


def test_a_wrong_shape_names_the_channels(flown):
    with pytest.raises(ValueError, match="thrust, tilt, tail"):
        flown[3].predict(np.zeros(12), np.zeros(2))


def evaluate_as_documented(data, state, signals):
    """Written from docs/model-message.md, with nothing from the package."""
    kind, n, u, m, depth, cells, _, filters, _, n_text = struct.unpack_from("<10I", data, 32)
    lines = [line.split("\t") for line in data[72 : 72 + n_text].decode().split("\n")]
    remembered = [name for name in lines[2] if name in lines[1] and name not in lines[4]]
    d, p, r = sum(1 + (name in lines[4]) for name in lines[2]), len(lines[3]), len(remembered)
    e = d + depth * p + (cells + filters + 1) * r
    numbers = iter(np.frombuffer(data, "<f8", offset=72 + -(-n_text // 8) * 8))
    f = m + -(-(1 + e) // 8) * 8

    def take(*shape):
        return np.fromiter(numbers, float, int(np.prod(shape))).reshape(shape)

    def triangles(size):
        full = np.zeros((p, size, size))
        full[:, np.tri(size, dtype=bool)] = take(p, size * (size + 1) // 2)
        return full

    sets, _, mixing = p if u else 1, take(2, r), take(d, e - d)
    centre, scale, precisions, units, readout = (
        take(e + p),
        take(e + p),
        take(p, d),
        take(p, u, 1 + 2 * d),
        take(p, u, d),
    )
    coordinates, lengths, weights, linear = (
        take(sets, d, n),
        take(sets, d, n * (kind == 2)),
        take(p, n),
        take(p, 1 + e),
    )
    anchors, whitening, explained = take(p, 1 + (kind == 2), d, m), triangles(m), triangles(f)
    prior, noise, recent, widening = take(p, 2 + e), take(p, 2 + 2 * d), take(p), take(p)
    unconfirmed = take(p)
    ceiling, power = take(p, 2).T
    directions, variances = take(r, 1 + e), take(p, r)
    assert next(numbers, None) is None

    values = dict(zip(lines[0] + lines[1], [*state[: len(lines[0])], *signals], strict=True))
    x = np.concatenate(
        [[np.sin(values[k]), np.cos(values[k])] if k in lines[4] else [values[k]] for k in lines[2]]
    )
    changes, past = np.split(state[len(lines[0]) :], [depth * p])
    newer = np.append([values[name] for name in remembered], past[:-r])
    memory = np.concatenate([changes, newer - past, np.zeros(r)])
    x = np.append(x + mixing @ memory, memory)
    free = np.clip((x - centre[:e]) / scale[:e], -800, 800)
    phi, novelty, results = np.append(1, free.clip(-8, 8)), max(1, np.abs(free[:d]).max() / 8), []
    z, away = phi[1 : 1 + d], directions @ np.append(1, x)
    for o in range(p):
        b, w, c = units[o, :, 0], units[o, :, 1 : 1 + d], units[o, :, 1 + d :]
        h = (
            np.tanh(b + (w * (z - c)).sum(1))
            if kind == 3
            else np.exp(-0.5 * (w * (z - c) ** 2).sum(1))
        )
        own = np.exp(h @ readout[o])[:, None]

        def k(points, others, o=o, own=own):
            apart, factor = z[:, None] / (own if kind == 3 else 1) - points, 1
            if kind == 2:
                apart = apart * np.sqrt(2 / (own**2 + others**2))
                factor = np.sqrt(2 * own * others / (own**2 + others**2)).prod(0)
            q = precisions[o] @ apart**2
            return (
                (1 + np.sqrt(5 * q) + 5 * q / 3) * np.exp(-np.sqrt(5 * q))
                if kind == 1
                else factor * np.exp(-q / 2)
            )

        mean = linear[o] @ phi + weights[o] @ k(coordinates[o % sets], lengths[o % sets])
        features = np.concatenate(
            [whitening[o] @ k(anchors[o, 0], anchors[o, -1]), phi, np.zeros(f - m - 1 - e)]
        )
        total, g = prior[o] @ np.append(phi**2, 1), z / np.sqrt(1 + z**2 / 4)
        exponent = (
            noise[o, 0]
            + noise[o, 1] * np.log(recent[o] / 0.05 + 1e-6)
            + noise[o, 2::2] @ g
            + noise[o, 3::2] @ (g**2 / 2 - 0.3)
        )
        latent = max(total - features @ explained[o] @ features, 0)
        variance = (
            latent * min(latent / ceiling[o], 1) ** power[o]
            + np.exp(np.clip(exponent, -30, 5))
            + 1e-4 * total
            + 2e-4
            + unconfirmed[o]
        )
        results.append(
            [
                centre[e + o] + scale[e + o] * mean,
                np.sqrt(
                    (scale[e + o] * novelty) ** 2 * variance * widening[o]
                    + variances[o] @ (away**4 / (away**2 + 16))
                ),
            ]
        )
    return np.array(results).T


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
    np.testing.assert_allclose(evaluate_as_documented(data, state, command), expected, rtol=1e-6)
    copy = wire.from_bytes(data)
    np.testing.assert_array_equal(copy.predict(state, command, return_std=True), expected)
    assert (copy.memory, copy.sequence, copy.stamp) == (model.memory, model.sequence, 15.0)


@pytest.mark.parametrize(("n", "m", "dt", "most"), [(6, 8, 0.25, 1.2e6), (14, 7, 0.05, 2.7e6)])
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
