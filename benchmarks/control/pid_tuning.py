"""Tune the PID rival with an optimiser, on the benchmark's own cost, events and tuning seeds.

python -m benchmarks.control.pid_tuning PERIOD
"""

import argparse
import math

import numba
import numpy as np
from scipy.optimize import minimize

from benchmarks.control.pid import Gains, mix, steer
from benchmarks.control.task import (
    CRUISE_SPEED,
    EVENT_TIME,
    EVENTS,
    SCORED_TIME,
    TUNING_SEEDS,
    VOLUME,
    WAYPOINTS,
)
from ingp_ros.compiled.jit import Array
from ingp_ros.control.paths import reference
from ingp_ros.sim import physics
from ingp_ros.sim.blimp import GUST_TIME, SENSOR_STD, Blimp, Conditions


@numba.njit
def fly(
    gains: Gains,
    frame: physics.Airframe,
    state: Array,
    integrals: Array,
    course: tuple[Array, Array, Array],
    period: float,
) -> float:
    """The RMS tracking error over a course of targets, winds and sensor errors."""
    targets, winds, errors = course
    squares = 0.0
    for k in range(len(targets)):
        squares += np.sum((state[:3] - targets[k, 0]) ** 2)
        command = mix(steer(gains, state[:12] + errors[k], targets[k], integrals, period))
        physics.advance(frame, state, command, winds[k], period, math.ceil(period / 0.0125))
    return math.sqrt(squares / len(targets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("period", type=float, help="time between commands, in s")
    period = parser.parse_args().period
    times, start = np.arange(0, EVENT_TIME + SCORED_TIME, period), Blimp().state
    route = reference.Loop(
        np.reshape(WAYPOINTS, (-1, 3)),
        reference.Start(start[:3]),
        CRUISE_SPEED,
        np.reshape(VOLUME, (2, 3)),
    )
    targets, event = reference.motion(route, times), round(EVENT_TIME / period)
    kept, weather = math.exp(-period / GUST_TIME), []
    for seed in TUNING_SEEDS:
        random = np.random.default_rng(seed)
        gusts = Conditions().gust_std * math.sqrt(1 - kept**2) * random.normal(size=(len(times), 3))
        for k in range(1, len(gusts)):
            gusts[k] += kept * gusts[k - 1]
        weather.append((gusts, SENSOR_STD * random.normal(size=(len(times), 12))))
    calm, frames = Blimp().airframe, {name: Blimp(c).airframe for name, c in EVENTS.items()}

    def errors(gains: Gains) -> Array:
        rows = []
        for gusts, noise in weather:
            state, integrals = start.copy(), np.zeros(4)
            fly(
                gains,
                calm,
                state,
                integrals,
                (targets[:event], gusts[:event], noise[:event]),
                period,
            )
            for name, frame in frames.items():
                course = targets[event:], gusts[event:] + EVENTS[name].wind, noise[event:]
                rows.append(fly(gains, frame, state.copy(), integrals.copy(), course, period))
        return np.reshape(rows, (len(weather), -1)).mean(axis=0)

    # An evolution strategy finds the valley, which is rough where motors saturate; Powell ends it.
    def cost(logs: Array) -> float:
        return float(np.log(np.nan_to_num(errors(Gains(*np.exp(logs))), nan=1e3)).mean())

    random, centre = np.random.default_rng(0), np.log(Gains())
    covariance = 0.4 * np.eye(len(centre))
    for _ in range(50):
        trials = random.multivariate_normal(centre, covariance, 40)
        best = trials[np.argsort([cost(trial) for trial in trials])[:10]]
        covariance = 0.8 * covariance + 0.2 * (best - centre).T @ (best - centre) / len(best)
        centre = best.mean(axis=0)
    found = minimize(cost, centre, method="Powell", options={"maxfev": 500}).x
    gains = Gains(*np.exp(min(found, centre, key=cost)).tolist())
    print("Gains(" + ", ".join(f"{gain:.3g}" for gain in gains) + ")")
    print(dict(zip(EVENTS, errors(gains).round(4).tolist(), strict=True)))


if __name__ == "__main__":
    main()
