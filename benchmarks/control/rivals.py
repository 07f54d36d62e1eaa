"""Models that the planner flies on in place of the one that is being learned."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from ingp_ros.compiled.jit import Array, jit
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.decoding import BODY, TWIST
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.pairing import Sample
from ingp_ros.sim import physics
from ingp_ros.sim.blimp import Blimp

_SUBSTEP = 0.025  # s


class DisturbanceObserver:
    """Adds the low-passed error of a frozen model's last steps to all of its predictions."""

    def __init__(self, time_constant: float) -> None:
        self._time_constant, self._offsets = time_constant, np.zeros(len(TWIST))

    def corrected(self, model: DynamicsModel, sample: Sample) -> DynamicsModel:
        error = sample.y - model.predictor.assess(model.memory.acting(sample.x)[None])[0][0]
        self._offsets -= math.expm1(-model.dt / self._time_constant) * (error - self._offsets)
        centre = model.predictor.mean.centre.copy()
        centre[-len(TWIST) :] += self._offsets
        mean = model.predictor.mean._replace(centre=centre)
        return replace(model, predictor=replace(model.predictor, mean=mean))


@jit
def _roll(
    frame: physics.Airframe, wind: Array, dt: float, delay: float, commands: Array, states: Array
) -> None:
    """A state is the simulator's, and then the command that is still under way."""
    m = commands.shape[2]
    for b in range(len(states)):
        for k in range(commands.shape[1]):
            own, under_way = states[b, k + 1, :-m], states[b, k, -m:]
            for i in range(len(own)):
                own[i] = states[b, k, i]
            for i in range(m):
                states[b, k + 1, len(own) + i] = commands[b, k, i]
            if delay > 0:
                physics.advance(frame, own, under_way, wind, delay, math.ceil(delay / _SUBSTEP))
            rest = dt - delay
            physics.advance(frame, own, commands[b, k], wind, rest, math.ceil(rest / _SUBSTEP))


class TrueDynamics:
    """The simulator itself. It knows the blimp and the event, but not the gusts."""

    n_samples = 10_000

    def __init__(self, blimp: Blimp, dt: float, latency: float) -> None:
        self._blimp, self.dt, self._delay = blimp, dt, blimp.design.command_delay + latency
        signals = tuple(map(str, range(blimp.design.n_commands)))
        self.channels = Channels(BODY, signals, TWIST, TWIST, ())
        # It needs none, as it reads the motors' own state.
        self.memory = replace(Memory.for_channels(self.channels, dt), depth=0)

    def gains(self, state: Array, command: Array, seconds: float) -> SimpleNamespace:
        return SimpleNamespace(std=np.zeros((len(TWIST), len(command))), unknown=())

    def rollout(self, state: Array, commands: Array) -> Array:
        if state.shape[-1] == len(BODY):
            state = np.concatenate([state, self._blimp.state[12:], self._blimp.last_command])
        batch = np.broadcast_shapes(state.shape[:-1], commands.shape[:-2])
        steps, m = commands.shape[-2:]
        states = np.zeros((*batch, steps + 1, state.shape[-1]))
        states[..., 0, :] = state
        flat = np.array(np.broadcast_to(commands, (*batch, steps, m))).reshape(-1, steps, m)
        frame, wind = self._blimp.airframe, np.array(self._blimp.conditions.wind)
        _roll(frame, wind, self.dt, self._delay, flat, states.reshape(len(flat), steps + 1, -1))
        return states

    def linearize(self, state: Array, command: Array) -> tuple[Array, Array]:
        n, both = state.shape[-1], np.hstack([state, command])
        # Nudged towards the side on which a motor works, and away from full scale.
        sides = np.where(np.abs(both) > 0.5, -np.sign(both), np.sign(both))
        working = np.tile(self._blimp.airframe.motors.signs, 3)
        sides[:, 12:] = np.where(np.abs(both[:, 12:]) < 1e-5, working, sides[:, 12:])
        nudges = 1e-6 * np.where(sides, sides, 1.0)
        nudged = both[:, None] + np.eye(both.shape[1] + 1, both.shape[1]) * nudges[:, None]
        after = self.rollout(nudged[..., :n], nudged[..., None, n:])[:, :, 1]
        slopes = wrap(after[:, :-1] - after[:, -1:]).swapaxes(1, 2) / nudges[:, None]
        return slopes[..., :n], slopes[..., n:]
