"""Forecasts under the recorded commands, each by the model as it was at its start."""

from dataclasses import dataclass, field

import numpy as np

from ingp_ros.cli.replay.scoring.linear import LinearModels
from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.pairing import Pairing, State

STEPS = 8
STRETCH = 12 * STEPS  # Samples. A long log keeps whole stretches, so that one can be drawn.
_MOST = 800
_ROUNDING = 1e-4  # Of a step.


@dataclass
class Forecast:
    """Tracks are (steps + 1, measured channels)."""

    number: int  # Of the samples learned before it.
    time: float
    memory: Memory
    start: Array  # The whole state.
    plan: Array
    slopes: Array
    recorded: Array
    mean: Array
    std: Array
    linear_errors: Array | None = None  # (models, steps, outputs)

    def outputs(self, track: Array) -> Array:
        """The output channels of one or more tracks, with their angles unwrapped."""
        indices, is_angle = map(list, zip(*self.memory.sampled.targets, strict=True))
        own = track[..., indices]
        own[..., is_angle] = np.unwrap(own[..., is_angle], axis=-2)
        return own

    def errors(self, track: Array) -> Array:
        """(..., steps, outputs)"""
        indices, is_angle = map(list, zip(*self.memory.sampled.targets, strict=True))
        errors = track[..., 1:, indices] - self.recorded[1:, indices]
        return np.where(is_angle, wrap(errors), errors)

    @property
    def output_std(self) -> Array:
        return self.std[:, [index for index, _ in self.memory.sampled.targets]]

    def add_rivals(self, linear: LinearModels) -> None:
        tracks = linear.follow(self.memory, self.start, self.plan, self.slopes)
        self.linear_errors = self.errors(tracks).astype(np.float32)


@dataclass
class _Open:
    """One whose steps are still being recorded."""

    number: int
    time: float
    model: DynamicsModel
    start: Array
    began: float  # On the states' clock.
    recorded: list[list[float]]
    commands: list[tuple[list[float], list[float]]] = field(default_factory=list)

    def record(self, pairing: Pairing, before: State, state: State) -> bool:
        """Add the steps that end between two states. False if a command is not known."""
        dt, channels = self.model.dt, self.model.memory.sampled
        while len(self.commands) < STEPS:
            end = self.began + dt * len(self.recorded)
            if end > state.time + _ROUNDING * dt:
                break
            end = min(end, state.time)
            signals = pairing.signals_over(max(self.began, end - dt), end)
            if signals is None or pairing.channels != channels:
                return False
            share = (end - before.time) / (state.time - before.time)
            self.recorded.append(channels.between(before.values, state.values, share))
            self.commands.append(signals)
        return True

    def close(self) -> Forecast:
        plan, slopes = (np.array(part) for part in zip(*self.commands, strict=True))
        n, model = len(self.recorded[0]), self.model
        mean, std = (part[:, :n].copy() for part in model.follow(self.start, plan, slopes, True))
        recorded = np.array(self.recorded)
        return Forecast(
            self.number, self.time, model.memory, self.start, plan, slopes, recorded, mean, std
        )


class Forecasts:
    """One from every sample at first, and ever fewer, spread evenly, as the log grows."""

    def __init__(self) -> None:
        self.kept: list[Forecast] = []
        self._open: list[_Open] = []
        self._last: State | None = None
        self._stride = 1

    def follow(self, pairing: Pairing, state: State, is_unbroken: bool) -> None:
        """Take each state. `is_unbroken` says that the last dt of states and commands is known."""
        if not pairing.is_newest(state):
            return
        before, self._last = self._last, state
        going = [
            o for o in self._open if is_unbroken and before and o.record(pairing, before, state)
        ]
        self._open = [each for each in going if len(each.commands) < STEPS]
        for each in going:
            if len(each.commands) == STEPS and self._is_due(each.number):
                self.kept.append(each.close())
        while len(self.kept) > _MOST:
            self._stride *= 2
            self.kept = [each for each in self.kept if self._is_due(each.number)]

    def begin(self, number: int, time: float, learner: DynamicsLearner) -> None:
        """From the last state, which ended the sample of this number."""
        if self._is_due(number) and (last := self._last):
            start = learner.state
            self._open.append(_Open(number, time, learner.model, start, last.time, [last.values]))

    def _is_due(self, number: int) -> bool:
        gap = min(self._stride, STEPS)
        return number % gap == 0 and (number // STRETCH) % (self._stride // gap) == 0
