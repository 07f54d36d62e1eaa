"""When the motors run, and when they stop, seen from a robot's side."""

import os
import signal
import sys

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

STOP = [0.0, 0.25, 0.0]
LIMITS = {"command_min": [-1.0] * 3, "command_max": [1.0] * 3, "command_stop": STOP}


@pytest.fixture(autouse=True)
def hang_ups_arrive():
    """Under nohup, the nodes would inherit an ignored SIGHUP."""
    old = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, old)


class Robot:
    """It publishes a noisy state at 20 Hz, and does not move."""

    def __init__(self, graph):
        self.height, self.fault = 2.0, ""
        self.commands = graph.record("blimp/motor_command", Float64MultiArray)
        self._graph, self._message = graph, Odometry()
        self._message.header.frame_id = "odom"
        self._random = np.random.default_rng(0)
        self._states = graph.node.create_publisher(Odometry, "blimp/state", 10)

    def switch_on(self):
        self._graph.node.create_timer(0.05, self._publish)

    def _publish(self):
        if self.fault != "same stamp":
            self._message.header.stamp = self._graph.node.get_clock().now().to_msg()
        if self.fault != "frozen":
            self._message.pose.pose.position.z = self.height + 1e-3 * self._random.normal()
        self._states.publish(self._message)

    @property
    def is_running(self):
        return bool(self.commands) and list(self.commands[-1].data) != STOP


def ask(graph, service):
    return graph.call(Trigger, f"blimp_controller/{service}", Trigger.Request())


def fails_with(graph, words):
    health = graph.health("blimp_controller")
    return words in health["message"] and health["level"] == DiagnosticStatus.ERROR


def test_a_real_robot_runs_only_between_start_and_a_reason_to_stop(graph):
    robot, controller = Robot(graph), graph.start("controller", **LIMITS, cruise_sped=0.2)
    graph.start("learner")
    goals, goal = graph.node.create_publisher(PoseStamped, "blimp/goal", 1), PoseStamped()
    goal.header.frame_id, goal.pose.position.z = "map", 3.0
    graph.until(goals.get_subscription_count)
    refusal = ask(graph, "start")
    assert not refusal.success and "no state" in refusal.message
    goals.publish(goal)
    graph.spin(0.3)
    robot.switch_on()
    graph.until(lambda: "it is in frame map" in controller.output)
    graph.until(lambda: graph.health("blimp_controller")["message"] == "waiting for ~/start")
    assert robot.commands == []
    assert controller.output.count("unknown parameter") == 1
    assert "'cruise_sped'; did you mean 'cruise_speed'?" in controller.output

    def start():
        graph.until(lambda: ask(graph, "start").success)
        graph.until(lambda: robot.is_running)

    for fault, words in [("same stamp", "stamp"), ("frozen", "frozen")]:
        start()
        robot.fault = fault
        graph.until(lambda words=words: not robot.is_running and fails_with(graph, words))
        robot.fault = ""
    start()
    assert ask(graph, "stop").success
    graph.until(lambda: not robot.is_running)
    graph.spin(0.6)
    assert not robot.is_running

    start()
    robot.height = 3.8
    graph.until(lambda: not robot.is_running and fails_with(graph, "outside the volume"))
    assert "outside the volume" in ask(graph, "start").message

    robot.height = 2.0
    start()
    assert controller.stop(signal.SIGHUP) == 0
    graph.until(lambda: not robot.is_running)


def test_the_learner_saves_when_its_terminal_closes(graph, tmp_path):
    learner, _, _ = graph.start_blimp(speed=1, model_path=tmp_path / "model.npz")
    graph.until(lambda: graph.health()["samples_held"] > 2)
    assert learner.stop(signal.SIGHUP) == 0 and (tmp_path / "model.npz").exists()


@pytest.mark.parametrize(
    ("after", "is_cold"), [("Starting", True), ("learns to fly", False), (" s  ", False)]
)
def test_ctrl_c_ends_the_demo_quietly(graph, tmp_path, after, is_cold):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)} if is_cold else {}
    program = [sys.executable, "-c", "from ingp_ros.cli.main import main; main()", "demo"]
    demo = graph.run(program, graph.environment | cache, start_new_session=True)
    graph.until(lambda: after in demo.output)
    graph.spin(1.0 if is_cold else 0.0)
    os.killpg(demo.handle.pid, signal.SIGINT)
    assert demo.handle.wait(60) == 130 and "Error" not in demo.output.replace("Errors are", "")
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.handle.pid, 0)
