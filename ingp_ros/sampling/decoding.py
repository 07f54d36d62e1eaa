"""Messages to named numbers. It goes by field names, so rclpy's and a bag's messages both work."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ingp_ros.sampling.geometry import to_euler
from ingp_ros.settings import suggest

POSE = ("x", "y", "z", "roll", "pitch", "yaw")
TWIST = ("vx", "vy", "vz", "wx", "wy", "wz")
BODY = POSE + TWIST
JOINT_FIELDS = ("position", "velocity", "effort")
LARGEST_VALUE = 1e12

ARRAY_TYPES = ("std_msgs/msg/Float64MultiArray", "std_msgs/msg/Float32MultiArray")
# Best first, for choosing among a log's topics.
STATE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/PoseStamped",
    "sensor_msgs/msg/JointState",
    *ARRAY_TYPES,
)
COMMAND_TYPES = (
    *(f"geometry_msgs/msg/{name}{end}" for name in ("Twist", "Wrench") for end in ("", "Stamped")),
    *ARRAY_TYPES,
    "std_msgs/msg/Float64",
    "std_msgs/msg/Float32",
    "sensor_msgs/msg/Joy",
    "sensor_msgs/msg/JointState",
)

_POSE_FIELDS = [f"position.{a}" for a in "xyz"] + [f"orientation.{a}" for a in "xyzw"]
_TWIST_FIELDS = [f"twist.twist.{part}.{a}" for part in ("linear", "angular") for a in "xyz"]
# The fields of the first three state types, in the order that `body_reading` takes them.
BODY_FIELDS = (
    [f"pose.pose.{name}" for name in _POSE_FIELDS] + _TWIST_FIELDS,
    [f"pose.pose.{name}" for name in _POSE_FIELDS],
    [f"pose.{name}" for name in _POSE_FIELDS],
)


class Reading(NamedTuple):
    names: tuple[str, ...]
    values: list[float]
    stamp: float = 0.0  # Zero where there is none.
    joints: tuple[str, ...] = ()  # Those of a JointState, which may be only some of the robot's.
    has_gaps: bool = False  # Whether values that are not finite were left out, with their names.


class BadMessage(ValueError):
    """One message is unusable; the next may be fine."""


Decoder = Callable[[Any], Reading]


def checked(values: list[float]) -> list[float]:
    if not values:
        raise BadMessage("it holds no values")
    if not sum(map(abs, values)) < LARGEST_VALUE:
        raise BadMessage(f"it holds a value that is not finite, or beyond {LARGEST_VALUE:g}")
    return values


def finite_reading(
    names: tuple[str, ...], values: list[float], stamp: float = 0.0, joints: tuple[str, ...] = ()
) -> Reading:
    """Drivers fill what they do not measure, and slots that they do not use, with NaN."""
    if values and sum(map(abs, values)) < LARGEST_VALUE:
        return Reading(names, values, stamp, joints)
    kept = [index for index, value in enumerate(values) if abs(value) < LARGEST_VALUE]
    finite = checked([values[index] for index in kept] or values)
    return Reading(tuple(names[index] for index in kept), finite, stamp, joints, True)


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def body_reading(numbers: Sequence[float], stamp: float) -> Reading:
    """From a position, a quaternion and, if there is one, a twist."""
    is_pose = all(value != value for value in numbers[7:])  # NaN marks a twist that is not there.
    values = checked(list(numbers[:7] if is_pose else numbers))
    x, y, z, w = values[3:7]
    if not 0.25 < x * x + y * y + z * z + w * w < 4.0:
        raise BadMessage("its quaternion is far from unit length")
    values[3:7] = to_euler((x, y, z, w))
    return Reading(BODY if len(values) == len(BODY) else POSE, values, stamp)


def split_source(source: str) -> tuple[str, str]:
    """`topic` or `topic:field` to both."""
    topic, _, field = source.partition(":")
    return topic, field.replace("/", ".")


def channel_name(topic: str, path: str) -> str:
    """A name that depends on neither the namespace nor on whether the message is stamped."""
    path = re.sub(r"^(twist\.|wrench\.|data\b)", "", path)
    separator = "." if path and path[0] != "[" else ""
    return topic.rsplit("/", 1)[-1] + separator + path


def _joint_reading(message: Any, fields: Sequence[str], prefix: str) -> Reading:
    joints = list(message.name)
    columns = [(name, getattr(message, name)) for name in fields if len(getattr(message, name))]
    for name, column in columns:
        if len(column) != len(joints):
            raise BadMessage(f"it has {len(joints)} names but {len(column)} values of {name}")
    order = sorted(range(len(joints)), key=joints.__getitem__)
    names = tuple(f"{prefix}{joints[j]}.{name}" for name, _ in columns for j in order)
    values = [float(column[j]) for _, column in columns for j in order]
    return finite_reading(names, values, seconds(message.header.stamp), tuple(sorted(joints)))


@lru_cache(maxsize=64)
def _element_names(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}[{index}]" for index in range(count))


def state_decoder(message_type: str) -> Decoder:
    if message_type not in STATE_TYPES:
        known = ", ".join(name.rsplit("/", 1)[1] for name in STATE_TYPES)
        raise ValueError(f"a {message_type} is not a state; the state types are {known}")
    if message_type in ARRAY_TYPES:
        return lambda m: finite_reading(_element_names("state", len(m.data)), m.data.tolist())
    if message_type.endswith("JointState"):
        return lambda message: _joint_reading(message, JOINT_FIELDS, "")
    numbers = attrgetter(*BODY_FIELDS[STATE_TYPES.index(message_type)])
    return lambda message: body_reading(numbers(message), seconds(message.header.stamp))


@lru_cache(maxsize=256)
def _field_names(kind: Any) -> list[str]:
    if hasattr(kind, "get_fields_and_field_types"):
        return list(kind.get_fields_and_field_types())
    names = getattr(kind, "__dataclass_fields__", ())
    return [name for name in names if name[0].islower()]  # Not constants.


def _numbers(value: Any, path: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, (int, float, np.number, np.bool_)):
        yield path, float(value)
    elif names := _field_names(value.__class__):
        for name in names:
            if name not in ("header", "layout", "covariance"):
                yield from _numbers(getattr(value, name), f"{path}.{name}" if path else name)
    elif not isinstance(value, (str, bytes)):
        for index, element in enumerate(value):
            yield from _numbers(element, f"{path}[{index}]")


def _pick(message: Any, field: str) -> Any:
    for step in re.findall(r"\w+", field):
        if step.isdigit():
            if not hasattr(message, "__len__") or int(step) >= len(message):
                raise BadMessage(f"{field} has no element {step}")
            message = message[int(step)]
        elif hasattr(message, step):
            message = getattr(message, step)
        else:
            hint = suggest(step, _field_names(message.__class__))
            raise BadMessage(f"it has no field {step!r}; {hint}")
    return message


def signal_decoder(source: str, message_type: str) -> Decoder:
    """For a command or an extra input. Without a field, it is every number in the message."""
    topic, field = split_source(source)
    if message_type.endswith("/JointState") and field in ("", *JOINT_FIELDS):
        fields, prefix = [field] if field else JOINT_FIELDS, channel_name(topic, "") + "."
        return lambda message: _joint_reading(message, fields, prefix)
    if message_type.endswith("/Joy"):
        field = field or "axes"

    @lru_cache(maxsize=4)
    def names(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(channel_name(topic, path) for path in paths)

    def decode(message: Any) -> Reading:
        numbers = dict(_numbers(_pick(message, field), field))
        return finite_reading(names(tuple(numbers)), list(numbers.values()))

    return decode
