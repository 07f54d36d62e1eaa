"""Faults that must leave no trace, and rare events that must."""

import numpy as np
import pytest
import toy
from toy import QUERIES

from benchmarks.learning import accuracy
from benchmarks.learning.scenarios import Stream, fly
from ingp_ros import OnlineInGP


def rover(commands, rate=0.4, noise=3e-3, acts=None, seed=0):
    """The measured speeds of a robot that follows its commands."""
    random, speed, seen = np.random.default_rng(seed), np.zeros(commands.shape[1]), []
    for step, command in enumerate([*commands, commands[-1]]):
        seen.append(random.normal(speed, noise))
        speed = speed + rate * (command * (acts is None or acts(step)) - speed)
    return np.array(seen)


def samples(seen, commands):
    return np.hstack([seen[:-1], commands]), np.diff(seen, axis=0)


def wandering(rows, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, (rows // 3, 2)), 3, axis=0)


def relative_error(model):
    commands = wandering(150, seed=9)
    X, Y = samples(rover(commands, noise=0), commands)
    return np.sqrt(((model.predict(X) - Y) ** 2).mean() / (Y**2).mean())


@pytest.mark.parametrize("length", [13, 60])
@pytest.mark.parametrize("channels", [[0], [0, 1]])
@pytest.mark.parametrize(("level", "scatter"), [(9999, 0), (-40, 0), (0, 1e4)])
def test_a_faulty_sensor_leaves_no_trace(length, channels, level, scatter, random):
    commands = wandering(600)
    seen, model = rover(commands), OnlineInGP(4, 2)
    seen[300 : 300 + length, channels] = random.normal(level, scatter, (length, len(channels)))
    toy.feed(model, *samples(seen, commands))
    assert np.abs(model.samples().X).max() < 2 and model.n_samples > 580 - length
    model.interrupt()
    assert relative_error(model) < 0.015 and model.predict(np.zeros(4), True)[1].max() < 0.02


def test_a_stuck_input_leaves_no_trace_in_a_full_model():
    model, (X, Y) = toy.trained(300, capacity=200), toy.data(200, seed=1)
    before, X[:13, 0] = toy.error(model), 9999
    toy.feed(model, X, Y)
    assert toy.error(model) < 1.5 * before


@pytest.mark.parametrize(("turning", "dither"), [(16, 0), (4, 0), (16, 1e-4)])
@pytest.mark.parametrize(("rate", "noise"), [(0.92, 3e-4), (0.85, 1e-6), (0.99, 0)])
def test_a_rare_turn_is_no_glitch(turning, dither, rate, noise, random):
    lap = np.repeat([[0.5, 0], [0, 0.4]], [44 - turning, turning], axis=0)
    commands = random.normal(np.tile(lap, (5, 1)), dither)
    X, Y = samples(rover(commands, rate, noise), commands)
    model = OnlineInGP(4, 2)
    for row, (x, y) in enumerate(zip(X, Y, strict=True)):
        mean, std = model.predict(x, return_std=True)
        if row > 44 and np.abs(y).max() > 0.2:
            assert np.all(np.abs(mean - y) < np.maximum(0.1 * np.abs(y), 2 * std))
        assert not model.update(x, y).changed.any()
    assert model.n_samples == len(X)


def test_a_brief_drive_is_remembered_through_a_long_rest():
    commands, model = np.zeros((450, 2)), OnlineInGP(4, 2)
    commands[100:145] = wandering(45)
    toy.feed(model, *samples(rover(commands), commands))
    assert model.n_samples == 450 and relative_error(model) < 0.1


def test_a_rest_before_the_flight_costs_nothing():
    flight = fly("starts at rest", seed=20)
    motion = Stream(flight.X[250:], flight.Y[250:], flight.truth[250:], flight.spike[250:])
    assert accuracy.run(flight).score() < 1.15 * accuracy.run(motion).score(slice(50, None))


def test_bursts_of_glitches_do_not_make_the_flight_count_as_rest():
    run = accuracy.run(fly("glitch bursts", seed=10))
    assert run.score() < 0.13 and not run.changes


def test_after_a_break_an_emergency_stop_may_be_over():
    commands, model = wandering(480), OnlineInGP(4, 2)
    toy.feed(model, *samples(rover(commands, acts=lambda step: step < 400), commands))
    model.interrupt()
    X, Y = samples(rover(commands[:150], seed=1), commands[:150])
    mean, std = model.predict(X, return_std=True)
    assert np.all((np.abs(mean - Y) < 1.96 * std).mean(axis=0) > 0.85)
    toy.feed(model, X, Y)
    assert model.predict(X, return_std=True)[1].mean() < 0.1 * std.mean()


def test_rounding_an_input_that_never_varied_changes_nothing():
    (X, Y), model, queries = toy.data(100), OnlineInGP(3, 2), QUERIES.copy()
    X[:, 2] = queries[:, 2] = 0.3
    toy.feed(model, X, Y)
    mean, std = model.predict(queries, return_std=True)
    queries[:, 2] = np.float32(0.3)
    np.testing.assert_array_equal(model.predict(queries, return_std=True), (mean, std))
    queries[:, 2] = 0.31
    np.testing.assert_array_equal(model.predict(queries), mean)
    assert np.all(model.predict(queries, return_std=True)[1] > 10 * std)
