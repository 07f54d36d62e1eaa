"""The immutable model, and its bytes."""

import struct

import numpy as np
import pytest
import toy

from ingp_ros import OnlineInGP
from ingp_ros.dynamics import wire
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.kernels import NAMES
from ingp_ros.sampling.channels import Channels, choose
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sim.blimp import Blimp

CHANNELS = choose(LearnerSettings(), BODY, [("thrust", "tilt", "tail")])


def fly(gp, rows):
    blimp, random, command = Blimp(), np.random.default_rng(0), np.zeros(3)
    for _ in range(rows):
        command, before = 0.95 * command + 0.12 * random.normal(size=3), blimp.measure().tolist()
        blimp.state[12:] = command = command.clip(-1, 1)  # No motor lag.
        blimp.step(command, 0.25)
        gp.update(
            CHANNELS.encode(before, command.tolist()),
            CHANNELS.change(before, blimp.measure().tolist(), 1.0),
        )
    return (
        blimp,
        command,
        DynamicsModel(gp.predictor(), CHANNELS, 0.25, 0.08, 7, 12.5, gp.n_samples),
    )


@pytest.fixture(scope="module")
def flown():
    return fly(OnlineInGP(14, 6), 400)


def test_a_rollout_follows_the_blimp_with_growing_uncertainty(flown):
    blimp, command, model = flown
    states, std = model.rollout(blimp.state[:12], np.tile(command, (8, 1)), return_std=True)
    error = wrap(states[-1] - blimp.foresee(blimp.state, command, 2.0)[:12])
    assert np.abs(error).max() < 0.1 and np.all(np.abs(error) < 4 * std[-1])
    assert not std[0].any() and np.all(np.diff(std[:, :3], axis=0) > 0)
    batch = model.rollout(blimp.state[:12], np.tile(command, (2, 5, 8, 1)))
    np.testing.assert_array_equal(batch[1, 4], states)


@pytest.mark.parametrize("yaw", [0.3, np.pi - 1e-7])
def test_a_and_b_equal_finite_differences(flown, yaw):
    blimp, command, model = flown
    point = np.array([*blimp.state[:5], yaw, *blimp.state[6:12], *command])
    centre = model.rollout(point[:12], point[None, 12:])[1]
    expected = toy.differences(
        lambda p: wrap(model.rollout(p[:12], p[None, 12:])[1] - centre), point, 1e-5
    )
    np.testing.assert_allclose(np.hstack(model.linearize(point[:12], command)), expected, atol=1e-5)


def test_a_wrong_shape_names_the_channels(flown):
    with pytest.raises(ValueError, match="thrust, tilt, tail"):
        flown[2].predict(np.zeros(12), np.zeros(2))


def evaluate_as_documented(data, state, signals):
    """Written from docs/model-message.md, with nothing from the package."""
    kind, d, p, n, u, m, _, n_text = struct.unpack_from("<8I", data, 40)
    lines = [line.split("\t") for line in data[72 : 72 + n_text].decode().split("\n")]
    numbers, f = (
        iter(np.frombuffer(data, "<f8", offset=72 + -(-n_text // 8) * 8)),
        m + -(-(1 + d) // 8) * 8,
    )

    def take(*shape):
        return np.fromiter(numbers, float, int(np.prod(shape))).reshape(shape)

    def triangles(size):
        full = np.zeros((p, size, size))
        full[:, np.tri(size, dtype=bool)] = take(p, size * (size + 1) // 2)
        return full

    sets = p if u else 1
    centre, scale, precisions, units, readout = (
        take(d + p),
        take(d + p),
        take(p, d),
        take(p, u, 1 + 2 * d),
        take(p, u, d),
    )
    coordinates, lengths, weights, linear = (
        take(sets, d, n),
        take(sets, d, n * (kind == 2)),
        take(p, n),
        take(p, 1 + d),
    )
    anchors, whitening, explained = take(p, 1 + (kind == 2), d, m), triangles(m), triangles(f)
    prior, noise, recent, widening = take(p, 2 + d), take(p, 2 + 2 * d), take(p), take(p)
    unconfirmed = take(p)
    ceiling, power = take(p, 2).T
    assert next(numbers, None) is None

    values = dict(zip(lines[0] + lines[1], [*state, *signals], strict=True))
    x = np.concatenate(
        [[np.sin(values[k]), np.cos(values[k])] if k in lines[4] else [values[k]] for k in lines[2]]
    )
    free = np.clip((x - centre[:d]) / scale[:d], -800, 800)
    z, novelty, results = free.clip(-8, 8), max(1, np.abs(free).max() / 8), []
    phi = np.append(1, z)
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
            [whitening[o] @ k(anchors[o, 0], anchors[o, -1]), phi, np.zeros(f - m - 1 - d)]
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
                centre[d + o] + scale[d + o] * mean,
                scale[d + o] * novelty * np.sqrt(variance * widening[o]),
            ]
        )
    return np.array(results).T


@pytest.mark.parametrize("kernel", NAMES)
def test_the_message_can_be_evaluated_from_its_description_alone(kernel, random):
    gp = OnlineInGP(14, 6, kernel=kernel)
    fly(gp, 40)
    for each in gp._state.outputs:
        shape = each.covariance.expansion
        shape.units[:, 1:], shape.readout[:] = (
            0.2 * random.random(a.shape) for a in (shape.units[:, 1:], shape.readout)
        )
        each.rebuild()
    blimp, command, model = fly(gp, 1)
    data, expected = wire.to_bytes(model), model.predict(blimp.state[:12], command, return_std=True)
    np.testing.assert_allclose(
        evaluate_as_documented(data, blimp.state[:12], command), expected, rtol=1e-6
    )
    copy = wire.from_bytes(data)
    np.testing.assert_array_equal(
        copy.predict(blimp.state[:12], command, return_std=True), expected
    )
    assert (copy.channels, copy.dt, copy.command_delay, copy.sequence, copy.stamp) == (
        CHANNELS,
        0.25,
        0.08,
        7,
        12.5,
    )


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(14, 6), (17, 6), (18, 12), (21, 14)])
def test_a_full_models_message_is_under_1_mb(n_inputs, n_outputs):
    gp, random = OnlineInGP(n_inputs, n_outputs), np.random.default_rng(0)
    toy.feed(gp, random.normal(size=(6, n_inputs)), random.normal(size=(6, n_outputs)))
    names = tuple(f"joint_{i}" for i in range(n_inputs))
    model = DynamicsModel(gp.predictor(), Channels(names, (), names, names[:n_outputs], ()), 0.25)
    assert len(wire.to_bytes(model)) + 8 * (808 - 8) * (n_inputs + n_outputs) < 1e6


def test_a_model_that_knows_nothing_travels_too():
    model = wire.from_bytes(
        wire.to_bytes(DynamicsModel(OnlineInGP(14, 6).predictor(), CHANNELS, 0.25))
    )
    mean, std = model.predict(np.zeros(12), np.zeros(3), return_std=True)
    assert not mean.any() and std.min() > 100


def test_damaged_bytes_are_refused(flown):
    data = wire.to_bytes(flown[2])
    spoiled = [
        data[:at] + b"\xff\xff\xff\x7f" + data[at + 4 :]
        for at in (0, 4, 40, 44, 48, 52, 56, 60, 68, len(data) - 4)
    ]
    for damaged in (b"", data[:-8], data + bytes(8), *spoiled):
        with pytest.raises(ValueError, match="model"):
            wire.from_bytes(damaged)
