"""One MPC on RotorPy's quadrotor: on its physics, with a disturbance observer, and learning."""

import argparse
import time
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.tables import print_table
from examples.quadrotor_mpc import COMMAND, DT, STATE, Mpc, fly, learning, physics
from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.nominal.physics import SymbolicPhysics
from ingp_ros.sampling.channels import Channels

SECONDS, SETTLING, FIRST_SEED = 40.0, 2.0, 100
COLUMNS = ["RMS before, mm", "RMS after, mm", "From 2 s after, mm", "Peak after, mm", "Solve, ms"]
RATIOS = [  # The rival's row and the column.
    ("RMS after, to the observer's", 1, 1),
    ("Peak, to the physics'", 0, 3),
    ("RMS before, to the physics'", 0, 0),
    ("Solve, to the physics'", 0, 4),
]
OBSERVER = (0.6, 0.0, False)  # Higher gains win short flights, but oscillate or crash in these.


class TimedMpc(Mpc):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def solve(self, affine: Callable, state: Array, goals: Array) -> Array:
        began = time.thread_time()
        command = super().solve(affine, state, goals)
        self.times.append(time.thread_time() - began)
        return command


class Rival:
    """The physics, plus low-passed errors of its velocities and rates. Gains of zero leave it bare.

    The errors of the velocities are held in the body's frame or in the world's.
    """

    def __init__(
        self, mpc: Mpc, force: float = 0, torque: float = 0, in_world: bool = False
    ) -> None:
        self._mpc, self._gains, self._in_world = mpc, np.repeat([force, torque], 3), in_world
        self._physics = SymbolicPhysics(physics(), Channels((*STATE,), (*COMMAND,), (), (), ()))
        self._estimate, self._expected = np.zeros(6), np.zeros(0)

    def __call__(self, _: float, state: Array, goals: Array) -> Array:
        if len(self._expected):
            error = (state - self._expected)[6:]
            if self._in_world:
                error[:3] = Rotation.from_euler("xyz", state[3:6]).apply(error[:3])
            self._estimate += self._gains * (error - self._estimate)
        command = self._mpc.solve(self._affine, state, goals)
        self._expected = state + self._physics.change(state[None], command[None])[0]
        return command

    def _affine(self, states: Array, plan: Array) -> tuple[Array, Array, Array]:
        slopes = self._physics.slopes(states, plan)
        c = (
            self._physics.change(states, plan)
            - (slopes @ np.hstack([states, plan])[..., None])[..., 0]
        )
        if self._gains.any():
            attitudes = Rotation.from_euler("xyz", states[:, 3:6])
            (push, spin) = self._estimate.reshape(2, 3)
            c[:, :3] += DT / 2 * (push if self._in_world else attitudes.apply(push))
            c[:, 3:6] += DT / 2 * spin
            c[:, 6:9] += attitudes.inv().apply(push) if self._in_world else push
            c[:, 9:] += spin
        return slopes[..., :12] + np.eye(12), slopes[..., 12:], c


def score(controller: Callable, seed: int, lag: float) -> Array:
    """The figures of COLUMNS. They are infinite for a flight on which the QP fails."""
    mpc = TimedMpc()
    try:
        errors = 1000 * np.array(list(fly(controller(mpc), SECONDS, seed, lag)))
    except RuntimeError:
        return np.full(len(COLUMNS), np.inf)
    before, after = np.array_split(errors, 2)
    rms = [np.sqrt(np.mean(part**2)) for part in (before, after, after[round(SETTLING / DT) :])]
    return np.array([*rms, after.max(), 1000 * np.median(mpc.times)])


def tune(seeds: range, lag: float) -> None:
    """On the very flights that are scored, which favours the observer."""
    rows = []
    for gains in product((0.4, 0.6, 0.8, 1.0), (0.0, 0.05), (False, True)):
        runs = [score(observer(gains), seed, lag) for seed in seeds]
        rows.append([*gains, round(np.mean(runs, axis=0)[1], 1)])
    print_table(["Force gain", "Torque gain", "World frame", COLUMNS[1]], rows)


def observer(gains: tuple[float, float, bool]) -> Callable:
    return lambda mpc: Rival(mpc, *gains)


def compare(seeds: range, lag: float) -> None:
    controllers = {
        "Physics alone": Rival,
        "Disturbance observer": observer(OBSERVER),
        "Learning, `trusting_model`": learning,
        "Learning, `model`": lambda mpc: learning(mpc, trusts_outliers=False),
    }
    runs = np.array([[score(each, seed, lag) for each in controllers.values()] for seed in seeds])
    means = runs.mean(axis=0)
    rows = [[name, *row.round(1)] for name, row in zip(controllers, means, strict=True)]
    print_table(["", *COLUMNS], rows)
    rows = []
    for (name, rival, column), ours in product(RATIOS, (2, 3)):
        ratio = means[ours, column] / means[rival, column]
        worst = (runs[:, ours, column] / runs[:, rival, column]).max()
        figures = f"{ratio:.2f}", f"{worst:.2f}"
        rows.append([name, list(controllers)[ours], *figures])
    print_table(["Ratio", "Of", "Means", "Worst seed"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--lag", type=float, default=0.06, help="of the motors, in s")
    parser.add_argument("--tune", action="store_true", help="search the observer's gains")
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    (tune if options.tune else compare)(seeds, options.lag)


if __name__ == "__main__":
    main()
