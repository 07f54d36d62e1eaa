"""The `blimp_controller` node."""

import time
from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.duration import Duration
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray

from ingp_ros.compiled.jit import Array
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.pilot import MEMORY, Observation, Pilot, best_observation
from ingp_ros.nodes import topics
from ingp_ros.nodes.base import SettingsNode, now, wall_timer
from ingp_ros.nodes.client import DynamicsClient
from ingp_ros.nodes.learner.predictions import set_pose
from ingp_ros.sampling.decoding import TWIST, BadMessage, seconds
from ingp_ros.sampling.geometry import from_euler

# Seconds to let other publishers show themselves. DDS repeats a lost announcement after three.
_DISCOVERY = 3.5
_LEARNER_TIMEOUT = 1.0  # s


class ControllerNode(SettingsNode[ControlSettings]):
    def __init__(self) -> None:
        super().__init__("blimp_controller", ControlSettings())
        self._created = time.monotonic()
        self._client, self._pilot = DynamicsClient(self), Pilot(self.settings)
        # Arrival, stamp and state.
        self._states: deque[tuple[float, float, Array]] = deque(maxlen=256)
        self._frame, self._mode = "", ""
        self._has_commanded = False
        self._commands = self.create_publisher(Float64MultiArray, topics.COMMAND, 10)
        self._plans = self.create_publisher(Path, topics.PLAN, 1)
        self.create_subscription(Odometry, topics.STATE, self._on_state, qos_profile_sensor_data)
        self.create_subscription(PoseStamped, topics.GOAL, self._on_goal, 10)
        self._timer = self.create_timer(self.settings.period, self._on_cycle)
        wall_timer(self, 0.25, self._watch)

    def adopt(self, settings: ControlSettings) -> None:
        old = self.settings
        if settings.waypoints != old.waypoints:
            self._pilot.fly_to(None)
        if settings.cruise_speed != old.cruise_speed or settings.volume != old.volume:
            self._pilot.start_again()
        self._pilot.settings = settings
        self._timer.timer_period_ns = int(settings.period * 1e9)

    def close(self) -> int:
        if self._has_commanded and not self._intruder():
            self._send(np.zeros(3))
            self._commands.wait_for_all_acked(Duration(seconds=0.3))
            time.sleep(0.05)  # Best-effort subscribers send no acknowledgement.
        return 0

    def _on_state(self, message: Odometry) -> None:
        try:
            state = self._client.state_vector(message)
        except BadMessage as error:
            self.get_logger().warning(f"dropped a state: {error}", throttle_duration_sec=10.0)
            return
        self._states.append((now(self), seconds(message.header.stamp), state))
        self._frame = message.header.frame_id

    def _on_goal(self, message: PoseStamped) -> None:
        position, frame = message.pose.position, message.header.frame_id
        goal = np.array([position.x, position.y, position.z])
        if frame and self._frame and frame != self._frame:
            self.get_logger().error(
                f"refused a goal in frame {frame}: the state is in {self._frame}"
            )
        elif not self.settings.contains(goal):
            self.get_logger().error(
                f"refused the goal {goal}: it is outside {self.settings.volume}"
            )
        else:
            self._pilot.fly_to(goal)

    def _intruder(self) -> str:
        """In a simulation, what suggests that a real robot is listening."""
        if not self.settings.simulated:
            return ""
        states = self.get_publishers_info_by_topic(self.resolve_topic_name(topics.STATE))
        if [each.node_name for each in states] not in ([], [topics.SIMULATOR_NODE]):
            return f"another node publishes {topics.STATE}"
        if self.count_publishers(self._commands.topic_name) > 1:
            return f"another node publishes {topics.COMMAND}"
        return ""

    def _enter(self, mode: str, is_fault: bool = False) -> None:
        if mode != self._mode and is_fault:
            self.get_logger().warning(mode)
        elif mode != self._mode:
            self.get_logger().info(mode)
        self._mode = mode

    def _watch(self) -> None:
        if not self._states and time.monotonic() - self._created > _DISCOVERY:
            self._enter(f"waiting for {self.resolve_topic_name(topics.STATE)}", is_fault=True)

    def _on_cycle(self) -> None:
        moment = now(self)
        is_early = self.settings.simulated and time.monotonic() - self._created < _DISCOVERY
        if not self._states or is_early:
            return
        if intruder := self._intruder():
            self._enter(f"commanding nothing: this is a simulation, but {intruder}", is_fault=True)
            self._pilot.start_again()
        elif abs(moment - self._states[-1][0]) > self.settings.state_timeout:
            self._enter(f"motors stopped: {topics.STATE} is silent", is_fault=True)
            self._pilot.start_again()
            self._send(np.zeros(3))
        else:
            self._fly(moment)

    def _fly(self, moment: float) -> None:
        client, newest = self._client, self._states[-1][0]
        trusted = {flags.stamp for flags in client.recent_flags if not flags.outlier.any()}
        recent = [
            Observation(arrival, state, stamp in trusted)
            for arrival, stamp, state in self._states
            if 0 <= newest - arrival <= MEMORY
        ]
        is_fresh, prediction, change = client.age < _LEARNER_TIMEOUT, client.prediction, None
        if is_fresh and prediction and prediction.names == TWIST and prediction.stamp in trusted:
            change = prediction.change * (prediction.std < 0.02)
        model = client.model if is_fresh else None
        self._send(self._pilot.command(moment, best_observation(recent), model, change))
        if not is_fresh:
            self._enter("flying on the simple controller: no predictions")
        elif self._pilot.plan is None:
            self._enter("flying on the simple controller, and exploring")
        elif self._pilot.authority == 1:
            self._enter("flying on the planner")
        if model and self._pilot.plan and self._plans.get_subscription_count():
            self._publish_plan(self._pilot.plan.states, model.dt)

    def _send(self, command: Array) -> None:
        self._has_commanded = True
        self._commands.publish(Float64MultiArray(data=command.tolist()))

    def _publish_plan(self, states: Array, dt: float) -> None:
        path: Any = Path()
        start = self.get_clock().now()
        path.header.stamp, path.header.frame_id = start.to_msg(), self._frame
        for step, state in enumerate(states.tolist()):
            pose = PoseStamped()
            pose.header.stamp = (start + Duration(seconds=step * dt)).to_msg()
            pose.header.frame_id = self._frame
            set_pose(pose.pose, state[:3], from_euler(*state[3:6]))
            path.poses.append(pose)
        self._plans.publish(path)
