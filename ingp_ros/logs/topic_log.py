"""A log of typed messages on topics: a bag, or a PX4 log."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Protocol

from ingp_ros.logs import choosing
from ingp_ros.logs.log import STATE, Event
from ingp_ros.sampling import decoding
from ingp_ros.sampling.decoding import COMMAND_TYPES, STATE_TYPES, BadMessage, split_source
from ingp_ros.sampling.options import LearnerSettings

_OWN_TOPICS = ("dynamics_prediction", "dynamics_prediction/stddev", "blimp/goal")
_TWISTS = tuple(f"geometry_msgs/msg/Twist{kind}Stamped" for kind in ("", "WithCovariance"))


class Recording(Protocol):
    name: str
    types: dict[str, str]  # By topic.
    notes: list[str]
    progress: float

    def messages(self, topics: Collection[str]) -> Iterator[tuple[float, str, Any]]:
        """Arrival, topic, and the message or a BadMessage."""


class TopicLog:
    def __init__(self, recording: Recording) -> None:
        self.name, self._recording, self._types = recording.name, recording, recording.types
        self._labels: dict[int, str] = {}

    @property
    def progress(self) -> float:
        return self._recording.progress

    @property
    def notes(self) -> list[str]:
        return self._recording.notes

    def label(self, source: int) -> str:
        return self._labels[source]

    def select(
        self, settings: LearnerSettings, state: list[str], commands: list[str]
    ) -> LearnerSettings:
        guesses, topics = choosing.Guesses(self.name, self.notes), list(self._types)
        state = state or guesses.state(list(map(self._of_type, (*STATE_TYPES, _TWISTS))), topics)
        state = list(map(self._resolve, choosing.sources(state, topics)))
        if len(state) > 1:
            raise ValueError(f"the state is one topic, not {', '.join(state)}")
        if not commands:
            others = [t for t in topics if t not in [split_source(each)[0] for each in state]]
            candidates = [each for each in self._of_type(COMMAND_TYPES) if each in others]
            commands = guesses.commands(candidates, others)
        guesses.check()
        settings = replace(
            settings,
            state_topic=state[0],
            command_topics=tuple(map(self._resolve, choosing.sources(commands, topics))),
            extra_inputs=tuple(
                self._resolve(each) if each in settings.signal_sources else each
                for each in settings.extra_inputs
            ),
        )
        self._labels = {STATE: state[0]} | dict(enumerate(settings.signal_sources))
        return settings

    def events(self, settings: LearnerSettings) -> Iterator[Event]:
        decoders: dict[str, list[tuple[int, decoding.Decoder]]] = {}
        for index, source in [*enumerate(settings.signal_sources), (STATE, settings.state_topic)]:
            decoders.setdefault(split_source(source)[0], []).append(
                (index, self._decoder(index, source))
            )
        for arrival, topic, message in self._recording.messages(decoders):
            for index, decode in decoders[topic]:
                try:
                    reading = message if isinstance(message, BadMessage) else decode(message)
                except BadMessage as error:
                    reading = error
                yield arrival, index, reading

    def _decoder(self, index: int, source: str) -> decoding.Decoder:
        topic, field = split_source(source)
        try:
            if index == STATE:
                return decoding.state_decoder(self._types[topic], field)
            return decoding.signal_decoder(source, self._types[topic])
        except ValueError as error:
            raise ValueError(f"cannot use {topic}: {error}") from None

    def _of_type(self, kinds: tuple[str, ...]) -> list[str]:
        return [
            t for t, kind in self._types.items() if kind in kinds and not t.endswith(_OWN_TOPICS)
        ]

    def _resolve(self, source: str) -> str:
        topic, field = split_source(source)
        found = choosing.find(topic, self._types, "topic", self.name)
        return f"{found}:{field}" if field else found
