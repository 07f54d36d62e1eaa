"""Whether a twist is what REP 103 says: in the body frame, in SI units, and filled in.

The pose is the judge. Over each short stretch, the twist is integrated as if it were in the body
frame and as if it were in the world frame, and both are held against how the pose really moved.
"""

import math
from enum import Enum

from ingp_ros.sampling import geometry
from ingp_ros.sampling.checks.unfilled import Unfilled
from ingp_ros.sampling.geometry import Quaternion, Vector3, plus

_ZERO = 0.0, 0.0, 0.0
_SHORTEST, _LONGEST = 0.08, 1.0  # s that a stretch lasts.
_FINEST = 0.015  # s between the states that are looked at.
_LEAST_MOVE = 0.005  # m or rad, for a stretch to count.
_APART, _FAR_APART = 0.05, 0.5  # How much the two frames must differ, as a share of the move.
_VOTES = 3  # Stretches in a row that overrule the message's type.
_FACTORS = (-1.0, 180 / math.pi, 100.0, 1000.0)  # Another sign, degrees, cm and mm.


class Meaning(Enum):
    BODY = ""
    WORLD = "is in the world frame, so the body's is derived from it and the pose"
    EMPTY = "is never filled in, so it is derived from the pose"
    MISFIT = "has another unit or sign than the pose's motion, so it is derived from the pose"


def _dot(a: Vector3, b: Vector3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


class _Part:
    """The linear or the angular half of a twist."""

    def __init__(self, is_angular: bool) -> None:
        self.unfilled = Unfilled(is_angular)
        self.is_final = False
        self._meaning, self._is_known, self._fits = Meaning.BODY, False, False
        self._n_world = self._n_misfits = 0
        self._last_vote: Meaning | None = None
        self._margin = 0.01  # A difference between the frames, per s, that is too small to judge.
        self._frames_differ = False
        self.restart()

    @property
    def meaning(self) -> Meaning:
        return Meaning.EMPTY if self.unfilled.is_empty else self._meaning

    @property
    def is_doubtful(self) -> bool:
        is_open = self._frames_differ and not self._is_known
        is_turning = self._meaning is Meaning.BODY and bool(self._n_misfits)
        return self.unfilled.is_doubtful or is_open or is_turning

    def restart(self) -> None:
        self._elapsed, self._moved, self._as_body, self._as_world = 0.0, _ZERO, _ZERO, _ZERO
        self._last: tuple[Vector3, Vector3] | None = None

    def add(self, step: float, move: Vector3, attitude: Quaternion, given: Vector3) -> None:
        """`move` is the pose's since the last call, in the world frame."""
        rotated = geometry.rotate(attitude, given)
        # Wheel odometry says that it never slides sideways, which holds in the body frame alone.
        if not self._is_known and given[1]:
            least = max(self._margin, _APART * math.hypot(*given))
            self._frames_differ |= math.dist(rotated, given) > least
        last, self._last = self._last, (rotated, given)
        if last is None:
            return
        self._elapsed += step
        self._moved = plus(self._moved, 1.0, move)
        self._as_body = plus(self._as_body, step / 2, plus(last[0], 1.0, rotated))
        self._as_world = plus(self._as_world, step / 2, plus(last[1], 1.0, given))
        is_far = math.hypot(*self._as_body) > 2 * self._margin
        if self._elapsed >= (_SHORTEST if is_far else _LONGEST):
            self._judge(self._moved, self._as_body, self._as_world)
            self.restart()
            self._last = rotated, given

    def _judge(self, moved: Vector3, as_body: Vector3, as_world: Vector3) -> None:
        size, apart = math.hypot(*moved), math.dist(as_body, as_world)
        vote = None
        if size > _LEAST_MOVE:
            self._judge_unit(moved, as_body, size)
        if size > _LEAST_MOVE and apart > _APART * size:
            # 0 where the pose moved as the body frame says, and 1 where as the world frame does.
            share = _dot(plus(moved, -1.0, as_body), plus(as_world, -1.0, as_body)) / apart**2
            if abs(share) < 0.3 and math.dist(moved, as_body) < 0.5 * size:
                vote = Meaning.BODY
            elif abs(share - 1) < 0.3 and math.dist(moved, as_world) < 0.5 * size:
                vote = Meaning.WORLD
        self._n_world = self._n_world + 1 if vote is Meaning.WORLD else 0
        if vote is Meaning.BODY and self._meaning is Meaning.BODY:
            self._is_known, self.is_final = True, apart > _FAR_APART * size
        elif vote is Meaning.BODY and apart > _FAR_APART * size and self._last_vote is vote:
            self._meaning = Meaning.BODY
        elif self._n_world >= _VOTES:
            self._meaning, self._is_known = Meaning.WORLD, True
        elif vote is None and self._frames_differ:
            # Noise, or a pose that is not filled in. Only a larger difference raises doubt again.
            self._margin *= 2 if size else math.inf
            self._frames_differ = False
        self._last_vote = vote
        if self._n_misfits >= _VOTES:
            self._meaning, self._is_known, self.is_final = Meaning.MISFIT, True, True

    def _judge_unit(self, moved: Vector3, as_body: Vector3, size: float) -> None:
        """Until the twist has fitted once: wheels may spin on the spot, later."""

        def fits(factor: float) -> bool:
            return math.dist(plus(_ZERO, 1 / factor, as_body), moved) < 0.25 * size

        self._fits = self._fits or fits(1.0) or self._is_known
        is_misfit = not self._fits and not self._n_world and any(map(fits, _FACTORS))
        self._n_misfits = self._n_misfits + 1 if is_misfit else 0


class TwistCheck:
    def __init__(self) -> None:
        self.meanings = Meaning.BODY, Meaning.BODY  # Of the linear and the angular part.
        self.is_doubtful = False
        self._linear, self._angular = _Part(False), _Part(True)
        self._last: tuple[float, Vector3, Quaternion] | None = None

    def update(self, time: float, values: list[float], continues: bool) -> None:
        """With a body's twelve channels."""
        linear, angular, last = self._linear, self._angular, self._last
        if linear.is_final and angular.is_final:
            return
        if last and continues and time - last[0] < _FINEST:
            return
        x, y, z, roll, pitch, yaw, vx, vy, vz, wx, wy, wz = values
        position, attitude = (x, y, z), geometry.from_euler(roll, pitch, yaw)
        if last is None or not continues:
            last = time, position, attitude
            linear.restart()
            angular.restart()
        self._last = time, position, attitude
        if not linear.is_final:
            linear.unfilled.update(time, position, (vx, vy, vz), continues)
            linear.add(time - last[0], plus(position, -1.0, last[1]), attitude, (vx, vy, vz))
        if not angular.unfilled.is_filled:
            angular.unfilled.update(time, (roll, pitch, yaw), (wx, wy, wz), continues)
        if not angular.is_final:
            turn = geometry.compose(attitude, geometry.inverse(last[2]))
            angular.add(time - last[0], geometry.to_rotation_vector(turn), attitude, (wx, wy, wz))
        self.meanings = linear.meaning, angular.meaning
        self.is_doubtful = linear.is_doubtful or angular.is_doubtful
