"""Bags as recorders really leave them."""

import os
import shutil
import sqlite3

import numpy as np
import pytest
import zstandard
from bags import TYPES, rover, rover_messages, write_bag
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from rosbags.typesys import get_types_from_msg

from ingp_ros.logs.opening import open_logs
from ingp_ros.sampling.options import LearnerSettings

ROWS = rover(20)
DRIVE = "rover_msgs/msg/Drive"
TYPES.register(get_types_from_msg("float64 rate", "rover_msgs/msg/Turn"))
TYPES.register(get_types_from_msg("float64 speed\nTurn turn", DRIVE))


def read(*paths, commands=(), folders=()):
    """The notes, and the events of all logs."""
    logs = open_logs(paths, message_folders=folders)
    events = [e for log in logs for e in log.events(log.select(LearnerSettings(), [], commands))]
    return [note for log in logs for note in log.notes], events


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return read(write_bag(tmp_path_factory.mktemp("whole") / "bag", rover_messages(ROWS)))[1]


def only_file(bag):
    return bag if bag.is_file() else next(p for p in bag.iterdir() if p.suffix != ".yaml")


def rewritten(path, target, add=lambda writer: None, **options):
    """By MCAP's own writer."""
    with path.open("rb") as source, target.open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("ros2")
        add(writer)
        for schema, channel, message in make_reader(source).iter_messages():
            if channel.topic not in channels:
                key = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.topic] = writer.register_channel(channel.topic, "cdr", key)
            writer.add_message(channels[channel.topic], message.log_time, message.data, 0)
        writer.finish()
    return target


@pytest.mark.parametrize("share", [0.41, 0.8])
@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1", "ZSTD", "LZ4"])
def test_what_is_whole_in_a_cut_bag_is_read(tmp_path, whole, storage, share):
    name, kind = "bag.bag" if storage == "ros1" else "bag", storage if storage.islower() else "mcap"
    path = only_file(bag := write_bag(tmp_path / name, rover_messages(ROWS), kind))
    if storage.isupper():
        options = {"compression": CompressionType[storage], "chunk_size": 20_000}
        path = bag = rewritten(path, tmp_path / "packed.mcap", **options)
    os.truncate(path, int(share * path.stat().st_size))
    (note,), events = read(bag)
    assert "cut short" in note and len(events) > (share - 0.15) * len(whole)
    assert events == whole[: len(events)]


@pytest.mark.parametrize("metadata", [None, "", "{", "rosbag2_bagfile_information: {}"])
def test_metadata_is_not_needed(tmp_path, whole, metadata):
    path = write_bag(tmp_path / "bag", rover_messages(ROWS), "sqlite3") / "metadata.yaml"
    path.unlink() if metadata is None else path.write_text(metadata)
    assert read(path.parent) == ([], whole)


def test_the_files_of_a_bag_and_a_folder_of_bags_are_read_in_order(tmp_path, whole):
    (tmp_path / "split").mkdir()
    for number, rows in zip((8, 9, 10, 11), np.split(ROWS, 4), strict=True):
        bag = write_bag(tmp_path / "runs" / f"run_{number}", rover_messages(rows))
        shutil.copy(only_file(bag), tmp_path / "split" / f"split_{number}.mcap")
    (tmp_path / "split" / "split_12.mcap").touch()
    assert read(tmp_path / "runs") == ([], whole)
    (note,), events = read(tmp_path / "split")
    assert "split_12.mcap is empty" in note and events == whole


def test_a_compressed_file_and_a_killed_recorders_journal_are_read(tmp_path, whole):
    path = only_file(write_bag(tmp_path / "bag", rover_messages(ROWS), "sqlite3"))
    (tmp_path / "packed.db3.zstd").write_bytes(zstandard.compress(path.read_bytes()))
    assert read(tmp_path / "packed.db3.zstd") == ([], whole)
    database = sqlite3.connect(path)
    database.executescript(
        "CREATE TABLE late AS SELECT * FROM messages WHERE id > 400;"
        "DELETE FROM messages WHERE id > 400; PRAGMA journal_mode = WAL;"
        "INSERT INTO messages SELECT * FROM late;"
    )
    shutil.copytree(path.parent, tmp_path / "killed")
    database.close()
    before = {each: each.read_bytes() for each in (tmp_path / "killed").iterdir()}
    assert read(tmp_path / "killed") == ([], whole)
    assert before == {each: each.read_bytes() for each in (tmp_path / "killed").iterdir()}


def test_the_types_of_other_topics_do_not_matter(tmp_path, whole):
    def add(writer):
        for name, encoding, text, serialisation in [
            ("a/srv/Ask_Event", "ros2msg", b"int8 a\n---\nint8 b", "cdr"),
            ("a/msg/Lost", "unknown", b"", "cdr"),
            ("a/msg/Letter", "ros2msg", b"char c", "cdr"),
            ("Picture", "jsonschema", b"{}", "json"),
        ]:
            schema = writer.register_schema(name, encoding, text)
            topic = "/" + name.split("/")[-1]
            writer.add_message(writer.register_channel(topic, serialisation, schema), 0, b"?", 0)

    path = only_file(write_bag(tmp_path / "bag", rover_messages(ROWS)))
    mixed = rewritten(path, tmp_path / "mixed.mcap", add)
    assert read(mixed) == ([], whole)
    with pytest.raises(ValueError, match="cannot read /Picture: its messages are json"):
        read(mixed, commands=["/Picture"])


def test_a_type_that_the_bag_does_not_define_comes_from_its_msg_file(tmp_path, monkeypatch):
    drive = [(row[0], "/drive", DRIVE, {"speed": row[6], "turn.rate": row[7]}) for row in ROWS]
    bag = write_bag(tmp_path / "bag", [*drive, *rover_messages(ROWS)], "sqlite3")
    expected = read(bag, commands=["/drive"])
    assert expected[1][0][2].names == ("drive.speed", "drive.turn.rate")
    with sqlite3.connect(only_file(bag)) as database:
        database.execute("DROP TABLE message_definitions")
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    with pytest.raises(ValueError, match=r"/drive: .* not define rover_msgs/msg/Drive.*--messages"):
        read(bag, commands=["/drive"])
    (folder := tmp_path / "install/share/rover_msgs/msg").mkdir(parents=True)
    (folder / "Drive.msg").write_text("float64 speed  # m/s\nTurn turn\n")
    (folder / "Turn.msg").write_text("float64 rate\n")
    assert read(bag, commands=["/drive"], folders=[folder]) == expected
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert read(bag, commands=["/drive"]) == expected
