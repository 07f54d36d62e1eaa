"""ROS 2 bags (MCAP and sqlite3) and ROS 1 bags."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from ingp_ros.logs import choosing
from ingp_ros.logs.log import STATE, Event
from ingp_ros.sampling import decoding
from ingp_ros.sampling.decoding import COMMAND_TYPES, STATE_TYPES, BadMessage, split_source
from ingp_ros.sampling.options import LearnerSettings

SUFFIXES = (".bag", ".mcap", ".db3")
_OWN_TOPICS = ("dynamics_prediction", "dynamics_prediction/stddev", "blimp/goal")


class Bag:
    def __init__(self, path: Path) -> None:
        self.name, self.progress, self._path = str(path), 0.0, path
        with self._open() as reader:
            self._types = {c.topic: c.msgtype for c in reader.connections if c.msgcount}

    @contextmanager
    def _open(self) -> Iterator[AnyReader]:
        # Older sqlite3 bags hold no definitions of their types.
        types = get_typestore(Stores.LATEST)
        try:
            with AnyReader([self._path], default_typestore=types) as reader:
                yield reader
        except Exception as error:  # Each storage format has errors of its own.
            raise ValueError(f"cannot read the bag {self.name}: {error}") from error

    def _of_type(self, kinds: tuple[str, ...]) -> list[str]:
        return [
            t for t, kind in self._types.items() if kind in kinds and not t.endswith(_OWN_TOPICS)
        ]

    def _resolve(self, source: str) -> str:
        topic, field = split_source(source)
        found = choosing.find(topic, self._types, "topic", self.name)
        return f"{found}:{field}" if field else found

    def select(
        self, settings: LearnerSettings, state: list[str], commands: list[str]
    ) -> LearnerSettings:
        if len(state) > 1:
            raise ValueError(f"the state of a bag is one topic, not {', '.join(state)}")
        if not state:
            ranks = (STATE_TYPES[:1], STATE_TYPES[1:3], STATE_TYPES[3:4])
            ranked = [self._of_type(kinds) for kinds in ranks]
            state = [choosing.obvious_state(ranked, list(self._types), self.name)]
        topic = self._resolve(state[0])
        if not commands:
            candidates = [each for each in self._of_type(COMMAND_TYPES) if each != topic]
            commands = choosing.obvious_commands(candidates, self.name)
        extras = settings.extra_inputs
        return replace(
            settings,
            state_topic=topic,
            command_topics=tuple(map(self._resolve, commands)),
            extra_inputs=tuple(
                self._resolve(e) if e in settings.signal_sources else e for e in extras
            ),
        )

    def events(self, settings: LearnerSettings) -> Iterator[Event]:
        state_type = self._types[settings.state_topic]
        decoders = {settings.state_topic: [(STATE, decoding.state_decoder(state_type))]}
        for index, source in enumerate(settings.signal_sources):
            topic = split_source(source)[0]
            decode = decoding.signal_decoder(source, self._types[topic])
            decoders.setdefault(topic, []).insert(0, (index, decode))
        with self._open() as reader:
            wanted = [c for c in reader.connections if c.topic in decoders]
            total = sum(connection.msgcount for connection in wanted)
            for count, (connection, time, raw) in enumerate(reader.messages(wanted), 1):
                self.progress = count / total
                message = reader.deserialize(raw, connection.msgtype)
                for index, decode in decoders[connection.topic]:
                    try:
                        yield time * 1e-9, index, decode(message)
                    except BadMessage as error:
                        yield time * 1e-9, index, error
