"""The three nodes together, seen from a subscriber's side."""

import math
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as Plan
from ros import BLIMP_YAML, stamp, twist
from scipy.spatial.transform import Rotation
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from ingp_ros import DynamicsClient

ROOT = Path(__file__).parents[2]


def position(message):
    point = message.pose.pose.position
    return np.array([point.x, point.y, point.z])


def attitude(message):
    q = message.pose.pose.orientation
    return Rotation.from_quat([q.x, q.y, q.z, q.w])


def test_predictions_match_what_the_blimp_then_does(graph):
    """Each command is held for a second, so most predictions' assumption comes true."""
    shared = "--params-file", BLIMP_YAML, "-p", "use_sim_time:=true"
    graph.start("learner", *shared)
    predictions = graph.record("dynamics_prediction", Odometry)
    states = graph.record("blimp/state", Odometry)
    commands = graph.node.create_publisher(Float64MultiArray, "blimp/motor_command", 10)
    random = np.random.default_rng(0)
    graph.until(commands.get_subscription_count)
    graph.start("simulator", *shared, speed=6)
    switches, began = [], math.inf  # On a busy machine, the learner is slow to start.
    while len(switches) < began + 85:
        assert len(switches) < 900, "the learner never began"
        graph.until(lambda: states and stamp(states[-1]) >= len(switches) + 1)
        commands.publish(
            Float64MultiArray(data=random.uniform([-0.5, -0.7, 0], [0.6, 0.7, 1]).tolist())
        )
        switches.append(stamp(states[-1]))
        if graph.health()["samples_held"]:
            began = min(began, len(switches))

    by_stamp, rows = {stamp(state): state for state in states}, []
    for prediction in predictions:
        start = stamp(prediction)
        before, after = by_stamp.get(start), by_stamp.get(round(start + 0.25, 4))
        is_held = not any(-0.35 < start - t < 0.25 for t in switches)
        if start > began + 50 and before and after and is_held:
            moved = attitude(before).inv().apply(position(after) - position(before))
            turned = attitude(prediction).inv() * attitude(before).inv() * attitude(after)
            change = np.subtract(twist(after), twist(before))
            pose_error = [*(moved - position(prediction)), *turned.as_rotvec()]
            rows.append(
                [
                    change,
                    change - twist(prediction),
                    prediction.twist.covariance[::7],
                    pose_error,
                    prediction.pose.covariance[::7],
                ]
            )
    changes, errors, variances, pose_errors, pose_variances = np.array(rows).swapaxes(0, 1)
    assert len(rows) > 200 and len(predictions) > 0.9 * len(states)
    assert np.all((errors.std(axis=0) / changes.std(axis=0))[[0, 2, 5]] < 0.5)
    assert np.mean(errors**2 < 4 * variances) > 0.85 and np.mean(errors**2 < 0.01 * variances) < 0.3
    assert (
        np.abs(pose_errors).mean() < 0.005 and np.mean(pose_errors**2 < 4 * pose_variances) > 0.85
    )
    yaws = [attitude(state).as_euler("xyz")[2] for state in states if stamp(state) > 55]
    assert np.abs(np.diff(yaws)).max() > 6  # It did fly across ±180°.
    assert (predictions[-1].header.frame_id, predictions[-1].child_frame_id) == (
        "base_link",
        "base_link_predicted",
    )


