"""Forecasts over several steps on recorded flights and plants, against the rivals' scores.

python -m benchmarks.learning.flights FLIGHTS_FOLDER [NAME ...] [--set NAME=VALUE]
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks.tables import print_table
from ingp_ros import DynamicsLearner

FIRST_SCORED, HORIZON = 300, 8  # Steps
RGPSSM = {"actuator": 1.048, "ballbeam": 0.046, "dryer": 0.103}  # Zheng et al., arXiv 2411.14679


class Score(NamedTuple):
    error: float  # Over that of "no change".
    inside_first: float  # The share inside the 95% band, after one step and after the last.
    inside_last: float


def learner_for(data: dict[str, Any], parameters: dict[str, str]) -> DynamicsLearner:
    dt = data["stride"] * (data["time"][1] - data["time"][0])
    return DynamicsLearner(data["state_names"], data["command_names"], dt, **parameters)


def score_flight(data: dict[str, Any], learner: DynamicsLearner) -> Score:
    """At each odd step after the first 300, forecast 8 steps under the recorded commands."""
    times, states, commands, runs = (data[key] for key in ("time", "state", "command", "run"))
    stride, scored = int(data["stride"]), slice(int(data["n_scored"]))
    step, first, results = 0, 0, []
    for row, time in enumerate(times):
        learner.observe(time, states[row], commands[row])
        first = first if runs[row] == runs[first] else row
        if (row - first) % stride:
            continue
        step, end = step + 1, row + HORIZON * stride
        if step > FIRST_SCORED and step % 2 and end < len(runs) and runs[end] == runs[row]:
            mean, std = learner.forecast(times[row : end + 1], commands[row:end], return_std=True)
            truth, ahead = states[row + stride : end + 1 : stride], slice(stride, None, stride)
            results.append((mean[ahead] - truth, states[row] - truth, std[ahead]))
    errors, no_change, std = np.array(results).swapaxes(0, 1)[..., scored]
    ratios = np.sqrt((errors**2).mean(axis=(0, 1)) / (no_change**2).mean(axis=(0, 1)))
    inside = (np.abs(errors) <= 1.96 * std).mean(axis=(0, 2))
    return Score(float(gmean(ratios)), inside[0], inside[-1])


def score_plant(data: dict[str, Any], learner: DynamicsLearner) -> float:
    """Learn the first half. The RMS error of one forecast of the whole second half."""
    times, states, commands = data["time"], data["state"], data["command"]
    half = len(times) // 2
    for row in range(half):
        learner.observe(times[row], states[row], commands[row])
    mean = learner.forecast(times[half - 1 :], commands[half - 1 : -1])
    return float(np.sqrt(((mean[1:] - states[half:]) ** 2).mean()))


def print_flights(scores: dict[str, Score], rivals: dict[str, dict[str, float]]) -> None:
    rows, figures = [], []
    for name, (error, *inside) in scores.items():
        released, best = rivals[name]["released"], min(rivals[name].values())
        figures.append([error, released, best, error / best])
        rows.append([name, *(f"{x:.3f}" for x in figures[-1]), *(f"{x:.1%}" for x in inside)])
    rows.append(["Geometric mean", *(f"{x:.3f}" for x in gmean(figures)), "", ""])
    bands = [f"In 95% band, step {step}" for step in (1, HORIZON)]
    print_table(["Flight", "Score", "Release 0.1", "Best rival", "Over the best", *bands], rows)


def print_plants(errors: dict[str, float]) -> None:
    figures = {name: (error, RGPSSM[name], error / RGPSSM[name]) for name, error in errors.items()}
    figures["Geometric mean"] = gmean(list(figures.values()))
    rows = ([name, *(f"{x:.3f}" for x in row)] for name, row in figures.items())
    print_table(["Plant", "RMS error", "RGPSSM", "Over RGPSSM"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of .npz flights, rivals.json and plants/")
    parser.add_argument("names", nargs="*", help="the flights and plants to run; all by default")
    parser.add_argument("--set", action="append", default=[], help="a learner parameter")
    arguments = parser.parse_args()
    rivals = json.loads((arguments.folder / "rivals.json").read_text())
    known, parameters = [*rivals, *RGPSSM], dict(each.split("=", 1) for each in arguments.set)
    if set(arguments.names) - set(known):
        parser.error(f"the names are {', '.join(known)}")
    flights, plants = {}, {}
    for name in arguments.names or known:
        folder = arguments.folder if name in rivals else arguments.folder / "plants"
        data = dict(np.load(folder / f"{name}.npz"))
        if name in rivals:
            flights[name] = score_flight(data, learner_for(data, parameters))
        else:
            plants[name] = score_plant(data, learner_for(data, parameters))
    if flights:
        print_flights(flights, rivals)
    if plants:
        print_plants(plants)


if __name__ == "__main__":
    main()
