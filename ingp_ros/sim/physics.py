"""An indoor blimp as a rigid body in a fluid, by Kirchhoff's equations.

The body frame is at the centre of buoyancy: x forward, y left, z up.
A state is x y z, roll pitch yaw, the body twist, and then each command as it acts after its lag.
"""

import math
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, Indices, helper, jit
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
from ingp_ros.sim.design import Design

GRAVITY, AIR_DENSITY = 9.81, 1.204
# These are of a hull of the size below. Other hulls scale them by their lengths and areas.
_HALF_LENGTH, _RADIUS = 0.9, 0.36
_CENTRE_OF_MASS_Z, _GONDOLA_Z, _FINS_X = -0.2, -0.4, -0.85
_OWN_INERTIA = np.array([0.035, 0.1, 0.08])  # About the centre of mass.
_LINEAR_DRAG = np.array([0.03, 0.08, 0.08, 0.012, 0.06, 0.025])
_ROLL_DRAG = 0.004
_FIN_LIFT = 0.5 * AIR_DENSITY * 2.5 * 0.2  # ½ ρ C_Lα A for each pair of fins


class Hull(NamedTuple):
    inertia: Array  # (6, 6), added mass included
    inverse_inertia: Array
    linear_drag: Array  # (6,)
    quadratic_drag: Array
    air_mass: float  # Also the trimmed mass.
    ballast: float
    centre_of_mass_z: float
    gondola_z: float
    fins_x: float
    fin_lift: float


class Motors(NamedTuple):
    positions: Array  # (motors, 3)
    pushes: Array  # (motors, 3): the force at a command of one, untilted.
    reverse: Array  # (motors,)
    tilts: Array  # (motors,), in rad
    commands: Indices  # (motors, 2): of the thrust and of the tilt; the same without a servo.
    signs: Array  # (commands,)
    lags: Array  # (commands,)
    dead_band: float


class Airframe(NamedTuple):
    hull: Hull
    motors: Motors


def air_mass(half_length: float, radius: float) -> float:
    return AIR_DENSITY * 4 / 3 * math.pi * half_length * radius**2


def _added_inertia(half_length: float, radius: float) -> Array:
    """Lamb's coefficients for a prolate ellipsoid, per unit of displaced mass."""
    e = math.sqrt(1 - (radius / half_length) ** 2)
    alpha = 2 * (1 - e**2) / e**3 * (math.atanh(e) - e)
    beta = 1 / e**2 - (1 - e**2) / e**3 * math.atanh(e)
    turning = e**4 * (beta - alpha) / ((2 - e**2) * (2 * e**2 - (2 - e**2) * (beta - alpha)))
    turning *= (half_length**2 + radius**2) / 5
    sideways = beta / (2 - beta)
    return np.diag([alpha / (2 - alpha), sideways, sideways, 0, turning, turning])


def _point_inertia(mass: float, z: float) -> Array:
    lever = np.array([[0, z, 0], [-z, 0, 0], [0, 0, 0]])  # ω -> ω × (0, 0, z)
    motion = np.hstack([np.eye(3), lever])
    return mass * motion.T @ motion


def build_hull(design: Design, ballast: float) -> Hull:
    half_length, radius = design.length / 2, design.length / 2 / design.fineness
    mass, long, wide = air_mass(half_length, radius), half_length / _HALF_LENGTH, radius / _RADIUS
    if ballast < -mass / 3:
        raise ValueError(f"ballast cannot take {-ballast:g} kg off a blimp of {mass:.3f} kg")
    arms = np.array([wide, long, long]) ** 2
    own = np.diag(np.append(np.zeros(3), _OWN_INERTIA * long * wide**2 * arms))
    inertia = mass * _added_inertia(half_length, radius) + own
    inertia += _point_inertia(mass, wide * _CENTRE_OF_MASS_Z)
    inertia += _point_inertia(ballast, wide * _GONDOLA_Z)
    # ½ ρ C_d A: a streamlined nose, and a bluff side. Turning integrates the side's drag.
    nose = 0.5 * AIR_DENSITY * 0.3 * math.pi * radius**2
    side = 0.5 * AIR_DENSITY * 0.8 * math.pi * half_length * radius
    turn = side * 8 / (15 * math.pi) * half_length**3
    return Hull(
        inertia=inertia,
        inverse_inertia=np.asarray(np.linalg.inv(inertia), float),
        linear_drag=_LINEAR_DRAG * long * wide * np.append(np.ones(3), arms),
        quadratic_drag=np.array([nose, side, side, _ROLL_DRAG * long * wide**4, turn, turn]),
        air_mass=mass,
        ballast=float(ballast),
        centre_of_mass_z=wide * _CENTRE_OF_MASS_Z,
        gondola_z=wide * _GONDOLA_Z,
        fins_x=long * _FINS_X,
        fin_lift=long * wide * _FIN_LIFT,
    )


