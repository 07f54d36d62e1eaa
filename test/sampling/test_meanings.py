"""Messages that do not mean what they seem to give the right samples, or none."""

import math

import numpy as np
import pytest

from ingp_ros import DynamicsLearner
from ingp_ros.sampling import geometry
from ingp_ros.sampling.decoding import BODY, BadMessage, Reading, finite_reading
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing

EPOCH = 1.7e9


class Feed:
    def __init__(self, **options):
        self.pairing, self.samples, self.refusals = Pairing(LearnerSettings(**options)), [], []

    def command(self, arrival, *values):
        names = tuple(f"u[{index}]" for index in range(len(values)))
        self._try(self.pairing.add_signal, 0, arrival, finite_reading(names, list(values)))

    def state(self, arrival, reading):
        state = self._try(self.pairing.add_state, arrival, reading)
        if state and (sample := self.pairing.window(state)) and self.pairing.claim(sample):
            self.samples.append(sample)

    def _try(self, add, *arguments):
        try:
            return add(*arguments)
        except BadMessage as error:
            self.refusals.append(str(error))


SPEEDS = {
    "0.97": lambda t: 0.97,
    "0.9": lambda t: 0.9,
    "0.37": lambda t: 0.37,
    "0.03": lambda t: 0.03,
    "8": lambda t: 8.0,
    "drifting": lambda t: 2 ** (1.5 * np.sin(t)),
    "switching": lambda t: [1.0, 0.3, 3.0][int(t / 1.7) % 3],
    "hiccups": lambda t: 0.05 if t % 1.3 < 0.02 else 0.8,
}


@pytest.mark.parametrize("jitter", [0.0, 0.002])
@pytest.mark.parametrize("speed", SPEEDS)
def test_commands_are_placed_on_a_simulators_clock(speed, jitter, random):
    """The command is the time, so a sample's mean command shows where it was placed."""
    feed, wall = Feed(), EPOCH
    for time in np.arange(0, 30, 0.01).round(2).tolist():
        wall += 0.01 / SPEEDS[speed](time)
        if round(100 * time) % 2:
            feed.command(wall, time)
        else:
            feed.state(wall + jitter * random.random(), Reading(("s",), [0.0], 5 + time))
    errors = [s.x[1] + 0.01 - (s.start.time + s.end.time - 10) / 2 for s in feed.samples]
    assert len(errors) > 112
    assert np.abs(errors).mean() < 0.002 + jitter * SPEEDS[speed](0) / 2
    assert np.abs(errors).max() < 0.015


def test_states_that_a_network_holds_up_do_not_move_the_commands():
    times = np.arange(0, 20, 0.02).round(2)
    late = np.where(times % 2 > 1.8, np.ceil(times / 2) * 2, np.ceil(times / 0.06 - 1e-6) * 0.06)
    events = [(t + 0.01, t + 0.01, False) for t in times]
    events += zip(np.maximum.accumulate(late), times, [True] * len(times), strict=True)
    feed = Feed()
    for arrival, time, is_state in sorted(events):
        if is_state:
            feed.state(arrival, Reading(("s",), [0.0], 5 + time))
        else:
            feed.command(arrival, time)
    errors = [s.x[1] + 0.01 - (s.start.time + s.end.time - 10) / 2 for s in feed.samples]
    assert len(errors) > 75 and np.abs(errors).max() < 0.01


def commanded(commands, **options):
    """The samples of 20 s of states, under these (time, value) commands."""
    feed, waiting = Feed(**options), list(commands)
    for time in np.arange(1, 21, 0.02).tolist():
        while waiting and waiting[0][0] <= time:
            feed.command(*waiting.pop(0))
        feed.state(time, Reading(("s",), [0.0]))
    return feed.samples


def bursts(period, value):
    return [(t, value(t)) for t in np.arange(0.005, 21, period).tolist() if t % 5 < 3]


@pytest.mark.parametrize("period", [0.01, 0.04, 0.2])
@pytest.mark.parametrize("value", [lambda t: 1.0, lambda t: 2 + math.sin(t)], ids=["same", "new"])
def test_a_stream_of_commands_that_stops_is_unknown(period, value):
    samples = commanded(bursts(period, value))
    assert len(samples) > 38
    assert all(s.start.time % 5 < s.end.time % 5 < 3.01 + period for s in samples)


def test_a_setting_says_that_lapsed_commands_are_zero_or_held():
    commands = bursts(0.04, lambda t: 1.0)
    samples = commanded(commands, lapsed_command="zero", command_timeout=0.5)
    assert len(samples) > 75
    for sample in samples:
        times = np.linspace(sample.start.time, sample.end.time, 200)
        assert sample.x[1] == pytest.approx(np.mean((times - 0.005) % 5 < 3.46), abs=0.1)
    assert [s.x[1] for s in commanded(commands, lapsed_command="held")] == [1.0] * len(samples)
    with pytest.raises(ValueError, match="needs command_timeout"):
        LearnerSettings(lapsed_command="zero")


