"""Which columns make a state or a signal: plain ones, or those that a tool wrote for a topic."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ingp_ros.logs.tables.table import Table
from ingp_ros.sampling.decoding import (
    JOINT_FIELDS,
    channel_name,
    joint_fields,
    split_source,
    state_name,
)
from ingp_ros.sampling.messages import fields
from ingp_ros.sampling.messages.shapes import JOINTS_RANK, Shape, shape_of

_NOT_DATA = re.compile(r"(^|\.)(child_frame_id|name|buttons)\b")
_JOINT_FIELD = re.compile(rf"(.+)\.({'|'.join(JOINT_FIELDS)})")
_STAMP_UNITS = {"": 1.0, ".sec": 1.0, ".secs": 1.0, ".nanosec": 1e-9, ".nsec": 1e-9, ".nsecs": 1e-9}


class Source(NamedTuple):
    table: Table
    columns: list[str]
    names: tuple[str, ...]
    topic: str = ""  # Empty for plain columns.
    shape: Shape | None = None
    stamp: Sequence[tuple[str, float]] = ()  # Columns, and their units in seconds.
    fixed: Sequence[str] = ()  # Columns whose text must not change.
    joints: Sequence[str] = ()  # By column.


class Topic(NamedTuple):
    name: str
    table: Table
    fields: dict[str, str]  # Paths as in a message, to columns.

    @property
    def rank(self) -> int | None:
        """As a state."""
        data = self._data("")
        shape = shape_of(data)
        return shape.rank if shape else JOINTS_RANK if _joints(data) else None

    def as_state(self, source: str) -> Source:
        data, scale = self._data(split_source(source)[1]), 1e-9 if is_rostopic(self.table) else 1.0
        stamp = [
            (self.fields[f"header.stamp{part}"], unit if part else scale)
            for part, unit in _STAMP_UNITS.items()
            if f"header.stamp{part}" in self.fields
        ]
        stamp = stamp[1:] if len(stamp) == 3 else stamp  # The whole, and then its parts.
        if shape := shape_of(data):
            return Source(self.table, [data[p] for p in shape.paths], (), self.name, shape, stamp)
        return self._of_columns(data, tuple(map(state_name, data)))._replace(stamp=stamp)

    def as_signal(self, source: str) -> Source:
        data = self._data(split_source(source)[1])
        return self._of_columns(data, tuple(channel_name(self.name, path) for path in data))

    def _of_columns(self, data: dict[str, str], names: tuple[str, ...]) -> Source:
        if not data:
            raise ValueError(f"{self.name} holds no numbers")
        fixed = [column for path, column in self.fields.items() if path.startswith("name[")]
        columns = list(data.values())
        return Source(self.table, columns, names, self.name, fixed=fixed, joints=_joints(data))

    def _data(self, field: str) -> dict[str, str]:
        """The columns that `field` picks, by path, in a message's order where that is known."""
        numeric = [path for path, column in self.fields.items() if self.table.is_numeric(column)]
        tree = fields.Branch.grown(sorted(numeric, key=lambda path: "angular" in path))
        paths = [path for path in fields.numbers(tree, "").values() if not _NOT_DATA.search(path)]
        if _joints(paths) and (kinds := joint_fields(field)):
            ends = [(kind, f".{kind}") for kind in kinds]
            paths = [path for _, end in ends for path in sorted(paths) if path.endswith(end)]
        elif field:
            # A stamped message's field may be named as the plain one's is.
            stem = next((f"{n}." for n in ("twist", "wrench") if n in tree and n not in field), "")
            try:
                whole = ",".join(stem + part for part in field.split(","))
                paths = list(fields.numbers(tree, whole).values())
            except ValueError as error:
                raise ValueError(f"cannot use {self.name}: {error}") from None
        return {path: self.fields[path] for path in paths}


def _joints(paths: Sequence[str] | dict[str, str]) -> list[str]:
    """The joint of each path, if all are joints'."""
    joints = [found[1] for path in paths if (found := _JOINT_FIELD.fullmatch(path))]
    return joints if len(joints) == len(paths) else []


def is_rostopic(table: Table) -> bool:
    return table.columns[0] == "%time"


def is_plotjuggler(table: Table) -> bool:
    return any(re.fullmatch(r"/.+/.+", column) for column in table.columns)


def _of_file(table: Table, time: str | None) -> Topic:
    """`rostopic echo -p` writes field.data0, bagpy data_0, and both a joint's name in each row."""
    index = r"(\d+)(?=\.|$)" if is_rostopic(table) else r"_(\d+)$"
    columns = [column for column in table.columns if column and column != time]
    paths = {re.sub(index, r"[\1]", column.removeprefix("field.")): column for column in columns}
    for path in list(paths):
        found = re.fullmatch(rf"({'|'.join(JOINT_FIELDS)})(\[\d+\])", path)
        if found and (name := paths.get("name" + found[2])):
            paths[f"{table.first_cell(name)}.{found[1]}"] = paths.pop(path)
    return Topic("/" + table.path.stem.replace("-", "/").strip("/"), table, paths)


def under(table: Table, topic: str) -> Topic:
    """PlotJuggler's columns that begin with this topic."""
    paths = {c.removeprefix(f"{topic}/"): c for c in table.columns if c.startswith(f"{topic}/")}
    dotted = {re.sub(r"\.(\d+)(?=\.|$)", r"[\1]", p.replace("/", ".")): c for p, c in paths.items()}
    return Topic(topic, table, dotted)


def _plotjuggler(table: Table) -> list[Topic]:
    """It joins topic and field with slashes. A header, or else a known field, marks the border."""
    starts = "pose|twist|linear|angular|wrench|force|torque|data|axes|buttons|layout"
    rest = rf"(?:{starts})\b.*|[^/]+/(?:{'|'.join(JOINT_FIELDS)})|[^/]+"
    stamped = {column.partition("/header/")[0] for column in table.columns if "/header/" in column}
    columns: dict[str, list[str]] = {}
    for column in table.columns:
        owners = [topic for topic in stamped if column.startswith(f"{topic}/")]
        found = re.fullmatch(rf"(/.+?)/({rest})", column)
        if name := max(owners, key=len, default=found and found[1]):
            columns.setdefault(name, []).append(column)
    topics = [under(table, name) for name in columns]
    return [
        each._replace(fields={p: c for p, c in each.fields.items() if c in columns[each.name]})
        for each in topics
    ]


def topics_in(tables: Sequence[Table], times: Sequence[str | None]) -> dict[str, Topic]:
    """`times` are the tables' time columns."""
    if len(tables) == 1 and not is_rostopic(tables[0]):
        found = _plotjuggler(tables[0])
    else:
        found = list(map(_of_file, tables, times))
    return {topic.name: topic for topic in found}
