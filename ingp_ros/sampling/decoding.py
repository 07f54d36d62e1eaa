"""Messages to named numbers. It goes by field names, so rclpy's and a bag's messages both work."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from ingp_ros.sampling.geometry import to_euler
from ingp_ros.sampling.messages import fields
from ingp_ros.sampling.messages.shapes import Shape, shape_of

POSE = ("x", "y", "z", "roll", "pitch", "yaw")
TWIST = ("vx", "vy", "vz", "wx", "wy", "wz")
BODY = POSE + TWIST
JOINT_FIELDS = ("position", "velocity", "effort")
LARGEST_VALUE = 1e12
_BODY_PARTS = ("position",) * 3 + ("orientation",) * 4 + TWIST

ARRAY_TYPES = ("std_msgs/msg/Float64MultiArray", "std_msgs/msg/Float32MultiArray")
# Best first, for choosing among a log's topics: by the ranks of `shapes`.
STATE_TYPES = (
    ("nav_msgs/msg/Odometry", "px4_msgs/msg/VehicleOdometry"),
    tuple(
        f"geometry_msgs/msg/{name}Stamped" for name in ("PoseWithCovariance", "Pose", "Transform")
    ),
    ("sensor_msgs/msg/JointState",),
)
COMMAND_TYPES = (
    *(f"geometry_msgs/msg/{name}{end}" for name in ("Twist", "Wrench") for end in ("", "Stamped")),
    *ARRAY_TYPES,
    "std_msgs/msg/Float64",
    "std_msgs/msg/Float32",
    "sensor_msgs/msg/Joy",
    "ackermann_msgs/msg/AckermannDrive",
    "ackermann_msgs/msg/AckermannDriveStamped",
    "px4_msgs/msg/ActuatorMotors",
    "px4_msgs/msg/ActuatorServos",
    "px4_msgs/msg/ActuatorControls",
    "sensor_msgs/msg/JointState",
)


_USUAL_FIELDS = {"Joy": "axes", "ActuatorMotors": "control", "ActuatorOutputs": "output"}


class Reading(NamedTuple):
    names: tuple[str, ...]
    values: list[float]
    stamp: float = 0.0  # Zero where there is none.
    joints: tuple[str, ...] = ()  # Those of a JointState, which may be only some of the robot's.
    has_gaps: bool = False  # Whether values that are not finite were left out, with their names.


class BadMessage(ValueError):
    """One message is unusable; the next may be fine."""


type Decoder = Callable[[Any], Reading]


def checked(values: list[float], names: Sequence[str] = ()) -> list[float]:
    if not values:
        raise BadMessage("it holds no values")
    if not sum(map(abs, values)) < LARGEST_VALUE:
        worst = max(range(len(values)), key=lambda i: (values[i] != values[i], abs(values[i])))
        what = f"its {names[worst]}" if names else "a value"
        raise BadMessage(f"{what} is not finite, or beyond {LARGEST_VALUE:g}")
    return values


def finite_reading(
    names: tuple[str, ...], values: list[float], stamp: float = 0.0, joints: tuple[str, ...] = ()
) -> Reading:
    """Drivers fill what they do not measure, and slots that they do not use, with NaN."""
    if values and sum(map(abs, values)) < LARGEST_VALUE:
        return Reading(names, values, stamp, joints)
    kept = [index for index, value in enumerate(values) if abs(value) < LARGEST_VALUE]
    finite = checked([values[index] for index in kept] or values, names)
    return Reading(tuple(names[index] for index in kept), finite, stamp, joints, True)


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def body_reading(numbers: Sequence[float], stamp: float) -> Reading:
    """From a position, a quaternion and, if there is one, a twist."""
    is_pose = all(value != value for value in numbers[7:])  # NaN marks a twist that is not there.
    values = checked(list(numbers[:7] if is_pose else numbers), _BODY_PARTS)
    x, y, z, w = values[3:7]
    if not 0.25 < x * x + y * y + z * z + w * w < 4.0:
        raise BadMessage("its quaternion is far from unit length")
    values[3:7] = to_euler((x, y, z, w))
    return Reading(BODY if len(values) == len(BODY) else POSE, values, stamp)


def shaped_reading(shape: Shape, numbers: Sequence[float], stamp: float) -> Reading:
    """From the numbers at the shape's paths."""
    if len(numbers) == len(TWIST):
        return finite_reading(TWIST, list(numbers), stamp)
    return body_reading(shape.convert(numbers), stamp)


