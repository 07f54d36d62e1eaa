"""The nodes over real DDS, on this machine only.

python -m benchmarks.speed.node latency | start | stop | cycle | sustain [--seconds S]
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
sys.path.insert(0, str(Path(__file__).parents[2] / "test" / "support"))

import numpy as np
from nav_msgs.msg import Odometry
from ros import BLIMP_YAML, Graph
from std_msgs.msg import Float64MultiArray, UInt8MultiArray

from benchmarks.tables import print_table
from ingp_ros.nodes import topics
from ingp_ros.nodes.learner.predictions import set_pose, set_vector
from ingp_ros.sampling.geometry import from_euler
from ingp_ros.sim.blimp import Blimp

ECHO = """
import rclpy
from nav_msgs.msg import Odometry
rclpy.init()
node, executor = rclpy.create_node("echo"), rclpy.executors.SingleThreadedExecutor()
out = node.create_publisher(Odometry, "dynamics_prediction", 10)
node.create_subscription(Odometry, "blimp/state", lambda message: out.publish(message), 10)
executor.add_node(node)
executor.spin()
"""
COMPILE = "from ingp_ros.cli.compile import for_nodes; for_nodes()"
MODEL_READER = """
import rclpy
from std_msgs.msg import UInt8MultiArray
rclpy.init()
node = rclpy.create_node("planner")
node.create_subscription(UInt8MultiArray, "dynamics_model", lambda message: None, 1)
rclpy.spin(node)
"""
TIMED_CONTROLLER = """
import time
from ingp_ros.threads import use_one_blas_thread
use_one_blas_thread()
from ingp_ros.nodes.controller import ControllerNode
from ingp_ros.nodes.main import controller
cycle = ControllerNode._on_cycle
def timed(node):
    began = time.perf_counter()
    cycle(node)
    if node._pilot.plan:
        print("cycle", time.perf_counter() - began, flush=True)
ControllerNode._on_cycle = timed
controller()
"""


class Robot:
    """The simulated blimp at 100 Hz in this process, so that each round trip is timed."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._blimp, self._random = graph, Blimp(), np.random.default_rng(0)
        self._states = graph.node.create_publisher(Odometry, topics.STATE, 10)
        self._commands = graph.node.create_publisher(Float64MultiArray, topics.COMMAND, 10)
        graph.node.create_subscription(Odometry, topics.PREDICTION, self._on_prediction, 10)
        self._sent: dict[int, float] = {}
        self._command = np.zeros(3)
        self.round_trips: list[float] = []
        self.variance = np.inf

    def _on_prediction(self, message: Odometry) -> None:
        self.round_trips.append(time.perf_counter() - self._sent.pop(message.header.stamp.nanosec))
        self.variance = message.twist.covariance[0]

    def fly(self, seconds: float) -> None:
        began, state = time.perf_counter(), Odometry()
        for step in range(round(100 * seconds)):
            self._blimp.step(self._command, 0.01)
            measured = self._blimp.measure().tolist()
            set_pose(state.pose.pose, measured[:3], from_euler(*measured[3:6]))
            set_vector(state.twist.twist.linear, measured[6:9])
            set_vector(state.twist.twist.angular, measured[9:])
            state.header.stamp = self._graph.node.get_clock().now().to_msg()
            self._sent[state.header.stamp.nanosec] = time.perf_counter()
            self._states.publish(state)
            self._graph.spin(began + 0.01 * step + 0.005 - time.perf_counter())
            if step % 10 == 0:
                self._command = np.clip(
                    0.9 * self._command + 0.2 * self._random.normal(size=3), -1, 1
                )
                self._commands.publish(Float64MultiArray(data=self._command.tolist()))
            self._graph.spin(began + 0.01 * (step + 1) - time.perf_counter())


def latency(graph: Graph, seconds: float) -> None:
    """With dt 0.02 the model is full after 16 s, and learns and refits throughout."""
    robot, rows = Robot(graph), []
    graph.run([sys.executable, "-c", MODEL_READER])
    for name, settling in (("Bare rclpy echo", 3), ("Learner", 20)):
        is_echo = name != "Learner"
        process = (
            graph.run([sys.executable, "-c", ECHO]) if is_echo else graph.start("learner", dt=0.02)
        )
        robot.fly(settling)
        robot.round_trips.clear()
        robot.fly(seconds)
        process.handle.kill()
        rows.append(
            (name, 1e3 * np.quantile(robot.round_trips, [0.5, 0.99]), len(robot.round_trips))
        )
    cells = [
        [n, *(f"{v:.3f} ({v / e:.2f} ×)" for v, e in zip(q, rows[0][1], strict=True)), count]
        for n, q, count in rows
    ]
    print_table(["Round trip at 100 Hz, ms", "Median", "p99", "Answers"], cells)


