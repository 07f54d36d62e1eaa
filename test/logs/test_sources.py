"""Other people's topics, exports and PX4 logs, through `ingp replay`."""

import shlex
import struct

import numpy as np
import pandas as pd
import pytest
from bags import odometry_fields, rover, rover_messages, write_bag

from ingp_ros.cli.replay import parameters
from ingp_ros.logs.opening import open_logs
from ingp_ros.sampling.options import LearnerSettings

ROWS = rover(30)
TABLE = pd.DataFrame(ROWS, columns=["t", "x", "y", "yaw", "v", "w", "a", "b"])
NAMES = "--state", "v,w", "--command", "a,b"


def restated(path, topic, kind, fields):
    """The rover's bag, with another message for its state."""
    commands = [message for message in rover_messages(ROWS) if message[1] == "/cmd_vel"]
    states = [(row[0] + 1e-4, topic, kind, fields(row)) for row in ROWS]
    return write_bag(path, sorted(commands + states, key=lambda message: message[0]))


def as_transform(row):
    names = {"pose.pose.position": "translation", "pose.pose.orientation": "rotation"}
    pose = [(*path.rpartition("."), value) for path, value in odometry_fields(row).items()]
    return {f"transform.{names[a]}.{b}": value for a, _, b, value in pose if a in names}


@pytest.mark.parametrize(
    ("kind", "fields", "source", "channel"),
    [
        ("TwistStamped", lambda r: {"twist.linear.x": r[4], "twist.angular.z": r[5]}, "/s", "vx"),
        ("TransformStamped", as_transform, "/s", "vx"),
        ("Vector3", lambda r: {"x": r[4], "z": r[5]}, "/s:x,z", "x"),
        ("Vector3", lambda r: {"x": r[4], "z": r[5]}, "s:x,s:z", "x"),
    ],
)
def test_any_message_can_be_the_state(ingp, tmp_path, kind, fields, source, channel):
    bag = restated(tmp_path / "bag", "/s", f"geometry_msgs/msg/{kind}", fields)
    result = ingp(bag, "--state", source)
    assert result["rmse"][channel] < 0.2 * result["rmse_no_change"][channel]


def test_a_derived_twist_is_noted(ingp, tmp_path):
    def empty(row):
        return {path: value for path, value in odometry_fields(row).items() if "twist" not in path}

    text = ingp(restated(tmp_path / "bag", "/odom", "nav_msgs/msg/Odometry", empty), as_json=False)
    assert "on /odom, the twist is never filled in, so it is derived from the pose" in text


def test_files_of_topics_are_joined_on_time(ingp, tmp_path):
    TABLE.to_csv(tmp_path / "whole.csv")
    (folder := tmp_path / "topics").mkdir()
    TABLE[["t", "v", "w"]].to_csv(folder / "odom.csv", index=False)
    commands = TABLE[["t", "a", "b"]][::7].assign(unused=np.nan)
    commands.to_csv(folder / "robot-cmd_vel.csv", index=False)
    (folder / "scan.csv").touch()
    expected = ingp(tmp_path / "whole.csv", *NAMES)["rmse"]
    assert ingp(folder, *NAMES)["rmse"] == pytest.approx(expected)
    assert ingp(folder, "--state", "odom")["rmse"].keys() == expected.keys()


def test_an_option_gives_the_unit_of_time(ingp, tmp_path):
    TABLE.assign(t=13_000_000 + 50_000 * TABLE.index).to_csv(tmp_path / "log.csv")
    with pytest.raises(SystemExit, match=r"'t' steps by 50000.*--time-unit"):
        ingp(tmp_path / "log.csv", *NAMES)
    assert ingp(tmp_path / "log.csv", *NAMES, "--time-unit", "us")["samples"] == 119


def plotjuggler(path, commands):
    """Its columns are sorted, and its header is not quoted."""
    states = pd.DataFrame([odometry_fields(row) for row in ROWS], index=ROWS[:, 0] + 1e-4)
    states = states.rename(columns=lambda name: "/odom/" + name.replace(".", "/"))
    states["/odom/pose/covariance/[0,0]"] = 0.1
    table = pd.concat([states, pd.DataFrame(commands, index=ROWS[:, 0])]).sort_index()
    path.write_text(table.sort_index(axis=1).to_csv(index_label="__time").replace('"', ""))
    return path


def test_a_model_from_sorted_columns_fits_the_topics(ingp, tmp_path):
    commands = {"/cmd/position/x": ROWS[:, 6], "/cmd/header/stamp": ROWS[:, 0]}
    commands |= {"/cmd/heading/x": 0 * ROWS[:, 0], "/cmd/heading/y": 0 * ROWS[:, 0]}
    (log,) = open_logs([plotjuggler(tmp_path / "nested.csv", commands)])
    assert log.select(LearnerSettings(), [], []).command_topics == ("/cmd",)

    export = {"/cmd_vel/linear/x": ROWS[:, 6], "/cmd_vel/angular/z": ROWS[:, 7]}
    first = ingp(plotjuggler(tmp_path / "export.csv", export), "--save", tmp_path / "model")
    frozen = ingp(
        write_bag(tmp_path / "bag", rover_messages(ROWS)),
        *("--command", "/cmd_vel:angular.z,linear.x", "--set", "learning=false"),
        *("--set", f"model_path={tmp_path / 'model'}"),
    )
    assert frozen["ratio_to_no_change"] < 1.1 * first["ratio_to_no_change"] < 0.2


