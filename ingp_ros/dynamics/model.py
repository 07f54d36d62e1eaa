"""The learned dynamics at one moment, in terms of a robot's states and commands. Immutable."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics import motion, propagation
from ingp_ros.dynamics.effects.excitation import Excitation, measure
from ingp_ros.dynamics.effects.gains import Gains, step_gains
from ingp_ros.dynamics.memory.layout import Memory, WholeChannels
from ingp_ros.dynamics.nominal.physics import Nominal, physics_of
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.predictor.evaluation import NO_JACOBIANS, Predictor, means, scratch_for
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.decoding import LARGEST_VALUE
from ingp_ros.sampling.geometry import wrap

_BLOCK = 32  # Plans whose derivatives are held at once.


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
    return array.clip(-LARGEST_VALUE, LARGEST_VALUE)


def _flat(array: Array, batch: tuple[int, ...], axes: int = 1) -> Array:
    own = array.shape[-axes:]
    return np.array(np.broadcast_to(array, batch + own), order="C").reshape(
        np.prod(batch, dtype=int), *own
    )


@dataclass(frozen=True, eq=False)
class DynamicsModel:
    """A state is a vector of `channels.state`, and a command one of `channels.signals`.

    Leading axes are batches, and broadcast. A state may also be `channels.measured` alone, for a
    robot that has been steady under the first command. The results then leave the memory out too.
    """

    predictor: Predictor
    memory: Memory
    excitation: Excitation
    sequence: int = 0  # Rises with each new model from one learner.
    stamp: float = 0.0  # Of the newest state learned.
    n_samples: int = 0
    far_widening: float = 1.0  # On a rollout's variances, from some steps on.
    command_delay: ClassVar[float] = 0.0  # Left for a caller to add: the memory holds the rest.

    @classmethod
    def load(cls, path: str | os.PathLike[str], nominal: Nominal | None = None) -> "DynamicsModel":
        """From a file that the node, `replay` or a `DynamicsLearner` saved."""
        saved = SavedModel.read(path, nominal is not None)
        if nominal is None:
            return cls._from_saved(saved)
        from ingp_ros.dynamics.nominal.model import ResidualModel  # It builds on this class.

        return ResidualModel.of(cls._from_saved(saved), physics_of(nominal, saved.channels))

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> "DynamicsModel":
        gp, predictor = saved.gp, saved.gp.predictor().widened(saved.widening[1:])
        found = measure(saved.memory, gp.samples(), predictor.mean)
        return cls(
            predictor, saved.memory, found, n_samples=gp.n_samples, far_widening=saved.widening[0]
        )

    def __post_init__(self) -> None:
        if self.predictor.shape != self.memory.shape:
            raise ValueError("the model's channels do not match its size")

    @property
    def channels(self) -> WholeChannels:
        return self.memory.channels

    @property
    def dt(self) -> float:
        return self.memory.dt

    @cached_property
    def _layout(self) -> motion.Layout:
        return motion.layout(self.memory)

    def _is_measured_only(self, state: ArrayLike) -> bool:
        return np.shape(state)[-1:] == (len(self.channels.measured),)

    def _pair(self, state: ArrayLike, command: ArrayLike) -> tuple[tuple[int, ...], Array, Array]:
        """The batch's shape, and its whole states and its commands as rows."""
        channels, is_short = self.channels, self._is_measured_only(state)
        states = _vectors(state, channels.measured if is_short else channels.state, "state")
        commands = _vectors(command, channels.signals, "command")
        batch = np.broadcast_shapes(states.shape[:-1], commands.shape[:-1])
        states, commands = _flat(states, batch), _flat(commands, batch)
        if is_short:
            states = np.hstack([states, commands @ self.memory.steady.T])
        return batch, states, commands

    def _points(self, states: Array, commands: Array, slopes: Array | None = None) -> Array:
        points = np.empty((len(states), self.memory.shape[0]))
        slopes = np.zeros_like(commands) if slopes is None else slopes
        motion.fill_points(self._layout, states, commands, slopes, points)
        return points

    def points(self, state: ArrayLike, command: ArrayLike) -> Array:
        """The GP's inputs."""
        batch, states, commands = self._pair(state, command)
        return self._points(states, commands).reshape(*batch, self.memory.shape[0])

    def assess(self, points: Array) -> tuple[Array, Array, Array]:
        """At the GP's inputs: the mean, its standard deviation, and that of the noise alone."""
        mean, std, noise = self.predictor.assess(points)
        return mean, np.sqrt(std**2 + self.excitation.variance(points)), noise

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
        batch, states, commands = self._pair(state, command)
        points, shape = self._points(states, commands), (*batch, len(self.channels.outputs))
        if not return_std:
            return means(self.predictor.mean, points).reshape(shape)
        mean, std, _ = self.assess(points)
        return mean.reshape(shape), std.reshape(shape)

    def doubt(self, state: ArrayLike, command: ArrayLike) -> Array:
        """The part of the predictive standard deviation that more samples would remove."""
        batch, states, commands = self._pair(state, command)
        doubt, _ = self._doubt_and_noise(self._points(states, commands))
        return doubt.reshape(*batch, doubt.shape[1])

    def _doubt_and_noise(self, points: Array) -> tuple[Array, Array]:
        _, std, noise = self.assess(points)
        return np.sqrt(np.maximum(std**2 - noise**2, 0.0)), np.minimum(noise, std)

    def _derivatives(self, states: Array, commands: Array, points: Array) -> list[Array]:
        """Of the next state, by the state, the command and the learned change."""
        n, m, p = states.shape[1], commands.shape[1], len(self.channels.outputs)
        jacobians = np.zeros((len(points), p, points.shape[1]))
        changes = means(self.predictor.mean, points, jacobians)
        out, work = np.zeros((len(points), n, n + 2 * m + p)), np.empty((3, n + 2 * m + p))
        motion.chain(self._layout, states, commands, changes, jacobians, work, out)
        return [out[..., :n], out[..., n : n + m], out[..., n + 2 * m :]]

    def linearize(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array]:
        """A and B: the derivatives of the next state by the state and by the command."""
        batch, states, commands = self._pair(state, command)
        A, B, _ = self._derivatives(states, commands, self._points(states, commands))
        if self._is_measured_only(state):
            n = len(self.channels.measured)
            A, B = A[:, :n, :n], B[:, :n] + A[:, :n, n:] @ self.memory.steady
        return A.reshape(*batch, *A.shape[1:]), B.reshape(*batch, *B.shape[1:])

    def advance(self, state: ArrayLike, command: ArrayLike) -> Array:
        """The next state for a solver: a body's angles go on past ±π, unlike a rollout's."""
        after = self.rollout(state, np.expand_dims(np.atleast_1d(command), -2))
        if self.channels.is_body:
            after[..., 1, 3:6] = after[..., 0, 3:6] + wrap(after[..., 1, 3:6] - after[..., 0, 3:6])
        return after[..., 1, :]

    def affine(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array, Array]:
        """A, B and c of next ≈ A · state + B · command + c, for each stage of a plan."""
        (A, B), after = self.linearize(state, command), self.advance(state, command)
        by_state, by_command = A @ np.expand_dims(state, -1), B @ np.expand_dims(command, -1)
        return A, B, after - (by_state + by_command)[..., 0]

    def gains(self, state: ArrayLike, command: ArrayLike, seconds: float = 1.0) -> Gains:
        """How far each output has moved after `seconds`, per unit of a step from `command`."""
        batch, states, commands = self._pair(state, command)
        if batch:
            raise ValueError("gains takes one state and one command")
        return step_gains(self, states[0], commands[0], seconds)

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
        plans = _vectors(commands, self.channels.signals, "commands", least_axes=2)
        return self.follow(state, plans, np.zeros(plans.shape[-2:]), return_std)

    def follow(self, state: ArrayLike, plans: Array, slopes: Array, return_std: bool) -> Any:
        """A rollout under commands that vary within the steps, by (steps, m) slopes."""
        steps, m = plans.shape[-2:]
        batch, starts, _ = self._pair(state, plans[..., 0, :] if steps else plans.sum(axis=-2))
        if slopes.shape != (steps, m):
            raise ValueError(f"slopes must have shape {steps, m}, not {slopes.shape}")
        plans = _flat(plans, batch, axes=2)
        states = np.empty((len(plans), steps + 1, starts.shape[1]))
        states[:, 0], slopes = starts, np.array(slopes, dtype=float, order="C")
        self._roll(plans, slopes, states)
        n = np.shape(state)[-1]
        result = states[..., :n].reshape(*batch, steps + 1, n)
        if not return_std:
            return result
        return result, self._deviations(states, plans, slopes)[..., :n].reshape(result.shape)

    def _roll(self, plans: Array, slopes: Array, states: Array) -> None:
        mean, (width, p) = self.predictor.mean, self.memory.shape
        work = np.empty((1, width)), np.empty((1, p)), NO_JACOBIANS, scratch_for(mean)
        motion.roll(self._layout, mean, plans, slopes, states, work)

    def _along(self, states: Array, plans: Array, slopes: Array) -> tuple[Array, Array, Array]:
        """The GP's inputs along rollouts, and how errors pass on: by the state and by the change.

        Past commands are certain, so those two leave them out."""
        (count, steps), n = plans.shape[:2], len(self.channels.measured) + self.memory.n_changes
        starts, commands = _flat(states[:, :-1], (count, steps)), _flat(plans, (count, steps))
        points = self._points(starts, commands, _flat(slopes, (count, steps)))
        A, _, G = self._derivatives(starts, commands, points)
        return (
            points,
            A[:, :n, :n].reshape(count, steps, n, n),
            G[:, :n].reshape(count, steps, n, G.shape[2]),
        )

    def carried_error(self, states: Array, plans: Array, errors: Array) -> Array:
        """(plans, steps + 1, n, outputs): what each output's errors, one per step, add up to."""
        return propagation.carry(*self._along(states, plans, np.zeros(plans.shape[1:]))[1:], errors)

    def _deviations(self, states: Array, plans: Array, slopes: Array) -> Array:
        std = np.zeros_like(states)
        for start in range(0, len(plans), _BLOCK):
            part = slice(start, start + _BLOCK)
            points, by_state, by_change = self._along(states[part], plans[part], slopes)
            shape = (*by_change.shape[:2], by_change.shape[3])
            doubt, noise = (each.reshape(shape) for each in self._doubt_and_noise(points))
            std[part, :, : by_state.shape[2]] = propagation.deviations(
                by_state, by_change, doubt, noise, self.far_widening
            )
        return std


def warm_up() -> None:
    """Compile now, or load from the cache, so that no later call has to."""
    memory = Memory.for_channels(Channels(("s",), ("u",), ("s", "u"), ("s",), ()), 1.0)
    predictor = OnlineInGP(*memory.shape, memory=memory.likes).predictor()
    model = DynamicsModel(predictor, memory, Excitation.none(memory))
    model.rollout([0.0], [[0.0]], return_std=True)
    model.gains([0.0], [0.0])
