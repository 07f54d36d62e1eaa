"""The sum of a user's physics and what was learned."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.nominal.physics import Physics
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
    def of(cls, learned: DynamicsModel, physics: Physics) -> "ResidualModel":
        return cls(*_parts(learned), physics=physics)

    @cached_property
    def _coasting(self) -> DynamicsModel:
        """A body whose twist does not change. Its motion is in the physics and in our own step."""
        mean = self.predictor.mean
        none = mean._replace(centre=np.zeros_like(mean.centre), scale=np.zeros_like(mean.scale))
        return replace(DynamicsModel(*_parts(self)), predictor=replace(self.predictor, mean=none))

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

    def _roll(self, plans: Array, slopes: Array, states: Array) -> None:
        n = len(self.channels.measured)
        for k in range(plans.shape[1]):
            step, pair = (
                (plans[:, k : k + 1].copy(), slopes[k : k + 1]),
                states[:, k : k + 2].copy(),
            )
            super()._roll(*step, pair)
            states[:, k + 1] = pair[:, 1]
            after = states[:, k + 1, :n]
            after += self.physics.change(pair[:, 0, :n], plans[:, k])
            if self.channels.is_body:
                self._coasting._roll(*step, pair)
                after -= pair[:, 1, :n] - pair[:, 0, :n]
                after[:, _ATTITUDE] = wrap(after[:, _ATTITUDE])
            # A wild plan may overflow the physics, and must not spoil the others.
            after[:] = np.fmax(np.fmin(after, LARGEST_VALUE), -LARGEST_VALUE)

    def _derivatives(self, states: Array, commands: Array, points: Array) -> list[Array]:
        A, B, by_change = super()._derivatives(states, commands, points)
        n = len(self.channels.measured)
        own = self.physics.slopes(states[:, :n], commands)
        own[~np.isfinite(own)] = LARGEST_VALUE
        A[:, :n, :n] += own[..., :n]
        B[:, :n] += own[..., n:]
        if self.channels.is_body:
            coasting = self._coasting._derivatives(states, commands, points)[0]
            A[:, :n, :n] -= coasting[:, :n, :n] - np.eye(n)
        return [A, B, by_change]


def _parts(model: DynamicsModel) -> list[Any]:
    return [getattr(model, each.name) for each in fields(DynamicsModel)]