def test_commands_that_are_sent_on_change_or_end_in_zero_hold(random):
    stick = np.cumsum(random.choice([0.02, 0.04, 0.06, 0.1, 1.5], 80)).tolist()
    for commands in (
        [(0.0, 1.0)],
        [(0.8 * k, 1.0 + k) for k in range(12)],
        [(0.0, 1.0), *((time, 1.0 + time) for time in stick)],
        bursts(0.04, lambda t: float(t % 5 < 2.9)),
    ):
        assert len(commanded(commands)) == len(commanded([(0.0, 0.0)])) > 75


def flight(yaw, seconds=12, rate=50):
    """Rows of time, pose, and the twist in the body frame and in the world frame."""
    position, attitude = np.zeros(3), geometry.from_euler(0.0, 0.0, yaw)
    for step in range(seconds * rate * 4):
        time = step / rate / 4
        ramp = min(1.0, max(0.0, time - 1))
        linear = ramp * np.array([1 + 0.3 * np.sin(time), 0.2 * np.cos(time), 0.1])
        angular = ramp * np.array([0.2 * np.cos(2 * time), 0.2 * np.sin(time), 0.5])
        world = [*geometry.rotate(attitude, linear), *geometry.rotate(attitude, angular)]
        if step % 4 == 0:
            yield time, [*position, *geometry.to_euler(attitude)], [*linear, *angular], world
        position = position + np.array(world[:3]) / rate / 4
        attitude = geometry.compose(attitude, geometry.from_rotation_vector(angular / rate / 4))


TWISTS = {
    "": lambda body, world: body,
    "the twist is never filled": lambda body, world: [0.0] * 6,
    "the angular twist is never filled": lambda body, world: body[:3] + [0.0] * 3,
    "the twist is in the world frame": lambda body, world: world,
    "the linear twist is in the world frame": lambda body, world: world[:3] + body[3:],
    "the angular twist has another unit": lambda body, world: [*body[:3], *np.degrees(body[3:])],
}


@pytest.mark.parametrize("yaw", [0.0, 2.0])
@pytest.mark.parametrize("note", TWISTS)
def test_every_sample_has_the_bodys_twist(note, yaw, random):
    feed, truth = Feed(), {}
    feed.command(0.0, 0.0)
    for time, pose, body, world in flight(yaw):
        truth[time] = body
        noisy = (pose + 1e-4 * random.normal(size=6)).tolist()
        feed.state(time, Reading(BODY, noisy + TWISTS[note](body, world)))
    assert len(feed.samples) > 40
    for state in (state for sample in feed.samples for state in sample[:2]):
        np.testing.assert_allclose(state.values[6:], truth[state.time], atol=0.06)
    assert [each[: len(note)] for each in feed.pairing.notes] == [note] * bool(note)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda time, pose, random: [0.0] * 5 + [2.0],
        lambda time, pose, random: pose + random.normal(size=6) * [0.3, 0.3, 0.3, 0.02, 0.02, 0.1],
        lambda time, pose, random: np.add(pose, [int(time), 0, 0, 0, 0, 0]),
        lambda time, pose, random: np.round(pose, 1),
    ],
    ids=["empty", "noisy", "jumping", "coarse"],
)
def test_a_bad_pose_does_not_overrule_a_good_twist(spoil, random):
    feed = Feed()
    feed.command(0.0, 0.0)
    for time, pose, body, _ in flight(2.0, 30):
        feed.state(time, Reading(BODY, [*spoil(time, pose, random), *body]))
        assert not feed.pairing.notes or time < 1.03
    assert len(feed.samples) > 95


def test_rows_are_checked_as_messages_are():
    learner = DynamicsLearner(BODY, ["u"])
    for time, pose, body, world in flight(2.0, 4):
        learner.observe(time, pose + world, [1.0])
        assert time < 2 or learner.state[6:12] == pytest.approx(body)
    with pytest.raises(ValueError, match="set dt to 1"):
        for time in range(5, 30):
            learner.observe(time, pose + world, [1.0])


def test_a_rows_command_holds_until_the_next_row():
    learner, times = DynamicsLearner(["s"], ["u"]), np.cumsum([0.01] * 40 + [0.25])
    assert [learner.observe(time, [0.0], [1.0]) for time in times][-1].sample.x[:2] == [0.0, 1.0]


