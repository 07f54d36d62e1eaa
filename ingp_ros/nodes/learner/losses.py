"""How many states were lost on their way, as far as that can be known."""

from collections import deque
from statistics import median
from typing import Any

_BEATS = 15
_LONGEST_LOSS = 2.0  # s. After a longer silence, the publisher is taken to have paused.


class Losses:
    """Fast DDS numbers its messages. Cyclone DDS does not, so gaps in their beat are counted."""

    def __init__(self) -> None:
        self._number, self._sent = 0, 0.0
        self._intervals: deque[float] = deque(maxlen=_BEATS)

    def before(self, info: dict[str, Any]) -> int:
        """Since the last message. `info` is rclpy's on this one."""
        last, self._number = self._number, info.get("publication_sequence_number") or 0
        if self._number:
            return max(0, self._number - last - 1) if last else 0
        sent, self._sent = self._sent, 1e-9 * (info.get("source_timestamp") or 0)
        interval = self._sent - sent
        if not 0 < interval < _LONGEST_LOSS:
            return 0
        self._intervals.append(interval)
        if len(self._intervals) < _BEATS:
            return 0
        beats = interval / median(self._intervals)
        return round(beats) - 1 if beats > 1.75 else 0
