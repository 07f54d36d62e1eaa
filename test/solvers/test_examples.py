"""The examples on other people's plants, and the manual's code, each run briefly."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("MPLBACKEND", "agg")
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(
            ROOT / "examples" / name, run_name="__main__"
        ), capsys.readouterr().out

    return run


def test_the_mpc_flies_a_quadrotor_through_a_change_of_mass(run):
    pytest.importorskip("rotorpy")
    pytest.importorskip("casadi")
    _, text = run("quadrotor_mpc.py", "16")
    before, after = map(float, re.findall(r"(\d+) mm", text))
    assert before < 25 and after < 30  # On its physics alone, the second is about 100.


def test_the_planner_swings_a_pendulum_up(run):
    pytest.importorskip("gymnasium")
    _, text = run("pendulum_planner.py", "2")
    assert float(re.findall(r"(\d+) degrees", text)[-1]) < 15


def test_a_saved_model_shows_the_cars_gain(run, tmp_path):
    pytest.importorskip("gymnasium")
    pytest.importorskip("matplotlib")
    names, text = run("inspect_model.py")
    rate = np.sqrt(0.0075)  # Of the car's swing in its valley, per step.
    expected = 0.0015 * np.sin(10 * rate) / rate
    assert names["gains"].mean[1, 0] == pytest.approx(expected, rel=0.1)
    assert "unknown: none" in text and (tmp_path / "model.png").stat().st_size
    _, text = run("inspect_model.py", str(ROOT / "test" / "fixtures" / "format1_rotor.npz"))
    assert "samples of" in text


def test_the_manuals_controllers_steer_its_cart():
    pytest.importorskip("casadi")
    pages = [(ROOT / "docs" / name).read_text() for name in ("python.md", "control.md")]
    cart, ours = (re.findall(r"```python\n(.*?)```", page, re.DOTALL) for page in pages)
    exec(cart[0], names := {})
    learner = names["learner"]
    blocks = [block for block in ours if "DynamicsClient" not in block]
    assert len(blocks) == 4
    for block in blocks:
        exec(block, names)
    for plan in names["solution"].value(names["commands"])[:, None], names["best"]:
        assert abs(learner.model.rollout(learner.state, plan)[-1, 0] - names["goal"]) < 0.1
    assert names["c"].shape == (10, len(learner.state))
    assert names["guided"].model.predict([0.0, 0.0], [1.0])[1] == pytest.approx(0.3)
