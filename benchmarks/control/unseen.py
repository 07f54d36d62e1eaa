"""The controller on random blimps that it has never seen, with one set of defaults.

python -m benchmarks.control.unseen [--members N] [--tuning] [--poses] [--processes N]
"""

import argparse
import copy
import math
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from typing import NamedTuple

import numpy as np

from benchmarks.control import family
from benchmarks.control.flight import Flight, Record
from benchmarks.tables import print_table
from ingp_ros.control.paths.route import Goal
from ingp_ros.control.pilot import Activity

_HOLDING = 0.3  # m
_LEARNING_TIME, _GOAL_TIME, _JOINING_TIME, _TRACKING_TIME, _FAILURE_TIME = 70, 60, 20, 50, 30  # s
_LOOP = (2.5, 0, 2.4, 0, 2.5, 2, -2.5, 0, 1.6, 0, -2.5, 2)
_LOOP_SPEED = 0.3  # m/s


class Result(NamedTuple):
    has_left: bool
    holding_time: float  # From when on it is within 0.3 m of its start, and flies on the model.
    goal_distance: float
    heading_error: float
    tracking_error: float
    true_tracking_error: float
    recovery_time: float  # NaN without a spare motor.
    failure_error: float  # The largest.
    cycle_seconds: list[float]


def _settling_time(record: Record, since: float) -> float:
    """Infinite if it has not settled by the end."""
    times = np.array(record.times)
    is_off = np.linalg.norm(record.errors(), axis=1) > _HOLDING
    is_off |= [activity is Activity.PROBING for activity in record.activities]
    last = times[is_off].max(initial=-math.inf)
    return math.inf if last == times[-1] else float(times[times > max(last, since)][0] - since)


def _track(start: Flight, knows_truth: bool) -> Record:
    flight = copy.deepcopy(start)
    if knows_truth:
        flight.know_the_truth()
    flight.pilot.configure(
        replace(flight.pilot.settings, waypoints=_LOOP, cruise_speed=_LOOP_SPEED)
    )
    flight.fly(_JOINING_TIME)
    flight.keep_score_by_the_present_path()
    flight.fly(_TRACKING_TIME)
    return flight.record


def fly(seed: int, poses_only: bool = False) -> Result:
    member = family.member(seed)
    settings = family.told(member.design)
    flight = Flight(member.blimp(seed), settings, seed, poses_only)
    flight.fly(1)
    flight.keep_score_by_the_present_path()
    flight.fly(_LEARNING_TIME - 1)
    holding_time = _settling_time(flight.record, 0.0)
    flight.pilot.route.fly_to(Goal(np.array(member.goal), heading=0.0))
    flight.fly(_GOAL_TIME)
    arrival, arrived_at = flight.blimp.state.copy(), flight.time
    learned, true = _track(flight, knows_truth=False), _track(flight, knows_truth=True)
    recovery_time = failure_error = math.nan
    if member.spare_motor is not None:
        flight.keep_score_by_the_present_path()
        flight.blimp.conditions = replace(
            flight.blimp.conditions, failed_motors=[member.spare_motor]
        )
        flight.fly(_FAILURE_TIME)
        errors = np.linalg.norm(flight.record.errors(arrived_at), axis=1)
        recovery_time = settings.period * (1 + np.flatnonzero(errors > _HOLDING).max(initial=-1))
        recovery_time = math.inf if errors[-1] > _HOLDING else recovery_time
        failure_error = errors.max()
    return Result(
        has_left=learned.has_left(settings.box) or flight.record.has_left(settings.box),
        holding_time=holding_time,
        goal_distance=math.dist(arrival[:3], member.goal),
        heading_error=abs(arrival[5]),
        tracking_error=learned.rms_error(arrived_at + _JOINING_TIME),
        true_tracking_error=true.rms_error(arrived_at + _JOINING_TIME),
        recovery_time=recovery_time,
        failure_error=failure_error,
        cycle_seconds=learned.cycle_seconds if member.design.n_commands == 6 else [],
    )


def _summarize(results: list[Result]) -> None:
    columns = Result(*zip(*results, strict=True))
    figures = {
        "Holding its place on the model, s": columns.holding_time,
        "Distance from the goal, m": columns.goal_distance,
        "Heading error there, rad": columns.heading_error,
        "Tracking error, m": columns.tracking_error,
        "The same, over that on the true dynamics": np.divide(
            columns.tracking_error, columns.true_tracking_error
        ),
        "Back within 0.3 m after a motor fails, s": columns.recovery_time,
        "Largest error after that failure, m": columns.failure_error,
    }
    rows = [
        [name, *(f"{q:.3g}" for q in np.nanquantile(values, [0.5, 0.9, 1], method="higher"))]
        for name, values in figures.items()
    ]
    print_table([f"{len(results)} blimps", "Median", "90%", "Worst"], rows)
    print(f"Blimps that left the room: {sum(columns.has_left)}")
    if cycles := [seconds for each in columns.cycle_seconds for seconds in each]:
        median, p99 = 1e3 * np.quantile(cycles, [0.5, 0.99])
        print(f"CPU time of a cycle with six motors: median {median:.1f} ms, p99 {p99:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=len(family.TEST_MEMBERS))
    parser.add_argument("--tuning", action="store_true", help="fly members that may be tuned on")
    parser.add_argument("--poses", action="store_true", help="measure poses alone")
    parser.add_argument("--processes", type=int, help="one per core by default")
    arguments = parser.parse_args()
    seeds = (family.TUNING_MEMBERS if arguments.tuning else family.TEST_MEMBERS)[
        : arguments.members
    ]
    results = []
    print("member, layout,", ", ".join(Result._fields[:-1]))
    with Pool(arguments.processes) as pool:
        flown = pool.imap(partial(fly, poses_only=arguments.poses), seeds)
        for seed, result in zip(seeds, flown, strict=True):
            figures = "".join(f"{figure:9.3f}" for figure in result[:-1])
            print(f"{seed:4} {family.member(seed).layout:12}{figures}", flush=True)
            results.append(result)
    _summarize(results)


if __name__ == "__main__":
    main()