def test_a_whole_flight(graph):
    """Exploring, planning, ballast, a goal, a learner that dies, and Ctrl-C."""
    learner, simulator, controller = graph.start_blimp(speed=4)
    states, plans = graph.record("blimp/state", Odometry), graph.record("blimp/plan", Plan, 1)
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    commands = graph.record("blimp/motor_command", Float64MultiArray)
    goals = graph.node.create_publisher(PoseStamped, "blimp/goal", 1)
    graph.until(  # In the first minute, ballast may be followed as drift and never reported.
        lambda: graph.health()["samples_held"] > 400 and "on the model" in controller.output,
        timeout=240,  # On a busy machine, the simulator slows down for the other nodes.
    )
    assert plans[-1].header.frame_id == "odom" and len(plans[-1].poses) == 37  # 9 s by 0.25.

    loaded_at, first = stamp(states[-1]), len(verdicts)
    assert graph.set("blimp_simulator", ballast=0.015).successful
    (status,) = graph.until(
        lambda: [
            s
            for v in verdicts[first:]
            for s in v.status
            if s.level == DiagnosticStatus.ERROR and s.name == "vz"
        ]
    )
    assert (
        abs(float({pair.key: pair.value for pair in status.values}["change_stamp"]) - loaded_at) < 3
    )

    client = DynamicsClient(graph.node)  # A late joiner.
    graph.until(lambda: client.is_ready and client.prediction and client.flags)
    state = client.state_vector(states[-1])
    lifted, idle = client.rollout(state, [[[0.5, 1, 0]] * 4, [[0, 0, 0]] * 4])[:, -1, 8]
    assert lifted > idle + 0.05  # vz after a second.
    assert client.rollout(state, np.zeros((7, 5, 3))).shape == (7, 6, len(state))
    assert client.age < 1 and client.prediction.change.shape == client.flags.outlier.shape == (6,)

    goal = PoseStamped()
    goal.pose.position.z = 100.0
    goals.publish(goal)
    graph.until(lambda: "refused the goal" in controller.output)
    target = 0.5 * position(states[-1]) + [0, 1.25, 1]
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = target
    goals.publish(goal)
    graph.until(lambda: np.linalg.norm(position(states[-1]) - target) < 0.25, timeout=240)

    assert learner.stop() == 0
    graph.until(lambda: "on the last model" in controller.output)
    controller.handle.send_signal(signal.SIGINT)
    assert controller.stop() == 0 and simulator.stop(signal.SIGTERM) == 0
    graph.until(lambda: not any(commands[-1].data))
    assert np.abs([command.data for command in commands]).max() <= 1
    assert all(0.5 < position(each)[2] < 3.5 for each in states)


def test_another_blimp_teaches_itself_to_fly_from_poses(graph):
    """As a real one, it is told only its limits and its room, and waits for ~/start."""
    shared = "--params-file", BLIMP_YAML.with_stem("four_fixed"), "-p", "use_sim_time:=true"
    poses = graph.record("blimp/state", PoseStamped)
    goals, goal = graph.node.create_publisher(PoseStamped, "blimp/goal", 1), PoseStamped()
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = target = -1.5, 2.0, 2.5
    graph.start("learner", *shared)
    graph.start("simulator", *shared, speed=4, poses_only=True, wiring=[3, -1, -4, 2])
    controller = graph.start("controller", *shared, volume=[-4, -4, 0, 4, 4, 4])
    graph.until(lambda: graph.call(Trigger, "blimp_controller/start", Trigger.Request()).success)
    graph.node.create_timer(0.25, lambda: goals.publish(goal))  # As `ros2 topic pub` does.

    def places(last):
        points = [each.pose.position for each in poses[-last:]]
        return np.array([[point.x, point.y, point.z] for point in points])

    graph.until(lambda: np.linalg.norm(places(200) - target, axis=1).max() < 0.3, timeout=240)
    assert np.all(np.abs(places(len(poses)) - [0, 0, 2]) < [4, 4, 2])
    assert 0 < controller.output.index("probing") < controller.output.index("on the model")


def test_the_motors_stop_when_the_state_does(graph):
    graph.start("learner")
    simulator = graph.start("simulator")
    commands = graph.record("blimp/motor_command", Float64MultiArray)
    controller = graph.start("controller", simulated=True)
    graph.until(lambda: commands and any(commands[-1].data))
    simulator.stop()
    graph.until(lambda: not any(commands[-1].data) and "motors stopped" in controller.output)


