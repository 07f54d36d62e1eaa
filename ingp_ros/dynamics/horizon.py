"""A rollout at the caller's own times, which need not be dt apart."""

import math

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.bounds import UNKNOWN_STD
from ingp_ros.sampling.channels import PLAIN
from ingp_ros.sampling.geometry import wrap

MOST_STEPS = 10_000
_CLEAR = 2.0  # Standard deviations by which a forecast must leave the usual range to be believed.
_RANGE = 3.0  # Scales within which a channel usually stays.
_FAR = 32  # Steps up to which the start says more than the usual value does.
_ROUNDING = 1e-6  # Of a step.


class Horizon:
    """The model's steps that cover `times`, which rise from zero."""

    def __init__(self, model: DynamicsModel, times: Array) -> None:
        self._model, self._times = model, times
        self._n_steps = max(1, math.ceil(times[-1] / model.dt - _ROUNDING))
        if self._n_steps > MOST_STEPS:
            raise ValueError(
                f"times span {self._n_steps} steps of {model.dt:g} s, and the limit is {MOST_STEPS}"
            )
        self.is_far = self._n_steps > _FAR  # Only then does `tempered` change anything.
        self._before = np.minimum(times // model.dt, self._n_steps - 1).astype(int)
        self._share = (times / model.dt - self._before)[:, None]

    def plan(self, commands: Array) -> tuple[Array, Array]:
        """The commands' time-weighted mean in each step, and their slope. The last one holds."""
        if not len(commands):
            return np.zeros((1, commands.shape[1])), np.zeros((1, commands.shape[1]))
        times, edges = self._times, self._model.dt / 2 * np.arange(2 * self._n_steps + 1)
        # Integrating the departure from the first command keeps a constant channel exact.
        departure = commands - commands[0]
        areas = departure * np.diff(times)[:, None]
        piece = np.clip(np.searchsorted(times, edges, "right") - 1, 0, len(commands) - 1)
        integrals = (np.cumsum(areas, axis=0) - areas)[piece]
        integrals += departure[piece] * (edges - times[piece])[:, None]
        halves = np.diff(integrals, axis=0) / np.diff(edges)[:, None]
        return commands[0] + (halves[::2] + halves[1::2]) / 2, halves[1::2] - halves[::2]

    def tempered(self, steps: Array, std: Array) -> tuple[Array, Array]:
        """Where a far forecast is less sure than a channel's whole usual range, and has not clearly
        left that range, the usual value is the better guess. The band still covers both."""
        channels, scaling = self._model.memory.sampled, self._model.predictor.mean
        steps, std = steps.copy(), std.copy()
        shares = np.clip(np.arange(len(steps)) / _FAR - 1, 0.0, 1.0)
        for feature, (index, encoding) in enumerate(channels.features):
            if encoding == PLAIN and index < len(channels.state) and scaling.scale[feature] > 0:
                spread = _RANGE * scaling.scale[feature]
                away = steps[:, index] - scaling.centre[feature]
                unsure = np.maximum(std[:, index], spread)
                belief = 1 + (away / (_CLEAR * unsure)) ** 8
                pull = shares * away * (1 - (spread / unsure) ** 2) / belief
                steps[:, index] -= pull
                std[:, index] = np.hypot(std[:, index], pull)
        return steps, std

    def states(self, steps: Array) -> Array:
        """Between the steps, an angle goes the short way round."""
        channels = self._model.memory.sampled
        steps = steps[:, : len(channels.state)]
        is_angle = np.isin(channels.state, channels.angles)
        start, end = steps[self._before], steps[self._before + 1]
        states = start + self._share * np.where(is_angle, wrap(end - start), end - start)
        crosses = is_angle & (np.abs(end - start) > np.pi) & (self._share > 0)
        return np.where(crosses, wrap(states), states)

    def _bends(self, states: Array) -> Array:
        """By step, how much its change differs from a neighbour's: it is no straight line then."""
        channels = self._model.memory.sampled
        n, outputs = len(channels.state), [index for index, _ in channels.targets]
        changes = np.diff(states[:, :n], axis=0)
        changes = np.where(np.isin(channels.state, channels.angles), wrap(changes), changes)
        changes = np.vstack([changes[0], changes, changes[-1]])
        if self._model.memory.depth:
            changes[0, outputs] = states[0, n : n + len(outputs)]
        bends = np.abs(np.diff(changes, axis=0))
        return np.maximum(bends[:-1], bends[1:])

    def deviations(self, states: Array, steps: Array) -> Array:
        channels = self._model.memory.sampled
        steps = steps[:, : len(channels.state)]
        start, end = steps[self._before] ** 2, steps[self._before + 1] ** 2
        between = self._share * (1 - self._share) * self._bends(states)[self._before]
        std = np.sqrt(np.maximum(start + self._share * (end - start), 0.0) + between**2)
        # A rollout holds still what it neither learns nor integrates, which is only a guess.
        modelled = channels.outputs + (channels.state[:6] if channels.is_body else ())
        std[1:, ~np.isin(channels.state, modelled)] = UNKNOWN_STD
        return std
