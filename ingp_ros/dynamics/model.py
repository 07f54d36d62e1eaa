"""The learned dynamics at one moment, in terms of a robot's states and commands. Immutable."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics import motion
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.gp.online.predictor.evaluation import NO_JACOBIANS, Predictor, means, scratch_for
from ingp_ros.sampling.channels import Channels


def _vectors(values: ArrayLike, names: tuple[str, ...], what: str, least_axes: int = 1) -> Array:
    array = np.asarray(values, dtype=float)
    if array.ndim < least_axes or array.shape[-1] != len(names):
        axes = "steps, " * (least_axes - 1)
        raise ValueError(
            f"{what} must have shape (..., {axes}{len(names)}) for {', '.join(names)}, "
            f"not {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{what} holds a value that is not finite")
    return array


def _flat(array: Array, batch: tuple[int, ...], axes: int = 1) -> Array:
    own = array.shape[-axes:]
    return np.array(np.broadcast_to(array, batch + own), order="C").reshape(
        np.prod(batch, dtype=int), *own
    )


@dataclass(frozen=True, eq=False)
class DynamicsModel:
    """A state is a vector of `channels.state`, and a command one of `channels.signals`.

    Leading axes are batches, and broadcast.
    """

    predictor: Predictor
    channels: Channels
    dt: float
    command_delay: float = 0.0
    sequence: int = 0  # Rises with each new model from one learner.
    stamp: float = 0.0  # Of the newest state learned.
    n_samples: int = 0

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "DynamicsModel":
        """From a file that the node, `replay` or a `DynamicsLearner` saved."""
        saved = SavedModel.read(path)
        gp, settings = saved.gp, saved.settings
        return cls(
            gp.predictor(),
            saved.channels,
            settings.dt,
            settings.command_delay,
            n_samples=gp.n_samples,
        )

    def __post_init__(self) -> None:
        if self.predictor.shape != (len(self.channels.features), len(self.channels.outputs)):
            raise ValueError("the model's channels do not match its size")

    @cached_property
    def _layout(self) -> motion.Layout:
        return motion.layout(self.channels, self.dt)

    def _points(
        self, state: ArrayLike, command: ArrayLike
    ) -> tuple[tuple[int, ...], Array, Array, Array]:
        states = _vectors(state, self.channels.state, "state")
        commands = _vectors(command, self.channels.signals, "command")
        batch = np.broadcast_shapes(states.shape[:-1], commands.shape[:-1])
        states, commands = _flat(states, batch), _flat(commands, batch)
        points = np.empty((len(states), len(self.channels.features)))
        motion.fill_points(self._layout, states, commands, points)
        return batch, states, commands, points

    @overload
    def predict(
        self, state: ArrayLike, command: ArrayLike, return_std: Literal[False] = False
    ) -> Array: ...
    @overload
    def predict(
        self, state: ArrayLike, command: ArrayLike, return_std: Literal[True]
    ) -> tuple[Array, Array]: ...
    def predict(
        self, state: ArrayLike, command: ArrayLike, return_std: bool = False
    ) -> Array | tuple[Array, Array]:
        """The change of `channels.outputs` over dt."""
        batch, _, _, points = self._points(state, command)
        shape = *batch, len(self.channels.outputs)
        if not return_std:
            return means(self.predictor.mean, points).reshape(shape)
        mean, std, _ = self.predictor.assess(points)
        return mean.reshape(shape), std.reshape(shape)

    def doubt(self, state: ArrayLike, command: ArrayLike) -> Array:
        """The part of the predictive standard deviation that more samples would remove."""
        return self._doubt_and_noise(state, command)[0]

    def _doubt_and_noise(self, state: ArrayLike, command: ArrayLike) -> Array:
        batch, _, _, points = self._points(state, command)
        _, std, noise = self.predictor.assess(points)
        parts = np.sqrt(np.maximum(std**2 - noise**2, 0.0)), np.minimum(noise, std)
        return np.reshape(parts, (2, *batch, std.shape[1]))

    def _derivatives(self, state: ArrayLike, command: ArrayLike) -> list[Array]:
        batch, states, commands, points = self._points(state, command)
        n, n_signals, n_outputs = states.shape[1], commands.shape[1], len(self.channels.outputs)
        jacobians = np.zeros((len(points), n_outputs, points.shape[1]))
        changes = means(self.predictor.mean, points, jacobians)
        out = np.empty((len(points), n, n + n_signals + n_outputs))
        motion.chain(self._layout, states, commands, changes, jacobians, np.empty((4, n)), out)
        return np.split(out.reshape(*batch, *out.shape[1:]), [n, n + n_signals], axis=-1)

    def linearize(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array]:
        """A and B: the derivatives of the next state by the state and by the command."""
        by_state, by_command, _ = self._derivatives(state, command)
        return by_state, by_command

    @overload
    def rollout(
        self, state: ArrayLike, commands: ArrayLike, return_std: Literal[False] = False
    ) -> Array: ...
    @overload
    def rollout(
        self, state: ArrayLike, commands: ArrayLike, return_std: Literal[True]
    ) -> tuple[Array, Array]: ...
    def rollout(
        self, state: ArrayLike, commands: ArrayLike, return_std: bool = False
    ) -> Array | tuple[Array, Array]:
        """Commands (..., steps, m) -> states (..., steps + 1, n), of which the first is `state`."""
        start = _vectors(state, self.channels.state, "state")
        plans = _vectors(commands, self.channels.signals, "commands", least_axes=2)
        batch = np.broadcast_shapes(start.shape[:-1], plans.shape[:-2])
        plans, mean = _flat(plans, batch, axes=2), self.predictor.mean
        states = np.empty((len(plans), plans.shape[1] + 1, start.shape[-1]))
        states[:, 0] = _flat(start, batch)
        point, change = np.empty((1, len(self.channels.features))), np.empty((1, len(mean.weights)))
        work = point, change, NO_JACOBIANS, scratch_for(mean)
        if not motion.roll(self._layout, mean, plans, states, work):
            raise ValueError("the rollout diverged")
        shape = *batch, *states.shape[1:]
        if not return_std:
            return states.reshape(shape)
        return states.reshape(shape), self._spread(states, plans).reshape(shape)

    def _spread(self, states: Array, commands: Array) -> Array:
        """To first order. Noise is new at each step, but the model's error repeats."""
        by_state, _, by_change = self._derivatives(states[:, :-1], commands)
        doubt, noise = self._doubt_and_noise(states[:, :-1], commands)
        covariance = np.zeros((len(states), states.shape[2], states.shape[2]))
        bias, variances = np.zeros((len(states), *by_change.shape[2:])), np.zeros_like(states)
        for k in range(commands.shape[1]):
            step, kick = by_state[:, k], by_change[:, k] * noise[:, k, None]
            covariance = step @ covariance @ step.swapaxes(1, 2) + kick @ kick.swapaxes(1, 2)
            bias = step @ bias + by_change[:, k] * doubt[:, k, None]
            variances[:, k + 1] = np.einsum("bii->bi", covariance) + (bias**2).sum(axis=2)
        return np.sqrt(variances)

    def warm_up(self) -> None:
        """Compile now, or load from the cache, so that no later call has to."""
        state = np.zeros(len(self.channels.state))
        commands = np.zeros((1, len(self.channels.signals)))
        self.rollout(state, commands, return_std=True)
