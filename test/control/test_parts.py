"""The controller's parts, each against a plain calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from ingp_ros.control.efforts import Efforts
from ingp_ros.control.least_squares import bounded_minimum
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.probing import Probes
from ingp_ros.control.reflex import Reflex
from ingp_ros.control.survey import Survey

PULSES = ControlSettings(
    command_min=(1000, 1100, 0, 5),
    command_max=(2000, 1900, 255, 5),
    command_stop=(1500, 1500, 0, 5),
    tilt_pairs=(1, 0),
)


@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_any_effort_is_a_command_within_the_limits(effort):
    commands = Efforts(PULSES).commands(np.array(effort))
    assert np.all((PULSES.limits[0] <= commands) & (commands <= PULSES.limits[1]))


def test_no_effort_is_rest_and_a_pair_is_a_force():
    efforts = Efforts(PULSES)
    np.testing.assert_allclose(efforts.commands(np.zeros(4)), PULSES.stop)
    backwards_and_up = np.array([0.5, -0.5, 1, 0])
    expected = [1250, 1500 - 400 * 0.5**0.5, 255, 5]
    shares = efforts.shares(backwards_and_up)
    np.testing.assert_allclose(efforts.commands(shares), expected)
    np.testing.assert_allclose(efforts.of(shares), backwards_and_up)


@pytest.mark.parametrize(
    ("lift", "std", "agrees"), [(0.2, 0.01, True), (0.0, 0.01, False), (0.0, 0.2, True)]
)
def test_a_model_must_show_the_pushes_that_the_reflex_is_sure_of(lift, std, agrees):
    pushes, gains = np.array([[0.2, 0], [0, 0], [0, lift], [0, 0]]), np.zeros((4, 2))
    gains[0, 0] = gains[2, 1] = 0.3
    survey = Survey(pushes, np.ones(2), np.zeros(2), np.zeros(2, bool))
    assert survey.agrees_with(gains, np.full((4, 2), std)) is agrees


@pytest.mark.parametrize("likeness", [0, 3, 100])
@pytest.mark.parametrize("seed", range(5))
def test_the_bounded_minimum_is_scipys(seed, likeness):
    """A plan's neighbouring commands, and twin motors, have almost the same effect."""
    random = np.random.default_rng(seed)
    A, b = random.normal(size=(40, 20)), 5 * random.normal(size=40)
    A += likeness * random.normal(size=(40, 4)) @ random.normal(size=(4, 20))
    bounds = -random.integers(2, size=20).astype(float), np.ones(20)
    expected = lsq_linear(A, b, bounds, method="bvls").x
    np.testing.assert_allclose(bounded_minimum(A.T @ A, -A.T @ b, *bounds), expected, atol=1e-6)


@pytest.mark.parametrize("n", [1, 3, 7, 12])
def test_a_round_of_probes_tells_the_motors_apart_and_sums_to_nothing(n, random):
    probes, gains = Probes(n, np.arange(n // 3 * 2).reshape(-1, 2), random), np.full((4, n), 0.1)
    pushes = np.array([probes.next(0.25, gains, gains, 1.0) for _ in range(8 if n < 8 else 16)])
    np.testing.assert_allclose(pushes.sum(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(np.corrcoef(pushes.T), np.eye(n).squeeze(), atol=1e-12)


def test_the_reflex_finds_the_gains_of_lagging_motors_despite_glitches(random):
    settings = ControlSettings(command_min=(-1, -1), command_max=(1, 1))
    reflex, gains = Reflex(Efforts(settings)), np.array([[0.3, 0], [0, 0], [0, -0.2], [0.1, 0.4]])
    velocities, acting = np.zeros(4), np.zeros(2)
    for step in range(600):
        state = np.zeros(12)
        state[[6, 7, 8, 11]] = velocities + 0.002 * random.normal(size=4) + (step % 37 == 0)
        reflex.hear(step / 40, state)
        if step % 20 == 0:
            effort = random.uniform(-0.5, 0.5, 2)
            reflex.note(step / 40, effort)
        acting += (effort - acting) / 40 / 0.3
        velocities += (gains @ acting - 0.1 * velocities) / 40
    np.testing.assert_allclose(reflex.gains[0], gains, rtol=0.15, atol=0.01)
