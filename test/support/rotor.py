"""Rows of a rotor: angle' = speed, and speed' = 2 push - speed. The trim does nothing."""

import numpy as np

from ingp_ros import DynamicsLearner

NAMES, DT, PERIOD = (["angle", "speed"], ["push", "trim"]), 0.2, 0.05


def advance(state, push, seconds):
    angle, speed = state
    lag = (speed - 2 * push) * -np.expm1(-seconds)
    return np.array([angle + 2 * push * seconds + lag, speed - lag])


def rows(count, start=0.0, seed=0, late=0):
    """The push acts `late` rows after it is sent."""
    random, state, push = np.random.default_rng(seed), np.zeros(2), 0.0
    under_way = [0.0] * late
    for row in range(count):
        push = random.uniform(-0.5, 1) if row % 4 == 0 else push
        seen = state + 1e-3 * random.normal(size=2)
        yield start + PERIOD * row, [(seen[0] + np.pi) % (2 * np.pi) - np.pi, seen[1]], [push, 0.3]
        under_way.append(push)
        state = advance(state, under_way.pop(0), PERIOD)


def trained(count=400, **parameters):
    learner = DynamicsLearner(*NAMES, dt=DT, angles=["angle"], **parameters)
    for row in rows(count):
        learner.observe(*row)
    return learner
