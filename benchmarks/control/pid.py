"""The PID rival: a cascade with feed-forward, and the motor layout of the default blimp."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from benchmarks.control.flight import STEP, Record
from ingp_ros.compiled.jit import Array
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.paths import reference
from ingp_ros.sampling.geometry import Vector3, from_euler, plus, rotate, wrap
from ingp_ros.sim.blimp import Blimp

_REACH = 1.5  # m. A larger error is treated as this large.


class Gains(NamedTuple):
    position: float = 0.65  # Horizontal error to wanted velocity.
    damping: float = 0.45
    drift: float = 0.008  # Its integral.
    speed: float = 2.5  # Forward speed error to force. More rings when commands come late.
    cruise: float = 0.05  # Feed-forward of speed.
    surge: float = 5.0  # Feed-forward of forward acceleration.
    height: float = 4.0
    climb: float = 3.2
    lift: float = 0.5  # Integral of the height error.
    rise: float = 0.3  # Feed-forward of vertical speed.
    heave: float = 2.0  # Feed-forward of vertical acceleration.
    heading: float = 16.0
    turn: float = 9.0
    rudder: float = 1.2  # Feed-forward of the rate of turn.
    slip: float = 2.5  # Seconds of turn to point into a curve.
    trim: float = 0.04  # Integral of the heading error.


@register_jitable
def _limit(value: float, most: float) -> float:
    return max(-most, min(value, most))


@register_jitable
def steer(gains: Gains, state: Array, target: Array, integrals: Array, period: float) -> Vector3:
    """Forward, up and tail force. `target` is position, velocity and acceleration, (3, 3).

    The four `integrals` are updated in place.
    """
    attitude, yaw = from_euler(state[3], state[4], state[5]), state[5]
    velocity = rotate(attitude, (state[6], state[7], state[8]))
    error = plus((target[0, 0], target[0, 1], target[0, 2]), -1.0, (state[0], state[1], state[2]))
    near = min(1.0, _REACH / (1e-9 + math.hypot(error[0], error[1])))
    error = near * error[0], near * error[1], _limit(error[2], _REACH)
    lag = plus((target[1, 0], target[1, 1], target[1, 2]), -1.0, velocity)

    for axis in range(2):
        integrals[axis] = _limit(integrals[axis] + period * gains.drift * error[axis], 0.3)
    # Near a goal at rest, a brisk approach would end in circles around it.
    pull = gains.position * min(1.0, 0.2 + math.hypot(target[1, 0], target[1, 1]) / 0.3)
    east = target[1, 0] + pull * error[0] + gains.damping * lag[0] + integrals[0]
    north = target[1, 1] + pull * error[1] + gains.damping * lag[1] + integrals[1]
    speed = east * math.cos(yaw) + north * math.sin(yaw)
    forward = gains.cruise * speed + gains.speed * (speed - state[6])
    forward += gains.surge * (target[2, 0] * math.cos(yaw) + target[2, 1] * math.sin(yaw))

    integrals[2] = _limit(integrals[2] + period * gains.lift * error[2], 1.0)
    up = gains.height * error[2] + gains.climb * lag[2] + integrals[2]
    up += gains.rise * target[1, 2] + gains.heave * target[2, 2]

    turning = target[1, 0] * target[2, 1] - target[1, 1] * target[2, 0]
    rate = turning / (target[1, 0] ** 2 + target[1, 1] ** 2 + 0.01)
    off_course = wrap(math.atan2(north, east) + gains.slip * rate - yaw)
    off_course *= min(1.0, math.hypot(east, north) / 0.1)  # At the goal, any heading will do.
    integrals[3] = _limit(integrals[3] + period * gains.trim * off_course, 0.5)
    tail = gains.heading * off_course + gains.turn * (rate - state[11]) + gains.rudder * rate
    return _limit(forward, 1.0), _limit(up, 1.0), _limit(tail + integrals[3], 1.0)


@register_jitable
def mix(forces: Vector3) -> Array:
    """Forward, up and tail force to main thrust, its tilt and tail thrust."""
    forward, up, tail = forces
    sign = -1.0 if forward < 0 else 1.0  # Backwards takes reversed thrust.
    tilt = math.atan2(sign * up, abs(forward)) / (math.pi / 2)
    return np.array([sign * min(math.hypot(forward, up), 1.0), tilt, tail])


class PidFlight:
    """As an autopilot on board, it has no latency."""

    def __init__(self, blimp: Blimp, settings: ControlSettings, gains: Gains) -> None:
        self.blimp, self.record = blimp, Record()
        self._gains, self._period, self._integrals = gains, settings.period, np.zeros(4)
        start, speed = reference.Start(blimp.state[:3].copy()), settings.cruise_speed
        self._route = reference.Loop(settings.points, start, speed, settings.box)

    def fly(self, duration: float) -> None:
        for _ in range(round(duration / self._period)):
            now = len(self.record.times) * self._period
            target = reference.motion(self._route, np.array([now]))[0]
            state = self.blimp.measure()
            command = mix(steer(self._gains, state, target, self._integrals, self._period))
            self.record.add(now, self.blimp, target[0], command)
            for _ in range(round(self._period / STEP)):  # The same gusts as in a `Flight`.
                self.blimp.step(command, STEP)
