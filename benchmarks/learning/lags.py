"""Forecasts of simulated plants with lags and delays, against a learner that is told both.

python -m benchmarks.learning.lags [--seeds N]
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.stats import gmean

from benchmarks.learning.flights import learner_for, score_flight
from benchmarks.tables import print_table
from ingp_ros.compiled.jit import Array

STRIDE, STEPS = 5, 600
TIMINGS = [(0.0, 0.0), (0.0, 0.4), (0.3, 0.1), (1.0, 0.0), (1.0, 0.4)]  # Lag and delay, in s.


class Plant(NamedTuple):
    dt: float
    rates: Callable[[Array, Array], list[float]]  # Of the state, under the commands as they act.
    n_states: int
    n_measured: int
    noise: float
    quantum: float = 1e-12


def boat(x: Array, u: Array) -> list[float]:
    left, right = u * np.abs(u)
    return [left + right - x[0] * (0.3 + 0.5 * abs(x[0])), right - left - x[1] * (0.6 + abs(x[0]))]


def vectored(x: Array, u: Array) -> list[float]:
    return [u[0] * np.cos(1.5 * u[1]) - 0.4 * x[0], u[0] * np.sin(1.5 * u[1]) - 0.6 * x[1]]


def crane(x: Array, u: Array) -> list[float]:
    """A cart that rolls two ways, under a swinging load that is not measured."""
    return [
        u[0] - 0.5 * x[0] + 2 * x[2],
        u[1] - x[1],
        x[3],
        -9 * np.sin(x[2]) - 0.3 * x[3] - 2 * u[0],
    ]


def wheels(x: Array, u: Array) -> list[float]:
    return [3 * (np.tanh(2 * u[0]) - x[0]), 4 * (u[1] * x[0] - x[1])]


PLANTS = {
    "boat": Plant(0.25, boat, 2, 2, 0.004),
    "vectored thrust": Plant(0.25, vectored, 2, 2, 0.003),
    "crane": Plant(0.2, crane, 4, 2, 0.003),
    "car with encoders": Plant(0.1, wheels, 2, 2, 0.002, quantum=0.02),
}


def record(
    plant: Plant, lag: float, delay: float, seed: int, steps: int = STEPS
) -> tuple[dict[str, Any], Array]:
    """A flight under random commands and gusts, and those commands as they act."""
    random, rows, h = np.random.default_rng(seed), STRIDE * steps, plant.dt / STRIDE
    levels = random.uniform(-1, 1, (rows, 2))
    sent = np.take_along_axis(levels, (random.random((rows, 2)) < h / 0.7).cumsum(axis=0) % rows, 0)
    kept = np.exp(-h / lag) if lag else 0.0
    acting = lfilter([0.0] * round(delay / h) + [1 - kept], [1, -kept], sent, axis=0)
    gusts = lfilter([0.003], [1, -0.98], random.normal(size=(rows, plant.n_states)), axis=0)
    states = np.zeros((rows, plant.n_states))
    for row, (x, u) in enumerate(zip(states[:-1], acting, strict=False)):
        states[row + 1] = x + h * (
            plant.rates(x + h / 2 * np.array(plant.rates(x, u)), u) + gusts[row]
        )
    seen = random.normal(states[:, : plant.n_measured], plant.noise)
    flight = {"time": h * np.arange(rows), "state": plant.quantum * np.round(seen / plant.quantum)}
    flight |= {"command": sent, "run": np.zeros(rows), "stride": STRIDE, "n_scored": 2}
    return flight | {"state_names": ["v", "w"], "command_names": ["a", "b"]}, acting


def compare(plant: Plant, lag: float, delay: float, seed: int) -> Array:
    """Our error over the told learner's; the shares in the band; the lag and the delay found."""
    flight, acting = record(plant, lag, delay, seed)
    learner, told = learner_for(flight, {}), flight | {"command": acting}
    ours, theirs = score_flight(flight, learner), score_flight(told, learner_for(told, {}))
    memory = learner.model.memory
    return np.array([ours.error / theirs.error, *ours[1:], memory.lags[0], memory.delays[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds, rows = range(100, 100 + parser.parse_args().seeds), []
    for name, plant in PLANTS.items():
        runs = np.array([[compare(plant, *timing, seed) for seed in seeds] for timing in TIMINGS])
        bands = [f"{share:.1%}" for share in runs[..., 1:3].mean(axis=(0, 1))]
        rows.append([name, *(f"{ratio:.2f}" for ratio in gmean(runs[..., 0], axis=1)), *bands])
    timings = [f"Lag {lag:g} s, delay {delay:g} s" for lag, delay in TIMINGS]
    print_table(["Plant", *timings, "In 95% band, step 1", "Step 8"], rows)


if __name__ == "__main__":
    main()
