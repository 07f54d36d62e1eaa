"""Velocities for states that have none, from the past alone."""

from collections import deque

from ingp_ros.sampling import geometry
from ingp_ros.sampling.decoding import POSE, TWIST

_SPAN = 0.2  # Of dt: longer differences have less noise, and more lag.


def _body_twist(start: list[float], end: list[float]) -> list[float]:
    """The motion between two poses, in the body frame halfway between them."""
    before, after = geometry.from_euler(*start[3:6]), geometry.from_euler(*end[3:6])
    turn = geometry.to_rotation_vector(geometry.compose(geometry.inverse(before), after))
    half_turn = geometry.from_rotation_vector((turn[0] / 2, turn[1] / 2, turn[2] / 2))
    shift = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    return [*geometry.rotate(geometry.inverse(geometry.compose(before, half_turn)), shift), *turn]


class Differentiator:
    """Completes a pose, or joint positions alone. Any other state passes through."""

    def __init__(self, names: tuple[str, ...], dt: float, angles: tuple[str, ...]) -> None:
        self._is_pose = names == POSE
        self._joints: list[tuple[int, bool]] = []
        if not any(name.endswith(".velocity") for name in names):
            self._joints = [
                (i, n in angles) for i, n in enumerate(names) if n.endswith(".position")
            ]
        added = tuple(names[i].removesuffix("position") + "velocity" for i, _ in self._joints)
        self.names = names + (TWIST if self._is_pose else added)
        self._span = _SPAN * dt
        self._past: deque[tuple[float, list[float]]] = deque(maxlen=1000)

    def complete(self, time: float, values: list[float], continues: bool) -> list[float] | None:
        """None for the first state after a break."""
        if not (self._is_pose or self._joints):
            return values
        past = self._past
        if not continues:
            past.clear()
        past.append((time, values))
        while len(past) > 2 and time - past[1][0] >= 0.9 * self._span:
            past.popleft()
        if len(past) == 1:
            return None
        then, start = past[0]
        if self._is_pose:
            moves = _body_twist(start, values)
        else:
            steps = [(values[i] - start[i], is_angle) for i, is_angle in self._joints]
            moves = [geometry.wrap(step) if is_angle else step for step, is_angle in steps]
        return values + [move / (time - then) for move in moves]
