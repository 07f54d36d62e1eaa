"""Rotations on plain tuples, for Python and compiled code alike. Quaternions are (x, y, z, w)."""

import math
from typing import Any

from numba.extending import register_jitable

type Vector3 = tuple[float, float, float]
type Quaternion = tuple[float, float, float, float]


@register_jitable
def cross(a: Vector3, b: Vector3) -> Vector3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@register_jitable
def plus(a: Vector3, factor: float, b: Vector3) -> Vector3:
    """a + factor · b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@register_jitable
def inverse(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


@register_jitable
def rotate(q: Quaternion, v: Vector3) -> Vector3:
    axis = q[0], q[1], q[2]
    return plus(v, 2.0, cross(axis, plus(cross(axis, v), q[3], v)))


@register_jitable
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The attitude `a`, then turned by `b` about its own axes."""
    u, v = (a[0], a[1], a[2]), (b[0], b[1], b[2])
    x, y, z = plus(plus(cross(u, v), a[3], v), b[3], u)
    return x, y, z, a[3] * b[3] - u[0] * v[0] - u[1] * v[1] - u[2] * v[2]


@register_jitable
def from_rotation_vector(v: Vector3) -> Quaternion:
    angle = math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])
    factor = math.sin(angle / 2) / angle if angle > 1e-12 else 0.5
    return factor * v[0], factor * v[1], factor * v[2], math.cos(angle / 2)


@register_jitable
def to_rotation_vector(q: Quaternion) -> Vector3:
    """The shortest rotation, so q and -q give the same."""
    sine = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2])
    factor = 2 * math.atan2(sine, abs(q[3])) / sine if sine > 1e-12 else 2.0
    factor = math.copysign(factor, q[3])
    return factor * q[0], factor * q[1], factor * q[2]


@register_jitable
def from_euler(roll: float, pitch: float, yaw: float) -> Quaternion:
    about_z = 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)
    about_y = 0.0, math.sin(pitch / 2), 0.0, math.cos(pitch / 2)
    about_x = math.sin(roll / 2), 0.0, 0.0, math.cos(roll / 2)
    return compose(compose(about_z, about_y), about_x)


@register_jitable
def to_euler(q: Quaternion) -> Vector3:
    """Roll, pitch and yaw about the fixed axes (REP 103). q need not have unit length."""
    x, y, z, w = q
    up_y, up_z = 2 * (w * x + y * z), w * w - x * x - y * y + z * z
    pitch = math.atan2(2 * (w * y - z * x), math.sqrt(up_y * up_y + up_z * up_z))
    return (
        math.atan2(up_y, up_z),
        pitch,
        math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z),
    )


@register_jitable
def wrap(angle: Any) -> Any:
    """An angle, or an array of them, into [-π, π)."""
    return (angle + math.pi) % (2 * math.pi) - math.pi
