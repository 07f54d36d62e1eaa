"""The learned dynamics at one moment, in terms of a robot's states and commands. Immutable."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.compiled.simd import SINGLE_LANES
from ingp_ros.dynamics import motion, propagation
from ingp_ros.dynamics.effects.excitation import Excitation, measure
from ingp_ros.dynamics.effects.gains import Gains, step_gains
from ingp_ros.dynamics.memory.layout import Memory, WholeChannels
from ingp_ros.dynamics.nominal.physics import Nominal, physics_of
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.predictor import batch as batches
from ingp_ros.gp.online.predictor.batch import NO_TABLES, Tables
from ingp_ros.gp.online.predictor.evaluation import Predictor, means, scratch_for
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.decoding import LARGEST_VALUE
from ingp_ros.sampling.geometry import wrap

_MANY = 200  # Plans from which a rollout is worth single precision.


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
    whole = array if array.shape == batch + own else np.broadcast_to(array, batch + own)
    return np.array(whole, order="C").reshape(math.prod(batch), *own)


def _step_major(array: Array) -> Array:
    """(plans, steps, n) as rows, a step at a time."""
    return _flat(array.swapaxes(0, 1), array.shape[1::-1])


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

    @classmethod
    def load(cls, path: str | os.PathLike[str], nominal: Nominal | None = None) -> "DynamicsModel":
        """From a file that the node, `replay` or a `DynamicsLearner` saved."""
        saved = SavedModel.read(path, nominal is not None)
        if nominal is None:
            return cls._from_saved(saved)
        from ingp_ros.dynamics.nominal.model import ResidualModel  # It builds on this class.

        return ResidualModel.of(cls._from_saved(saved), physics_of(nominal, saved.channels))

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        gp, predictor = saved.gp, saved.gp.predictor().widened(saved.widening[1:])
        predictor = replace(predictor, mean=saved.blend.applied_to(predictor.mean))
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

    def _doubt_and_noise(self, points: Array, tables: Tables = NO_TABLES) -> tuple[Array, Array]:
        std, noise = batches.deviations(self.predictor, tables, points)
        variance = std**2 + self.excitation.variance(points)
        return np.sqrt(np.maximum(variance - noise**2, 0.0)), np.minimum(noise, np.sqrt(variance))

    def _step(self, states: Array, commands: Array, slopes: Array, changes: Array) -> Array:
        """The next states, given the learned changes."""
        after = np.empty_like(states)
        motion.advance_all(self._layout, states, commands, slopes, changes, after)
        return after

    def _own_slopes(self, states: Array, commands: Array, changes: Array) -> Array:
        """What `motion.fixed_slopes` leaves out of the first channels' derivatives. They are by the
        measured state, the command and the learned change, joined."""
        columns = len(self.channels.measured) + commands.shape[1] + changes.shape[1]
        own = np.zeros((len(states), motion.POSE * self.channels.is_body, columns))
        if own.size:
            motion.pose_slopes(self._layout, states, changes, np.empty(2 * motion.POSE), own)
        return own

    def _learned_slopes(self, states: Array, commands: Array, jacobians: Array, n: int) -> Array:
        """Of the learned change, by the first n of the state and the command."""
        slopes = np.zeros((*jacobians.shape[:2], n))
        motion.chain(self._layout, states, commands, jacobians, slopes)
        return slopes

    def _learned(self, states: Array, commands: Array) -> tuple[Array, Array]:
        """The learned changes, and their Jacobians by the GP's inputs."""
        jacobians = np.zeros((len(states), *self.memory.shape[::-1]))
        return means(self.predictor.mean, self._points(states, commands), jacobians), jacobians

    def _linearized(self, state: ArrayLike, command: ArrayLike, with_c: bool) -> Any:
        batch, states, commands = self._pair(state, command)
        changes, jacobians = self._learned(states, commands)
        (count, n), m = states.shape, commands.shape[1]
        known, both = len(self.channels.measured), np.empty((count, n, n + m))
        learned = self._learned_slopes(states, commands, jacobians, n + m)
        own = self._own_slopes(states, commands, changes)
        motion.join_slopes(motion.fixed_slopes(self.memory), learned, own, known, both)
        terms = [both[..., :n], both[..., n:]]
        if with_c:
            # The commands' memory is linear, so its rows have no offset.
            moved, offsets = propagation.n_uncertain(self.memory), np.zeros((count, n))
            after = self._unwrapped(states, self._step(states, commands, np.zeros(m), changes))
            linear = both[:, :moved] @ np.hstack([states, commands])[..., None]
            offsets[:, :moved] = after[:, :moved] - linear[..., 0]
            terms.append(offsets)
        if self._is_measured_only(state):
            A, B, *c = (term[:, :known] for term in terms)
            terms = [A[..., :known], B + A[..., known:] @ self.memory.steady, *c]
        return tuple(term.reshape(*batch, *term.shape[1:]) for term in terms)

    def _unwrapped(self, before: Array, after: Array) -> Array:
        if self.channels.is_body:
            after[..., 3:6] = before[..., 3:6] + wrap(after[..., 3:6] - before[..., 3:6])
        return after

    def linearize(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array]:
        """A and B: the derivatives of the next state by the state and by the command."""
        return self._linearized(state, command, with_c=False)

    def advance(self, state: ArrayLike, command: ArrayLike) -> Array:
        """The next state for a solver: a body's angles go on past ±π, unlike a rollout's."""
        batch, states, commands = self._pair(state, command)
        changes = means(self.predictor.mean, self._points(states, commands))
        after = self._step(states, commands, np.zeros(commands.shape[1]), changes)
        n = np.shape(state)[-1]
        return self._unwrapped(states, after)[:, :n].reshape(*batch, n)

    def affine(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array, Array]:
        """A, B and c of next ≈ A · state + B · command + c, for each stage of a plan."""
        return self._linearized(state, command, with_c=True)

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
        """Commands (..., steps, m) -> states (..., steps + 1, n), of which the first is `state`.

        Hundreds of plans are evaluated in single precision, if that is accurate enough.
        """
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
        n, tables = np.shape(state)[-1], self._tables if len(plans) >= _MANY else NO_TABLES
        std = np.zeros((len(plans) * return_std, steps + 1, n))
        for first in range(0, len(plans) if steps else 0, SINGLE_LANES):
            part = slice(first, first + SINGLE_LANES)
            trace = self._new_trace(len(plans[part]), steps, return_std)
            self._roll(tables, plans[part], slopes, states[part], trace)
            if return_std:
                points = trace.points.reshape(-1, self.memory.shape[0])
                doubt, noise = self._doubt_and_noise(points, tables)
                found = self._variances(states[part], plans[part], trace, doubt, noise)[..., :n]
                found *= propagation.widening(steps, self.far_widening)
                np.sqrt(found, out=std[part, :, : found.shape[2]])
        result = states[..., :n].reshape(*batch, steps + 1, n)
        return (result, std.reshape(result.shape)) if return_std else result

    @cached_property
    def _tables(self) -> Tables:
        """Errors pass on through the state alone, so the commands' slopes are not needed."""
        of_state = np.flatnonzero(self._layout.features[:, 0] < len(self.channels.measured))
        return batches.tables_for(self.predictor, int(of_state.max(initial=-1)) + 1)

    def _new_trace(self, count: int, steps: int, is_kept: bool) -> motion.Trace:
        (width, p), lead = self.memory.shape, (steps if is_kept else 1, count)
        uncertain = len(self.memory.sampled.features) + self.memory.n_changes
        jacobians = np.zeros((lead[0], count * is_kept, p, uncertain))
        return motion.Trace(np.empty((*lead, width)), np.empty((*lead, p)), jacobians)

    def _roll(
        self, tables: Tables, plans: Array, slopes: Array, states: Array, trace: motion.Trace
    ) -> None:
        mean = self.predictor.mean
        work = scratch_for(mean), batches.lanes_for(tables)
        motion.roll(self._layout, mean, tables, plans, slopes, states, trace, work)

    def _variances(
        self, states: Array, plans: Array, trace: motion.Trace, doubt: Array, noise: Array
    ) -> Array:
        starts, commands = _step_major(states[:, :-1]), _step_major(plans)
        changes, jacobians = (part.reshape(len(starts), *part.shape[2:]) for part in trace[1:])
        n, known = propagation.n_uncertain(self.memory), len(self.channels.measured)
        own = self._own_slopes(starts, commands, changes)
        parts = (
            self._learned_slopes(starts, commands, jacobians, n),
            np.concatenate([own[..., :known], own[..., -changes.shape[1] :]], axis=2),
            doubt,
            noise,
        )
        shaped = [part.reshape(*trace.points.shape[:2], *part.shape[1:]) for part in parts]
        return propagation.variances(self.memory, propagation.Slopes(*shaped[:2]), *shaped[2:])

    def carried_variance(self, states: Array, plans: Array, errors: Array) -> Array:
        """(plans, steps + 1, n): what errors of one sign, (plans, steps, outputs), add up to."""
        starts, commands, lead = _step_major(states[:, :-1]), _step_major(plans), plans.shape[1::-1]
        parts = self._points(starts, commands), *self._learned(starts, commands)
        trace = motion.Trace(*(part.reshape(*lead, *part.shape[1:]) for part in parts))
        doubt = _step_major(errors)
        return self._variances(states, plans, trace, doubt, np.zeros_like(doubt))


def warm_up() -> None:
    """Compile now, or load from the cache, so that no later call has to."""
    memory = Memory.for_channels(Channels(("s",), ("u",), ("s", "u"), ("s",), ()), 1.0)
    predictor = OnlineInGP(*memory.shape, memory=memory.likes).predictor()
    model = DynamicsModel(predictor, memory, Excitation.none(memory))
    model.rollout([0.0], [[0.0]], return_std=True)
    model.gains([0.0], [0.0])
    model.affine([0.0], [0.0])
    batches.tables_for(predictor, 1)
    nothing = np.zeros((0, 1))
    motion.pose_slopes(model._layout, nothing, nothing, np.zeros(0), np.zeros((0, 0, 0)))
