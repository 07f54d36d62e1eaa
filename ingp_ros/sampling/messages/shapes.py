"""Which states are a rigid body's, told by their fields. So any type that has those fields is."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ingp_ros.sampling import geometry

type Numbers = Sequence[float]


def _each(prefix: str, letters: str) -> list[str]:
    return [f"{prefix}.{letter}" for letter in letters]


def _indexed(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(count)]


def _pose(prefix: str) -> list[str]:
    return _each(f"{prefix}position", "xyz") + _each(f"{prefix}orientation", "xyzw")


def _twist(prefix: str) -> list[str]:
    return _each(f"{prefix}linear", "xyz") + _each(f"{prefix}angular", "xyz")


def _transform(prefix: str) -> list[str]:
    return _each(f"{prefix}translation", "xyz") + _each(f"{prefix}rotation", "xyzw")


_PX4_BODY_FRAME = 3
_QUARTER_TURN = geometry.from_euler(0.0, 0.0, math.pi / 2)
PX4_ODOMETRY = [
    *_indexed("position", 3),
    *_indexed("q", 4),
    *_indexed("velocity", 3),
    *_indexed("angular_velocity", 3),
    "velocity_frame",
]


def _from_px4(numbers: Numbers) -> Numbers:
    """North-east-down and forward-right-down, to east-north-up and forward-left-up."""
    north, east, down, w, x, y, z, a, b, c, p, q, r, frame = numbers
    if frame != _PX4_BODY_FRAME:
        a, b, c = geometry.rotate(geometry.inverse((x, y, z, w)), (a, b, c))
    attitude = geometry.compose(_QUARTER_TURN, (x, -y, -z, w))
    return [east, north, -down, *attitude, a, -b, -c, p, -q, -r]


class Shape(NamedTuple):
    paths: list[str]
    rank: int  # For choosing among a log's topics: odometry is 0, a pose 1, a twist alone 3.
    # To a position and a quaternion, a twist, or both.
    convert: Callable[[Numbers], Numbers] = tuple


JOINTS_RANK, TWIST_RANK = 2, 3
_SHAPES = [
    Shape(_pose("pose.pose.") + _twist("twist.twist."), 0),
    Shape(PX4_ODOMETRY, 0, _from_px4),
    *(Shape(_pose(prefix), 1) for prefix in ("pose.pose.", "pose.", "")),
    *(Shape(_transform(prefix), 1) for prefix in ("transform.", "")),
    *(Shape(_twist(prefix), TWIST_RANK) for prefix in ("twist.twist.", "twist.", "")),
]


def shape_of(paths: Collection[str]) -> Shape | None:
    """With its paths in full. Further numbers beside a pose or a twist make it no shape."""
    first = next(iter(paths), "")
    stems = ["", *(first[: end + 1] for end, mark in enumerate(first) if mark == ".")]
    # Exports add the angles of a quaternion.
    count = sum(not path.endswith((".roll", ".pitch", ".yaw", "_deg")) for path in paths)
    for stem in stems:
        for shape in _SHAPES:
            wanted = [stem + path for path in shape.paths]
            if all(path in paths for path in wanted) and (not shape.rank or count == len(wanted)):
                return shape._replace(paths=wanted)
    return None
