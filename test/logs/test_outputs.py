"""`replay` destroys no file, and a frozen model keeps its settings."""

import pytest
from bags import rover, rover_messages, write_bag

from ingp_ros import OnlineInGP

OPTIONS = ["--report", "--save", "--write-params"]


@pytest.fixture
def bag(tmp_path):
    return write_bag(tmp_path / "bag", rover_messages(rover(8)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_file_of_another_kind_is_refused_before_the_work(ingp, tmp_path, bag, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ingp(bag, *(f"{option}=~/{option[2:]}" for option in OPTIONS))
    others = {"log.tsv": "t\tv\n0\t1\n", "log.csv": "t,v\n0,1\n", "page.html": "<!DOCTYPE html>"}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    for option in OPTIONS:
        for name in {*before, "bag", "log.csv/inside"} - {option[2:]}:
            with pytest.raises(SystemExit, match=r"not be overwritten|not a folder"):
                ingp(tmp_path / "no such log", f"{option}=~/{name}")
    assert len(before) == 6 and contents(tmp_path) == before


def test_an_earlier_model_and_edited_parameters_are_kept_as_copies(ingp, tmp_path, bag):
    files = [f"{option}={tmp_path / option[2:]}" for option in OPTIONS]
    ingp(bag, *files)
    with open(tmp_path / "write-params", "a") as file:
        file.write("# Measured on the bench.\n")
    before = contents(tmp_path)
    ingp(bag, "--dt", 0.2, *files)
    after = contents(tmp_path)
    assert all(after[name] != before[name] for name in before) and len(after) == 5
    assert all(after[f"{n}.before-replay-1"] == before[n] for n in ("save", "write-params"))

    ingp(bag, "--params", tmp_path / "write-params", "--save", tmp_path / "save")
    assert contents(tmp_path)["save.before-replay-2"] == after["save"]


def test_a_frozen_model_is_tried_under_its_own_settings(ingp, tmp_path, bag):
    own = ["kernel=matern52", "capacity=2000", "command_delay=0.1", "outputs=vx,wz", "dt=0.2"]
    ingp(bag, *(f"--set={each}" for each in own), "--save", tmp_path / "model")
    frozen = "--set", "learning=false", "--set", f"model_path={tmp_path / 'model'}"
    result = ingp(bag, *frozen, "--save", tmp_path / "again")
    assert (result["dt"], result["command_delay"], *result["rmse"]) == (0.2, 0.1, "vx", "wz")
    assert (
        OnlineInGP.load(tmp_path / "again").options == OnlineInGP.load(tmp_path / "model").options
    )
    assert ingp(bag, *frozen, "--set", "command_delay=0")["command_delay"] == 0
    with pytest.raises(SystemExit, match=r"learned for dt 0\.2"):
        ingp(bag, *frozen, "--dt", 0.25)
