"""The last seconds of states and commands, from which the memory at any moment is read."""

from collections.abc import Sequence

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.sampling.geometry import wrap

_ROWS_PER_CELL = 16  # At most; faster states replace the newest row.
_SPIKE = 8.0  # Times a channel's usual jitter, by which a glitch stands out from both neighbours.


class History:
    """It compiles nothing, so that a node's callbacks never wait for the compiler."""

    def __init__(self, memory: Memory) -> None:
        self.memory, channels = memory, memory.sampled
        self._outputs = [index for index, _ in channels.targets]
        self._angles = np.flatnonzero([is_angle for _, is_angle in channels.targets])
        self._ages = memory.cell * np.arange(max(memory.taps.shape[1], 2 * memory.depth) + 1)
        self._times = np.zeros(2 * _ROWS_PER_CELL * (len(self._ages) + 4))
        # The outputs, unwrapped; then the integrals of the commands less their first values.
        self._rows = np.zeros((len(self._times), len(self._outputs) + len(memory.commands)))
        self._jitter = np.zeros(len(self._outputs))
        self._first: Array | None = None
        self._count = 0
        self.began = 0.0  # The time of the last break.

    def add(self, time: float, state: Sequence[float], signals: Sequence[float] | None) -> None:
        """`signals` are the means since the last state; None after a break, or if not known."""
        p, count, times, rows = len(self._outputs), self._count, self._times, self._rows
        row = np.zeros(rows.shape[1])
        row[:p] = [state[index] for index in self._outputs]
        if signals is None or not count or time <= times[count - 1]:
            self._first, self.began, count = None, time, 0
        else:
            last, sent = rows[count - 1], np.array([signals[i] for i in self.memory.in_signals])
            self._first = sent if self._first is None else self._first
            row[p:] = last[p:] + (time - times[count - 1]) * (sent - self._first)
            if len(angles := self._angles):
                row[angles] = last[angles] + wrap(row[angles] - last[angles])
        if count > 1:
            self._mend_spike(rows[count - 2, :p], rows[count - 1, :p], row[:p])
            count -= times[count - 1] - times[count - 2] < self.memory.cell / _ROWS_PER_CELL
        if count == len(times):
            count //= 2
            times[:count], rows[:count] = times[count:], rows[count:]
        times[count], rows[count], self._count = time, row, count + 1

    def recall(self, time: float, state: Sequence[float], signals: Sequence[float]) -> Array:
        """The memory of this state. Before the first row, the robot is taken to have been steady,
        under the first commands, or under `signals` while there are none."""
        memory, p, times = self.memory, len(self._outputs), self._times[: self._count]
        if self._first is None:
            return memory.steady @ signals
        moments = np.clip(time - self._ages, times[0], times[-1])
        after = np.maximum(times.searchsorted(moments), 1)
        share = (times[after] - moments) / (times[after] - times[after - 1])
        past = self._rows[after]
        past -= share[:, None] * (past - self._rows[after - 1])
        past[0, :p] = [state[index] for index in self._outputs]
        edges = past[:: memory.cells_per_step][: memory.depth + 1, :p]
        changes, areas = edges[:-1] - edges[1:], past[:-1, p:] - past[1:, p:]
        if len(self._angles):
            changes[:1, self._angles] = wrap(changes[:1, self._angles])
        commands = memory.taps @ areas[: memory.taps.shape[1]] / memory.cell + self._first
        return np.concatenate([changes, commands], axis=None)

    def _mend_spike(self, before: Array, middle: Array, after: Array) -> None:
        """A glitch would otherwise spoil every sample that remembers it."""
        between = 0.5 * (before + after)
        size, jitter = np.abs(middle - between), self._jitter
        is_spike = size > np.maximum(_SPIKE * jitter, 2 * np.abs(after - before))
        np.copyto(middle, between, where=is_spike & (jitter > 0))
        jitter += 0.05 * (np.minimum(size, 4 * jitter + (jitter == 0) * size) - jitter)
