"""A signal that keeps its value until the next message, such as a command."""

import math
from bisect import bisect_right

_MOST_CHANGES = 20_000  # At 1 kHz, the longest window at the longest delay.


class HeldSignal:
    def __init__(self) -> None:
        self._times: list[float] = []
        self._values: list[list[float]] = []
        self._heard = -math.inf

    def add(self, time: float, values: list[float], timeout: float) -> None:
        if time < self._heard or 0 < timeout < time - self._heard:
            self.forget()
        self._heard = time
        if not self._values or values != self._values[-1]:
            self._times.append(time)
            self._values.append(values)
            if len(self._times) > 1.1 * _MOST_CHANGES:
                del self._times[:-_MOST_CHANGES], self._values[:-_MOST_CHANGES]

    def forget(self) -> None:
        self._times, self._values = [], []

    def rewind(self, time: float) -> None:
        """The clock went back to `time`. The last value still holds."""
        if self._values and self._heard > time:
            self.add(time, self._values[-1], 0.0)

    def is_stale(self, now: float, timeout: float) -> bool:
        return not self._values or 0 < timeout < now - self._heard

    def mean(self, start: float, end: float) -> list[float] | None:
        """The time-weighted mean, or None if the value at `start` is unknown."""
        index = bisect_right(self._times, start)
        if index == 0:
            return None
        # Summing the steps keeps a constant channel exactly constant.
        mean = before = self._values[index - 1]
        while index < len(self._times) and self._times[index] < end:
            share, after = (end - self._times[index]) / (end - start), self._values[index]
            mean = [m + share * (b - a) for m, a, b in zip(mean, before, after, strict=True)]
            before, index = after, index + 1
        return mean
