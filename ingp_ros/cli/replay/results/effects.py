"""What the final model says of the commands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ingp_ros.cli.replay.scoring.forecasts import Forecast
from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.effects.span import reported_seconds
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.bounds import UNKNOWN_STD


def timing(memory: Memory) -> tuple[dict[str, float], dict[str, float]]:
    """The delays and the lags, by command. A lag too short to tell from a delay counts as one."""
    delays, lags = {}, {}
    for name, delay, lag in zip(memory.commands, memory.delays, memory.lags, strict=True):
        delays[name], lags[name] = (delay + lag, 0.0) if lag < memory.cell / 2 else (delay, lag)
    return delays, lags


class Effects(NamedTuple):
    seconds: float
    outputs: tuple[str, ...]
    commands: tuple[str, ...]  # Those among the inputs.
    mean: Array  # (outputs, commands)
    std: Array
    unknown: tuple[str, ...]
    constant: tuple[str, ...]  # Those of the unknown ones that never varied.


def _typical(learner: DynamicsLearner, forecasts: Sequence[Forecast]) -> tuple[Array, Array]:
    """The recorded state and command that lie nearest the middle: a log may end anywhere."""
    model = learner.model
    fitting = [each for each in forecasts if each.memory.sampled == model.memory.sampled]
    if not fitting:
        return learner.state, learner.last_command
    states, commands = np.array([f.start for f in fitting]), np.array([f.plan[0] for f in fitting])
    points = model.points(states, commands)
    distances = np.abs(points - np.median(points, axis=0)) / (points.std(axis=0) + 1e-12)
    middle = distances[:, : len(model.memory.sampled.features)].sum(axis=1).argmin()
    return states[middle], commands[middle]


def measure(learner: DynamicsLearner, forecasts: Sequence[Forecast]) -> Effects:
    model = learner.model
    channels, seconds = model.channels, reported_seconds(model.dt)
    gains = model.gains(*_typical(learner, forecasts), seconds)
    used = [index for index, name in enumerate(channels.signals) if name in channels.inputs]
    commands = tuple(channels.signals[index] for index in used)
    mean, std = gains.mean[:, used], gains.std[:, used]
    is_constant = np.isclose(std, UNKNOWN_STD).all(axis=0)
    constant = tuple(np.compress(is_constant, commands).tolist())
    return Effects(seconds, channels.outputs, commands, mean, std, gains.unknown, constant)
