import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingp_ros.sampling.decoding import BODY, POSE, BadMessage, Reading, body_reading
from ingp_ros.sampling.geometry import from_euler, wrap
from ingp_ros.sampling.held import HeldSignal
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing


def claimed(pairing, state):
    window = pairing.window(state)
    return window if window and pairing.claim(window) else None


def samples(states, commands=((-1.0, 0.0),), **options):
    """States are (arrival, stamp, value), and commands (arrival, value)."""
    pairing, found = Pairing(LearnerSettings(**options)), []
    pending = list(commands)
    for arrival, stamp, value in states:
        while pending and pending[0][0] <= arrival:
            time, command = pending.pop(0)
            pairing.add_signal(0, time, Reading(("u",), [command]))
        state = pairing.add_state(arrival, Reading(("s",), [value], stamp))
        if state and (sample := claimed(pairing, state)):
            found.append(sample)
    return found


@settings(max_examples=40)
@given(rate=st.floats(4, 300), jitter=st.floats(0, 0.3), skew=st.sampled_from([1.0, -1e3, 1.7e9]))
def test_samples_span_dt_and_never_overlap_at_any_rate(rate, jitter, skew):
    times = (
        np.arange(int(12 * rate)) + jitter * np.random.default_rng(0).random(int(12 * rate))
    ) / rate
    found = samples([(t, t + skew, 2 * t) for t in times])
    assert len(found) >= 22
    np.testing.assert_allclose([sample.y for sample in found], 0.5, atol=1e-4)
    assert all(a.end.time <= b.start.time for a, b in pairwise(found))


def test_no_sample_starts_at_a_glitch(random):
    values = np.sin(np.arange(4000) / 40) + 0.002 * random.normal(size=4000)
    values[15::17] += 5
    found = samples([(k / 40, 1 + k / 40, value) for k, value in enumerate(values.tolist())])
    assert max(sample.x[0] for sample in found) < 1.1
    assert len(found) > 390 and max(sample.y[0] for sample in found) > 4


def test_the_command_is_the_mean_over_the_window(random):
    lags = 0.001 + 0.02 * random.random(400) * (np.arange(400) % 3 > 0)
    states = [(k / 40 + lags[k], 500 + k / 40, 0.0) for k in range(400)]
    commands = [(t, math.sin(3 * t)) for t in np.arange(-1, 10, 0.13)]
    times, values = np.array(commands).T
    for sample in samples(states, commands):
        grid = np.linspace(sample.start.time, sample.end.time, 500) - 500
        assert sample.x[1] == pytest.approx(
            values[np.searchsorted(times, grid) - 1].mean(), abs=0.01
        )


@pytest.mark.parametrize(
    ("arrival_jump", "stamp_jump"),
    [(0, -3), (0, 100), (5, 0), (5, 5), (-3, -3), (0, 1.7e9)],
    ids=["loop", "jump", "pause", "dropout", "looping clock", "another clock"],
)
def test_no_sample_spans_a_break(arrival_jump, stamp_jump):
    states = [
        (k / 20 + arrival_jump * (k > 82), 10 + k / 20 + stamp_jump * (k > 82), 1.0 * (k > 82))
        for k in range(160)
    ]
    found = samples(states)
    assert len(found) >= 30 and not any(sample.y[0] for sample in found)


def test_zero_stamps_mean_the_arrival_and_repeated_ones_are_skipped():
    assert len(samples([(k / 20, 0.0, 0.0) for k in range(101)])) == 20
    assert len(samples([(k / 40, 1 + k // 2 / 20, 0.0) for k in range(201)])) == 20
    assert samples([(k / 20, 7.0, 0.0) for k in range(100)]) == []


def test_a_stale_command_gives_no_sample():
    states, commands = [(k / 20, 0.0, 0.0) for k in range(200)], [(-0.01, 1.0), (6.0, 2.0)]
    found = samples(states, commands, command_timeout=1.0)
    assert found and all(s.end.time <= 1 or 6 <= s.start.time < s.end.time <= 7 for s in found)
    assert len(samples(states, commands)) == 39


def test_a_constant_channel_stays_exactly_constant(random):
    signal = HeldSignal()
    for time in np.arange(0, 1, 0.013):
        signal.add(time, [0.1, random.normal()])
    assert signal.mean(0.2, 0.77)[0] == 0.1


def test_a_wrong_first_message_is_outvoted_but_a_later_one_is_refused():
    pairing = Pairing(LearnerSettings())
    pairing.add_signal(0, 0.0, Reading(("a",), [0.0]))
    for step in range(20):
        try:
            pairing.add_signal(0, step / 10, Reading(("a", "b"), [0.0, 1.0]))
        except BadMessage:
            assert step < 2
        claimed(pairing, pairing.add_state(step / 10, Reading(("s",), [0.0])))
    assert pairing.channels.signals == ("a", "b")
    for _ in range(5):
        with pytest.raises(BadMessage, match="1 values, not 2"):
            pairing.add_signal(0, 3.0, Reading(("a",), [0.0]))


def test_a_pose_gives_body_velocities_and_inputs_that_are_smooth_across_180_degrees():
    pairing, inputs = Pairing(LearnerSettings()), []
    pairing.add_signal(0, 0.0, Reading(("u",), [0.0]))
    for step in range(1, 800):
        time = step / 100
        quaternion = (-1) ** step * np.array(from_euler(0.0, 0.0, wrap(time)))  # q and -q
        reading = body_reading([2 * math.sin(time), -2 * math.cos(time), 1.0, *quaternion], time)
        assert reading.names == POSE
        if (state := pairing.add_state(time, reading)) and (window := pairing.window(state)):
            np.testing.assert_allclose(state.values[6:], [2, 0, 0, 0, 0, 1], atol=1e-3)
            inputs.append(window.x)
    assert pairing.channels.state == BODY and np.abs(np.diff(inputs, axis=0)).max() < 0.03


@pytest.mark.parametrize(("noise", "error"), [(0.0, 0.003), (0.002, 0.012)])
def test_noisy_poses_are_smoothed_and_clean_ones_are_not_delayed(noise, error, random):
    pairing, errors = Pairing(LearnerSettings()), []
    for time in np.arange(1, 400) / 40:
        pose = np.array([0.1 * math.sin(time), 0, 1, 0, 0, 0]) + noise * random.normal(size=6)
        if state := pairing.add_state(time, Reading(POSE, pose.tolist(), time)):
            errors.append(state.values[6] - 0.1 * math.cos(time))
    assert np.std(errors[40:]) < error  # A plain difference of the noisy poses errs by 0.057.


def test_channels_can_be_chosen_and_a_wrong_name_gets_a_hint():
    def channels(**options):
        pairing = Pairing(LearnerSettings(**options))
        pairing.add_signal(0, 0.0, Reading(("u",), [0.0]))
        if len(pairing.signals) > 1:
            pairing.add_signal(1, 0.0, Reading(("battery.voltage",), [12.0]))
        pairing.add_state(0.0, Reading(BODY, [0.0] * 12))
        return pairing.channels

    chosen = channels(inputs=["vx", "yaw"], outputs=["vx"], extra_inputs=["z", "battery:voltage"])
    assert (chosen.inputs, chosen.outputs) == (("vx", "yaw", "u", "z", "battery.voltage"), ("vx",))
    with pytest.raises(ValueError, match="did you mean 'pitch'"):
        channels(inputs=["pich"])
