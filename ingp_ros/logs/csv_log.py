"""CSV files as a log: one plain or PlotJuggler file, or one `rostopic echo -p` file per topic."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd

from ingp_ros.logs import choosing, csv_time
from ingp_ros.logs.csv_sources import Source, topics_in
from ingp_ros.logs.log import STATE, Event
from ingp_ros.logs.table import Table
from ingp_ros.sampling.decoding import (
    BODY,
    BadMessage,
    Reading,
    body_reading,
    checked,
    split_source,
)
from ingp_ros.sampling.options import LearnerSettings


class CsvLog:
    def __init__(self, tables: Sequence[Table], time: str | None, rate: float | None) -> None:
        self.name = ", ".join(str(table.path) for table in tables)
        self._tables, self._time, self._rate = tables, time, rate
        self._topics = topics_in(tables)
        self._columns = {column: table for table in tables for column in table.columns if column}
        self._sources: dict[int, Source] = {}

    @property
    def progress(self) -> float:
        return self._sources[STATE].table.progress

    def select(
        self, settings: LearnerSettings, state: list[str], commands: list[str]
    ) -> LearnerSettings:
        """Plain columns become `state_names` and `command_names`, as a node would need them."""
        state = state or [self._obvious_state()]
        if state == [settings.state_topic] and settings.state_names and not self._topic(state[0]):
            state, commands = list(settings.state_names), commands and list(settings.command_names)
        settings = self._select_commands(self._select_state(settings, state), commands)
        return self._select_extras(settings)

    def _select_state(self, settings: LearnerSettings, state: list[str]) -> LearnerSettings:
        if len(state) == 1 and (topic := self._topic(state[0])):
            self._sources = {STATE: self._topics[topic].as_state()}
            return replace(settings, state_topic=topic)
        self._sources = {STATE: self._plain(state)}
        return replace(settings, state_names=self._sources[STATE].names)

    def _select_commands(self, settings: LearnerSettings, commands: list[str]) -> LearnerSettings:
        if not commands:
            others = [name for name in self._topics if name != settings.state_topic]
            commands = choosing.obvious_commands(others or self._unused_columns(), self.name)
        if all(map(self._topic, commands)):
            self._sources |= dict(enumerate(map(self._signal, commands)))
            return replace(settings, command_topics=tuple(map(self._full_name, commands)))
        self._sources[0] = self._plain(commands)
        topics = settings.command_topics[:1]
        return replace(settings, command_topics=topics, command_names=self._sources[0].names)

    def _select_extras(self, settings: LearnerSettings) -> LearnerSettings:
        """An extra input that is a column reads as a float topic of that name would."""
        in_state = self._sources[STATE].names or BODY
        extras = [
            f"{name}:data" if name not in in_state and choosing.match(name, self._columns) else name
            for name in settings.extra_inputs
        ]
        settings = replace(settings, extra_inputs=tuple(extras))
        first = len(settings.command_topics)
        for index, source in enumerate(settings.signal_sources[first:], first):
            column = [source.removesuffix(":data")]
            self._sources[index] = (
                self._signal(source) if self._topic(source) else self._plain(column)
            )
        return settings

    def events(self, settings: LearnerSettings) -> Iterator[Event]:
        used = [
            table for table in self._tables if any(s.table is table for s in self._sources.values())
        ]
        streams = [self._table_events(table) for table in used]
        return heapq.merge(*streams, key=itemgetter(0))

    def _topic(self, source: str) -> str | None:
        return choosing.match(split_source(source)[0], self._topics)

    def _full_name(self, source: str) -> str:
        return ":".join(filter(None, [self._topic(source), split_source(source)[1]]))

    def _signal(self, source: str) -> Source:
        return self._topics[self._topic(source) or ""].as_signal(source)

    def _plain(self, names: list[str]) -> Source:
        known = [*self._columns, *self._topics]
        columns = [choosing.find(name, known, "column", self.name) for name in names]
        if set(columns) & self._topics.keys() or len(set(columns)) < len(columns):
            raise ValueError(f"name either topics or distinct columns, not {', '.join(names)}")
        return Source(self._columns[columns[0]], columns, tuple(names))

    def _unused_columns(self) -> list[str]:
        time = None if self._rate else csv_time.find_column(self._tables[0], self._time)
        return [c for c in self._columns if c != time and c not in self._sources[STATE].columns]

    def _obvious_state(self) -> str:
        if not self._topics:
            raise ValueError(
                f"name the columns of {self.name} with --state and --command; "
                f"it has {', '.join(self._columns)}"
            )
        ranked = [
            [name for name, topic in self._topics.items() if topic.body_rank == 0],
            [name for name, topic in self._topics.items() if topic.body_rank],
            [name for name, topic in self._topics.items() if topic.is_joint_state],
        ]
        return choosing.obvious_state(ranked, list(self._topics), self.name)

    def _table_events(self, table: Table) -> Iterator[Event]:
        sources = {
            index: source for index, source in self._sources.items() if source.table is table
        }
        time = None if self._rate else csv_time.find_column(table, self._time)
        clock = csv_time.TimeReader(table, time or "")
        columns = [time] if time else []
        for source in sources.values():
            columns += [*source.columns, *source.fixed, *(column for column, _ in source.stamp)]
        held = {index: [np.nan] * len(source.columns) for index, source in sources.items()}
        # A plain file fills every cell. In PlotJuggler's, an empty one is another topic's row.
        is_dense, n_rows = not self._topics, 0
        for chunk in table.chunks(list(dict.fromkeys(columns))):
            counted = (n_rows + np.arange(len(chunk))) / (self._rate or 1.0)
            times, n_rows = clock.seconds(chunk[time]) if time else counted, n_rows + len(chunk)
            readings = [
                (index, _readings(source, chunk, is_dense, None if index == STATE else held[index]))
                for index, source in sorted(sources.items(), reverse=True)  # The state comes last.
            ]
            for row, arrival in enumerate(times.tolist()):
                found = [(index, reading) for index, rows in readings for reading in next(rows)]
                if not -np.inf < arrival < np.inf:
                    found = [(STATE, BadMessage(f"line {chunk.index[row]} has no time"))]
                for index, reading in found:
                    yield arrival, index, reading


def _readings(
    source: Source, chunk: pd.DataFrame, is_dense: bool, held: list[float] | None
) -> Iterator[list[Reading | BadMessage]]:
    """What each row holds for one source. A signal's empty cell keeps the value in `held`."""
    table = source.table
    for column in source.fixed:
        if (differs := chunk[column].dropna() != table.first_cell(column)).any():
            raise ValueError(
                f"{table.path}, line {differs.idxmax()}: the joints change their order"
            )
    values = np.column_stack([table.numbers(chunk[column]) for column in source.columns])
    stamps = sum((table.numbers(chunk[c]) * unit for c, unit in source.stamp), np.zeros(len(chunk)))
    n_empty = np.isnan(values).sum(axis=1).tolist()
    for line, row, stamp, empty in zip(
        chunk.index, values.tolist(), np.nan_to_num(stamps).tolist(), n_empty, strict=True
    ):
        found: list[Reading | BadMessage] = []
        if empty and is_dense:
            found.append(BadMessage(f"line {line} has a value that is empty or not a number"))
        if empty and held is not None:
            row = [old if new != new else new for old, new in zip(held, row, strict=True)]
        if empty < len(row) and not (empty and is_dense and held is None):
            try:
                found.append(
                    Reading(source.names, checked(row), stamp)
                    if source.names
                    else body_reading(row, stamp)
                )
            except BadMessage as error:
                found = [BadMessage(f"line {line}: {error}")]
            if held is not None and not math.isinf(sum(row)):
                held[:] = row
        yield found
