"""The companion controller in closed loop, without ROS."""

import copy

import numpy as np
import pytest

from benchmarks.control.task import EVENTS, VOLUME
from ingp_ros.control import planner
from ingp_ros.control.route import Goal
from ingp_ros.sim.blimp import Blimp, Conditions

flight = pytest.importorskip("benchmarks.control.flight")


def error(run, seconds):
    return np.sqrt((run.errors()[-round(seconds / flight.STEP) :] ** 2).sum(axis=1).mean())


@pytest.fixture(scope="module")
def flown():
    run = flight.Flight(seed=50)
    run.fly(80)
    return run


def test_it_explores_inside_the_volume_and_then_plans(flown):
    positions = np.array(flown.record.positions)
    assert np.all((positions > VOLUME[:3]) & (positions < VOLUME[3:]))
    assert flown.pilot.authority == 1 and error(flown, 30) < 0.05


def test_learning_beats_a_frozen_model_after_ballast(flown):
    errors = []
    for is_learning in (True, False):
        run = copy.deepcopy(flown)
        run.is_learning = is_learning
        run.change(EVENTS["ballast"])
        run.fly(30)
        errors.append(np.abs(run.errors()[-800:, 2]).mean())
    assert errors[0] < 0.3 * errors[1]


def test_it_rides_through_glitches(flown):
    run = copy.deepcopy(flown)
    run.blimp.conditions = Conditions(glitch_rate=0.05)
    run.fly(30)
    assert error(run, 30) < 0.05


@pytest.mark.parametrize("offset", [(2, 0, 0.8), (0, 2, -0.5), (-2, 0.3, 0)])
def test_it_reaches_and_holds_a_goal_in_any_direction(flown, offset):
    run = copy.deepcopy(flown)
    goal = np.array([0, 2.5, 2]) + offset
    run.pilot.route.fly_to(Goal(goal))
    run.fly(60)
    assert np.linalg.norm(np.array(run.record.positions[-400:]) - goal, axis=1).max() < 0.35


def test_the_planner_avoids_commands_that_the_model_is_unsure_of():
    class Unsure(flight.TrueDynamics):
        def doubt(self, state, command):
            return super().doubt(state, command) + 5 * np.maximum(np.abs(command[..., :1]) - 0.3, 0)

    task, largest = (
        planner.Task(np.tile([3.0, 0, 2], (20, 1)), np.zeros(3), np.reshape(VOLUME, (2, 3))),
        [],
    )
    for dynamics in (flight.TrueDynamics(Blimp()), Unsure(Blimp())):
        forces = np.zeros((20, 3))
        for _ in range(15):
            forces = planner.improve(dynamics, Blimp().state[:12], forces, task).forces
        largest.append(forces[:, 0].max())
    assert largest[0] > 0.95 and largest[1] < 0.7


def test_a_goal_near_a_corner_is_reached_from_inside(flown):
    run, goal = copy.deepcopy(flown), np.array([6.6, 7.1, 3.1])
    run.pilot.route.fly_to(Goal(goal))
    run.fly(70)
    positions = np.array(run.record.positions)
    assert np.all(positions < VOLUME[3:]) and np.linalg.norm(positions[-1] - goal) < 0.3
