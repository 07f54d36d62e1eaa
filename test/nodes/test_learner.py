"""The learner node's topics and parameters, and real robots' faults."""

import math
import time
from dataclasses import asdict

import numpy as np
import pytest
from cart import SETTINGS, Cart
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import qos_profile_sensor_data
from ros import stamp

from ingp_ros.sampling.options import LearnerSettings

NODE = "dynamics_learner"


def get(graph, name):
    return graph.call(
        GetParameters, f"{NODE}/get_parameters", GetParameters.Request(names=[name])
    ).values[0]


@pytest.mark.parametrize(("qos", "kind"), [(qos_profile_sensor_data, Twist), (10, TwistStamped)])
def test_it_learns_from_any_publisher_and_names_silent_topics(graph, qos, kind):
    learner = graph.start("learner", **SETTINGS)
    graph.until(lambda: "/odom" in learner.output and "/cmd_vel" in learner.output)
    cart = Cart(graph, qos, kind)
    cart.drive(lambda: cart.predictions, commanding=False)
    assert 100 < cart.predictions[0].twist.covariance[0] < math.inf
    cart.teach()
    assert cart.prediction_error() < 0.03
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
        and get(graph, "outlier_threshold").double_value == 5
    )
    assert (
        graph.set(NODE, capacity=900.0).successful and get(graph, "capacity").integer_value == 900
    )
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
    assert get(graph, "outlier_threshold").double_value == 5

    for values in (
        {"kernel": "matern52"},
        {"method": "paper"},
        {"capacity": 50, "learning": False},
    ):
        assert graph.set(NODE, **values).successful
    cart.drive(
        lambda: graph.health()["message"] == "frozen" and graph.health()["samples_held"] == 50
    )
    learned, verdicts = (
        graph.health()["samples_learned"],
        graph.record("dynamics_outliers", DiagnosticArray),
    )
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
    assert learns(commanding=False)  # A robot that publishes only on change.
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
    cart.teach(10)
    end = time.monotonic() + 3
    while time.monotonic() < end:
        state = cart.message()
        cart.states.publish(state)
    graph.until(lambda: graph.health()["states_missed"] + graph.health()["samples_dropped"] > 0)
    assert graph.health()["samples_waiting"] <= 256
    graph.until(lambda: stamp(cart.predictions[-1]) == stamp(state), timeout=10)
