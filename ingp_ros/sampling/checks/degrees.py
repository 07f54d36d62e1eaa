"""Whether a channel that wraps at ±π is in degrees.

A size beyond 2π proves nothing, as radians may be counted on over many turns. How it moves does.
"""

import math
import re

from ingp_ros.sampling.channels import Channels

_TURN = 2 * math.pi + 0.1
_DEGREE = math.pi / 180
_VOTES = 3  # Steps of dt in a row.


class _Angle:
    def __init__(self, name: str, index: int, is_output: bool) -> None:
        self.name, self.index, self.is_output = name, index, is_output
        self.n_fast = 0  # Signed by the direction.
        self.n_like_rate: dict[int, int] = {}  # By the channel that may be its rate in rad/s.

    def judge(self, start: list[float], end: list[float], duration: float) -> str:
        """What is wrong with it, if this step settles that."""
        before, after = start[self.index], end[self.index]
        change = after - before
        is_fast = self.is_output and abs(change) > math.pi and max(abs(before), abs(after)) > _TURN
        direction = int(math.copysign(is_fast, change))
        self.n_fast = direction + (self.n_fast if direction * self.n_fast > 0 else 0)
        rate = _DEGREE * change / duration
        self.n_like_rate = {
            other: self.n_like_rate.get(other, 0) + 1
            for other, (a, b) in enumerate(zip(start, end, strict=True))
            if abs(change) > 0.5 and other != self.index and abs((a + b) / 2 / rate - 1) < 0.15
        }
        if max(self.n_like_rate.values(), default=0) >= _VOTES and abs(after) > _TURN:
            return "is in degrees"
        if abs(self.n_fast) >= _VOTES:
            return "is in degrees, or turns by more than half a turn within dt"
        return ""


class DegreesCheck:
    def __init__(self, channels: Channels, dt: float) -> None:
        self.is_doubtful = False
        self._dt, self._fault = dt, ""
        self._angles = [
            _Angle(name, channels.state.index(name), name in channels.outputs or channels.is_body)
            for name in channels.angles
            if name in channels.state
        ]
        self._last: list[float] = []
        self._start: tuple[float, list[float]] = (0.0, [])
        for name in channels.angles:
            if re.search(r"°|(?<![a-z])deg(rees?)?(?![a-z])", name.lower()):
                self._refuse(name, "is in degrees")

    def update(self, time: float, values: list[float], continues: bool) -> None:
        """Raises ValueError, from the moment that an angle is found not to be in radians."""
        if not (continues and self._last):
            self._start, self._last = (time, values), values
        began, start = self._start
        is_due, self.is_doubtful = time - began >= 0.95 * self._dt, False
        for angle in self._angles:
            before, after = self._last[angle.index], values[angle.index]
            if 340 < abs(after - before) <= 360 and max(abs(before), abs(after)) <= 360:
                self._refuse(angle.name, "is in degrees: it wraps at 360")
            if is_due and (fault := angle.judge(start, values, time - began)):
                self._refuse(angle.name, fault)
            if abs(after) > _TURN:
                is_fast = angle.n_fast or abs(after - start[angle.index]) > math.pi
                self.is_doubtful |= bool(angle.n_like_rate or (is_fast and angle.is_output))
        self._last = values
        if is_due:
            self._start = time, values
        if self._fault:
            raise ValueError(self._fault)

    def _refuse(self, name: str, fault: str) -> None:
        remedy = "convert it to radians, or leave it out of angles"
        self._fault = self._fault or f"the angle {name} {fault}; {remedy}"
