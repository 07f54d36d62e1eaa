"""The memory channels: what they are, how they advance, and how they enter the GP.

They are the outputs' last changes, each command's means over the last cells of time, and slow
filters of its older ones. The GP takes their differences as linear inputs, and learns which of
them matter. Its nonlinear part sees each command as it acts, after its delay and its lag.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online.options import MAX_MEMORY
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.decoding import BODY

LONGEST_DELAY, LONGEST_LAG = 0.4, 1.0  # s that the memory covers without a hint.
_FEW_OUTPUTS = 3  # So few need three past changes to show a hidden resonance; more need two.
_FEWEST_CELLS, _MOST_CELLS = 4, 8  # Of past commands. Beyond them, the filters stand in.
# Their sum can stand in for any lag between theirs. If the longest lag spans more cells than
# this, they would lie too far apart for that, and there is one more.
_N_FILTERS, _MANY_CELLS = 4, 16
_FASTEST, _SLOWEST = 1.5, 64.0  # Their time constants, in cells, at the most.
_REACH = 6  # Time constants after which a filter has forgotten.


@dataclass(frozen=True)
class WholeChannels(Channels):
    """Those of a model, whose state is the measured channels and then the memory."""

    measured: tuple[str, ...] = ()

    @property
    def is_body(self) -> bool:
        return self.measured == BODY


def _response_area(steps: Array, lag: float) -> Array:
    """The integral of a first-order lag's step response."""
    steps = np.maximum(steps, 0.0)
    return steps + lag * np.expm1(-steps / lag) if lag else steps


