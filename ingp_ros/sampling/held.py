"""A signal that keeps its value until the next message, such as a command."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from statistics import median

_MOST_CHANGES = 20_000  # At 1 kHz, the longest window at the longest delay.
# A stream has stopped once it misses this many beats, and at least this many seconds.
_MISSED_BEATS, _SHORTEST_SILENCE = 2.5, 0.15
_OVERDUE = 1.25  # Beats.
_BEATS, _FEWEST_BEATS = 16, 4
_SLOWEST_STREAM = 0.4  # s. Values that all differ and come more rarely are sent on change.


class HeldSignal:
    """Its times are on the states' clock. Messages wait until the next state shows where."""

    def __init__(self) -> None:
        self.heard = -math.inf
        self.latest: list[float] | None = None  # The last message's values, even if they lapsed.
        self._waiting: deque[tuple[float, list[float]]] = deque(maxlen=_MOST_CHANGES)
        self._times: list[float] = []
        self._values: list[list[float] | None] = []  # None while it is unknown.
        self._beats: deque[tuple[float, bool]] = deque(maxlen=_BEATS)  # Interval, and if a repeat.
        self._period: float | None = None  # Worked out when it is needed.

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def receive(self, arrival: float, values: list[float]) -> None:
        if self._waiting and arrival < self._waiting[-1][0]:
            self._waiting.clear()
        self._waiting.append((arrival, values))

    def place(
        self, until: float, time_of: Callable[[float], float], timeout: float, zero: bool
    ) -> None:
        """Add the messages that arrived up to `until`. Each lapses after `timeout`."""
        while self._waiting and self._waiting[0][0] <= until:
            arrival, values = self._waiting.popleft()
            time = time_of(arrival)
            self.lapse(time, timeout, zero)
            self.add(time, values)

    def add(self, time: float, values: list[float]) -> None:
        time = max(time, self.heard)
        if self.latest is not None:
            self._beats.append((time - self.heard, values == self.latest))
        self.heard, self.latest, self._period = time, values, None
        self._change(time, values)

    def lapse(self, now: float, timeout: float, zero: bool) -> None:
        """If the last message is older than `timeout`, the value became zero or unknown then."""
        if self.latest is not None and now - self.heard > timeout:
            self._change(self.heard + timeout, [0.0] * len(self.latest) if zero else None)

    def patience(self, now: float) -> float:
        """How long a silence may last before it shows that a regular stream has stopped."""
        if now - self.heard <= _SHORTEST_SILENCE:
            return math.inf
        return max(_SHORTEST_SILENCE, _MISSED_BEATS * self._stream_period())

    def is_overdue(self, now: float) -> bool:
        return now > self.heard and now - self.heard > _OVERDUE * self._stream_period()

    def forget(self) -> None:
        self.heard, self.latest, self._times, self._values = -math.inf, None, [], []
        self._waiting.clear()
        self._beats.clear()

    def rewind(self, time: float) -> None:
        """The clock went back to `time`. The last value still holds."""
        self._times, self._values = [time][: len(self._values)], self._values[-1:]
        self.heard = min(self.heard, time)

    def pull_back(self, time: float) -> None:
        """What was placed after `time` has in truth come by then."""
        if self.heard > time:
            index = bisect_right(self._times, time)
            self.heard, self._times[index:] = time, [time] * (len(self._times) - index)

    def mean(self, start: float, end: float) -> list[float] | None:
        """The time-weighted mean, or None if the value is unknown at any time between."""
        index = bisect_right(self._times, start)
        if index == 0 or (before := self._values[index - 1]) is None:
            return None
        mean = before  # Summing the steps keeps a constant channel exactly constant.
        while index < len(self._times) and self._times[index] < end:
            share, after = (end - self._times[index]) / (end - start), self._values[index]
            if after is None:
                return None
            mean = [m + share * (b - a) for m, a, b in zip(mean, before, after, strict=True)]
            before, index = after, index + 1
        return mean

    def _change(self, time: float, values: list[float] | None) -> None:
        if self._values and values == self._values[-1]:
            return
        self._times.append(max(time, self._times[-1]) if self._times else time)
        self._values.append(values)
        if len(self._times) > 1.1 * _MOST_CHANGES:
            del self._times[:-_MOST_CHANGES], self._values[:-_MOST_CHANGES]

    def _stream_period(self) -> float:
        """When a stream stops, a watchdog may brake. After a command of zero, that is no change."""
        if self._period is None:
            self._period = self._regular_period() if any(self.latest or ()) else math.inf
        return self._period

    def _regular_period(self) -> float:
        """Infinite for a publisher that sends on change: it keeps no beat, and does not repeat."""
        if len(self._beats) < _FEWEST_BEATS:
            return math.inf
        intervals = sorted(interval for interval, _ in self._beats)
        period = median(intervals)
        if 2 * sum(is_repeat for _, is_repeat in self._beats) >= len(intervals):
            return max(period, intervals[3 * len(intervals) // 4])  # Messages may come in bunches.
        n_on_beat = sum(0.6 * period < interval < 1.4 * period for interval in intervals)
        is_stream = n_on_beat >= 0.8 * max(len(intervals), _BEATS / 2) and period < _SLOWEST_STREAM
        return period if is_stream else math.inf
