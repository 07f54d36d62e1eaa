"""Changes reported on the simulated blimp, with all six outputs: in gusts, and after ballast.

python -m benchmarks.learning.changes [--seeds N] [--minutes M]
"""

import argparse
import copy
from dataclasses import replace

import numpy as np

from benchmarks.tables import print_table
from ingp_ros import DynamicsLearner
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sim.blimp import START_HEIGHT, Blimp

DT, BALLAST = 0.25, 0.008


class Flight:
    """A blimp that holds its height, with random commands on top, and a learner that watches."""

    def __init__(self, seed: int) -> None:
        self.blimp = Blimp(seed=seed)
        self.learner = DynamicsLearner(BODY, ["thrust", "tilt", "tail"])
        self._random, self._noise, self._steps = np.random.default_rng(seed), np.zeros(3), 0

    def fly(self, seconds: float, speed: float, excitation: float) -> list[float]:
        """When changes were reported, in seconds from now."""
        reported = []
        for step in range(round(seconds / DT)):
            seen, time = self.blimp.measure(), self._steps * DT
            self._noise = 0.6 * self._noise + 0.8 * self._random.normal(size=3)
            wanted = [
                speed - seen[6],
                1.5 * (START_HEIGHT - seen[2]) - 2 * seen[8],
                speed * np.sin(time / 9) - 2 * seen[11],
            ]
            forward, up, tail = np.add(wanted, excitation * self._noise)
            sign = -1.0 if forward < 0 else 1.0
            tilt = np.arctan2(sign * up, abs(forward)) / (np.pi / 2)
            command = np.clip([sign * np.hypot(forward, up), tilt, tail], -1, 1)
            if self.learner.observe(time, seen, command).change:
                reported.append(step * DT)
            self.blimp.step(command, DT)
            self._steps += 1
        return reported


def run(seed: int, minutes: float) -> tuple[int, float]:
    """The changes reported while cruising, and the seconds to report ballast in hover."""
    cruise = Flight(seed)
    cruise.fly(40, 0.4, 0.2)
    n_false = len(cruise.fly(120, 0.4, 0.01))
    hover = copy.deepcopy(cruise)
    hover.fly(30, 0.0, 0.01)
    hover.blimp.conditions = replace(hover.blimp.conditions, ballast=BALLAST)
    delay = min([*hover.fly(15, 0.0, 0.01), np.inf])
    return n_false + len(cruise.fly(60 * minutes - 120, 0.4, 0.01)), delay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--minutes", type=float, default=20.0)
    arguments = parser.parse_args()
    runs = np.array([run(100 + seed, arguments.minutes) for seed in range(arguments.seeds)])
    hours, delays = arguments.seeds * arguments.minutes / 60, runs[:, 1]
    rows = [
        (f"Changes reported in {hours:g} h of gusts", f"{runs[:, 0].sum():.0f}"),
        (
            f"Seconds to report {1e3 * BALLAST:g} g in hover: median, worst",
            f"{np.median(delays):g}, {delays.max():g}",
        ),
    ]
    print_table(["", "Measured"], rows)


if __name__ == "__main__":
    main()
