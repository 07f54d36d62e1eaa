"""`model_path`, the services, and shutting down."""

import os
import signal
import sys

import pytest
import toy
from cart import SETTINGS, Cart
from diagnostic_msgs.msg import DiagnosticStatus

from ingp_ros import DynamicsModel, OnlineInGP

NODE = "dynamics_learner"


def test_a_model_survives_restarts_resets_and_wrong_settings(graph, tmp_path):
    path = tmp_path / "cart.npz"
    learner = graph.start("learner", **SETTINGS, model_path=path, save_period=0.5)
    cart = Cart(graph)
    cart.teach()
    assert OnlineInGP.load(path).n_samples > 10  # Saved periodically.
    assert graph.trigger("save").success and OnlineInGP.load(path).n_samples >= 60
    assert learner.stop(signal.SIGTERM) == 0
    saved = path.read_bytes()

    for wrong, cause in [({"dt": 0.05}, "dt 0.04"), ({"outputs": "[vx]"}, "other channels")]:
        learner = graph.start("learner", **SETTINGS | wrong, model_path=path, save_period=0.1)
        cart.drive(
            lambda cause=cause: (
                cause in graph.health()["message"] and 0 < graph.health()["samples_held"] < 60
            )
        )
        assert (
            graph.health()["level"] == DiagnosticStatus.ERROR and not graph.trigger("save").success
        )
        assert learner.stop() == 0 and path.read_bytes() == saved

    graph.start("learner", **SETTINGS, model_path=path, learning=False)
    cart.drive(
        lambda: graph.health()["message"] == "frozen" and graph.health()["state_rate_hz"] > 20
    )
    assert graph.health()["samples_held"] >= 60 and cart.prediction_error() < 0.03
    assert (
        graph.trigger("reset").success and graph.set("dynamics_learner", learning=True).successful
    )
    cart.drive(lambda: 0 < graph.health()["samples_held"] < 60)
    assert graph.trigger("save").success
    assert (tmp_path / "cart.npz.before-reset-1").read_bytes() == saved != path.read_bytes()


@pytest.mark.parametrize("cause", ["damaged", "names no channels"])
def test_a_file_that_cannot_be_used_is_never_overwritten(graph, tmp_path, cause):
    path = tmp_path / "model.npz"
    toy.trained(10).save(path)
    path.write_bytes(path.read_bytes()[: -100 if cause == "damaged" else None])
    before = path.read_bytes()
    learner = graph.start("learner", **SETTINGS, model_path=path, save_period=0.1)
    Cart(graph).teach(10)
    assert cause in learner.output and graph.trigger("reset").success
    assert learner.stop() == 0 and path.read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_refit_saves_and_exits(graph, tmp_path, number):
    """The refit is made endless, so the exit cannot be one that merely waited for it."""
    program = """
from ingp_ros.gp.online.tuning import newton
from ingp_ros.nodes.main import learner
improve = newton.improve
def endless(gp):
    while gp.samples.n_inputs > 1 and gp.samples.count > 30:
        improve(gp)
        print("refitting", flush=True)
    return improve(gp)
newton.improve = endless
learner()
"""
    values = [
        part
        for k, v in (SETTINGS | {"model_path": tmp_path / "m"}).items()
        for part in ("-p", f"{k}:={v}")
    ]
    learner = graph.run([sys.executable, "-c", program, "--ros-args", *values])
    Cart(graph).drive(lambda: "refitting" in learner.output)
    learner.handle.send_signal(number)
    assert learner.stop(number) == 0
    assert OnlineInGP.load(tmp_path / "m").n_samples >= 28


def test_it_starts_with_no_home_and_nowhere_to_cache(graph, tmp_path):
    environment = {k: v for k, v in graph.environment.items() if k not in ("HOME", "ROS_LOG_DIR")}
    environment["XDG_CACHE_HOME"] = os.devnull
    values = [part for name, value in SETTINGS.items() for part in ("-p", f"{name}:={value}")]
    program = "from ingp_ros.nodes.main import learner; learner()"
    graph.run([sys.executable, "-c", program, "--ros-args", *values], environment)
    cart = Cart(graph)
    cart.teach(20)
    assert cart.predictions[-1].twist.covariance[0] < 1


def test_settings_that_were_not_given_follow_the_file(graph, tmp_path):
    path, topics = tmp_path / "cart.npz", {k: v for k, v in SETTINGS.items() if k != "dt"}
    own = {"dt": 0.04, "kernel": "matern52", "capacity": 2000, "command_delay": 0.02}
    learner, cart = graph.start("learner", **topics | own, model_path=path), Cart(graph)
    cart.teach(20)
    assert learner.stop() == 0
    held = OnlineInGP.load(path).n_samples

    learner = graph.start("learner", **topics, model_path=path, outlier_threshold=7)
    assert {name: graph.get(NODE, name) for name in own} == own
    cart.teach(held + 10)
    assert learner.stop() == 0
    options = OnlineInGP.load(path).options
    assert (options.kernel, options.capacity, options.outlier_threshold) == ("matern52", 2000, 7)

    graph.start("learner", "-r", "__node:=late", **topics)
    assert graph.set("late", capacity=800).successful  # The default, but now it is given.
    assert graph.set("late", model_path=str(path)).successful
    assert {name: graph.get("late", name) for name in own} == own | {"capacity": 800}
    cart.drive(lambda: graph.health("late")["samples_learned"] > 5)
    assert graph.health("late")["samples_held"] > held + 10


def test_a_model_that_appears_later_is_kept_and_so_is_ours(graph, tmp_path):
    path = tmp_path / "cart.npz"
    learner = graph.start("learner", **SETTINGS, model_path=path, save_period=999)
    cart = Cart(graph)
    cart.teach(10)
    toy.trained(10).save(path)
    theirs = path.read_bytes()
    assert not graph.trigger("save").success
    cart.drive(lambda: "another program wrote" in graph.health()["message"])
    assert learner.stop() == 1 and path.read_bytes() == theirs
    assert DynamicsModel.load(f"{path}.conflict-1").n_samples >= 10


def test_two_nodes_on_one_path_each_keep_their_model(graph, tmp_path):
    path, cart, steps = tmp_path / "cart.npz", Cart(graph), {"first": 0.04, "second": 0.05}
    learners = [
        graph.start(
            "learner",
            "-r",
            f"__node:={name}",
            **SETTINGS | {"dt": dt},
            model_path=path,
            save_period=999,
        )
        for name, dt in steps.items()
    ]
    cart.drive(lambda: all(graph.health(name)["samples_held"] > 5 for name in steps))
    assert [learner.stop() for learner in learners] == [0, 1]
    assert [DynamicsModel.load(p).dt for p in (path, f"{path}.conflict-1")] == [0.04, 0.05]
