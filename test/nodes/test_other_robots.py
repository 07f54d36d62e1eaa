"""Robots that are not our blimp."""

import json
import sys
import time

import numpy as np
import pytest
from bags import write_bag
from cart import DT, SETTINGS, Cart
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from ros import stamp
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, Float64, Float64MultiArray

from ingp_ros import DynamicsClient, DynamicsModel
from ingp_ros.cli.replay import parameters
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.nodes.learner.losses import Losses
from ingp_ros.sampling.options import LearnerSettings

ARM_YAML = """
dynamics_learner:
  ros__parameters:
    state_topic: joint_states
    command_topics: ["arm/command:effort"]
    dt: 0.05
    angles: [shoulder.position, elbow.position]
"""


def test_a_two_joint_arm_learns_from_a_yaml_file_alone(graph, tmp_path, random):
    (tmp_path / "arm.yaml").write_text(ARM_YAML)
    graph.start("learner", "--params-file", tmp_path / "arm.yaml")
    states, commands = (
        graph.node.create_publisher(JointState, t, 10) for t in ("joint_states", "arm/command")
    )
    client, names = DynamicsClient(graph.node), np.array(["shoulder", "elbow"])
    answers = graph.record("dynamics_prediction", JointState)

    def accelerations(q, v, effort):
        inertia = np.array([[3 + 2 * np.cos(q[1]), 1 + np.cos(q[1])], [1 + np.cos(q[1]), 1.5]])
        return np.linalg.solve(
            inertia, effort - 6 * v - [10 * np.sin(q[0]) + 4 * np.sin(q.sum()), 4 * np.sin(q.sum())]
        )

    def advance(q, v, effort, duration):
        for _ in range(10):
            v = v + duration / 10 * accelerations(q, v, effort)
            q = q + duration / 10 * v
        return q, v

    q, v, effort, last = np.zeros(2), np.zeros(2), np.zeros(2), time.monotonic()
    for step in range(4000):
        moment, order = time.monotonic(), random.permutation(2)
        (q, v), last = advance(q, v, effort, moment - last), moment
        state = JointState(
            name=names[order].tolist(), position=q[order].tolist(), velocity=v[order].tolist()
        )
        state.header.stamp = graph.node.get_clock().now().to_msg()
        states.publish(state)
        if step % 12 == 0:
            effort = random.uniform(-8, 8, 2)
            commands.publish(JointState(name=names[order].tolist(), effort=effort[order].tolist()))
        graph.spin(0.01)
        if graph.health()["samples_held"] > 120 and step % 12 == 5:
            break
    answer = graph.until(lambda: answers[-1].header.stamp == state.header.stamp and answers[-1])
    expected = advance(q, v, effort, 0.05)
    assert answer.name == state.name
    np.testing.assert_allclose(answer.position, (expected[0] - q)[order], atol=0.01)
    np.testing.assert_allclose(answer.velocity, (expected[1] - v)[order], atol=0.05)
    assert (
        client.model.channels.outputs == client.prediction.names
        and client.prediction.std.max() < 0.1
    )


def test_an_array_state_with_joined_commands(graph, random):
    graph.start(
        "learner", dt=0.02, state_topic="levels", command_topics="[left/valve, right/valve]"
    )
    states = graph.node.create_publisher(Float32MultiArray, "levels", 10)
    valves = [
        graph.node.create_publisher(Float64, f"{side}/valve", 10) for side in ("left", "right")
    ]
    changes, stds = (
        graph.record(t, Float32MultiArray)
        for t in ("dynamics_prediction", "dynamics_prediction/stddev")
    )

    def step():
        states.publish(Float32MultiArray(data=[3.0, random.normal()]))
        for valve in valves:
            valve.publish(Float64(data=random.random()))
        return graph.health()["samples_held"] > 40

    graph.until(step)
    assert changes[-1].data[0] == 0 and stds[-1].data[0] < 1e-6 < 0.5 < stds[-1].data[1] < 3


def test_a_turtlebots_bag_on_live_topics(graph, shared):
    """With its recorded timing; its stamps run 0.77 s ahead, and years behind this clock."""
    from rosbags.highlevel import AnyReader

    kinds = {"/odom": Odometry, "/cmd_vel": TwistStamped}
    with AnyReader([shared / "logs" / "turtlebot3_mcap"]) as reader:
        wanted = [c for c in reader.connections if c.topic in kinds]
        messages = [
            (t * 1e-9, c.topic, deserialize_message(bytes(raw), kinds[c.topic]))
            for c, t, raw in reader.messages(wanted)
        ]
    graph.start("learner", state_topic="/odom", command_topics="[/cmd_vel]")
    publishers = {
        topic: graph.node.create_publisher(kind, topic, 10) for topic, kind in kinds.items()
    }
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    graph.until(
        lambda: (
            all(p.get_subscription_count() for p in publishers.values())
            and graph.health()["message"]
        )
    )
    origin = time.monotonic() - messages[0][0] - 12
    for arrival, topic, message in (m for m in messages if 12 < m[0] - messages[0][0] < 34):
        graph.spin(origin + arrival - time.monotonic())
        publishers[topic].publish(message)
    (glitch,) = [
        stamp(m) for _, topic, m in messages if topic == "/odom" and m.twist.twist.angular.z < -100
    ]
    flagged = [stamp(v) for v in verdicts if v.status[5].level == DiagnosticStatus.WARN]
    assert [each for each in flagged if abs(each - glitch) < 1] == [glitch]
    assert graph.health()["samples_held"] > 75 and graph.health()["recent_error_wz"] < 0.07


