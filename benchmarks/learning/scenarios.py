"""Learning tasks from our own simulator, in the form of the benchmark streams."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.sim.blimp import Blimp, Conditions

CHANGE_ROW = 320
MOTOR_LAG = 0.08  # s, of the default blimp
CHANNELS = [6, 8, 11]  # vx, vz, wz
type Schedule = Callable[[int], dict[str, object]]


@dataclass
class Stream:
    X: Array
    Y: Array
    truth: Array
    spike: np.ndarray


def _after(**changes: object) -> Schedule:
    return lambda row: changes if row >= CHANGE_ROW else {}


SCHEDULES: dict[str, Schedule] = {
    "steady": lambda row: {},
    "payload": _after(ballast=0.01),
    "small payload": _after(ballast=0.002),
    "weak motor": _after(thrust_scale=0.55),
    "leak": lambda row: {"ballast": 0.012 * row / 800, "thrust_scale": 1 - 0.3 * row / 800},
    "wind comes and goes": lambda row: {"wind": (0.25, 0.1, 0)} if 320 <= row < 560 else {},
    "payload on and off": lambda row: (
        {"ballast": 0.01} if row >= 320 and row // 80 % 2 == 0 else {}
    ),
    "spikes": _after(ballast=0.01),
    "glitch bursts": lambda row: {},
    "change in hover": _after(ballast=0.004),
    "late tail motor": lambda row: {},
    "starts at rest": lambda row: {},
    "hover": lambda row: {},
}


def _command_sizes(name: str, row: int) -> Array:
    if name == "hover":
        return np.full(3, 0.03)
    if (name == "change in hover" and 250 <= row < 450) or (name == "starts at rest" and row < 250):
        return np.zeros(3)
    return np.array([1.0, 1.0, float(name != "late tail motor" or row >= 350)])


def fly(name: str, seed: int, rows: int = 800, dt: float = 0.25) -> Stream:
    """Random commands, held for `dt` each. X is twist, roll, pitch, sin and cos of yaw, command."""
    random, blimp = np.random.default_rng([seed, 1]), Blimp(seed=seed)
    X, Y, truth = [], [], []
    command, before = np.zeros(3), blimp.measure()
    for row in range(rows):
        blimp.conditions = Conditions().changed(SCHEDULES[name](row))
        previous = command
        command = np.clip(0.85 * command + 0.3 * random.normal(size=3), -1, 1)
        command *= _command_sizes(name, row)
        expected = blimp.foresee(blimp.state, command, dt) - blimp.state
        blimp.step(command, dt)
        after = blimp.measure()
        acting = command + (previous - command) * MOTOR_LAG / dt
        X.append([*before[6:], *before[3:5], np.sin(before[5]), np.cos(before[5]), *acting])
        Y.append((after - before)[CHANNELS])
        truth.append(expected[CHANNELS])
        before = after

    spike = np.zeros(rows, bool)
    if name == "spikes":
        spike = random.random(rows) < 0.05
    if name == "glitch bursts":
        for start in range(70, rows, 90):
            spike[start : start + random.integers(3, 9)] = True
    observed = np.array(Y)
    shape = observed[spike].shape
    size = random.uniform(3, 6, shape) * random.choice([-1, 1], shape)
    observed[spike] += size * observed.std(axis=0)
    return Stream(np.array(X), observed, np.array(truth), spike)
