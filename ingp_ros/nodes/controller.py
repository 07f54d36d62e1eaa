"""The `blimp_controller` node."""

import contextlib
import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.duration import Duration
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from ingp_ros.compiled.jit import Array
from ingp_ros.control.guard import Guard
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.paths.route import Goal
from ingp_ros.control.pilot import Activity, CannotFly, Pilot
from ingp_ros.control.senses import as_body
from ingp_ros.nodes import topics
from ingp_ros.nodes.base import SettingsNode, now, wall_timer
from ingp_ros.nodes.client import DynamicsClient
from ingp_ros.nodes.follower import Callback, Follower
from ingp_ros.nodes.health import Health
from ingp_ros.nodes.learner.predictions import set_pose
from ingp_ros.sampling.decoding import BadMessage, Decoder, state_decoder
from ingp_ros.sampling.geometry import from_euler, to_euler

# Seconds to let other publishers show themselves. DDS repeats a lost announcement after three.
_DISCOVERY = 3.5
_LEARNER_TIMEOUT = 2.0  # s
_STOP_REPEATS = 4  # A best-effort link may lose one. After these, the motors are free for others.


class ControllerNode(SettingsNode[ControlSettings]):
    def __init__(self) -> None:
        super().__init__("blimp_controller", ControlSettings())
        self._created = time.monotonic()
        self._client, self._health = DynamicsClient(self), Health(self)
        self._guard, self._pilot = Guard(self.settings), Pilot(self.settings)
        self._frame, self._activity = "", ""
        self._starts_unasked, self._is_flying = self.settings.simulated, False
        self._stops_owed = 0
        self._stop_command = self.settings.stop
        self._commands = self.create_publisher(Float64MultiArray, topics.COMMAND, 10)
        self._plans = self.create_publisher(Path, topics.PLAN, 1)
        self._follower = Follower(self, topics.STATE, self._connect)
        self.create_subscription(PoseStamped, topics.GOAL, self._on_goal, 10)
        self.create_service(Trigger, "~/start", self._on_start)
        self.create_service(Trigger, "~/stop", self._on_stop)
        self._timer = self.create_timer(self.settings.period, self._on_cycle)
        self._watchdog = self.create_timer(self.settings.state_timeout, self._on_silence)
        wall_timer(self, 0.25, self._watch)
        wall_timer(self, 1.0, self._report)

    @property
    def _is_new(self) -> bool:
        return time.monotonic() - self._created < _DISCOVERY

    def adopt(self, settings: ControlSettings) -> None:
        if settings.simulated != self.settings.simulated:
            # Either way, motors could run unasked: at once, or after a long loss of the state.
            raise ValueError("simulated is read at the start only")
        self._guard.configure(settings)
        self._complain(self._pilot.configure(settings))
        self._timer.timer_period_ns = int(settings.period * 1e9)
        self._watchdog.timer_period_ns = int(settings.state_timeout * 1e9)

    def close(self) -> int:
        self._guard.stop()
        self._enforce()
        if self._stops_owed:
            self._commands.wait_for_all_acked(Duration(seconds=0.3))
            time.sleep(0.05)  # Best-effort subscribers send no acknowledgement.
        return 0

    def _connect(self, message_type: str) -> Callback:
        decode = state_decoder(message_type)
        return lambda message, _: self._on_state(decode, message)

    def _on_state(self, decode: Decoder, message: Any) -> None:
        self._health.hear(topics.STATE)
        try:
            reading = as_body(decode(message))
        except BadMessage as error:
            self._health.counts["messages_rejected"] += 1
            self._health.warn("state", f"dropped a state: {error}")
            return
        moment = now(self)
        if self._guard.hear(moment, reading.stamp, np.array(reading.values)):
            self._watchdog.reset()
            self._pilot.hear(moment, reading)
            self._frame = message.header.frame_id if hasattr(message, "header") else ""
            self._complain(self._pilot.route.set_frame(self._frame))
        self._enforce()

    def _on_silence(self) -> None:
        self._follower.drain()  # It may be this process that was held up.
        self._enforce()

    def _on_goal(self, message: PoseStamped) -> None:
        point, q = message.pose.position, message.pose.orientation
        is_turn = 0.5 < math.hypot(q.x, q.y, q.z, q.w) < 2.0  # All zeros leave the heading free.
        heading = to_euler((q.x, q.y, q.z, q.w))[2] if is_turn else None
        position = np.array([point.x, point.y, point.z])
        try:
            self._pilot.route.fly_to(Goal(position, message.header.frame_id, heading))
        except ValueError as error:
            self._complain(str(error))

    def _complain(self, about_goal: str) -> None:
        if about_goal:
            self._health.warn(about_goal.rpartition(": ")[2], about_goal)

    def _on_start(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._follower.drain()
        try:
            self._start()
            response.success, response.message = True, "started"
        except ValueError as error:
            response.success, response.message = False, str(error)
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._starts_unasked = False
        self._guard.stop()
        self._enforce()
        response.success, response.message = True, "stopped"
        return response

    def _start(self) -> None:
        if obstacle := self._obstacle():
            raise ValueError(obstacle)
        self._guard.start(now(self))
        self._starts_unasked = False

    def _obstacle(self) -> str:
        """Why flying is not possible now, if it is not."""
        if self.settings.simulated and self._is_new:
            return "looking for other publishers"
        if reason := self._intruder() or self._follower.problem or self._guard.objection(now(self)):
            return reason
        model, is_learning = self._client.model, self._client.age < _LEARNER_TIMEOUT
        return self._pilot.objection(model, is_learning)

    def _intruder(self) -> str:
        """In a simulation, what suggests that a real robot is listening."""
        if not self.settings.simulated:
            return ""
        states = self.get_publishers_info_by_topic(self.resolve_topic_name(topics.STATE))
        if [each.node_name for each in states] not in ([], [topics.SIMULATOR_NODE]):
            topic = topics.STATE
        elif self.count_publishers(self._commands.topic_name) > 1:
            topic = topics.COMMAND
        else:
            return ""
        return f"commanding nothing: this is a simulation, but another node publishes {topic}"

    def _enforce(self) -> None:
        """Stop the motors the moment that the guard says so."""
        self._guard.check(now(self))
        if self._is_flying and not self._guard.may_fly:
            self._is_flying, self._stops_owed = False, _STOP_REPEATS
            self._send_stop()
            self._pilot.start_again()
            self._report()

    def _send_stop(self) -> None:
        if self._stops_owed and not self._intruder():
            self._stops_owed -= 1
            self._pilot.senses.note(now(self), self._stop_command)
            self._commands.publish(Float64MultiArray(data=self._stop_command.tolist()))

    def _watch(self) -> None:
        self._follower.poll()
        if not self._is_flying:
            self._send_stop()
        if self._starts_unasked:
            with contextlib.suppress(ValueError):  # The diagnostics give the reason.
                self._start()

    def _report(self) -> None:
        health, guard = self._health, self._guard
        health.clear("flight")
        if guard.fault:
            advice = "; call ~/start to fly again" if guard.fault.needs_start else ""
            health.fail("flight", f"motors stopped: {guard.fault.reason}{advice}")
        elif intruder := self._intruder():
            health.warn("flight", intruder)
        elif guard.is_started and self._activity == Activity.ALONE.value:
            health.warn("flight", self._activity)
        elif not guard.is_started and not self._is_new and (obstacle := self._obstacle()):
            health.warn("flight", f"cannot start: {obstacle}")
        if not guard.is_started:
            self._enter("waiting to start" if self._starts_unasked else "waiting for ~/start")
        health.publish(self._activity, {"state_rate_hz": topics.STATE}, (), {})

    def _enter(self, activity: str) -> None:
        if activity != self._activity:
            self.get_logger().info(activity)
        self._activity = activity

    def _on_cycle(self) -> None:
        self._on_silence()
        if self._guard.may_fly and self._intruder():
            self._pilot.start_again()
        elif self._guard.may_fly and self._pilot.senses.has_state:
            self._fly(now(self))

    def _fly(self, moment: float) -> None:
        client, pilot = self._client, self._pilot
        trusted = {flags.stamp for flags in client.recent_flags if flags.is_trusted}
        try:
            command = pilot.command(moment, trusted, client.model, client.age < _LEARNER_TIMEOUT)
        except CannotFly as reason:
            self._guard.stop(str(reason))
            self._starts_unasked = self.settings.simulated
            self._enforce()
            return
        self._is_flying, self._stop_command = True, self.settings.stop
        self._commands.publish(Float64MultiArray(data=self._guard.limit(command).tolist()))
        self._enter(pilot.activity.value)
        if pilot.trouble:
            self._health.warn("plan", f"probing again: {pilot.trouble}")
        if client.model and pilot.plan and self._plans.get_subscription_count():
            self._publish_plan(pilot.plan.states, client.model.dt)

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
