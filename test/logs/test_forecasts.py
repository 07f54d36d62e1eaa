"""What `replay` says of the next seconds and of the commands."""

import numpy as np
import pandas as pd
import pytest
from bags import rover, rover_messages, write_bag
from plain_logs import NAMES, boat, cart, write_table

from ingp_ros import DynamicsLearner
from ingp_ros.cli.replay.scoring import forecasts
from ingp_ros.cli.replay.scoring.linear import LinearModels
from ingp_ros.cli.report.page import input_shares


def test_forecasts_are_those_of_the_learner_at_their_start(ingp, tmp_path):
    rows = cart(35, lag=0.3)
    horizon = ingp(write_table(tmp_path, rows), *NAMES)["horizon"]
    learner, errors, moves = DynamicsLearner(["v", "w"], ["a", "b"]), [], []
    for row, (time, *values) in enumerate(rows[:-40]):
        learner.observe(time, values[:2], values[2:])
        if row % 5 == 0 and row >= 5 * 50:
            ahead = rows[row : row + 41]
            errors.append((learner.forecast(ahead[:, 0], ahead[:-1, 3:]) - ahead[:, 1:3])[5::5])
            moves.append(ahead[5::5, 1:3] - ahead[0, 1:3])
    assert horizon["forecasts"] == len(errors) and horizon["seconds"][-1] == 2
    for key, expected in {"rmse": errors, "rmse_no_change": moves}.items():
        rms = np.sqrt(np.square(expected).mean(axis=0)).T
        np.testing.assert_allclose(list(horizon[key].values()), rms, rtol=1e-3)


def test_the_linear_rival_has_memory_and_the_lag_is_found(ingp, tmp_path):
    result = ingp(write_table(tmp_path, cart(60, lag=0.5, rate=0.6)), *NAMES)
    horizon = result["horizon"]
    assert max(horizon["rmse_linear"]["v"]) < 0.05 * horizon["rmse_no_change"]["v"][-1]
    assert result["lags"]["a"] == pytest.approx(0.5, abs=0.15) and result["estimated_delay"] < 0.1


def test_the_linear_rival_stays_sound_on_inputs_that_are_tied_or_still(random):
    memory = DynamicsLearner(["v", "w"], ["a", "b"]).model.memory
    x = np.tile(random.normal(size=(30_000, 1)), memory.shape[0])
    x[1000:-100] = x[999]
    y = x[:, :2] * [2, -1] + 0.01 * random.normal(size=(len(x), 2))
    predicted = LinearModels(memory, x[:1000]).predict_and_learn(x, y, np.ones(len(x), bool))
    assert (
        np.abs(predicted - y)[:, -20:].max() < 1.5 and np.abs(predicted - y)[0, -20:].max() < 0.05
    )


def test_a_long_log_keeps_few_forecasts_and_no_forecast_spans_a_break(ingp, tmp_path, monkeypatch):
    monkeypatch.setattr(forecasts, "_MOST", 30)
    rows = cart(100)
    report = tmp_path / "page.html"
    horizon = ingp(write_table(tmp_path, rows), *NAMES, "--report", report)["horizon"]
    assert 10 < horizon["forecasts"] <= 30 and "Forecasts of v" in report.read_text()
    broken = ingp(write_table(tmp_path, rows[rows[:, 0] % 5 < 1.9]), *NAMES, "--report", report)
    assert broken["horizon"] is None and "up to 0.25 s ahead" in " ".join(broken["verdict"])


def test_an_angle_is_forecast_across_its_wrap(ingp, tmp_path):
    rows = cart(40)
    rows[:, 1] = np.angle(np.exp(1j * np.cumsum(2 + rows[:, 2]) / 20))
    horizon = ingp(write_table(tmp_path, rows), *NAMES, "--set", "angles=v")["horizon"]
    assert horizon["rmse"]["v"][-1] < 0.2 and horizon["rmse_linear"]["v"][-1] < 0.2


def test_a_boat_that_holds_its_course_gets_no_false_delay_and_no_gains(ingp, tmp_path):
    log, page = write_table(tmp_path, boat(0.0)), tmp_path / "page.html"
    result = ingp(log, *NAMES, "--report", page)
    assert result["command_delay"] == 0 and result["estimated_delay"] < 0.1
    assert result["gains"]["unknown"] == ["a", "b"]
    assert result["verdict"][0].startswith("Not excited: a and b.")
    assert result["verdict"][0] in page.read_text()
    assert ingp(log, *NAMES, as_json=False).startswith(result["verdict"][0])


def test_with_excitation_the_boats_gains_are_shown(ingp, tmp_path):
    gains = ingp(write_table(tmp_path, boat(0.3)), *NAMES)["gains"]
    assert gains["unknown"] == [] and gains["seconds"] == 1
    assert gains["mean"]["w"] == pytest.approx({"a": -0.71, "b": 0.71}, rel=0.15)
    assert max(gains["std"]["w"].values()) < 0.2 * 0.71


def test_commands_that_never_varied_are_told_apart(ingp, tmp_path):
    result = ingp(write_bag(tmp_path / "bag", rover_messages(rover(40))))
    assert "cmd_vel.linear.y" in result["gains"]["constant"]
    assert result["gains"]["unknown"] == result["gains"]["constant"]
    assert "forecasts this log well" in result["verdict"][0]


def test_a_command_that_acts_late_has_its_share(random):
    learner = DynamicsLearner(["v"], ["late", "idle"], dt=0.1)
    commands = pd.DataFrame(random.normal(size=(300, 2)))
    speeds = commands[0].shift(4).fillna(0).ewm(alpha=0.1).mean()
    for row in commands.index:
        learner.observe(row / 10, [speeds[row]], commands.loc[row])
    shares = input_shares(learner.trainer.gp, learner.model.memory)
    assert shares["late"] > 0.8 and shares["idle"] < 0.01
    assert sum(shares.values()) == pytest.approx(1)
