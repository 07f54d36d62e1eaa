import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingp_ros.control.options import ControlSettings
from ingp_ros.control.paths import reference
from ingp_ros.control.paths.route import Goal, Route

ROOM = ControlSettings(volume=(-5, -5, 0, 5, 5, 4))
START, GOAL = np.array([0.0, 0, 2]), np.array([3.0, 1, 2.5])


def path(route, seconds, goals=lambda time: None):
    """Where a perfect blimp flies. `goals` gives the goal that is sent each second, if any."""
    positions = [START]
    for time in range(seconds):
        if (goal := goals(time)) is not None:
            route.fly_to(Goal(goal))
        route.follow(time, np.append(positions[-1], np.zeros(3)))
        positions.append(route.positions(np.array([time + 1.0]))[0])
    return np.array(positions)


def test_without_waypoints_it_holds_its_place():
    assert np.all(path(Route(ROOM), 20) == START)


def test_a_repeated_goal_is_reached_as_when_sent_once():
    once = path(Route(ROOM), 25, lambda time: None if time else GOAL)
    np.testing.assert_array_equal(path(Route(ROOM), 25, lambda _: GOAL.copy()), once)
    np.testing.assert_allclose(once[-1], GOAL)


def test_a_goal_that_jitters_is_reached_too(random):
    flown = path(Route(ROOM), 30, lambda _: GOAL + 0.005 * random.normal(size=3))
    assert np.linalg.norm(flown[-1] - GOAL) < 0.05


def test_a_goal_in_another_frame_is_refused_whenever_it_comes():
    route = Route(ROOM)
    route.fly_to(Goal(GOAL, "map"))
    assert "frame map" in route.set_frame("odom")
    with pytest.raises(ValueError, match="frame map"):
        route.fly_to(Goal(GOAL, "map"))
    assert np.all(path(route, 20) == START)


def test_a_goal_does_not_outlive_its_volume():
    route = Route(ROOM)
    route.fly_to(Goal(GOAL))
    assert "dropped" in route.configure(ROOM.changed({"volume": (-2, -2, 0, 2, 2, 4)}))
    assert np.all(path(route, 20) == START)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(-4, 4)] * 2, st.integers(1, 3)), min_size=1, max_size=6))
def test_a_loop_passes_its_waypoints_and_stays_clear_of_the_walls(points):
    route = Route(ROOM.changed({"waypoints": np.ravel(points)}))
    route.follow(0.0, np.append(START, np.zeros(3)))
    positions, velocities, _ = reference.motion(route, np.arange(60, 400, 0.1)).swapaxes(0, 1)
    assert np.all((positions > ROOM.box[0] + 0.7) & (positions < ROOM.box[1] - 0.7))
    assert np.linalg.norm(positions - np.array(points)[:, None], axis=2).min(axis=1).max() < 0.05
    assert np.linalg.norm(velocities, axis=1).max() < 1.15 * ROOM.cruise_speed
