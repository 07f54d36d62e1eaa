"""Decides whether the motors may run. It sees the measured state alone, and no plan or model."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control.options import ControlSettings

_FROZEN = 1.5  # s. No sensor repeats a pose to the last digit for this long while motors push.
_MOVING = 0.1  # m/s. A position that stands still at this reported speed is frozen on its own.
_DROPOUT = 5.0  # s. After a longer loss of the state, someone may be holding the robot.
_PATIENCE = 4.0  # s outside the volume, to brake and turn back.
_RETURN = 0.02  # m. Less progress than this is sensor noise.
_RUNAWAY = 1.0  # m. This much farther out, there is no time left for patience.


class Fault(NamedTuple):
    reason: str
    needs_start: bool  # False while the flight goes on by itself once the reason is gone.


class Guard:
    """Tell it of every state, `check` it often, and pass every command through `limit`."""

    def __init__(self, settings: ControlSettings) -> None:
        self._settings = settings
        self.is_started = False
        self.fault: Fault | None = None
        self._stamp = 0.0
        self._heard = self._paused = -math.inf
        self._states: deque[Array] = deque(maxlen=3)
        self._is_pushing = False
        self._frozen_for = 0.0
        self._outside: deque[tuple[float, float]] = deque()  # Times and distances.
        self._first_distance = 0.0

    @property
    def may_fly(self) -> bool:
        return self.is_started and self.fault is None

    def configure(self, settings: ControlSettings) -> None:
        old = self._settings
        if self.is_started and len(settings.stop) != len(old.stop):
            raise ValueError("the number of commands cannot change in flight; call ~/stop first")
        if settings.volume != old.volume:
            self._outside.clear()
        self._settings = settings

    def hear(self, now: float, stamp: float, state: Array) -> bool:
        """Take a pose, with or without its twist. False if it only repeats the last one's stamp."""
        if stamp and stamp == self._stamp:
            return False
        if not self._is_frozen(state):
            self._frozen_for = 0.0
        elif self._is_pushing:  # A simulator without noise does stand still while at rest.
            self._frozen_for += max(0.0, now - self._heard)
        self._stamp, self._heard = stamp, now
        self._states.append(state)
        return True

    def objection(self, now: float) -> str:
        """Why `start` would be refused, or nothing."""
        if not len(self._settings.stop):
            return "command_min and command_max must give one value per command"
        if reason := self._blindness(now):
            return reason
        distance = self._distance_outside()
        return f"the robot is {distance:.2f} m outside the volume" if distance else ""

    def start(self, now: float) -> None:
        """Raises ValueError, with the reason, if flying is not possible."""
        if reason := self.objection(now):
            raise ValueError(reason)
        self.is_started, self.fault = True, None
        self._outside.clear()

    def stop(self, reason: str = "") -> None:
        """Until the next `start`. A reason makes it a fault."""
        self.is_started = self._is_pushing = False
        self.fault = Fault(reason, needs_start=True) if reason else None

    def check(self, now: float) -> None:
        if not self.is_started:
            return
        blindness = self._blindness(now)
        if self.fault and abs(now - self._paused) > _DROPOUT and not self._settings.simulated:
            self.stop(self.fault.reason)
        elif blindness:
            self._paused = self._paused if self.fault else now
            self.fault, self._is_pushing = Fault(blindness, needs_start=False), False
        elif self._is_escaping(now):
            self.stop("the robot is outside the volume, and not returning")
        else:
            self.fault = None

    def limit(self, command: Array) -> Array:
        """What may be sent in place of this command."""
        stop = self._settings.stop
        if self.may_fly and (command.shape != stop.shape or not np.isfinite(command).all()):
            self.stop(f"the planner gave the command {command.tolist()}")
        allowed = np.clip(command, *self._settings.limits) if self.may_fly else stop
        self._is_pushing = bool(np.any(allowed != stop))
        return allowed

    def _is_frozen(self, state: Array) -> bool:
        if not self._states or np.any(state[:3] != self._states[-1][:3]):
            return False
        is_turning = np.any(state[3:6] != self._states[-1][3:6])
        return bool(not is_turning or np.linalg.norm(state[6:9]) > _MOVING)

    def _blindness(self, now: float) -> str:
        if not self._states:
            return "no state has come"
        if abs(now - self._heard) >= self._settings.state_timeout:
            return "the state is silent, or repeats its stamp"
        return "the state's values are frozen" if self._frozen_for >= _FROZEN else ""

    def _distance_outside(self) -> float:
        """The median of the last three, so that one glitch neither stops nor excuses a flight."""
        positions = np.array([state[:3] for state in self._states])
        distances = np.linalg.norm(positions - np.clip(positions, *self._settings.box), axis=1)
        return float(np.sort(distances)[len(distances) // 2])

    def _is_escaping(self, now: float) -> bool:
        distance, outside = self._distance_outside(), self._outside
        if not distance or (outside and now < outside[-1][0]):
            outside.clear()
            return False
        if not outside:
            self._first_distance = distance
        outside.append((now, distance))
        while len(outside) > 1 and now - outside[1][0] >= _PATIENCE:
            outside.popleft()
        is_returning = distance < max(earlier for _, earlier in outside) - _RETURN
        is_late = now - outside[0][0] >= _PATIENCE
        return not is_returning and (is_late or distance > self._first_distance + _RUNAWAY)