def split_source(source: str) -> tuple[str, str]:
    """`topic` or `topic:field` to both."""
    topic, _, field = source.partition(":")
    return topic, field.replace("/", ".")


def channel_name(topic: str, path: str) -> str:
    """A name that depends on neither the namespace nor on whether the message is stamped."""
    path = re.sub(r"^(twist\.|wrench\.|data\b)", "", path)
    separator = "." if path and path[0] != "[" else ""
    return topic.rsplit("/", 1)[-1] + separator + path


def state_name(path: str) -> str:
    return re.sub(r"^data\b", "state", path)


def _stamp(message: Any) -> float:
    if hasattr(message, "header"):
        return seconds(message.header.stamp) if hasattr(message.header, "stamp") else 0.0
    micros = getattr(message, "timestamp_sample", 0) or getattr(message, "timestamp", 0)
    return 1e-6 * micros if "px4_msgs" in str(type(message)) else 0.0


def _numbers(message: Any, field: str) -> dict[str, float]:
    try:
        return fields.numbers(message, field)
    except fields.NoSuchField as error:
        raise BadMessage(str(error)) from None


def _joint_reading(message: Any, kinds: Sequence[str], prefix: str) -> Reading:
    joints = list(message.name)
    columns = [(name, getattr(message, name)) for name in kinds if len(getattr(message, name))]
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


class _StateDecoder:
    """Any message's numbers. The first message shows whether they are a body's."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._shape: Shape | None = None
        self._getter: Callable[[Any], Sequence[float]] | None = None

    def __call__(self, message: Any) -> Reading:
        if self._shape and self._getter:
            return shaped_reading(self._shape, self._getter(message), _stamp(message))
        numbers = _numbers(message, self._field)
        self._shape = shape = self._shape or shape_of(numbers)
        if shape is None:
            names = tuple(map(state_name, numbers))
            return finite_reading(names, list(numbers.values()), _stamp(message))
        if not any("[" in path for path in shape.paths):
            self._getter = attrgetter(*shape.paths)
        # An index from the end moves with the array's length.
        shape = shape if shape.paths[0] in numbers else shape_of(numbers) or shape
        return shaped_reading(shape, [numbers[path] for path in shape.paths], _stamp(message))


def state_decoder(message_type: str, field: str = "") -> Decoder:
    """Without a field, it is every number in the message. Raises ValueError for a bad field."""
    fields.parse(field)
    if message_type in ARRAY_TYPES and not field:
        return lambda m: finite_reading(_element_names("state", len(m.data)), m.data.tolist())
    if message_type.endswith("/JointState") and (kinds := joint_fields(field)):
        return lambda message: _joint_reading(message, kinds, "")
    if message_type.endswith("/TFMessage"):
        raise ValueError("a TFMessage mixes frames; publish the robot's as a TransformStamped")
    return _StateDecoder(field)


def joint_fields(field: str) -> list[str]:
    """Those that `field` names, if it names nothing else; all for none."""
    named = {part.strip() for part in field.split(",")} if field else set(JOINT_FIELDS)
    return [kind for kind in JOINT_FIELDS if kind in named and named <= set(JOINT_FIELDS)]


def signal_decoder(source: str, message_type: str) -> Decoder:
    """For a command or an extra input. Otherwise as `state_decoder`."""
    topic, field = split_source(source)
    fields.parse(field)
    if message_type.endswith("/JointState") and (kinds := joint_fields(field)):
        prefix = channel_name(topic, "") + "."
        return lambda message: _joint_reading(message, kinds, prefix)
    field = field or _USUAL_FIELDS.get(message_type.rpartition("/")[2], "")

    @lru_cache(maxsize=4)
    def names(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(channel_name(topic, path) for path in paths)

    def decode(message: Any) -> Reading:
        numbers = _numbers(message, field)
        return finite_reading(names(tuple(numbers)), list(numbers.values()))

    return decode