def write_ulog(path, topics):
    """Topics are (format, rows), and each row begins with its time in seconds."""

    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    data = b"ULog\x01\x12\x35\x00" + bytes(8)
    for name, (fields, _) in topics.items():
        data += record("F", f"{name}:uint64_t timestamp;{fields}".encode())
    for key, (name, (_, rows)) in enumerate(topics.items()):
        data += record("A", struct.pack("<BH", 0, key) + name.encode())
        for time, *values in rows:
            data += record("D", struct.pack(f"<HQ{len(values)}f", key, round(1e6 * time), *values))
    path.write_bytes(data)
    return path


def test_a_px4_log_gives_the_body_in_ros_frames(ingp, tmp_path):
    _, x, y, yaw, v, w, a, b = ROWS.T
    time, zero, heading = 9 + TABLE.index / 20, 0 * x, np.pi / 2 - yaw
    north_east_down = [y, x, zero - 2, v * np.sin(yaw), v * np.cos(yaw), zero]
    q = (-1) ** np.arange(len(x)) * [np.cos(heading / 2), zero, zero, np.sin(heading / 2)]
    topics = {
        "actuator_motors": ("float[3] control;", [a, b, zero + np.nan]),
        "vehicle_local_position": (
            "float x;float y;float z;float vx;float vy;float vz;",
            north_east_down,
        ),
        "vehicle_attitude": ("float[4] q;", q),
        "vehicle_angular_velocity": ("float[3] xyz;", [zero, zero, -w]),
    }
    rows = {name: (form, np.column_stack([time, *data])) for name, (form, data) in topics.items()}
    (log,) = open_logs([write_ulog(tmp_path / "flight.ulg", rows)])
    *_, (_, _, last) = log.events(log.select(LearnerSettings(), [], []))
    expected = [x[-1], y[-1], 2, 0, 0, yaw[-1], v[-1], 0, 0, 0, 0, w[-1]]
    assert last.values == pytest.approx(expected, abs=1e-5)
    assert ingp(tmp_path / "flight.ulg")["rmse"]["vx"] < 0.02


def plant(path, rate, hertz, seconds, noise, hold):
    """An oscillator of this many rad/s, under commands that last `hold` rows."""
    random, state, rows = np.random.default_rng(0), np.zeros(2), []
    for step, push in enumerate(np.repeat(random.uniform(-1, 1, seconds * hertz // hold), hold)):
        rows.append([step / hertz, *state + noise * random.normal(size=2), push])
        state[1] += rate / hertz * (push - state[0] - 0.5 * state[1])
        state[0] += rate / hertz * state[1]
    pd.DataFrame(rows, columns=["t", "v", "w", "a"]).to_csv(path)
    return path, "--state", "v,w", "--command", "a"


@pytest.mark.parametrize(
    ("design", "low", "high"),
    [
        ((15, 200, 15, 0.002, 14), 0.01, 0.05),
        ((1, 50, 30, 0.002, 40), 0.25, 0.25),
        ((0.1, 8, 300, 0.02, 80), 1, 2),
        ((0.2, 1, 80, 0.002, 5), 1, 1),
    ],
    ids=["quick", "suited", "slow", "rare states"],
)
def test_a_dt_is_picked_where_the_default_does_not_suit(ingp, tmp_path, design, low, high):
    result = ingp(*plant(tmp_path / "log.csv", *design), "--write-params", tmp_path / "robot.yaml")
    assert low <= result["dt"] == parameters.read(tmp_path / "robot.yaml")["dt"] <= high
    assert [note[:5] for note in result["notes"]] == ["dt is"] * (low != 0.25)


def test_a_given_dt_is_kept_or_refused(ingp, tmp_path):
    with pytest.raises(SystemExit, match=r"too rarely for dt 0\.25; set dt to 1$"):
        ingp(*plant(tmp_path / "log.csv", 0.2, 1, 80, 0.002, 5), "--dt", 0.25)


def test_the_suggested_command_runs(ingp, tmp_path):
    TABLE[["t", "v", "w", "a", "b"]].rename(columns={"v": "v, m/s"}).to_csv(tmp_path / "a b.csv")
    twice = [
        (t, p + topic, *rest) for t, topic, *rest in rover_messages(ROWS) for p in ("/a", "/b")
    ]
    for log in (tmp_path / "a b.csv", write_bag(tmp_path / "two", twice)):
        with pytest.raises(SystemExit) as refusal:
            ingp(log)
        _, command = str(refusal.value).split("\nEdit and run: ingp replay ")
        assert ingp(*shlex.split(command))["ratio_to_no_change"] < 0.2


def test_rounding_noise_stays_out_of_the_scores(ingp, tmp_path, random):
    TABLE.assign(z=1e-41 * random.normal(size=len(TABLE))).to_csv(tmp_path / "log.csv")
    result = ingp(tmp_path / "log.csv", "--state", "v,w,z", "--command", "a,b")
    ratios = [result["rmse"][name] / result["rmse_no_change"][name] for name in "vw"]
    assert result["ratio_to_no_change"] == pytest.approx(np.sqrt(np.prod(ratios)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--command", "/cmd_vel:linear.q"), "/cmd_vel:linear.q is usable: linear has no field"),
        (("--command", "/cmd_vel:linear..x"), "/cmd_vel: 'linear..x' is not a field"),
        (("--state", "/odom:child_frame_id"), "child_frame_id holds no numbers"),
        (("--state", "/odom,/cmd_vel"), "one topic, not /odom, /cmd_vel"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_fault(ingp, tmp_path, options, cause):
    with pytest.raises(SystemExit) as refusal:
        ingp(write_bag(tmp_path / "bag", rover_messages(ROWS[:40])), *options)
    assert cause in str(refusal.value) and "\n" not in str(refusal.value)
