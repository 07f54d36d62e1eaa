"""From paths to logs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ingp_ros.logs import ulog
from ingp_ros.logs.bags import bag
from ingp_ros.logs.log import Log
from ingp_ros.logs.tables.grouping import csv_logs
from ingp_ros.logs.tables.times import Clock
from ingp_ros.logs.topic_log import TopicLog
from ingp_ros.sampling.layout import natural_order

_SUFFIXES = (".csv", ".tsv", ulog.SUFFIX, *bag.SUFFIXES)


def _inside(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: natural_order(path.name))


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [p for p in _inside(folder) if p.name.lower().endswith(suffixes) and p.is_file()]


def _bag_files(folder: Path) -> list[Path]:
    """Empty unless it is one ROS 2 bag, whose recorder may have died before the metadata."""
    files = [p for p in _files(folder, bag.SUFFIXES) if ".bag" not in p.suffixes]
    files = [p for p in files if not (p.suffix == ".zstd" and p.with_suffix("") in files)]
    stems = {re.sub(r"(_\d+)?\.(mcap|db3).*", "", path.name) for path in files}
    return files if (folder / "metadata.yaml").exists() or stems == {folder.resolve().name} else []


def _logs_in(path: Path) -> Iterator[Path]:
    """A folder's logs are its files and bags; if it has none, those of the folders in it."""
    if not path.is_dir() or _bag_files(path):
        yield path
        return
    files, folders = _files(path, _SUFFIXES), [p for p in _inside(path) if p.is_dir()]
    logs = files + [folder for folder in folders if _bag_files(folder)]
    yield from sorted(logs, key=lambda log: natural_order(log.name))
    if not logs:
        yield from (log for each in folders if not each.is_symlink() for log in _logs_in(each))


def open_logs(
    paths: Sequence[Path],
    clock: Clock | None = None,
    state: Sequence[str] = (),
    commands: Sequence[str] = (),
    message_folders: Sequence[Path] = (),
) -> list[Log]:
    """The names tell whether a folder's CSV files are one log each, or the topics of one."""
    found: list[Path] = []
    for path in (*paths, *message_folders):
        if not path.exists():
            raise ValueError(f"{path} does not exist")
    for path in paths:
        found += (inside := list(_logs_in(path.parent if path.name == "metadata.yaml" else path)))
        if not inside:
            raise ValueError(f"{path} holds no bag, no PX4 log and no CSV file")
    logs: list[Log] = []
    tables: list[Path] = []
    for path in found:
        is_ulog = path.suffix.lower() == ulog.SUFFIX
        if not (is_ulog or path.is_dir() or path.name.lower().endswith(bag.SUFFIXES)):
            tables.append(path)
            continue
        if clock and any(clock):
            raise ValueError(f"--time, --time-unit and --rate are for CSV files, unlike {path}")
        logs += csv_logs(tables, clock or Clock(), state, commands)
        tables, files = [], _bag_files(path) if path.is_dir() else [path]
        logs.append(
            TopicLog(ulog.Px4Log(path) if is_ulog else bag.Bag(path, files, message_folders))
        )
    return logs + csv_logs(tables, clock or Clock(), state, commands)
