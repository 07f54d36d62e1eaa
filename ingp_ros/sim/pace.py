"""Keeps a simulation that is faster than real time from outrunning the nodes that follow it.

On a busy machine, their delays would otherwise grow with its speed.
"""

import math
import statistics
from collections import deque

_PATIENCE = 0.5  # Simulated seconds. After this, what is overdue is not expected any more.
_LEAD = 0.04  # Simulated seconds that it may be ahead of the learner.
_CREEP = 1.01  # Lets the commands' beat slow down a little, but not their delays add up.


class Pace:
    """All times are simulated."""

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=15)
        self._commanded = self._command_due = self._answered = -math.inf

    def hear_command(self, time: float) -> None:
        if self._commanded > -math.inf:
            self._intervals.append(time - self._commanded)
        self._commanded, beat = time, statistics.median(self._intervals or [0.0])
        is_on_beat = time - self._command_due < beat
        self._command_due = (min(time, self._command_due) if is_on_beat else time) + _CREEP * beat

    def hear_verdict(self, stamp: float) -> None:
        self._answered = stamp

    def should_wait(self, time: float, step: float) -> bool:
        is_command_late = -step / 2 < time - self._command_due < _PATIENCE
        is_stream = self._command_due - self._commanded > step
        return (is_command_late and is_stream) or _LEAD < time - self._answered < _PATIENCE
