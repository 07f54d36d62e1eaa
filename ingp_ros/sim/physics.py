"""A 1.8 m indoor blimp as a rigid body in a fluid, by Kirchhoff's equations.

The body frame is at the centre of buoyancy: x forward, y left, z up.
A state is x y z, roll pitch yaw, the body twist, and then the three motors' actual outputs.
"""

import math
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.control.forces import MAX_TILT
from ingp_ros.sampling.geometry import (
    Quaternion,
    Vector3,
    compose,
    cross,
    from_euler,
    from_rotation_vector,
    inverse,
    plus,
    rotate,
    to_euler,
)

GRAVITY, AIR_DENSITY = 9.81, 1.204
HALF_LENGTH, RADIUS = 0.9, 0.36
AIR_MASS = AIR_DENSITY * 4 / 3 * math.pi * HALF_LENGTH * RADIUS**2  # Also the trimmed mass.
CENTRE_OF_MASS_Z, GONDOLA_Z, TAIL_X = -0.2, -0.4, -0.85
MAIN_THRUST, TAIL_THRUST = 0.4, 0.05  # N; both main propellers together
MOTOR_LAG = 0.08  # s
# ½ ρ C_d A: a streamlined nose, and a bluff side. The rotational terms integrate the side's drag.
_AXIAL_DRAG = 0.5 * AIR_DENSITY * 0.3 * math.pi * RADIUS**2
_SIDE_DRAG = 0.5 * AIR_DENSITY * 0.8 * math.pi * HALF_LENGTH * RADIUS
_TURN_DRAG = _SIDE_DRAG * 8 / (15 * math.pi) * HALF_LENGTH**3
QUADRATIC_DRAG = (_AXIAL_DRAG, _SIDE_DRAG, _SIDE_DRAG, 0.004, _TURN_DRAG, _TURN_DRAG)
LINEAR_DRAG = (0.03, 0.08, 0.08, 0.012, 0.06, 0.025)
FIN_LIFT = 0.5 * AIR_DENSITY * 2.5 * 0.2  # ½ ρ C_Lα A for each pair of fins
STATE_SIZE = 15


class Airframe(NamedTuple):
    inertia: Array  # (6, 6), added mass included
    inverse_inertia: Array
    ballast: float
    thrust_scale: float
    dead_band: float


def _added_inertia() -> Array:
    """Lamb's coefficients for a prolate ellipsoid."""
    e = math.sqrt(1 - (RADIUS / HALF_LENGTH) ** 2)
    alpha = 2 * (1 - e**2) / e**3 * (math.atanh(e) - e)
    beta = 1 / e**2 - (1 - e**2) / e**3 * math.atanh(e)
    turning = e**4 * (beta - alpha) / ((2 - e**2) * (2 * e**2 - (2 - e**2) * (beta - alpha)))
    turning *= (HALF_LENGTH**2 + RADIUS**2) / 5
    sideways = beta / (2 - beta)
    return AIR_MASS * np.diag([alpha / (2 - alpha), sideways, sideways, 0, turning, turning])


def _point_inertia(mass: float, z: float) -> Array:
    lever = np.array([[0, z, 0], [-z, 0, 0], [0, 0, 0]])  # ω -> ω × (0, 0, z)
    motion = np.hstack([np.eye(3), lever])
    return mass * motion.T @ motion


def airframe(ballast: float = 0.0, thrust_scale: float = 1.0, dead_band: float = 0.0) -> Airframe:
    own = np.diag([0, 0, 0, 0.035, 0.1, 0.08])  # About the centre of mass.
    inertia = _added_inertia() + own + _point_inertia(AIR_MASS, CENTRE_OF_MASS_Z)
    inertia += _point_inertia(ballast, GONDOLA_Z)
    inverse_inertia = np.asarray(np.linalg.inv(inertia), float)
    return Airframe(inertia, inverse_inertia, float(ballast), float(thrust_scale), float(dead_band))


