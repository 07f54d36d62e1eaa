"""The learner node's topics and parameters, and real robots' faults."""

import math
import time
from dataclasses import asdict

import numpy as np
import pytest
import rotor
from cart import SETTINGS, Cart
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from documented import Documented
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from ros import stamp
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64MultiArray, UInt8MultiArray

from ingp_ros import DynamicsLearner, OnlineInGP
from ingp_ros.nodes.topics import LATCHED
from ingp_ros.sampling.options import LearnerSettings

NODE = "dynamics_learner"


@pytest.mark.parametrize(("qos", "kind"), [(qos_profile_sensor_data, Twist), (10, TwistStamped)])
def test_it_learns_from_any_publisher_and_names_silent_topics(graph, qos, kind):
    learner = graph.start("learner", **SETTINGS)
    graph.until(lambda: "/odom" in learner.output and "/cmd_vel" in learner.output)
    cart = Cart(graph, qos, kind)
    cart.drive(lambda: cart.predictions, commanding=False)
    assert 100 < cart.predictions[0].twist.covariance[0] < math.inf
    cart.teach()
    assert cart.prediction_error() < 0.03
    cart.drive(lambda: "linear.x" not in graph.health().get("commands_not_excited", "linear.x"))
    assert "cmd_vel.angular.z" in graph.health()["commands_not_excited"]
    assert "excited" not in graph.health()["message"]
    graph.until(lambda: "/odom" in graph.health()["message"])


def test_parameters_act_at_once_or_are_refused_with_a_reason(graph):
    graph.start("learner", **SETTINGS)
    names = list(asdict(LearnerSettings()))
    described = graph.call(
        DescribeParameters, f"{NODE}/describe_parameters", DescribeParameters.Request(names=names)
    )
    assert all(each.description for each in described.descriptors) and len(
        described.descriptors
    ) == len(names)
    assert (
        graph.set(NODE, dt=1).successful and graph.set(NODE, dt="4e-2").successful
    )  # Nothing is learned yet.
    cart = Cart(graph)
    cart.teach()
    assert (
        graph.set(NODE, outlier_threshold=5).successful
        and repr(graph.get(NODE, "outlier_threshold")) == "5.0"
    )
    assert graph.set(NODE, capacity=900.0).successful and repr(graph.get(NODE, "capacity")) == "900"
    for values, reason in [
        ({"dt": 0.1}, "learned for 0.04"),
        ({"capacity": 1}, "10000"),
        ({"capacity": 10.5}, "whole number"),
        ({"kernel": "linear"}, "matern52"),
        ({"xi": "much"}, "number"),
        ({"outlier_threshold": 9.0, "command_delay": "-1"}, "command_delay"),
    ]:
        result = graph.set(NODE, **values)
        assert not result.successful and reason in result.reason
    assert repr(graph.get(NODE, "outlier_threshold")) == "5.0"

    for values in (
        {"kernel": "matern52"},
        {"method": "paper"},
        {"capacity": 50, "learning": False},
    ):
        assert graph.set(NODE, **values).successful
    cart.drive(
        lambda: graph.health()["message"] == "frozen" and graph.health()["samples_held"] == 50
    )
    learned = graph.health()["samples_learned"]
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    cart.drive(1.3)
    assert graph.health()["samples_learned"] == learned and cart.prediction_error() < 0.04
    assert verdicts[-1].status[0].message != "not checked"


@pytest.mark.parametrize("setting", [{"dt": -1}, {"dt": "soon"}, {"state_topic": "'not a topic'"}])
def test_a_bad_parameter_at_the_start_is_named(graph, setting):
    learner = graph.start("learner", **setting)
    assert learner.handle.wait(30) == 1
    assert "cannot start" in learner.output and (
        "dt" in learner.output or "topic name" in learner.output
    )


def test_bad_messages_are_flagged_and_do_no_harm(graph):
    learner, cart = graph.start("learner", **SETTINGS), Cart(graph, 100)
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    cart.teach()
    edits = [
        lambda m, v=v: setattr(m.twist.twist.linear, "x", v)
        for v in (math.nan, math.inf, 1e300, 50.0)
    ]
    edits.append(lambda m: setattr(m.pose.pose.orientation, "w", 0.0))
    spoiled = []
    for edit in edits * 3:
        spoiled.append(stamp(cart.step(edit=edit)))
        cart.commands.publish(Twist(linear=type(Twist().linear)(x=math.nan)))
        cart.drive(0.12)
    cart.drive(lambda: graph.health()["messages_rejected"] == 27)
    levels = {stamp(verdict): verdict.status[0].level for verdict in verdicts}
    assert all(levels[each] == DiagnosticStatus.WARN for each in spoiled)
    assert all(
        np.isfinite([*p.twist.covariance, p.twist.twist.linear.x]).all() for p in cart.predictions
    )
    assert learner.output.count("dropped a message") == 2  # Once per topic.
    assert cart.prediction_error() < 0.03


