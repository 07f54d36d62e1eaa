"""The guard alone: states in, and whether the motors may run."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingp_ros.control.guard import Guard
from ingp_ros.control.options import ControlSettings

SETTINGS = ControlSettings(command_min=(-1, 0), command_max=(1, 2), command_stop=(0, 0.5))
PUSH, STEP = np.array([0.5, 1.0]), 0.025


def at(height, time=0.0):
    return np.array([1e-3 * np.sin(40 * time), 0, height, 0, 0, 0])


def started(settings=SETTINGS):
    guard = Guard(settings)
    guard.hear(0.0, 100.0, at(2))
    guard.start(0.0)
    return guard


def stops_at(guard, message, begin=0.0, end=30.0):
    """When the motors stop, if they do. `message` gives a time's stamp and state, or None."""
    for time in np.arange(begin + STEP, end, STEP):
        if heard := message(time):
            guard.hear(time, *heard)
        guard.check(time)
        if np.array_equal(guard.limit(PUSH), SETTINGS.stop):
            return time
    return None


def sound(time):
    return 100 + time, at(2, time)


def test_nothing_runs_before_the_start_or_after_the_stop():
    guard = Guard(SETTINGS)
    assert stops_at(guard, sound) == STEP
    guard.start(STEP)
    assert stops_at(guard, sound, STEP) is None
    guard.stop()
    assert stops_at(guard, sound, 30, 31) == 30 + STEP and guard.fault is None


@pytest.mark.parametrize(
    ("settings", "heard", "reason"),
    [
        (ControlSettings(), (1.0, 0.0, at(2)), "command_min and command_max"),
        (SETTINGS, None, "no state"),
        (SETTINGS, (0.0, 0.0, at(2)), "silent"),
        (SETTINGS, (1.0, 0.0, at(0.2)), "0.30 m outside"),
    ],
)
def test_a_start_is_refused_with_the_reason(settings, heard, reason):
    guard = Guard(settings)
    if heard:
        guard.hear(*heard)
    with pytest.raises(ValueError, match=reason):
        guard.start(1.0)
    assert not guard.may_fly


@pytest.mark.parametrize(
    ("message", "within"),
    [
        (lambda time: None, 0.5 + STEP),
        (lambda time: (100.0, at(2, time)), 0.5 + STEP),
        (lambda time: (100 + time, at(2)), 2.0),
        (lambda time: (0.0, at(2)), 2.0),
        (lambda time: (100 + time, np.array([0, 0, 2, 0, 0, time, 0.3, 0, 0, 0, 0, 1])), 2.0),
    ],
    ids=["silent", "same stamp", "frozen", "frozen and unstamped", "position alone frozen"],
)
def test_the_motors_stop_without_a_living_state(message, within):
    guard = started()
    assert stops_at(guard, message) <= within and "state" in guard.fault.reason


def test_a_state_without_noise_may_stand_still_until_the_motors_push():
    guard = Guard(SETTINGS)
    for time in range(10):
        guard.hear(time, 100 + time, at(2))
    guard.start(9)
    assert stops_at(guard, sound, 9) is None


@pytest.mark.parametrize(
    ("gap", "simulated", "goes_on"), [(2, False, True), (9, False, False), (9, True, True)]
)
def test_a_real_robot_goes_on_after_a_short_dropout_only(gap, simulated, goes_on):
    guard = started(SETTINGS.changed({"simulated": simulated}))
    stops_at(guard, lambda _: None)
    assert (stops_at(guard, sound, gap, gap + 1) is None) == goes_on


@pytest.mark.parametrize("speed", [0.02, 0.3, 2.0])
def test_a_climb_through_the_ceiling_ends_the_flight(speed):
    guard = started()
    time = stops_at(guard, lambda t: (100 + t, at(3.4 + speed * t, t)))
    assert 3.5 < 3.4 + speed * time < 4.7 and time < 0.1 / speed + 4.2
    assert "outside the volume" in guard.fault.reason
    assert stops_at(guard, sound, time) == time + STEP  # Coming back does not start it.


def test_staying_outside_ends_the_flight():
    assert stops_at(started(), lambda t: (100 + t, at(3.6, t))) < 4.2


@pytest.mark.parametrize(
    "height",
    [lambda t: 3.2 + 0.6 * np.sin(t / 3), lambda t: 9 if round(t / STEP) % 20 == 0 else 2],
    ids=["overshoot", "glitches"],
)
def test_a_robot_that_returns_flies_on(height):
    assert stops_at(started(), lambda t: (100 + t, at(height(t), t))) is None


@given(st.lists(st.floats(), min_size=1, max_size=3))
def test_whatever_is_planned_the_command_is_within_the_limits(command):
    guard = started()
    sent = guard.limit(np.array(command))
    assert np.all((SETTINGS.limits[0] <= sent) & (sent <= SETTINGS.limits[1]))
    assert guard.may_fly == (len(command) == 2 and np.isfinite(command).all())


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"command_max": [1]}, "one value per command"),
        ({"command_stop": [0, 0, 0]}, "one value per command"),
        ({"command_min": [2, 0]}, "exceeds"),
        ({"volume": [1, 0, 0, 0, 1, 1]}, "lowest x y z"),
        ({"waypoints": [0, 0, 9]}, "outside the volume"),
    ],
)
def test_settings_that_contradict_themselves_are_refused(values, reason):
    with pytest.raises(ValueError, match=reason):
        SETTINGS.changed(values)