@helper
def _times(matrix: Array, first_row: int, linear: Vector3, angular: Vector3) -> Vector3:
    x = y = z = 0.0
    for column, value in enumerate(linear + angular):
        x += matrix[first_row, column] * value
        y += matrix[first_row + 1, column] * value
        z += matrix[first_row + 2, column] * value
    return x, y, z


@helper
def _drag(first: int, speed: Vector3) -> Vector3:
    x, y, z = speed
    return (
        -x * (LINEAR_DRAG[first] + QUADRATIC_DRAG[first] * abs(x)),
        -y * (LINEAR_DRAG[first + 1] + QUADRATIC_DRAG[first + 1] * abs(y)),
        -z * (LINEAR_DRAG[first + 2] + QUADRATIC_DRAG[first + 2] * abs(z)),
    )


@helper
def _thrust(frame: Airframe, output: float) -> float:
    """A motor does not turn at all until its command overcomes the dead band."""
    return frame.thrust_scale * output if abs(output) >= frame.dead_band else 0.0


@helper
def _wrench(
    frame: Airframe, motors: Array, attitude: Quaternion, airspeed: Vector3, rate: Vector3
) -> tuple[Vector3, Vector3]:
    weight = rotate(inverse(attitude), (0.0, 0.0, -GRAVITY))  # Per kg.
    thrust, tilt = MAIN_THRUST * _thrust(frame, motors[0]), MAX_TILT * motors[1]
    gondola = plus((thrust * math.cos(tilt), 0.0, thrust * math.sin(tilt)), frame.ballast, weight)
    tail_flow = plus(airspeed, 1.0, cross(rate, (TAIL_X, 0.0, 0.0)))
    lift = -FIN_LIFT * abs(airspeed[0])
    tail = 0.0, lift * tail_flow[1] - TAIL_THRUST * _thrust(frame, motors[2]), lift * tail_flow[2]

    # Buoyancy cancels the trimmed weight, and leaves its righting moment.
    force = plus(plus(_drag(0, airspeed), 1.0, gondola), 1.0, tail)
    torque = plus(_drag(3, rate), AIR_MASS, cross((0.0, 0.0, CENTRE_OF_MASS_Z), weight))
    torque = plus(torque, 1.0, cross((0.0, 0.0, GONDOLA_Z), gondola))
    return force, plus(torque, 1.0, cross((TAIL_X, 0.0, 0.0), tail))


@jit
def advance(
    frame: Airframe, state: Array, command: Array, wind: Array, duration: float, steps: int
) -> None:
    """Move the state on in place, by semi-implicit Euler steps. `wind` is in the world frame."""
    h = duration / steps
    position, attitude = (state[0], state[1], state[2]), from_euler(state[3], state[4], state[5])
    velocity, rate = (state[6], state[7], state[8]), (state[9], state[10], state[11])
    motors, follow = state[12:], 1.0 - math.exp(-h / MOTOR_LAG)
    for _ in range(steps):
        for m in range(3):
            motors[m] += follow * (max(-1.0, min(command[m], 1.0)) - motors[m])
        air = rotate(inverse(attitude), (wind[0], wind[1], wind[2]))
        airspeed = plus(velocity, -1.0, air)
        force, torque = _wrench(frame, motors, attitude, airspeed, rate)
        momentum = _times(frame.inertia, 0, airspeed, rate)
        force = plus(force, -1.0, cross(rate, momentum))
        torque = plus(torque, -1.0, cross(rate, _times(frame.inertia, 3, airspeed, rate)))
        torque = plus(torque, -1.0, cross(airspeed, momentum))  # Munk's moment.
        acceleration = plus(_times(frame.inverse_inertia, 0, force, torque), -1.0, cross(rate, air))
        velocity = plus(velocity, h, acceleration)
        rate = plus(rate, h, _times(frame.inverse_inertia, 3, force, torque))
        position = plus(position, h, rotate(attitude, velocity))
        attitude = compose(attitude, from_rotation_vector(plus((0.0, 0.0, 0.0), h, rate)))
    for index, value in enumerate(position + to_euler(attitude) + velocity + rate):
        state[index] = value