def joints(time, **values):
    """Each joint's position, velocity and effort."""
    fields = "position", "velocity", "effort"
    names = tuple(f"{joint}.{field}" for field in fields for joint in values)
    numbers = [each[index] for index in range(3) for each in values.values()]
    return finite_reading(names, numbers, time, tuple(values))


def arm(time, velocity=1.0, effort=0.0):
    return joints(time, a=(math.sin(time), velocity * math.cos(time), effort), b=(time, 1.0, 0.0))


@pytest.mark.parametrize(("every", "arm_from"), [(1, 0), (7, 0), (50, 0), (1, 200)])
def test_joints_of_several_publishers_are_merged(every, arm_from):
    feed = Feed(outputs=["a.position", "finger.position"] * (not arm_from))
    feed.command(0.0, 0.0)
    for step in range(1, 700):
        time = step / 50
        if step % every == 0:
            feed.state(time, joints(time - 0.03, finger=(0.5, 0.0, 0.0)))
        if step > arm_from:
            feed.state(time, arm(time))
    assert feed.pairing.channels.state[:3] == ("a.position", "b.position", "finger.position")
    assert len(feed.samples) > 33 and not feed.refusals
    for sample in feed.samples:
        assert sample.x[:3] == pytest.approx(
            [math.sin(sample.start.time), sample.start.time, 0.5], abs=0.01
        )


def test_a_moving_joint_that_falls_silent_is_not_held():
    feed = Feed()
    feed.command(0.0, 0.0)
    for time in np.arange(1, 9, 0.02).tolist():
        feed.state(time, arm(time))
        if time < 5:
            feed.state(time, joints(time, finger=(time, 1.0, 0.0)))
    assert 4.5 < feed.samples[-1].end.time < 5.6 and "finger" in feed.refusals[0]


def test_a_joints_empty_velocity_is_derived():
    feed = Feed()
    feed.command(0.0, 0.0)
    for time in np.arange(0.02, 8, 0.02).tolist():
        feed.state(time, arm(time, velocity=0.0))
    assert len(feed.samples) > 22 and feed.pairing.notes[0].startswith("a.velocity is never")
    assert all(abs(s.x[2] - math.cos(s.start.time)) < 0.04 for s in feed.samples)


def test_only_channels_in_use_must_be_finite():
    feed = Feed()
    for step in range(1, 400):
        time = step / 50
        feed.command(time, 1.0, math.nan if step < 20 or step == 300 else 2.0, math.nan)
        reading = arm(time, math.nan if step == 200 else 1.0, math.nan if step % 3 else 1.0)
        feed.state(time, reading)
    assert feed.pairing.channels.signals == ("u[0]", "u[1]") and len(feed.samples) > 22
    assert [text.split()[1] for text in feed.refusals] == ["a.velocity", "u[1]"]


@pytest.mark.parametrize("period", [0.3, 0.5, 1.0, 5.0])
def test_states_rarer_than_dt_are_refused_with_a_dt_that_would_do(period):
    def fed(dt):
        feed = Feed(dt=dt)
        for step in range(20):
            feed.command(step * period, 1.0)
            feed.state(step * period, Reading(("s",), [float(step)]))
        return feed

    assert not fed(0.25).samples and fed(0.25).refusals[0].endswith(f"set dt to {period:g}")
    assert len(fed(period).samples) == 19


def turning(angle, rate=lambda t: 0.0, name="heading"):
    feed = Feed(angles=[name])
    try:
        for time in np.arange(0, 20, 0.02).tolist():
            feed.command(time, 1.0)
            feed.state(time, Reading((name, "w"), [angle(time), rate(time)]))
    except ValueError as error:
        feed.refusals.append(str(error))
    return feed


@pytest.mark.parametrize(
    "arguments",
    [
        (lambda t: (359.9 + 20 * t) % 360,),
        (lambda t: 100 + 40 * math.sin(t),),
        (lambda t: 100 + 4 * t, lambda t: math.radians(4)),
        (lambda t: 0.0, lambda t: 0.0, "yaw (deg)"),
    ],
    ids=["wrapping", "quick", "beside its rate", "named"],
)
def test_degrees_are_refused_before_any_sample(arguments):
    feed = turning(*arguments)
    assert "degrees" in feed.refusals[0] and not feed.samples


@pytest.mark.parametrize(
    "angle",
    [lambda t: 3 * t, lambda t: 3 * t % math.tau, lambda t: 9999.0 if 5 < t < 5.1 else t / 9],
    ids=["counted on", "from 0 to 2π", "glitched"],
)
def test_radians_are_not_taken_for_degrees(angle):
    feed = turning(angle, lambda t: 3.0)
    assert not feed.refusals and len(feed.samples) > 74