@pytest.mark.parametrize(
    ("topic", "kind"), [("blimp/state", Odometry), ("blimp/motor_command", Float64MultiArray)]
)
def test_a_simulation_commands_nothing_beside_a_real_robot(graph, topic, kind):
    other = graph.node.create_publisher(kind, topic, 1)
    commands = graph.record("blimp/motor_command", Float64MultiArray)
    graph.start("simulator")
    controller = graph.start("controller", simulated=True)

    def is_refusing():
        if kind is Odometry:
            other.publish(Odometry())
        return "commanding nothing" in controller.output

    graph.until(is_refusing)
    assert "start only" in graph.set("blimp_controller", simulated=False).reason
    graph.spin(0.6)
    assert controller.stop() == 0
    graph.spin(0.2)
    assert commands == []


def test_two_blimps_in_two_namespaces(graph):
    states = [graph.record(f"/{name}/blimp/state", Odometry) for name in "ab"]
    predictions = [graph.record(f"/{name}/dynamics_prediction", Odometry) for name in "ab"]
    for name in "ab":
        graph.start_blimp(speed=1, namespace=f"/{name}")
    graph.until(
        lambda: min(graph.health(f"{name}/dynamics_learner")["samples_held"] for name in "ab") > 4
    )
    assert graph.set("/b/dynamics_learner", learning=False).successful
    graph.until(lambda: graph.health("b/dynamics_learner")["message"] == "frozen")
    assert graph.health("a/dynamics_learner")["message"] == "learning"
    for own, answers in zip(states, predictions, strict=True):
        assert {stamp(p) for p in answers[-60:-10]} <= {stamp(state) for state in own}


def test_the_example_controller_holds_its_height(graph):
    shared = "--params-file", BLIMP_YAML, "-p", "use_sim_time:=true"
    graph.start("learner", *shared)
    program = [sys.executable, ROOT / "examples" / "hold_height.py"]
    example = graph.run([*program, "--ros-args", "-p", "use_sim_time:=true"])
    commands = graph.record("blimp/motor_command", Float64MultiArray)
    states = graph.record("blimp/state", Odometry)
    graph.until(
        lambda: graph.node.count_publishers("blimp/motor_command") and graph.health()["message"]
    )
    graph.start("simulator", *shared, speed=5)
    graph.until(lambda: states and stamp(states[-1]) > 45)
    assert max(abs(position(state)[2] - 2.5) for state in states[-200:]) < 0.15
    assert example.stop(signal.SIGTERM) == 0
    graph.until(lambda: not any(commands[-1].data))


def test_the_demo_tells_its_story(graph):
    program = "from ingp_ros.cli.main import main; main()"
    demo = graph.run([sys.executable, "-c", program, "demo", "--speed", "4"])
    assert demo.handle.wait(300) == 0
    assert "change flagged in" in demo.output.partition("heavier")[2]
    first, learned, _, last = (
        float(word) for word in demo.output.splitlines()[-1].split() if word[0].isdigit()
    )
    assert max(learned, last) < 0.7 * first


@pytest.mark.parametrize(
    ("file", "arguments", "nodes"),
    [
        (
            "blimp",
            ["namespace:=one", "speed:=2"],
            {"dynamics_learner", "blimp_simulator", "blimp_controller"},
        ),
        (
            "blimp",
            ["namespace:=one", "blimp:=push_only"],
            {"dynamics_learner", "blimp_simulator", "blimp_controller"},
        ),
        ("blimp", ["namespace:=one", "sim:=false"], {"dynamics_learner"}),
        ("learner", ["namespace:=one", f"params_file:={BLIMP_YAML}"], {"dynamics_learner"}),
    ],
)
def test_launch_files(graph, file, arguments, nodes):
    pytest.importorskip("launch_ros", reason="needs launch_ros, and the package built with colcon")
    launch = graph.run(
        ["ros2", "launch", "ingp_ros", f"{file}.launch.py", *arguments], start_new_session=True
    )
    try:
        least = 10 * (len(nodes) > 1)
        graph.until(
            lambda: (
                (health := graph.health("one/dynamics_learner"))["message"]
                and health["samples_held"] >= least
            )
        )
        assert {
            name for name, space in graph.node.get_node_names_and_namespaces() if space == "/one"
        } == nodes
    finally:
        os.killpg(launch.handle.pid, signal.SIGINT)  # As Ctrl-C does.
    assert launch.handle.wait(20) == 0 and launch.output.count("finished cleanly") == len(nodes)
