"""The companion controller in closed loop, without ROS."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.control import family, task
from benchmarks.control.flight import Flight
from ingp_ros import DynamicsLearner
from ingp_ros.control.paths.route import Goal
from ingp_ros.control.pilot import Activity, CannotFly, Pilot
from ingp_ros.control.senses import Senses
from ingp_ros.sampling.decoding import BODY, Reading
from ingp_ros.sim.blimp import Blimp, Conditions


def unknown_blimp(seed, **options):
    member = family.member(seed)
    return Flight(member.blimp(seed), family.told(member.design), seed, **options)


def distance_after(flight, goal, seconds, heading=None):
    flight.pilot.route.fly_to(Goal(np.array(goal, float), heading=heading))
    flight.fly(seconds)
    assert not flight.record.has_left(flight.pilot.settings.box)
    return np.linalg.norm(flight.blimp.state[:3] - goal)


@pytest.fixture(scope="module")
def flights():
    looping, holding = Flight(Blimp(seed=50), task.SETTINGS, seed=50), unknown_blimp(52)
    looping.fly(90)
    holding.fly(45)
    return looping, holding


@pytest.fixture
def looping(flights):
    """The default blimp, on its loop."""
    return copy.deepcopy(flights[0])


@pytest.fixture
def holding(flights):
    """A blimp with four fixed motors, which holds its place."""
    return copy.deepcopy(flights[1])


@pytest.mark.parametrize("seed", range(60, 65), ids=family.LAYOUTS)
def test_it_teaches_itself_to_fly_each_kind_of_blimp(seed):
    flight = unknown_blimp(seed)
    flight.fly(35)
    assert flight.record.activities[0] is Activity.PROBING
    assert np.abs(flight.record.commands[0]).max() < 0.3 or seed == 60  # A servo may swing.
    assert np.linalg.norm(flight.record.errors(), axis=1).max() < 0.8
    assert distance_after(flight, family.member(seed).goal, 45, heading=1.0) < 0.15
    assert flight.pilot.activity is Activity.FLYING
    while abs(flight.blimp.state[5] - 1.0) > 0.6:  # A tail rotor pushes it aside, so turns slowly.
        assert flight.time < 150
        flight.fly(1)


def test_a_heavy_blimp_holds_its_place_on_a_slow_servo():
    flight = unknown_blimp(85)  # Its thrust points up, and must reverse to lean back.
    flight.fly(70)
    assert flight.record.rms_error(since=45) < 0.1


def test_it_flies_from_poses_alone():
    flight = unknown_blimp(56, poses_only=True)
    flight.fly(45)
    assert distance_after(flight, (2, 1, 2.5), 45) < 0.2


def test_it_catches_a_small_blimp_that_sinks_before_any_model_could():
    flight = unknown_blimp(34)  # 1 m long, and 1.7 g too heavy.
    flight.fly(12)
    assert set(flight.record.activities) == {Activity.PROBING}
    assert flight.record.positions[:, 2].min() > 1.3 and flight.blimp.state[2] > 1.8


def test_with_a_saved_model_it_flies_at_once(holding, tmp_path):
    holding.learner.save(tmp_path / "blimp.npz")
    flight = unknown_blimp(52)
    flight.learner = DynamicsLearner.load(tmp_path / "blimp.npz")
    assert distance_after(flight, (2, 0, 2), 30) < 0.15
    assert (
        Activity.PROBING not in flight.record.activities[8:]
    )  # A Flight sends a model with a sample.


def test_it_goes_on_without_a_motor_that_it_can_spare(holding):
    holding.blimp.conditions = replace(holding.blimp.conditions, failed_motors=[2])
    assert distance_after(holding, (1, 1, 3), 40) < 0.15


def test_it_flies_on_the_last_model_when_the_learner_dies(holding):
    holding.is_learner_alive = False
    assert distance_after(holding, (1.5, 0, 2.5), 35) < 0.3
    assert holding.pilot.activity is Activity.ALONE


def test_with_neither_a_learner_nor_a_model_it_stops():
    flight = unknown_blimp(1)
    flight.fly(3)
    flight.is_learner_alive = False
    with pytest.raises(CannotFly, match="no model"):
        flight.fly(1)


def test_a_learner_of_other_commands_is_refused():
    model = DynamicsLearner(BODY, ["left", "right"]).model
    assert "2 commands" in Pilot(task.SETTINGS).objection(model, is_learning=True)


def test_only_a_state_that_was_checked_is_taken_as_it_is():
    senses = Senses()
    for index, speed in enumerate([0.1, 0.11, 0.12, 5.0]):
        values = [0.003 * index, 0, 2, 0, 0, 0, speed, 0, 0, 0, 0, 0]
        senses.hear(index / 32, Reading(BODY, values, 1 + index / 32))
    assert senses.best(trusted={1, 1 + 1 / 32}).state[[0, 6]].tolist() == [0.003, 0.11]
    assert senses.best(trusted=()).state[[0, 6]] == pytest.approx([0.009, 0.115])


@pytest.mark.parametrize("glitched", [{30}, {29, 30}, {30, 31}])
def test_glitches_stay_out_of_the_past_that_it_plans_from(glitched, random):
    senses, memory = Senses(), DynamicsLearner(BODY, ["thrust"]).model.memory
    senses.remember_for(memory)
    for index in range(41):  # State 30 is one dt before the last.
        values = 0.002 * random.normal(size=12) + np.eye(12)[6] * (index in glitched)
        senses.note(index / 40, np.zeros(1))
        seen = senses.hear(index / 40, Reading(BODY, values.tolist(), 1 + index / 40))
    assert np.abs(senses.with_memory(seen, np.zeros(1))).max() < 0.02


def test_a_young_model_sets_out_slowly_and_smoothly(looping):
    steps = np.linalg.norm(np.diff(looping.record.targets, axis=0), axis=1)
    speeds, times = steps / task.SETTINGS.period, np.array(looping.record.times[1:])
    assert speeds[times < 30].max() < 0.55 * task.CRUISE_SPEED
    assert speeds[times > 65].max() == pytest.approx(task.CRUISE_SPEED, rel=0.1)
    assert np.abs(np.diff(speeds)).max() < 0.05


def test_it_follows_a_loop_through_glitches(looping):
    assert looping.record.rms_error(since=60) < 0.05
    looping.blimp.conditions = Conditions(glitch_rate=0.05)
    looping.fly(30)
    assert looping.record.rms_error(since=90) < 0.05


def test_learning_beats_a_frozen_model_after_ballast(looping):
    frozen = copy.deepcopy(looping)
    frozen.freeze()
    for flight in (looping, frozen):
        flight.blimp.conditions = task.EVENTS["ballast"]
        flight.fly(30)
    errors = [np.abs(each.record.errors(since=100)[:, 2]).mean() for each in (looping, frozen)]
    assert errors[0] < 0.3 * errors[1]


@pytest.mark.parametrize("goal", [(2, 2.5, 2.8), (-2, 2.8, 2), (6.7, 7.2, 3.2)])
def test_it_reaches_a_goal_in_any_direction_and_in_a_corner(looping, goal):
    assert distance_after(looping, goal, 65) < 0.15
