"""The sum of a user's physics and what was learned."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics import motion
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.nominal.physics import Physics
from ingp_ros.gp.online.predictor.batch import Tables
from ingp_ros.sampling.decoding import LARGEST_VALUE
from ingp_ros.sampling.geometry import wrap

_ATTITUDE = slice(3, 6)


@dataclass(frozen=True, eq=False)
class ResidualModel(DynamicsModel):
    """The next state is the physics' own, plus what the learned change adds to a step.

    The memory's past changes are those that the physics left over too.
    """

    physics: Physics = field(kw_only=True)

    @classmethod
    def of(cls, learned: DynamicsModel, physics: Physics) -> Self:
        return cls(*_parts(learned), physics=physics)

    def predict(self, state: ArrayLike, command: ArrayLike, return_std: bool = False) -> Any:
        """The change of `channels.outputs` over dt."""
        _, states, commands = self._pair(state, command)
        own = self.physics.change(states[:, : len(self.channels.measured)], commands)
        own = own[:, [index for index, _ in self.channels.targets]]
        if not return_std:
            mean = super().predict(state, command)
            return mean + own.reshape(mean.shape)
        mean, std = super().predict(state, command, True)
        return mean + own.reshape(mean.shape), std

    def _add_physics(self, states: Array, commands: Array, after: Array) -> None:
        n = len(self.channels.measured)
        measured = after[:, :n]
        measured += self.physics.change(states[:, :n], commands)
        if self.channels.is_body:  # Its coasting is both in the physics and in our own step.
            no_change = np.zeros((len(states), len(self.channels.outputs)))
            coasted = super()._step(states, commands, np.zeros(commands.shape[1]), no_change)
            measured -= coasted[:, :n] - states[:, :n]
            measured[:, _ATTITUDE] = wrap(measured[:, _ATTITUDE])
        # A wild plan may overflow the physics, and must not spoil the others.
        measured[:] = np.fmax(np.fmin(measured, LARGEST_VALUE), -LARGEST_VALUE)

    def _step(self, states: Array, commands: Array, slopes: Array, changes: Array) -> Array:
        after = super()._step(states, commands, slopes, changes)
        self._add_physics(states, commands, after)
        return after

    def _roll(
        self, tables: Tables, plans: Array, slopes: Array, states: Array, trace: motion.Trace
    ) -> None:
        for k in range(plans.shape[1]):
            commands, pair = plans[:, k].copy(), states[:, k : k + 2].copy()
            own = motion.Trace(*(part[k % len(part) :] for part in trace))
            super()._roll(tables, commands[:, None], slopes[k:], pair, own)
            self._add_physics(pair[:, 0].copy(), commands, pair[:, 1])
            states[:, k + 1] = pair[:, 1]

    def _own_slopes(self, states: Array, commands: Array, changes: Array) -> Array:
        n, pose = len(self.channels.measured), super()._own_slopes(states, commands, changes)
        pose[..., :n] -= super()._own_slopes(states, commands, np.zeros_like(changes))[..., :n]
        physics = self.physics.slopes(states[:, :n], commands)
        own = np.zeros((len(states), n, pose.shape[2]))
        own[..., : physics.shape[2]] = np.where(np.isfinite(physics), physics, LARGEST_VALUE)
        own[:, : pose.shape[1]] += pose
        return own


def _parts(model: DynamicsModel) -> list[Any]:
    return [getattr(model, each.name) for each in fields(DynamicsModel)]