@dataclass(frozen=True)
class Memory:
    sampled: Channels  # As the pairing has them.
    dt: float
    depth: int  # Past changes of each output.
    cells: int  # Past means of each command.
    cells_per_step: int  # 1 or 2: half steps place a command's jumps better.
    n_filters: int
    delays: tuple[float, ...]  # s, for each of `commands`.
    lags: tuple[float, ...]

    @classmethod
    def for_channels(cls, channels: Channels, dt: float, delay: float = 0.0) -> Self:
        """`delay` is where the search for it starts. A very wide robot gets a shorter memory."""
        m, p = len(cls(channels, dt, 0, 0, 1, 0, (), ()).commands), len(channels.outputs)
        per_step = 2 if max(LONGEST_DELAY, delay) / dt < _MOST_CELLS / 2 + 0.1 else 1
        cells = min(max(math.ceil(per_step * LONGEST_DELAY / dt), _FEWEST_CELLS), _MOST_CELLS)
        depth = 2 + (p <= _FEW_OUTPUTS)
        room = (MAX_MEMORY - depth * p) // max(m, 1) - 1
        wanted = _N_FILTERS + (per_step * LONGEST_LAG / dt > _MANY_CELLS)
        n_filters = max(0, min(wanted, room - 1))
        cells = min(max(cells, math.ceil(per_step * delay / dt)), room - n_filters)
        return cls(channels, dt, depth, cells, per_step, n_filters, (delay,) * m, (0.0,) * m)

    def __post_init__(self) -> None:
        counts, times = (self.depth, self.cells, self.n_filters), self.delays + self.lags
        is_sound = all(0 <= count <= MAX_MEMORY for count in counts)
        is_sound &= self.cells_per_step in (1, 2)
        if not (is_sound and self.dt > 0 and all(0 <= time < math.inf for time in times)):
            raise ValueError("its memory has impossible sizes or times")

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        return self.depth, self.cells, self.cells_per_step, self.n_filters

    @property
    def cell(self) -> float:
        """In seconds."""
        return self.dt / self.cells_per_step

    @property
    def reach(self) -> float:
        """How far back, in s, commands decide what acts now, but for a tenth."""
        spans = (delay + 2.3 * lag for delay, lag in zip(self.delays, self.lags, strict=True))
        return max(spans, default=0.0) - 0.1 * self.dt

    def timed_like(self, other: "Memory") -> "Memory":
        return replace(self, delays=other.delays, lags=other.lags)

    @cached_property
    def commands(self) -> tuple[str, ...]:
        """The signals that are remembered: those among the inputs, but for angles."""
        own = self.sampled
        return tuple(name for name in own.inputs if name in own.signals and name not in own.angles)

    @cached_property
    def in_signals(self) -> list[int]:
        return [self.sampled.signals.index(name) for name in self.commands]

    @cached_property
    def in_features(self) -> list[int]:
        sources = [index - len(self.sampled.state) for index, _ in self.sampled.features]
        return [sources.index(signal) for signal in self.in_signals]

    @cached_property
    def channels(self) -> WholeChannels:
        own = self.sampled
        names = [f"{name}.change[-{k + 1}]" for k in range(self.depth) for name in own.outputs]
        names += [f"{name}[-{k + 1}]" for k in range(self.cells) for name in self.commands]
        names += [f"{name}.filter[{k}]" for k in range(self.n_filters) for name in self.commands]
        return WholeChannels(
            own.state + tuple(names), own.signals, own.inputs, own.outputs, own.angles, own.state
        )

    @property
    def n_changes(self) -> int:
        return self.depth * len(self.sampled.outputs)

    @cached_property
    def likes(self) -> tuple[int, ...]:
        """For each of the GP's linear inputs, the channel whose units it has."""
        d, p = len(self.sampled.features), len(self.sampled.outputs)
        return (*range(d, d + p),) * self.depth + (*self.in_features,) * (len(self.taps) + 1)

    @property
    def shape(self) -> tuple[int, int]:
        """The GP's numbers of inputs and outputs."""
        return len(self.sampled.features) + len(self.likes), len(self.sampled.outputs)

    @cached_property
    def time_constants(self) -> Array:
        """Of the filters, in cells."""
        slowest = min(max(1.5 * LONGEST_LAG / self.cell, 4 * _FASTEST), _SLOWEST)
        return np.geomspace(_FASTEST, slowest, self.n_filters)

    @cached_property
    def taps(self) -> Array:
        """A command's memory channels, as weights on its past means, newest first."""
        filters = self.time_constants[:, None]
        older = np.exp(-np.arange(_REACH * filters.max(initial=0)) / filters)
        taps = np.zeros((self.cells + self.n_filters, self.cells + older.shape[1]))
        taps[: self.cells, : self.cells] = np.eye(self.cells)
        taps[self.cells :, self.cells :] = older / older.sum(axis=1, keepdims=True)
        return taps

    @cached_property
    def transition(self) -> Array:
        """The next memory, from the state, the signals, their slopes and the change, joined."""
        n, s, m = len(self.channels.state), len(self.sampled.signals), len(self.commands)
        sizes = [len(self.sampled.state), self.n_changes, m * self.cells, m * self.n_filters, s, s]
        unit = np.eye(n + 2 * s + len(self.sampled.outputs))
        _, changes, means, filters, signals, slopes, change = np.split(unit, np.cumsum(sizes))
        kept = np.repeat(np.exp(-1 / self.time_constants), m)[:, None]
        for side in [-0.5, 0.5] if self.cells_per_step == 2 else [0.0]:
            line = np.vstack([(signals + side * slopes)[self.in_signals], means])
            means, oldest = np.split(line, [len(means)])
            filters = kept * filters + (1 - kept) * np.tile(oldest, (self.n_filters, 1))
        return np.vstack([np.vstack([change, changes])[: len(changes)], means, filters])

    @cached_property
    def steady(self) -> Array:
        """The memory of a robot that has long had the same state and signals, from the signals."""
        held = np.eye(len(self.sampled.signals))[self.in_signals]
        changes = np.zeros((self.n_changes, held.shape[1]))
        return np.vstack([changes, *[held] * len(self.taps)])

    def differences(self, memory: Array, signals: Array, slopes: Array) -> Array:
        """The GP's linear inputs. A slope is a signal's mean in the step's second half less that
        in its first. Further axes are batches."""
        line = memory[self.n_changes :]
        newer = np.concatenate([signals[self.in_signals], line])[: len(line)]
        return np.concatenate([memory[: self.n_changes], newer - line, slopes[self.in_signals]])

    def weights(self, delay: float, lag: float) -> Array:
        """What a command's differences add to it, to give the mean of what acts over the step."""
        ages = np.append(1 + np.arange(self.taps.shape[1]) / self.cells_per_step, 0.5)
        area = _response_area(np.array([ages, ages - 1]) - delay / self.dt, lag / self.dt)
        arrived = area[0] - area[1]  # The weight on all that is younger than each age, in steps.
        return np.append((arrived[:-1] - 1) @ self._unmixing, arrived[-1] - arrived[0] / 2)

    @cached_property
    def _unmixing(self) -> Array:
        """From weights on the steps between past means to the nearest ones on the differences."""
        beyond = self.taps[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.linalg.pinv(np.diff(beyond, axis=0, prepend=0.0)) if beyond.size else beyond

    @cached_property
    def mixing(self) -> Array:
        """What the GP's linear inputs add to its other inputs, (inputs, linear inputs)."""
        mixing, m = np.zeros((len(self.sampled.features), len(self.likes))), len(self.commands)
        for j, (row, delay, lag) in enumerate(
            zip(self.in_features, self.delays, self.lags, strict=True)
        ):
            mixing[row, self.n_changes + j :: m] = self.weights(delay, lag)
        return mixing

    def acting(self, x: list[float]) -> Array:
        """A sample's inputs as the GP takes them."""
        inputs, d = np.array(x), len(self.mixing)
        inputs[:d] += self.mixing @ inputs[d:]
        return inputs

    @cached_property
    def readout(self) -> Array:
        """What the whole state, the signals and their slopes, joined, add to the GP's inputs."""
        n, m = len(self.channels.state), len(self.sampled.signals)
        _, *parts = np.split(np.eye(n + 2 * m), [len(self.sampled.state), n, n + m])
        linear = self.differences(*parts)
        return np.vstack([self.mixing @ linear, linear])