def test_no_sample_is_made_from_a_stale_or_orphaned_command(graph):
    graph.start("learner", **SETTINGS)
    cart = Cart(graph, 10)

    def learns(**options):
        cart.drive(1.2, **options)
        before = graph.health()["samples_learned"]
        cart.drive(1.2, **options)
        return graph.health()["samples_learned"] > before + 5

    cart.teach(10)
    assert not learns(commanding=False) and "/cmd_vel" in graph.health()["message"]
    for pause in [0.02, 0.1, 0.05, 0.2] * 2:  # A robot that publishes only on change.
        cart.drive(0.03)
        cart.drive(pause, commanding=False)
    assert learns(commanding=False)
    assert graph.set(NODE, command_timeout=0.1).successful
    assert not learns(commanding=False) and "/cmd_vel" in graph.health()["message"]
    assert graph.set(NODE, command_timeout=0).successful
    graph.node.destroy_publisher(cart.commands)
    assert not learns(commanding=False) and "no publisher" in graph.health()["message"]
    cart.restart_commands()
    assert learns()


def test_a_flood_of_states_is_answered_freshly_and_drops_are_counted(graph):
    graph.start("learner", **SETTINGS | {"dt": 0.001})
    cart = Cart(graph)
    cart.drive(lambda: "too rarely for dt 0.001" in graph.health()["message"])
    end = time.monotonic() + 3
    while time.monotonic() < end:
        state = cart.message()
        cart.states.publish(state)
    graph.until(lambda: graph.health()["states_missed"] + graph.health()["samples_dropped"] > 0)
    assert graph.health()["samples_waiting"] <= 256
    graph.until(lambda: stamp(cart.predictions[-1]) == stamp(state), timeout=10)


def test_the_node_and_the_class_make_the_same_samples(graph, tmp_path):
    """Row by row on a simulated clock, with uneven times, a delay, a glitch and a gap."""
    own = {"dt": rotor.DT, "command_delay": 0.07, "angles": ["angle"]}
    names = dict(zip(("state_names", "command_names"), rotor.NAMES, strict=True))
    node = graph.start("learner", **own | names, use_sim_time=True, model_path=tmp_path / "node")
    clock = graph.node.create_publisher(Clock, "/clock", 10)
    states, commands = (
        graph.node.create_publisher(Float64MultiArray, f"blimp/{topic}", 10)
        for topic in ("state", "motor_command")
    )
    verdicts = graph.record("dynamics_outliers", DiagnosticArray)
    graph.until(lambda: all(p.get_subscription_count() for p in (clock, states, commands)))
    graph.spin(1.0)  # The node's side of each match.
    learner, checked = DynamicsLearner(**own | names), []
    for row, (moment, state, command) in enumerate(rotor.rows(160, start=5.0)):
        moment += 0.013 * (row % 3) + 30 * (row >= 100)
        state[1] += 5 * (row == 60)
        checked.append(learner.observe(moment, state, command).checked)
        clock.publish(Clock(clock=Time(seconds=moment).to_msg()))
        graph.spin(0.02)
        commands.publish(Float64MultiArray(data=command))
        states.publish(Float64MultiArray(data=state))
        graph.until(lambda: len(verdicts) == len(checked))
    graph.until(lambda: graph.health()["samples_held"] == learner.model.n_samples > 30)
    assert node.stop() == 0
    learner.save(tmp_path / "class")
    ours, theirs = (OnlineInGP.load(tmp_path / name).samples() for name in ("class", "node"))
    np.testing.assert_allclose(theirs.X, ours.X, atol=1e-6)
    np.testing.assert_allclose(theirs.Y, ours.Y, atol=1e-6)
    assert [v.status[0].message != "not checked" for v in verdicts[80:]] == checked[80:]


def test_the_linearization_is_that_of_the_model_message(graph):
    graph.start("learner", **SETTINGS)
    cart = Cart(graph)
    cart.teach()
    assert graph.set(NODE, learning=False).successful
    cart.drive(lambda: graph.health()["message"] == "frozen")
    cart.drive(1.0)
    models, states = [], graph.record("dynamics_state", Float64MultiArray)
    graph.node.create_subscription(UInt8MultiArray, "dynamics_model", models.append, LATCHED)
    terms = graph.record("dynamics_linearization", Float64MultiArray)

    def shared_stamps():
        return {each.data[0] for each in states} & {each.data[0] for each in terms}

    cart.drive(lambda: models and shared_stamps())
    moment = max(shared_stamps())
    row, message = (next(m for m in each if m.data[0] == moment) for each in (states, terms))
    ends = np.cumsum([part.stride for part in message.layout.dim])
    _, state, A, B, c = np.split(np.array(message.data), ends[:-1])
    n, point, page = len(state), np.array(row.data[2:]), Documented(bytes(models[-1].data))
    both = np.hstack([A.reshape(n, n), B.reshape(n, -1)])
    np.testing.assert_array_equal(state, point[:n])
    np.testing.assert_allclose(both, page.a_and_b(point), atol=1e-6)
    np.testing.assert_allclose(both @ point + c, page.next_state(point), atol=1e-9)
