"""Write bags, and the messages of a small robot to put in them."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)
ROS1_TYPES = get_typestore(Stores.ROS1_NOETIC)


def build(name, values=None, types=TYPES):
    """A message of zeros, but for `values`, whose keys are dotted paths."""
    fields = {}
    for field, (kind, detail) in types.fielddefs[name][1]:
        inner = {
            k.partition(".")[2]: v for k, v in (values or {}).items() if k.startswith(field + ".")
        }
        if field in (values or {}):
            fields[field] = values[field]
        elif kind.name == "NAME":
            fields[field] = build(detail, inner, types)
        elif kind.name == "BASE":
            fields[field] = "" if detail[0] == "string" else 0
        else:
            (inner_kind, base), length = detail
            is_numeric = inner_kind.name == "BASE" and base[0] != "string"
            fields[field] = np.zeros(length, base[0]) if is_numeric else []
    return types.types[name](**fields)


def write_bag(path, messages, storage="mcap"):
    """Messages are (arrival, topic, type, values or serialised bytes)."""
    if storage == "ros1":
        writer, types, serialise = rosbag1.Writer(path), ROS1_TYPES, ROS1_TYPES.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        types = TYPES
        serialise = TYPES.serialize_cdr
    with writer:
        connections = {}
        for arrival, topic, name, values in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=types)
            data = (
                values if isinstance(values, bytes) else serialise(build(name, values, types), name)
            )
            writer.write(connections[topic], round(arrival * 1e9), data)
    return path


def rover(seconds, delay=0.0, seed=0):
    """Rows of time, x, y, yaw, v, w, and the commanded v and w, at 20 Hz."""
    random, state, rows, commands = np.random.default_rng(seed), np.zeros(5), [], []
    for step in range(round(20 * seconds)):
        commands.append(random.uniform(-1, 1, 2).round(3) if step % 7 == 0 else commands[-1])
        rows.append(
            [
                1_700_000_000 + step / 20,
                *state[:3],
                *state[3:] + 0.002 * random.normal(size=2),
                *commands[-1],
            ]
        )
        _, _, yaw, v, w = state
        acting = commands[max(0, step - round(20 * delay))]
        state += 0.05 * np.array(
            [v * np.cos(yaw), v * np.sin(yaw), w, *(acting - state[3:] * (1 + abs(state[3:])))]
        )
    return np.array(rows)


def odometry_fields(row):
    time, x, y, yaw, v, w = row[:6]
    pose = {
        "position.x": x,
        "position.y": y,
        "position.z": 0.0,
        "orientation.x": 0.0,
        "orientation.y": 0.0,
    }
    pose |= {"orientation.z": np.sin(yaw / 2), "orientation.w": np.cos(yaw / 2)}
    twist = dict.fromkeys(
        (f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"), 0.0
    )
    twist |= {"linear.x": v, "angular.z": w}
    fields = {"header.stamp.sec": int(time), "header.stamp.nanosec": round(time % 1 * 1e9)}
    return (
        fields
        | {f"pose.pose.{k}": v for k, v in pose.items()}
        | {f"twist.twist.{k}": v for k, v in twist.items()}
    )


def rover_messages(rows):
    for row in rows:
        yield (
            row[0],
            "/cmd_vel",
            "geometry_msgs/msg/Twist",
            {"linear.x": row[6], "angular.z": row[7]},
        )
        yield row[0] + 1e-4, "/odom", "nav_msgs/msg/Odometry", odometry_fields(row)