def test_replay_of_a_bag_recorded_beside_a_live_run_agrees(graph, tmp_path):
    recorded = []
    for topic, kind, name in [
        ("odom", Odometry, "nav_msgs/msg/Odometry"),
        ("cmd_vel", Twist, "geometry_msgs/msg/Twist"),
    ]:

        def keep(message, info, topic=topic, name=name):
            recorded.append(
                (info["received_timestamp"] * 1e-9, f"/{topic}", name, serialize_message(message))
            )

        graph.node.create_subscription(
            kind, topic, lambda message, info, keep=keep: keep(message, info), 100
        )
    learner = graph.start("learner", **SETTINGS, model_path=tmp_path / "live")
    # Sensor noise must outweigh the jitter between two readers, as it does on a robot.
    cart = Cart(graph, 100, noise=0.04)
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    graph.until(
        lambda: cart.states.get_subscription_count() == cart.commands.get_subscription_count() == 2
    )
    graph.until(
        lambda: graph.health()["message"] and graph.node.count_publishers("dynamics_prediction")
    )
    for samples in range(20, 201, 20):
        cart.teach(samples)
        # On a busy machine one reader may see a hiccup that the other does not, and its samples
        # then start at other states. A pause is a break for both, so they fall in step again.
        graph.spin(0.3)
    assert learner.stop() == 0 and verdicts
    write_bag(tmp_path / "bag", sorted(recorded))
    options = [
        "--dt",
        str(DT),
        "--set",
        "command_delay=0",
        "--json",
        "--save",
        tmp_path / "replayed",
    ]
    replay = graph.run(
        [
            sys.executable,
            "-c",
            "from ingp_ros.cli.main import main; main()",
            "replay",
            tmp_path / "bag",
            *options,
        ]
    )
    assert replay.handle.wait(60) == 0
    saved = [SavedModel.read(tmp_path / name) for name in ("live", "replayed")]
    live, replayed = (each.gp.samples() for each in saved)
    ours, theirs = np.nonzero(np.abs(live.Y[:, None] - replayed.Y).max(axis=2) < 1e-6)
    assert len(ours) > len(live.Y) / 2 and len(replayed.Y) == pytest.approx(len(live.Y), rel=0.1)
    # The state and the commands as sent. Each reader has its own times of receipt.
    unmixing = (np.hstack([np.eye(len(each.memory.mixing)), -each.memory.mixing]) for each in saved)
    apart = live.X[ours] @ next(unmixing).T - replayed.X[theirs] @ next(unmixing).T
    assert np.median(np.abs(apart).max(axis=1)) < 0.01
    plans = np.linspace(-1, 1, 21)[:, None, None] * np.eye(6)[0]
    (one, std), (other, _) = (
        DynamicsModel.load(tmp_path / name).rollout(np.zeros(12), plans, return_std=True)
        for name in ("live", "replayed")
    )
    live_vx, replayed_vx, std = one[:, 1, 6], other[:, 1, 6], std[:, 1, 6]
    assert np.median(np.abs(live_vx - replayed_vx) / std) < 1 < np.std(live_vx / std)
    assert 0.04 < json.loads(replay.output)["rmse"]["vx"] < 0.07  # The noise alone gives 0.04.


def test_a_slow_simulator_whose_twist_is_empty_is_learned(graph):
    learner, cart = graph.start("learner", **SETTINGS), Cart(graph, 100)

    def simulated(state):
        state.header.stamp = Time(seconds=1 + 0.004 * cart.n_states).to_msg()
        state.pose.pose.position.x = 0.004 * cart.n_states + 0.01 * np.sin(cart.n_states / 20)
        state.twist.twist.linear.x = 0.0

    cart.drive(
        lambda: graph.health()["samples_held"] > 40 and "derived from the pose" in learner.output,
        edit=simulated,
    )
    assert graph.health()["time_breaks"] < 3


def test_a_written_parameter_file_loads_in_ros_and_fields_can_be_the_state(graph, tmp_path):
    names = {"state_names": ["y", "n"], "command_names": ["1e3"], "model_path": "~/no: #where"}
    sources = {"state_topic": "odom:twist.twist.linear.x,twist.twist.angular.z", "dt": DT}
    settings = LearnerSettings(**names, **sources, command_topics=["cmd_vel:linear.x"])
    (tmp_path / "robot.yaml").write_text(parameters.text(settings))
    options = "--params-file", tmp_path / "robot.yaml", "-p", f"model_path:={tmp_path / 'model'}"
    learner, cart = graph.start("learner", *options), Cart(graph)
    graph.node.destroy_subscription(list(graph.node.subscriptions)[-1])  # The cart's, of Odometry.
    answers = graph.record("dynamics_prediction", Float64MultiArray)
    cart.teach(10)
    assert "learning y n from y n 1e3" in learner.output and len(answers[-1].data) == 2


def test_lost_states_are_counted_with_or_without_sequence_numbers():
    sent = [step for step in range(1, 100) if step not in (40, 60, 61)]
    for numbered in (True, False):
        losses = Losses()
        infos = [
            {
                "publication_sequence_number": step if numbered else None,
                "source_timestamp": step * 1e7,
            }
            for step in sent
        ]
        assert sum(map(losses.before, infos)) == 3
