"""A cart on live topics, for tests that need a hand on each message: v' = 4 u - v."""

import time

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data

DT, PERIOD = 0.04, 0.01
SETTINGS = {"dt": DT, "state_topic": "odom", "command_topics": "[cmd_vel]"}


class Cart:
    def __init__(self, graph, qos=qos_profile_sensor_data, command_type=Twist, noise=0.001):
        self.graph, self.speed, self.push, self.n_states = graph, 0.0, 0.0, 0
        self._qos, self._command_type, self._random = qos, command_type, np.random.default_rng(0)
        self.states = graph.node.create_publisher(Odometry, "odom", qos)
        self.predictions = graph.record("dynamics_prediction", Odometry)
        self.commands = graph.node.create_publisher(command_type, "cmd_vel", qos)
        self._stepped, self._noise = time.monotonic(), noise

    def restart_commands(self):
        self.commands = self.graph.node.create_publisher(self._command_type, "cmd_vel", self._qos)

    def message(self):
        state = Odometry(child_frame_id="cart")
        state.header.stamp = self.graph.node.get_clock().now().to_msg()
        state.twist.twist.linear.x = self.speed + self._noise * self._random.normal()
        return state

    def step(self, commanding=True, edit=None):
        moment = time.monotonic()
        self.speed += min(moment - self._stepped, 0.1) * (4 * self.push - self.speed)
        self._stepped, self.n_states, state = moment, self.n_states + 1, self.message()
        if edit:
            edit(state)
        self.states.publish(state)
        if commanding and self.n_states % 3 == 0:
            self.push, command = self._random.uniform(-1, 1), self._command_type()
            getattr(command, "twist", command).linear.x = self.push
            self.commands.publish(command)
        self.graph.spin(PERIOD)
        return state

    def drive(self, condition, **options):
        """Until the condition holds, or for that many seconds."""
        end = time.monotonic() + (120 if callable(condition) else condition)
        while time.monotonic() < end and not (callable(condition) and condition()):
            self.step(**options)
        assert not callable(condition) or condition(), self.graph.processes[-1].output

    def teach(self, samples=60):
        self.drive(lambda: self.graph.health()["samples_held"] >= samples)

    def prediction_error(self):
        """Of the answer to one more state, against the true change under the held command."""
        self.drive(0.1, commanding=False)
        state = self.step(commanding=False)
        answer = self.graph.until(
            lambda: [p for p in self.predictions[-20:] if p.header.stamp == state.header.stamp]
        )[0]
        return abs(answer.twist.twist.linear.x - DT * (4 * self.push - self.speed))
