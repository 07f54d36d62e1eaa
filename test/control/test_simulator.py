from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks.control.family import told
from ingp_ros.sim.blimp import Blimp, Conditions
from ingp_ros.sim.design import Design
from ingp_ros.sim.pace import Pace


def after(command, seconds, design=None, **conditions):
    blimp = Blimp(Conditions(gust_std=0.0, **conditions), design=design)
    blimp.step(command, seconds)
    return blimp.state


def test_a_trimmed_blimp_stays_put():
    np.testing.assert_array_equal(after([0, 0, 0], 10), Blimp().state)


def test_each_motor_pushes_its_own_way():
    assert (
        after([0.3, 0, 0], 2)[6] > 0.2
        and after([0.3, 1, 0], 2)[8] > 0.1
        and after([0, 0, 1], 2)[11] > 0.2
    )


def test_ballast_accelerates_the_blimp_and_the_air_around_it():
    hull = Blimp().airframe.hull
    added = hull.inertia[2, 2] / hull.air_mass - 1
    assert added == pytest.approx(0.763, abs=0.005)  # Lamb's table, for a fineness of 2.5.
    expected = -0.01 * 9.81 / (hull.air_mass * (1 + added) + 0.01)
    assert after([0, 0, 0], 0.05, ballast=0.01)[8] / 0.05 == pytest.approx(expected, rel=0.01)


def test_it_can_carry_15_grams_even_on_weak_motors():
    assert after([1, 1, 0], 5, ballast=0.015, thrust_scale=0.55)[2] > 2.3


def test_it_drifts_with_the_wind():
    assert np.linalg.norm(after([0, 0, 0], 300, wind=(0.1, 0.2, 0))[6:9]) == pytest.approx(
        0.05**0.5, abs=1e-3
    )


def test_a_seed_gives_one_flight_whatever_the_glitches():
    blimps, glitches = [Blimp(Conditions(glitch_rate=rate), seed=3) for rate in (0.0, 0.2)], 0
    for _ in range(300):
        for blimp in blimps:
            blimp.step([0.2, 0.1, 0.3], 0.025)
        glitches += np.abs(blimps[0].measure() - blimps[1].measure()).max() > 0.1
    np.testing.assert_array_equal(blimps[0].state, blimps[1].state)
    assert 40 < glitches < 80


def test_wiring_shuffles_and_reverses_the_commands():
    rewired = after([0.7, 0.3, -0.5], 2, Design(wiring=(3, 1, -2)))
    np.testing.assert_allclose(rewired[:12], after([0.3, 0.5, 0.7], 2)[:12], atol=1e-12)


def test_a_delayed_command_acts_as_a_later_one():
    blimp = Blimp(Conditions(gust_std=0.0), design=Design(command_delay=0.13))
    for _ in range(10):
        blimp.step([0.5, 0.2, 1], 0.1)
    np.testing.assert_allclose(blimp.state, after([0.5, 0.2, 1], 0.87), atol=1e-3)


def test_a_failed_motor_or_one_that_only_pushes_gives_nothing():
    at_rest = Blimp().state[:12]
    np.testing.assert_array_equal(after([0, 0, 1], 2, failed_motors=[1])[:12], at_rest)
    np.testing.assert_array_equal(after([-1, 0, 0], 2, Design(motor_reverse=[0]))[:12], at_rest)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"motor_thrusts": [1, 1, 1]}, "motor_positions needs 9"),
        ({"motor_lags": [1, 1, 1]}, "motor_lags needs 2"),
        ({"wiring": [1, 2, 2]}, "each of 1 to 3 once"),
        ({"motor_directions": [0] * 6}, "zero length"),
    ],
)
def test_a_design_that_does_not_add_up_is_refused(values, reason):
    with pytest.raises(ValueError, match=reason):
        Design(**values)


@pytest.mark.parametrize("name", ["vectored", "differential", "four_fixed", "push_only"])
def test_a_shipped_blimp_gives_the_controller_its_own_limits(name):
    file = yaml.safe_load((Path(__file__).parents[2] / "config" / f"{name}.yaml").read_text())
    design = Design(**file["/**/blimp_simulator"]["ros__parameters"])
    assert told(design).changed(file["/**/blimp_controller"]["ros__parameters"]) == told(design)
    assert (design == Design()) == (name == "vectored")


def test_a_fast_simulation_waits_for_what_is_late_but_not_for_ever():
    pace = Pace()
    assert not pace.should_wait(0.0, 0.025)
    for time in (0.25, 0.5, 0.75, 1.0, 1.3):  # One late command does not move the beat.
        pace.hear_command(time)
    assert [pace.should_wait(time, 0.025) for time in (1.45, 1.5, 2.5)] == [False, True, False]
    pace.hear_verdict(3.0)
    assert [pace.should_wait(time, 0.025) for time in (3.025, 3.1, 4.0)] == [False, True, False]
