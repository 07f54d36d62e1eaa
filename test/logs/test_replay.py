import html.parser

import numpy as np
import pandas as pd
import pytest
from bags import rover, rover_messages, write_bag

from ingp_ros import OnlineInGP
from ingp_ros.cli.replay import parameters

REAL = {
    "gtmab_blimp": ["--state", "vx,vy,vz,wx,wy,wz,phi,theta", "--command", "fx,fy,fz,tauz"],
    "turtlebot3_mcap": [],
    "dart_ros1_bag": ["--command", "/throttle_1,/steering_1,/safety_value"],
    "dart_car": ["--state", "vx body,vy body,w", "--command", "throttle,steering"],
}


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / "bag", rover_messages(rover(40)))


@pytest.mark.parametrize("name", REAL)
def test_real_logs_beat_no_change_and_match_the_linear_model(ingp, shared, name):
    result = ingp(shared / "logs" / name, *REAL[name])
    assert all(
        result["rmse"][channel] <= limit for channel, limit in result["rmse_no_change"].items()
    )
    assert result["ratio_to_linear"] <= 1.05


@pytest.mark.parametrize("dt", [0.2, 0.25, 0.3, 0.35, 0.45])
def test_the_turtlebots_glitch_is_flagged_wherever_samples_fall(ingp, shared, dt):
    outliers = ingp(shared / "logs" / "turtlebot3_mcap", "--dt", dt)["outliers"]
    (time,) = [
        mark["time"] for mark in outliers if mark["channel"] == "wz" and 31 < mark["time"] < 33
    ]
    assert time == pytest.approx(31.746, abs=0.01)


def test_a_log_without_a_state_says_so(ingp, shared):
    with pytest.raises(SystemExit, match=r"has no state.*/turtle1/cmd_vel"):
        ingp(shared / "logs" / "plotjuggler" / "turtle.csv")


def test_every_storage_format_gives_one_result(ingp, tmp_path):
    logs = {"mcap": "a", "sqlite3": "b", "ros1": "c.bag"}
    results = [
        ingp(write_bag(tmp_path / name, rover_messages(rover(30)), kind))
        for kind, name in logs.items()
    ]
    assert results[0] == results[1] == results[2] == ingp(next((tmp_path / "a").glob("*.mcap")))
    assert results[0]["ratio_to_no_change"] < 0.15 and results[0]["ratio_to_linear"] < 1


def test_no_sample_spans_two_logs(ingp, tmp_path):
    rows = rover(20)
    halves = [
        write_bag(tmp_path / str(i), rover_messages(half))
        for i, half in enumerate(np.split(rows, 2))
    ]
    assert ingp(*halves)["samples"] == sum(ingp(half)["samples"] for half in halves)


@pytest.mark.parametrize("delay", [0.0, 0.2])
def test_the_delay_is_estimated(ingp, tmp_path, delay):
    result = ingp(write_bag(tmp_path / "bag", rover_messages(rover(40, delay))))
    assert result["command_delay"] == 0
    assert result["estimated_delay"] == pytest.approx(delay, abs=0.025)


def test_a_change_is_timed_and_withdraws_its_outliers(ingp, tmp_path):
    rows = rover(70)
    rows[1000:, 6] -= 0.5
    result = ingp(write_bag(tmp_path / "bag", rover_messages(rows)))
    (change,) = result["changes"]
    assert change == {"time": pytest.approx(50, abs=0.3), "channel": "vx"}
    assert not [mark for mark in result["outliers"] if 50.3 < mark["time"] < 50.7]


def test_candidates_and_near_names_are_listed(ingp, tmp_path, bag):
    with pytest.raises(SystemExit, match="did you mean '/odom'"):
        ingp(bag, "--state", "/odon")
    twice = [
        (t, prefix + topic, *rest)
        for t, topic, *rest in rover_messages(rover(1))
        for prefix in ("/a", "/b")
    ]
    with pytest.raises(SystemExit, match=r"--state: /a/odom, /b/odom"):
        ingp(write_bag(tmp_path / "two", twice))
    (tmp_path / "broken.mcap").write_bytes(next(bag.glob("*.mcap")).read_bytes()[:100])
    with pytest.raises(SystemExit, match="cannot read the bag"):
        ingp(tmp_path / "broken.mcap")


def test_the_written_files_replay_alike_and_can_be_tried_frozen(ingp, tmp_path, bag):
    files = "--save", tmp_path / "model", "--write-params", tmp_path / "robot.yaml"
    first = ingp(bag, "--dt", 0.2, "--set", "outputs=vx,wz", *files)
    assert OnlineInGP.load(tmp_path / "model").n_samples == first["samples"]
    assert parameters.read(tmp_path / "robot.yaml")["model_path"] == str(tmp_path / "model")
    assert ingp(bag, "--params", tmp_path / "robot.yaml") == first
    frozen = ingp(bag, "--params", tmp_path / "robot.yaml", "--set", "learning=false")
    assert frozen["rmse"]["vx"] < 1.1 * first["rmse"]["vx"]


def test_a_csv_files_parameters_replay_alike(ingp, tmp_path):
    pd.DataFrame(rover(10), columns=["t", "x", "y", "yaw", "v", "w", "a", "b"]).to_csv(
        tmp_path / "log.csv"
    )
    names = "--state", "v,w", "--command", "a,b", "--set", "extra_inputs=yaw", "--set", "angles=yaw"
    first = ingp(tmp_path / "log.csv", *names, "--write-params", tmp_path / "robot.yaml")
    assert ingp(tmp_path / "log.csv", "--params", tmp_path / "robot.yaml") == first


@pytest.mark.parametrize("option", ["--save", "--report", "--write-params"])
def test_a_log_is_never_overwritten(ingp, bag, option):
    with pytest.raises(SystemExit, match="not be overwritten"):
        ingp(bag, option, next(bag.glob("*.mcap")))


def test_names_from_the_log_stay_text(ingp, tmp_path):
    nasty = ["<script>alert(1)</script>", '[/red]"><img src=x>']
    table = pd.DataFrame(rover(10)[:, [0, 4, 5, 6]], columns=["time", *nasty, "a&b"])
    table.to_csv(tmp_path / "<i>.csv", index=False)
    options = "--state", ",".join(nasty), "--command", "a&b", "--report", tmp_path / "page.html"
    assert "[/red]" in ingp(tmp_path / "<i>.csv", *options, as_json=False)
    tags, texts, parser = set(), [], html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert "svg" in tags and not tags & {"script", "img", "i", "link"}
    assert {*nasty, "a&b", "<i>.csv"} <= set(texts)
