"""A velocity that its publisher never fills in: it stays exactly zero while the position moves."""

import math
from collections.abc import Sequence

from ingp_ros.sampling.geometry import wrap

_SHORTEST, _LONGEST = 0.08, 1.0  # s that a stretch of motion lasts.
_LEAST_MOVE = 0.003  # m or rad in a stretch. A gyro at rest drifts less.


class Unfilled:
    def __init__(self, is_angle: bool) -> None:
        self.is_filled = False  # It was seen to be other than zero, which ends the matter.
        self.is_empty = False
        self.is_doubtful = False  # The position has begun to move, and the velocity has not.
        self._is_angle = is_angle
        self._start: tuple[float, Sequence[float]] | None = None
        self._last_move: list[float] = []
        self._noise = _LEAST_MOVE / 3

    def update(
        self, time: float, position: Sequence[float], velocity: Sequence[float], continues: bool
    ) -> None:
        if any(velocity):
            self.is_filled, self.is_empty, self.is_doubtful = True, False, False
        if self.is_filled or self.is_empty:
            return
        if self._start is None or not continues:
            self._start, self._last_move = (time, position), []
        began, start = self._start
        move = [b - a for a, b in zip(start, position, strict=True)]
        if self._is_angle:
            move = [wrap(each) for each in move]
        size = math.hypot(*move)
        self.is_doubtful = size > self._noise or bool(self._last_move)
        if time - began < (_SHORTEST if size > 3 * self._noise else _LONGEST):
            return
        # Noise goes back and forth, and a jump comes once. Motion goes on in one direction.
        onward = sum(a * b for a, b in zip(move, self._last_move, strict=False))
        is_move = size > 3 * self._noise
        if is_move and onward > 0.5 * size * math.hypot(*self._last_move):
            self.is_empty, self.is_doubtful = True, False
        elif self.is_doubtful:
            self._noise *= 2
        self._start, self._last_move = (time, position), move if is_move else []
