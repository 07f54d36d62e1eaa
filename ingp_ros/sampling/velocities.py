"""Velocities for states that have none, or wrong ones, from the past alone."""

import math
from collections import deque

from ingp_ros.sampling import geometry
from ingp_ros.sampling.checks.twist import Meaning, TwistCheck
from ingp_ros.sampling.checks.unfilled import Unfilled
from ingp_ros.sampling.decoding import BODY, POSE, TWIST
from ingp_ros.sampling.smoothing import Smoother

_SPAN = 0.2  # Of dt: longer differences have less noise, and more lag.
_ROUNDING = 1e-6


def _body_twist(start: list[float], end: list[float]) -> list[float]:
    """The motion between two poses, in the body frame halfway between them."""
    before, after = geometry.from_euler(*start[3:6]), geometry.from_euler(*end[3:6])
    turn = geometry.to_rotation_vector(geometry.compose(geometry.inverse(before), after))
    half_turn = geometry.from_rotation_vector((turn[0] / 2, turn[1] / 2, turn[2] / 2))
    shift = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    return [*geometry.rotate(geometry.inverse(geometry.compose(before, half_turn)), shift), *turn]


class Differentiator:
    """Gives a body its twist in the body frame, and each joint a velocity. The rest passes."""

    def __init__(self, names: tuple[str, ...], dt: float, angles: tuple[str, ...]) -> None:
        self.notes: tuple[str, ...] = ()  # On each velocity that is not taken as it was given.
        self.is_doubtful = False  # Whether the next states may show that a velocity is wrong.
        self._is_pose, self._twist = names == POSE, TwistCheck() if names == BODY else None
        rates = {
            index: name.removesuffix("position") + "velocity"
            for index, name in enumerate(names)
            if name.endswith(".position")
        }
        added = TWIST if self._is_pose else tuple(n for n in rates.values() if n not in names)
        self.names = names + added
        self._padding = [0.0] * len(added)
        # By the index of a joint's velocity: that of its position, and whether that is an angle.
        self._joints = {self.names.index(n): (i, names[i] in angles) for i, n in rates.items()}
        self._unproven = {i: Unfilled(j[1]) for i, j in self._joints.items() if i < len(names)}
        self._derived = set(range(len(names), len(self.names)))
        self._meanings = Meaning.BODY, Meaning.BODY
        self._span, self._smoother = _SPAN * dt, Smoother(dt)
        self._past: deque[tuple[float, list[float]]] = deque(maxlen=1000)

    def complete(self, time: float, values: list[float], continues: bool) -> list[float] | None:
        """None while a velocity is not yet known, as for the first pose after a break."""
        if self._twist:
            self._check_twist(self._twist, time, values, continues)
            values = self._in_body_frame(values) if self.notes else values
        elif self._unproven:
            self._check_joints(time, values, continues)
        if not self._derived:
            return values
        past = self._past
        if not continues:
            past.clear()
        past.append((time, values))
        while len(past) > 2 and time - past[1][0] >= 0.9 * self._span:
            past.popleft()
        if len(past) == 1:
            self._smoother.interrupt()
            return None
        (then, start), whole = past[0], values + self._padding
        twist = self._derive_twist() if self._is_pose or self._twist else []
        for index in self._derived:
            if twist:
                whole[index] = twist[index - len(POSE)]
            else:
                whole[index] = self._joint_move(index, start, values) / (time - then)
        return whole

    def _derive_twist(self) -> list[float]:
        (then, start), (before, last), (time, pose) = (self._past[i] for i in (0, -2, -1))
        self._smoother.add(time - before, _body_twist(last, pose))
        twist = [move / (time - then) for move in _body_twist(start, pose)]
        return self._smoother.improve(twist, time - then)

    def _joint_move(self, velocity: int, start: list[float], end: list[float]) -> float:
        position, is_angle = self._joints[velocity]
        move = end[position] - start[position]
        return geometry.wrap(move) if is_angle else move

    def _check_twist(
        self, check: TwistCheck, time: float, values: list[float], continues: bool
    ) -> None:
        check.update(time, values, continues)
        self.is_doubtful = check.is_doubtful
        if check.meanings == self._meanings:
            return
        linear, angular = self._meanings = check.meanings
        parts = {"linear twist": linear, "angular twist": angular}
        parts = {"twist": linear} if linear is angular else parts
        self.notes = tuple(f"the {part} {each.value}" for part, each in parts.items() if each.value)
        derived = (Meaning.EMPTY, Meaning.MISFIT)
        self._derived = {len(POSE) + i for i in range(6) if self._meanings[i // 3] in derived}
        self._past.clear()

    def _in_body_frame(self, values: list[float]) -> list[float]:
        to_body, turned = geometry.inverse(geometry.from_euler(*values[3:6])), values[:6]
        for first, meaning in zip((6, 9), self._meanings, strict=True):
            part = values[first], values[first + 1], values[first + 2]
            if meaning is Meaning.WORLD:
                rounding = _ROUNDING * math.hypot(*part)  # A wheeled robot's vy stays zero.
                turned += [v if abs(v) > rounding else 0.0 for v in geometry.rotate(to_body, part)]
            else:
                turned += part
        return turned

    def _check_joints(self, time: float, values: list[float], continues: bool) -> None:
        for index, check in self._unproven.items():
            check.update(time, [values[self._joints[index][0]]], [values[index]], continues)
        empty = [index for index, check in self._unproven.items() if check.is_empty]
        if not self._derived:
            self._past.clear()
        self._derived = self._derived.difference(self._unproven).union(empty)
        self._unproven = {i: check for i, check in self._unproven.items() if not check.is_filled}
        self.is_doubtful = any(check.is_doubtful for check in self._unproven.values())
        self.notes = tuple(
            f"{self.names[i]} is never filled in, so it is derived from the position" for i in empty
        )