def start(graph: Graph, seconds: float) -> None:
    robot, runs = Robot(graph), []
    graph.environment["XDG_CACHE_HOME"] = str(graph.folder)
    for _ in range(10):
        robot.round_trips.clear()
        robot.variance, began, moments = np.inf, time.perf_counter(), []
        learner = graph.start("learner", dt=0.02)
        for is_there in (lambda: robot.round_trips, lambda: robot.variance < 1):
            while not is_there():
                robot.fly(0.02)
            moments.append(time.perf_counter() - began)
        robot.fly(seconds)
        learner.stop()
        if not runs:  # The first node is stopped before it has compiled everything.
            graph.run([sys.executable, "-c", COMPILE]).handle.wait()
        robot.fly(0.2)
        runs.append(moments)
    found = {
        "Without numba's cache": runs[0],
        "With it, median of nine": np.median(runs[1:], axis=0),
        "With it, worst": np.max(runs[1:], axis=0),
    }
    rows = [[name, *(f"{moment:.1f}" for moment in moments)] for name, moments in found.items()]
    print_table(["Start, s", "First prediction", "First learned prediction"], rows)


def stop(graph: Graph, seconds: float) -> None:
    """With dt 0.02, the learner is in a refit for most of the time that it works."""
    robot, waits, path = Robot(graph), [], graph.folder / "model.npz"
    for number in (signal.SIGINT, signal.SIGTERM) * 3:
        learner = graph.start("learner", dt=0.02, model_path=path)
        robot.fly(seconds)
        began, status = time.perf_counter(), learner.stop(number)
        waits.append(time.perf_counter() - began)
        assert status == 0 and "saved" in learner.output, learner.output
    print(f"From the signal to a saved model and exit 0: at most {max(waits):.2f} s")


def sustain(graph: Graph, seconds: float) -> None:
    robot, learner, rows = Robot(graph), graph.start("learner", dt=0.02), []
    graph.node.create_subscription(UInt8MultiArray, topics.MODEL, lambda _: None, topics.LATCHED)
    used = 0.0
    for part in range(1, 6):
        robot.fly(seconds / 5)
        stat, health = Path(f"/proc/{learner.handle.pid}/stat").read_text().split(), graph.health()
        before, used = used, (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
        megabytes = int(stat[23]) * os.sysconf("SC_PAGESIZE") / 1e6
        counts = (f"{health[key]:.0f}" for key in ("samples_learned", "samples_dropped"))
        rows.append(
            [
                f"{part * seconds / 5:g}",
                *counts,
                f"{5 * (used - before) / seconds:.2f}",
                f"{megabytes:.0f}",
            ]
        )
    print_table(["Time, s", "Samples learned", "Dropped", "Cores", "MB"], rows)


def cycle(graph: Graph, seconds: float) -> None:
    """All three nodes at four times real time, which crowds the cores more than a real flight."""
    shared = ["--params-file", str(BLIMP_YAML), "-p", "use_sim_time:=true"]
    graph.start("learner", *shared)
    graph.start("simulator", *shared, speed=4)
    controller = graph.run(
        [sys.executable, "-c", TIMED_CONTROLLER, "--ros-args", *shared, "-p", "simulated:=true"]
    )
    graph.spin(seconds)
    times = [float(line[6:]) for line in controller.output.splitlines() if line.startswith("cycle")]
    median, p99 = 1e3 * np.quantile(times, [0.5, 0.99])
    print(f"{len(times)} planning cycles: median {median:.1f} ms, p99 {p99:.1f} ms, of 250 ms")


if __name__ == "__main__":
    parts = {
        "latency": (latency, 30),
        "start": (start, 1),
        "stop": (stop, 8),
        "sustain": (sustain, 600),
        "cycle": (cycle, 75),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (function, usual), nodes = parts[arguments.part], Graph(Path(folder))
        try:
            function(nodes, arguments.seconds or usual)
        finally:
            nodes.close()
