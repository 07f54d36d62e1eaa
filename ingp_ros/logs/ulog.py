"""PX4's .ulg logs, as the messages that PX4 publishes to ROS 2."""

import contextlib
import heapq
import io
from collections.abc import Callable, Collection, Iterator
from dataclasses import make_dataclass
from keyword import iskeyword
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from ingp_ros.sampling.messages.fields import Branch
from ingp_ros.sampling.messages.shapes import PX4_ODOMETRY

SUFFIX = ".ulg"
_PREFIX = "/fmu/out/"
_LONGEST_GAP = 5e5  # µs, across which the attitude and the rates are interpolated.
type Columns = dict[str, Any]


def _at(times: Any, table: Columns, values: Any) -> Any:
    known = table["timestamp"].astype(float)
    after = np.searchsorted(known, times).clip(1, len(known) - 1)
    is_near = np.maximum(abs(known[after] - times), abs(known[after - 1] - times)) < _LONGEST_GAP
    return [np.where(is_near, np.interp(times, known, each), np.nan) for each in values]


def _odometry(tables: dict[str, Columns]) -> Columns:
    """PX4 logs the parts of its odometry as three topics. The position is the rarest."""
    position, attitude = tables["vehicle_local_position"], tables["vehicle_attitude"]
    times = position["timestamp"].astype(float)
    q = np.array([attitude[f"q[{index}]"] for index in range(4)], float)
    q[:, 1:] *= np.cumprod(np.where((q[:, 1:] * q[:, :-1]).sum(axis=0) < 0, -1, 1))  # q and -q
    q = np.array(_at(times, attitude, q))
    if rates := tables.get("vehicle_angular_velocity"):
        turning = _at(times, rates, [rates[f"xyz[{index}]"] for index in range(3)])
    else:  # Before PX4 1.10.
        turning = _at(times, attitude, [attitude[f"{a}speed"] for a in ("roll", "pitch", "yaw")])
    with np.errstate(invalid="ignore"):
        q /= np.linalg.norm(q, axis=0)
    values = [*(position[a] for a in "xyz"), *q, *(position[f"v{a}"] for a in "xyz"), *turning]
    north_east_down = np.ones(len(times))
    return dict(zip(["timestamp", *PX4_ODOMETRY], [times, *values, north_east_down], strict=True))


def _builder(node: Branch | str, columns: Columns) -> Callable[[int], Any]:
    """From a row's index to its message."""
    if isinstance(node, str):
        return columns[node].item
    parts = [_builder(each, columns) for each in node.values()]
    if next(iter(node)).startswith("["):
        return lambda row: [part(row) for part in parts]
    kind = make_dataclass("Message", [name + "_" * iskeyword(name) for name in node])
    return lambda row: kind(*(part(row) for part in parts))


class Px4Log:
    def __init__(self, path: Path) -> None:
        self.name, self.progress = str(path), 0.0
        try:
            with path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):
                log = ULog(file)
        except OSError:
            raise
        except Exception:  # pyulog has no error type of its own.
            raise ValueError(f"{path} is damaged, or no PX4 log") from None
        self.notes = [f"{path} is damaged in places, which were lost"] * log.file_corruption
        tables, kinds = {}, {}
        for each in log.data_list:
            name = f"{each.name}_{each.multi_id}" if each.multi_id else each.name
            tables[name] = {k: v for k, v in each.data.items() if "_padding" not in k}
            kinds[name] = each.name
        if "position[0]" not in tables.get("vehicle_odometry", ()):
            tables.pop("vehicle_odometry", None)
            with contextlib.suppress(KeyError):
                tables["vehicle_odometry"] = _odometry(tables)
        self._tables = {_PREFIX + name: table for name, table in tables.items()}
        self.types = {
            _PREFIX + name: "px4_msgs/msg/" + kinds.get(name, name).title().replace("_", "")
            for name in tables
        }
        if "actuator_motors" not in tables and "actuator_controls_0" in tables:  # Before PX4 1.14.
            self.types[_PREFIX + "actuator_controls_0"] = "px4_msgs/msg/ActuatorControls"

    def messages(self, topics: Collection[str]) -> Iterator[tuple[float, str, Any]]:
        total = sum(len(self._tables[topic]["timestamp"]) for topic in topics)
        merged = heapq.merge(*map(self._messages, topics), key=itemgetter(0))
        for count, message in enumerate(merged, 1):
            self.progress = count / total
            yield message

    def _messages(self, topic: str) -> Iterator[tuple[float, str, Any]]:
        columns = self._tables[topic]
        build = _builder(Branch.grown(columns), columns)
        for row, time in enumerate(columns["timestamp"].tolist()):
            yield time * 1e-6, topic, build(row)
