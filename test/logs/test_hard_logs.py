"""Logs with stretches that are unlike the rest."""

import numpy as np
import pytest
from plain_logs import NAMES, cart, write_table

from ingp_ros import DynamicsLearner


@pytest.fixture
def frozen(ingp, tmp_path):
    """Learn some rows, and try the saved model on an ordinary log."""

    def trial(rows):
        model = tmp_path / "model.npz"
        ingp(write_table(tmp_path, rows), *NAMES, "--save", model)
        settings = "--set", "learning=false", "--set", f"model_path={model}"
        return ingp(write_table(tmp_path, cart(30, seed=1)), *NAMES, *settings)

    return trial


def test_a_repeated_turn_is_foreseen_and_is_no_change(ingp, tmp_path):
    rows = cart(50, command=lambda t: (0.6, 0) if t % 10 < 7 else (0, 0.5), rate=9, noise=3e-4)
    result = ingp(write_table(tmp_path, rows), *NAMES)
    assert result["changes"] == []
    learner = DynamicsLearner(["v", "w"], ["a", "b"])
    for time, *values in rows[: 17 * 20 + 1]:
        learner.observe(time, values[:2], values[2:])
    turn = rows[17 * 20 : 18 * 20 + 1]
    mean, std = learner.forecast(turn[:, 0], turn[:-1, 3:], return_std=True)
    assert np.all(np.abs(mean - turn[:, 1:3])[5::5] < np.maximum(1.96 * std[5::5], 0.02))


def test_a_stuck_sensor_leaves_no_trace_a_minute_later(frozen):
    rows = cart(100)
    clean = frozen(rows)
    rows[720:800, 1] = 9999.0
    assert frozen(rows)["ratio_to_no_change"] < 1.1 * clean["ratio_to_no_change"]


def test_a_model_saved_in_a_stall_allows_that_it_is_over(frozen):
    assert min(frozen(cart(100, acts_until=80))["coverage_95"].values()) >= 0.85


def test_a_real_cars_model_holds_its_own_log_in_its_band(ingp, shared, tmp_path):
    log = shared / "logs" / "dart_ros1_bag", "--command", "/throttle_1,/steering_1,/safety_value"
    ingp(*log, "--save", tmp_path / "model.npz")
    result = ingp(*log, "--set", "learning=false", "--set", f"model_path={tmp_path / 'model.npz'}")
    assert result["coverage_95"]["vx"] >= 0.85
