"""Which columns make a state or a signal: plain ones, or those that a tool wrote for a topic."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ingp_ros.logs.table import Table
from ingp_ros.sampling.decoding import BODY_FIELDS, JOINT_FIELDS, channel_name, split_source

_NOT_DATA = re.compile(r"(^|\.)(header|layout|covariance|child_frame_id|name|buttons)\b")
_JOINT_FIELD = re.compile(rf"(.+)\.({'|'.join(JOINT_FIELDS)})")


class Source(NamedTuple):
    table: Table
    columns: list[str]
    names: tuple[str, ...]  # Empty for a pose or odometry.
    stamp: Sequence[tuple[str, float]] = ()  # Columns, and their units in seconds.
    fixed: Sequence[str] = ()  # Columns whose text must not change.


class Topic(NamedTuple):
    name: str
    table: Table
    fields: dict[str, str]  # Paths as in a message, to columns.

    @property
    def body_rank(self) -> int | None:
        return next(
            (i for i, paths in enumerate(BODY_FIELDS) if set(paths) <= self.fields.keys()), None
        )

    @property
    def is_joint_state(self) -> bool:
        return self.body_rank is None and any(path.endswith(".position") for path in self.fields)

    def _data(self) -> dict[str, str]:
        data = {
            p: c
            for p, c in self.fields.items()
            if not _NOT_DATA.search(p) and self.table.is_numeric(c)
        }
        joints = {path: found for path in data if (found := _JOINT_FIELD.fullmatch(path))}
        if len(joints) < len(data):
            return data
        ordered = sorted(
            joints, key=lambda path: (JOINT_FIELDS.index(joints[path][2]), joints[path][1])
        )
        return {p: data[p] for p in ordered if self.table.first_cell(data[p]).lower() != "nan"}

    def _names_in_rows(self) -> list[str]:
        return [column for path, column in self.fields.items() if path.startswith("name[")]

    def as_state(self) -> Source:
        unit = 1e-9 if is_rostopic(self.table) else 1.0
        parts = {"header.stamp": unit, "header.stamp.sec": 1.0, "header.stamp.nanosec": 1e-9}
        stamp = [(self.fields[path], unit) for path, unit in parts.items() if path in self.fields]
        if self.body_rank is not None:
            return Source(
                self.table, [self.fields[p] for p in BODY_FIELDS[self.body_rank]], (), stamp
            )
        data = self._data()
        names = tuple(re.sub(r"^data\b", "state", path) for path in data)
        return Source(self.table, list(data.values()), names, stamp, self._names_in_rows())

    def as_signal(self, source: str) -> Source:
        field = split_source(source)[1]
        wanted = rf"(^|\.){re.escape(field)}($|[.\[])" if field else ""
        data = {path: column for path, column in self._data().items() if re.search(wanted, path)}
        if not data:
            raise ValueError(
                f"{self.name} has no numbers under {field!r}; it has {', '.join(self.fields)}"
            )
        names = tuple(channel_name(self.name, path) for path in data)
        return Source(self.table, list(data.values()), names, (), self._names_in_rows())


def is_rostopic(table: Table) -> bool:
    return table.columns[0] == "%time"


def _rostopic(table: Table) -> Topic:
    """`rostopic echo -p` writes field.data0, and a joint's name in each row."""
    paths = {
        re.sub(r"(\d+)(?=\.|$)", r"[\1]", c.removeprefix("field.")): c for c in table.columns[1:]
    }
    for path in list(paths):
        found = re.fullmatch(rf"({'|'.join(JOINT_FIELDS)})(\[\d+\])", path)
        if found and (name := paths.get("name" + found[2])):
            paths[f"{table.first_cell(name)}.{found[1]}"] = paths.pop(path)
    return Topic("/" + table.path.stem, table, paths)


def _plotjuggler(table: Table) -> list[Topic]:
    """PlotJuggler joins topic and field with slashes, so the first known field marks the border."""
    starts = "header|pose|twist|linear|angular|wrench|force|torque|data|axes|buttons|layout"
    fields = rf"(?:{starts})\b.*|[^/]+/(?:{'|'.join(JOINT_FIELDS)})|[^/]+"
    topics: dict[str, Topic] = {}
    for column in table.columns:
        if found := re.fullmatch(rf"(/.+?)/({fields})", column):
            name, path = found.groups()
            # A topic may itself be called pose or twist.
            if path.startswith("pose/") and f"{name}/pose/header/stamp" in " ".join(table.columns):
                name, path = f"{name}/pose", path.removeprefix("pose/")
            path = re.sub(r"\.(\d+)(?=\.|$)", r"[\1]", path.replace("/", "."))
            topics.setdefault(name, Topic(name, table, {})).fields[path] = column
    return list(topics.values())


def topics_in(tables: Sequence[Table]) -> dict[str, Topic]:
    found = [
        t
        for table in tables
        for t in ([_rostopic(table)] if is_rostopic(table) else _plotjuggler(table))
    ]
    return {topic.name: topic for topic in found}
