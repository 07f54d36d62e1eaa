"""A sampling planner's batch on a flight's model, against scikit-learn, on one thread.

python -m benchmarks.speed.rollouts FLIGHT.npz
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.learning.flights import learner_for
from benchmarks.speed.library import data, times
from benchmarks.speed.rivals import SklearnRefit
from benchmarks.tables import print_table

PLANS, STEPS, ROUNDS, COMPARED = 1000, 30, 9, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flight", type=Path)
    flight = dict(np.load(parser.parse_args().flight))
    learner, commands = learner_for(flight, {}), flight["command"]
    for row in zip(flight["time"], flight["state"], commands, strict=True):
        learner.observe(*row)
    model, state, shape = learner.model, learner.state, (PLANS, STEPS, commands.shape[1])
    plans = np.random.default_rng(0).uniform(commands.min(axis=0), commands.max(axis=0), shape)
    X, Y = data(800 + PLANS, 9, 6)
    rival = SklearnRefit(X[:800], Y[:800])

    # A copy of the model has prepared nothing yet, like the new one that each cycle brings.
    work = {
        "scikit-learn, 800 x 9 x 6": lambda _: [rival.predict(X[800:]) for _ in range(STEPS)],
        "Rollouts": lambda _: replace(model).rollout(state, plans),
        "Rollouts with their std": lambda _: replace(model).rollout(state, plans, True),
    }
    rounds = [[times(each, 1)[0] / 1000 for each in work.values()] for _ in range(ROUNDS)]
    theirs, ours, with_std = medians = np.median(rounds, axis=0)
    print_table(["", "ms"], zip(work, medians.round(), strict=True))

    n = len(model.channels.measured)
    rough, (exact, std) = model.rollout(state, plans), model.rollout(state, plans[:COMPARED], True)
    error = (np.abs(rough[:COMPARED] - exact)[:, 1:, :n] / std[:, 1:, :n]).max()
    rows = [
        ["Speed over scikit-learn's", f"{theirs / ours:.1f}"],
        ["Time with the std, over without", f"{with_std / ours:.2f}"],
        ["Largest rounding error, over the std", f"{error:.1g}"],
    ]
    print_table(["", "Ratio"], rows)


if __name__ == "__main__":
    main()
