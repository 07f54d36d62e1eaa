"""CSV files as a log: one plain or PlotJuggler file, or one file per topic."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

from ingp_ros.logs import choosing
from ingp_ros.logs.log import STATE, Event
from ingp_ros.logs.tables import readings
from ingp_ros.logs.tables.sources import Source, topics_in, under
from ingp_ros.logs.tables.table import Table
from ingp_ros.logs.tables.times import Clock
from ingp_ros.sampling.decoding import BODY, split_source
from ingp_ros.sampling.messages.shapes import TWIST_RANK
from ingp_ros.sampling.options import LearnerSettings


class CsvLog:
    def __init__(self, tables: Sequence[Table], clock: Clock) -> None:
        self.name = str(tables[0].path if len(tables) == 1 else tables[0].path.parent)
        self._tables, self._clock = tables, clock
        self._times = [clock.column_of(table) for table in tables]
        self._topics = topics_in(tables, self._times)
        self._columns = {column: table for table in tables for column in table.columns if column}
        self._sources: dict[int, Source] = {}

    @property
    def progress(self) -> float:
        return self._sources[STATE].table.progress

    @property
    def notes(self) -> list[str]:
        return [note for table in self._tables for note in table.notes]

    def label(self, source: int) -> str:
        return self._sources[source].topic or choosing.listed(self._sources[source].columns, 3)

    def select(
        self, settings: LearnerSettings, state: list[str], commands: list[str]
    ) -> LearnerSettings:
        """Plain columns become `state_names` and `command_names`, as a node would need them."""
        if state == [settings.state_topic] and settings.state_names and not self._topic(state[0]):
            state, commands = list(settings.state_names), commands and list(settings.command_names)
        state, commands = self._guessed(self._as_sources(state), self._as_sources(commands))
        settings = self._select_commands(self._select_state(settings, state), commands)
        return self._select_extras(settings)

    def events(self, settings: LearnerSettings) -> Iterator[Event]:
        by_table: dict[Table, dict[int, Source]] = {}
        for index, source in sorted(self._sources.items(), reverse=True):  # The state comes last.
            by_table.setdefault(source.table, {})[index] = source
        streams = [readings.events(*each, self._clock) for each in by_table.items()]
        return heapq.merge(*streams, key=itemgetter(0))

    def _as_sources(self, names: list[str]) -> list[str]:
        """Among files of topics, a column stands for `topic:field`."""
        if len(self._tables) == 1:
            names = self._tables[0].rejoined(names)
            return choosing.sources(names, self._topics) if self._topics else names
        names = choosing.sources(names, self._topics)
        return choosing.sources(
            [n if self._topic(n) else self._field(n) for n in names], self._topics
        )

    def _field(self, name: str) -> str:
        column = choosing.find(name, [*self._columns, *self._topics], "column", self.name)
        owners = [
            f"{topic.name}:{path}"
            for topic in self._topics.values()
            for path, each in topic.fields.items()
            if each == column
        ]
        if len(owners) != 1:
            raise ValueError(f"{name!r} must be in one file; choose from {choosing.listed(owners)}")
        return owners[0]

    def _guessed(self, state: list[str], commands: list[str]) -> tuple[list[str], list[str]]:
        guesses, topics = choosing.Guesses(self.name), list(self._topics)
        taken = {*self._times, *(choosing.match(name, self._columns) for name in state + commands)}
        free = [c for c, table in self._columns.items() if c not in taken and table.is_numeric(c)]
        if not state and topics:
            ranks = {name: topic.rank for name, topic in self._topics.items()}
            ranked = [[name for name in topics if ranks[name] == r] for r in range(TWIST_RANK + 1)]
            state = guesses.state(ranked, topics)
        elif not state:
            state, commands = guesses.columns(free, commands)
        others = [name for name in topics if name not in map(self._topic, state)] or free
        commands = commands or guesses.commands(others, others)
        guesses.check()
        return state, commands

    def _select_state(self, settings: LearnerSettings, state: list[str]) -> LearnerSettings:
        if len(state) == 1 and (topic := self._topic(state[0])):
            self._sources = {STATE: self._topics[topic].as_state(state[0])}
            return replace(settings, state_topic=self._full_name(state[0]))
        if all(map(self._topic, state)):
            raise ValueError(f"the state is one topic, not {', '.join(state)}")
        self._sources = {STATE: self._plain(state)}
        return replace(settings, state_names=self._sources[STATE].names)

    def _select_commands(self, settings: LearnerSettings, commands: list[str]) -> LearnerSettings:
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

    def _topic(self, source: str) -> str | None:
        """Any start of PlotJuggler's columns is a topic, if the user says so."""
        name = split_source(source)[0]
        if found := choosing.match(name, self._topics):
            return found
        topic = under(self._tables[0], "/" + name.strip("/"))
        return self._topics.setdefault(topic.name, topic).name if topic.fields else None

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
