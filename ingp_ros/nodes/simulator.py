"""The `blimp_simulator` node."""

import time
from dataclasses import dataclass

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64MultiArray

from ingp_ros.nodes import topics
from ingp_ros.nodes.base import SettingsNode, wall_timer
from ingp_ros.nodes.learner.predictions import set_pose, set_vector
from ingp_ros.sampling.decoding import seconds
from ingp_ros.sampling.geometry import from_euler
from ingp_ros.settings import setting
from ingp_ros.sim.blimp import SENSOR_STD, Blimp, Conditions
from ingp_ros.sim.design import Design
from ingp_ros.sim.pace import Pace

_LONGEST_WAIT = 0.1  # s, at each step, for a node that is late.


@dataclass(frozen=True)
class SimulatorSettings(Design, Conditions):
    speed: float = setting(
        1.0,
        "Simulated seconds per second, while the other nodes keep up; needs /clock unless 1",
        0.05,
        100.0,
    )
    rate: float = setting(40.0, "States per simulated second", 1.0, 1000.0)
    seed: int = setting(0, "Of the gusts and the sensor noise", 0, 2**31 - 1)
    poses_only: bool = setting(False, "Publish `PoseStamped`, as motion capture does, and no twist")


class SimulatorNode(SettingsNode[SimulatorSettings]):
    def __init__(self) -> None:
        super().__init__(topics.SIMULATOR_NODE, SimulatorSettings())
        self._blimp = Blimp(self.settings, self.settings.seed, self.settings)
        self._command = np.zeros(self.settings.n_commands)
        self._blimp.foresee(self._blimp.state, self._command, 0.01)  # Compile before time starts.
        self._message = Odometry(child_frame_id="base_link")
        self._message.header.frame_id = "odom"
        self._message.pose.covariance[::7] = SENSOR_STD[:6] ** 2
        self._message.twist.covariance[::7] = SENSOR_STD[6:] ** 2
        kind = PoseStamped if self.settings.poses_only else Odometry
        self._states = self.create_publisher(kind, topics.STATE, 10)
        owns_time = self.get_parameter("use_sim_time").value or self.settings.speed != 1
        self._clock_publisher = self.create_publisher(Clock, "/clock", 10) if owns_time else None
        self.create_subscription(
            Float64MultiArray, topics.COMMAND, self._on_command, qos_profile_sensor_data
        )
        self._stepped_at = time.monotonic()
        self._timer = wall_timer(self, self._period(self.settings), self._on_timer)
        wall_timer(self, 0.25, self._look_around)
        self._is_alone = True
        self._pace = Pace()
        if owns_time:
            self.create_subscription(DiagnosticArray, topics.OUTLIERS, self._on_verdict, 1)

    @staticmethod
    def _period(settings: SimulatorSettings) -> float:
        return 1 / (settings.rate * settings.speed)

    def adopt(self, settings: SimulatorSettings) -> None:
        if settings.speed != 1 and self._clock_publisher is None:
            raise ValueError("speed must stay 1 on the wall clock; start with use_sim_time:=true")
        for name in ("seed", "poses_only", *Design.rules()):
            if getattr(settings, name) != getattr(self.settings, name):
                raise ValueError(f"{name} is read at the start only")
        self._blimp.conditions = settings
        self._timer.timer_period_ns = int(1e9 * self._period(settings))

    def _on_command(self, message: Float64MultiArray) -> None:
        try:
            command = self._blimp.checked(message.data)
        except ValueError as error:
            self.get_logger().warning(f"ignored a command: {error}", throttle_duration_sec=5.0)
            return
        if self._clock_publisher is None:
            self._catch_up()
        self._command = command
        self._pace.hear_command(self._blimp.time)

    def _on_verdict(self, message: DiagnosticArray) -> None:
        self._pace.hear_verdict(seconds(message.header.stamp))

    def _catch_up(self) -> None:
        moment = time.monotonic()
        self._blimp.step(self._command, min(max(moment - self._stepped_at, 1e-9), 1.0))
        self._stepped_at = moment

    def _look_around(self) -> None:
        """Made-up states must not reach a controller that is flying a real robot."""
        self._is_alone = self.count_publishers(self._states.topic_name) <= 1
        if not self._is_alone:
            self.get_logger().error(
                f"another node publishes {self._states.topic_name}, so the simulator stays silent",
                throttle_duration_sec=10.0,
                throttle_time_source_type=self._timer.clock,
            )

    def _on_timer(self) -> None:
        if not self._is_alone:
            return
        if self._clock_publisher is None:
            self._catch_up()
            stamp = self.get_clock().now().to_msg()
        else:
            is_waiting = self._pace.should_wait(self._blimp.time, 1 / self.settings.rate)
            waited = time.monotonic() - self._stepped_at
            if self.settings.speed > 1 and is_waiting and waited < _LONGEST_WAIT:
                return
            self._stepped_at = time.monotonic()
            self._blimp.step(self._command, 1 / self.settings.rate)
            stamp = Time(nanoseconds=round(self._blimp.time * 1e9)).to_msg()
            self._clock_publisher.publish(Clock(clock=stamp))
        measured, message = self._blimp.measure().tolist(), self._message
        message.header.stamp = stamp
        set_pose(message.pose.pose, measured[:3], from_euler(*measured[3:6]))
        set_vector(message.twist.twist.linear, measured[6:9])
        set_vector(message.twist.twist.angular, measured[9:])
        if self.settings.poses_only:
            self._states.publish(PoseStamped(header=message.header, pose=message.pose.pose))
        else:
            self._states.publish(message)
