"""`dynamics_prediction`, in the message type that suits the state."""

from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node

from ingp_ros.dynamics.forecast import Forecast, PoseForecaster, unknown
from ingp_ros.nodes import topics
from ingp_ros.nodes.follower import message_class
from ingp_ros.sampling.decoding import ARRAY_TYPES, BODY, POSE, STATE_TYPES, Reading
from ingp_ros.sampling.pairing import Sample

_ODOMETRY, _JOINTS = "nav_msgs/msg/Odometry", "sensor_msgs/msg/JointState"


def usual_answer_type(state_type: str) -> str:
    """Empty where only a message can show it."""
    if state_type in (*ARRAY_TYPES, _JOINTS):
        return state_type
    return _ODOMETRY if any(state_type in rank for rank in STATE_TYPES) else ""


def answer_type(state: Reading) -> str:
    if state.joints:
        return _JOINTS
    return _ODOMETRY if state.names in (BODY, POSE) else ARRAY_TYPES[0]


def set_vector(field: Any, values: Any) -> None:
    field.x, field.y, field.z = values


def set_pose(pose: Any, position: Any, quaternion: Any) -> None:
    set_vector(pose.position, position)
    pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w = quaternion


class Predictions:
    def __init__(self, node: Node, message_type: str, dt: float) -> None:
        self._node, self._is_array = node, message_type in ARRAY_TYPES
        self._is_body, self._class = message_type == _ODOMETRY, message_class(message_type)
        names = [topics.PREDICTION] if self._is_body else [topics.PREDICTION, topics.STDDEV]
        self._publishers = [
            node.create_publisher(self._class, name, topics.DEPTH) for name in names
        ]
        self._odometry, self._pose = Odometry(), PoseForecaster(dt)  # Building one is slow.

    def publish(
        self,
        source: Any,
        names: tuple[str, ...],
        state: list[float] | None,
        forecast: Forecast | None,
    ) -> None:
        """Answer the message `source`. Without a forecast, say that nothing is known."""
        if self._is_body:
            self._publish_body(source, state or [0.0] * len(BODY), forecast or unknown(len(BODY)))
            return
        for publisher, values, default in zip(
            self._publishers, forecast or ([], []), unknown(1), strict=True
        ):
            if self._is_array:
                count = len(names) or len(source.data if isinstance(source, self._class) else "")
                data = np.clip(values or default * count, -1e30, 1e30)  # Fits float32.
                message = self._class(data=data.tolist())
            else:
                by_name = dict(zip(names, values, strict=False))
                message = self._class(header=source.header, name=source.name)
                message.position = [by_name.get(f"{j}.position", default[0]) for j in source.name]
                message.velocity = [by_name.get(f"{j}.velocity", default[0]) for j in source.name]
            publisher.publish(message)

    def observe(self, sample: Sample) -> None:
        if self._is_body:
            self._pose.observe(sample)

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publish_body(self, source: Any, state: list[float], forecast: Forecast) -> None:
        message, frame = self._odometry, getattr(source, "child_frame_id", "") or "base_link"
        has_stamp = hasattr(source, "header")
        stamp = source.header.stamp if has_stamp else self._node.get_clock().now().to_msg()
        message.header.stamp, message.header.frame_id = stamp, frame
        message.child_frame_id = f"{frame}_predicted"
        shift, turn, variances = self._pose.forecast(state, forecast)
        set_pose(message.pose.pose, shift, turn)
        set_vector(message.twist.twist.linear, forecast.change[6:9])
        set_vector(message.twist.twist.angular, forecast.change[9:])
        message.pose.covariance[::7] = variances
        message.twist.covariance[::7] = [std * std for std in forecast.std[6:]]
        self._publishers[0].publish(message)