def build_motors(design: Design, strengths: Array, dead_band: float) -> Motors:
    """`strengths` are factors on the motors' thrusts."""
    tilts = np.radians(design.by_motor(design.motor_tilts))
    last_inputs = np.cumsum(1 + (tilts > 0)) - 1
    command_of_input = np.argsort(np.abs(design.wires))
    commands = command_of_input[np.column_stack([last_inputs - (tilts > 0), last_inputs])]
    lags = np.empty(design.n_commands)
    lags[commands] = design.by_motor(design.motor_lags)[:, None]
    directions = np.reshape(design.motor_directions, (-1, 3))
    sizes = strengths * design.motor_thrusts / np.linalg.norm(directions, axis=1)
    return Motors(
        positions=np.reshape(design.motor_positions, (-1, 3)),
        pushes=sizes[:, None] * directions,
        reverse=design.by_motor(design.motor_reverse),
        tilts=tilts,
        commands=commands,
        signs=np.sign(design.wires).astype(float),
        lags=np.maximum(lags, 1e-9),
        dead_band=float(dead_band),
    )


@helper
def _times(matrix: Array, first_row: int, linear: Vector3, angular: Vector3) -> Vector3:
    x = y = z = 0.0
    for column, value in enumerate(linear + angular):
        x += matrix[first_row, column] * value
        y += matrix[first_row + 1, column] * value
        z += matrix[first_row + 2, column] * value
    return x, y, z


@helper
def _drag(hull: Hull, first: int, speed: Vector3) -> Vector3:
    x, y, z = speed
    linear, quadratic = hull.linear_drag, hull.quadratic_drag
    return (
        -x * (linear[first] + quadratic[first] * abs(x)),
        -y * (linear[first + 1] + quadratic[first + 1] * abs(y)),
        -z * (linear[first + 2] + quadratic[first + 2] * abs(z)),
    )


@helper
def _push(motors: Motors, m: int, acting: Array) -> Vector3:
    """A motor does not turn at all until its command overcomes the dead band."""
    thrust, servo = motors.commands[m, 0], motors.commands[m, 1]
    output = motors.signs[thrust] * acting[thrust]
    if abs(output) < motors.dead_band:
        return 0.0, 0.0, 0.0
    output *= motors.reverse[m] if output < 0 else 1.0
    x, y, z = motors.pushes[m, 0], motors.pushes[m, 1], motors.pushes[m, 2]
    if servo != thrust:
        tilt = motors.tilts[m] * motors.signs[servo] * acting[servo]
        x, z = x * math.cos(tilt) - z * math.sin(tilt), x * math.sin(tilt) + z * math.cos(tilt)
    return output * x, output * y, output * z


@helper
def _wrench(
    frame: Airframe, acting: Array, attitude: Quaternion, airspeed: Vector3, rate: Vector3
) -> tuple[Vector3, Vector3]:
    hull, motors = frame.hull, frame.motors
    weight = rotate(inverse(attitude), (0.0, 0.0, -GRAVITY))  # Per kg.
    fins_at = hull.fins_x, 0.0, 0.0
    flow, lift = plus(airspeed, 1.0, cross(rate, fins_at)), -hull.fin_lift * abs(airspeed[0])
    fins = 0.0, lift * flow[1], lift * flow[2]
    # Buoyancy cancels the trimmed weight, and leaves its righting moment.
    force = plus(plus(_drag(hull, 0, airspeed), hull.ballast, weight), 1.0, fins)
    moment = hull.air_mass * hull.centre_of_mass_z + hull.ballast * hull.gondola_z
    torque = plus(_drag(hull, 3, rate), moment, cross((0.0, 0.0, 1.0), weight))
    torque = plus(torque, 1.0, cross(fins_at, fins))
    for m in range(len(motors.pushes)):
        push, at = _push(motors, m, acting), motors.positions[m]
        force = plus(force, 1.0, push)
        torque = plus(torque, 1.0, cross((at[0], at[1], at[2]), push))
    return force, torque


@jit
def advance(
    frame: Airframe, state: Array, command: Array, wind: Array, duration: float, steps: int
) -> None:
    """Move the state on in place, by semi-implicit Euler steps. `wind` is in the world frame."""
    h = duration / steps
    position, attitude = (state[0], state[1], state[2]), from_euler(state[3], state[4], state[5])
    velocity, rate = (state[6], state[7], state[8]), (state[9], state[10], state[11])
    hull, acting = frame.hull, state[12:]
    for _ in range(steps):
        for m in range(len(acting)):
            follow = 1.0 - math.exp(-h / frame.motors.lags[m])
            acting[m] += follow * (max(-1.0, min(command[m], 1.0)) - acting[m])
        air = rotate(inverse(attitude), (wind[0], wind[1], wind[2]))
        airspeed = plus(velocity, -1.0, air)
        force, torque = _wrench(frame, acting, attitude, airspeed, rate)
        momentum = _times(hull.inertia, 0, airspeed, rate)
        force = plus(force, -1.0, cross(rate, momentum))
        torque = plus(torque, -1.0, cross(rate, _times(hull.inertia, 3, airspeed, rate)))
        torque = plus(torque, -1.0, cross(airspeed, momentum))  # Munk's moment.
        acceleration = plus(_times(hull.inverse_inertia, 0, force, torque), -1.0, cross(rate, air))
        velocity = plus(velocity, h, acceleration)
        rate = plus(rate, h, _times(hull.inverse_inertia, 3, force, torque))
        position = plus(position, h, rotate(attitude, velocity))
        attitude = compose(attitude, from_rotation_vector(plus((0.0, 0.0, 0.0), h, rate)))
    for index, value in enumerate(position + to_euler(attitude) + velocity + rate):
        state[index] = value
