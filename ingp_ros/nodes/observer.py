"""The demo's view of a flight: predictions against what the blimp then did."""

import math
from collections import deque
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter

from ingp_ros.nodes import topics
from ingp_ros.sampling.decoding import seconds


class Period(NamedTuple):
    time: float
    error: float  # RMS, of the linear velocity.
    no_change: float
    n_outliers: int


class Observer(Node):
    """Time counts from the first verdict that had a command to check against."""

    def __init__(self, period: float) -> None:
        super().__init__("ingp_demo")
        self.time = 0.0
        self.periods: deque[Period] = deque()
        self.changes: deque[list[str]] = deque()
        self._period, self._due = period, period
        self._origin: float | None = None
        self._velocities: deque[tuple[float, tuple[float, float, float]]] = deque(maxlen=400)
        self._predictions: deque[Odometry] = deque(maxlen=400)
        self._errors: list[tuple[float, float]] = []
        self._n_outliers = 0
        self._simulator = self.create_client(
            SetParameters, f"{topics.SIMULATOR_NODE}/set_parameters"
        )
        self.create_subscription(Odometry, topics.STATE, self._on_state, topics.DEPTH)
        self.create_subscription(Odometry, topics.PREDICTION, self._on_prediction, topics.DEPTH)
        self.create_subscription(DiagnosticArray, topics.OUTLIERS, self._on_verdict, topics.DEPTH)

    def set_ballast(self, mass: float) -> None:
        parameter = Parameter("ballast", value=mass).to_parameter_msg()
        self._simulator.call_async(SetParameters.Request(parameters=[parameter]))

    def _on_prediction(self, message: Odometry) -> None:
        self._predictions.append(message)

    def _on_verdict(self, message: DiagnosticArray) -> None:
        if self._origin is None and any(s.message != topics.NOT_CHECKED for s in message.status):
            self._origin = seconds(message.header.stamp)
        self._n_outliers += any(status.level == DiagnosticStatus.WARN for status in message.status)
        if changed := [s.name for s in message.status if s.level == DiagnosticStatus.ERROR]:
            self.changes.append(changed)

    def _on_state(self, message: Odometry) -> None:
        stamp, linear = seconds(message.header.stamp), message.twist.twist.linear
        self._velocities.append((stamp, (linear.x, linear.y, linear.z)))
        if self._origin is None:
            return
        self.time = stamp - self._origin
        by_stamp = {round(time, 3): velocity for time, velocity in self._velocities}
        while self._predictions and seconds(self._predictions[0].header.stamp) < stamp - 0.25:
            prediction = self._predictions.popleft()
            start, change = seconds(prediction.header.stamp), prediction.twist.twist.linear
            before, after = by_stamp.get(round(start, 3)), by_stamp.get(round(start + 0.25, 3))
            if before and after and start >= self._origin:
                expected = before[0] + change.x, before[1] + change.y, before[2] + change.z
                self._errors.append(
                    (math.dist(expected, after) ** 2, math.dist(before, after) ** 2)
                )
        if self.time >= self._due and self._errors:
            error, no_change = (math.sqrt(sum(c) / len(c)) for c in zip(*self._errors, strict=True))
            self.periods.append(Period(self._due, error, no_change, self._n_outliers))
            self._due, self._errors, self._n_outliers = self._due + self._period, [], 0
