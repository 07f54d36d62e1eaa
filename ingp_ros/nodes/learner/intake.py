"""The learner's subscriptions: messages in, paired states out, and word of what is missing."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from ingp_ros.nodes.base import now
from ingp_ros.nodes.follower import Callback, Follower, check_topic
from ingp_ros.nodes.health import Health
from ingp_ros.nodes.learner.losses import Losses
from ingp_ros.nodes.learner.predictions import answer_type, usual_answer_type
from ingp_ros.sampling import decoding
from ingp_ros.sampling.decoding import BadMessage
from ingp_ros.sampling.messages import fields
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing, State

_SILENCE = 2.0  # s
type OnState = Callable[[Any, State | None, str], None]  # The message, its state, and its fault.


def check_topics(settings: LearnerSettings) -> None:
    for source in (settings.state_topic, *settings.signal_sources):
        topic, field = decoding.split_source(source)
        check_topic(topic)
        fields.parse(field)


class Intake:
    def __init__(
        self,
        node: Node,
        pairing: Pairing,
        health: Health,
        on_state_type: Callable[[str], None],
        on_state: OnState,
    ) -> None:
        self.pairing, settings = pairing, pairing.settings
        check_topics(settings)
        self._node, self._health = node, health
        self._on_state_type, self._on_state = on_state_type, on_state
        state_topic, self._state_field = decoding.split_source(settings.state_topic)
        self._state = Follower(node, state_topic, self._connect_state)
        self._signals = [
            Follower(
                node, decoding.split_source(source)[0], partial(self._connect, index), latched=True
            )
            for index, source in enumerate(settings.signal_sources)
        ]
        self._losses = Losses()
        self._answer_type = ""  # That of the predictions, once the state's kind is known.
        self._n_repeats = 0
        self._notes: tuple[str, ...] = ()

    @property
    def is_connected(self) -> bool:
        return all(follower.has_publisher for follower in (*self._signals, self._state))

    @property
    def rate_keys(self) -> dict[str, str]:
        keys = ["command_rate_hz"] + [f"rate_hz {each.topic}" for each in self._signals[1:]]
        pairs = zip(["state_rate_hz", *keys], [self._state, *self._signals], strict=True)
        return {key: follower.topic for key, follower in pairs}

    def poll(self) -> None:
        for follower in (*self._signals, self._state):
            follower.poll()

    def close(self) -> None:
        for follower in (*self._signals, self._state):
            follower.close()

    def report(self) -> None:
        """Say which topics are silent or unusable."""
        health, moment = self._health, now(self._node)
        patience = max(_SILENCE, 4 * self.pairing.settings.dt)
        for index, follower in enumerate((*self._signals, self._state)):
            topic, silence = follower.topic, health.silence(follower.topic)
            # A held signal may rightly be silent: some robots publish only on change.
            is_missing = silence > patience
            if follower is not self._state and health.has_heard(topic):
                is_missing = self.pairing.is_stale(index, moment) or not follower.has_publisher
            if follower.problem:
                health.fail(topic, follower.problem)
            elif is_missing:
                cause = "" if follower.has_publisher else ", and it has no publisher"
                health.warn(topic, f"no usable message on {topic} for {silence:.0f} s{cause}")
            else:
                health.clear(topic)
        if self.pairing.n_repeats > self._n_repeats:
            health.warn(
                "stamps", f"stamps repeat on {self._state.topic}; those states are not learned"
            )
        self._n_repeats = self.pairing.n_repeats
        for note in self.pairing.notes:
            if note not in self._notes:
                self._node.get_logger().warning(f"on {self._state.topic}, {note}")
        self._notes = self.pairing.notes
        if self._node.get_clock().ros_time_is_active and moment == 0:
            health.warn("clock", "use_sim_time is set, but nothing has come on /clock")

    def _arrival(self, info: dict[str, Any]) -> float:
        """The middleware's time of receipt, which a busy executor does not delay."""
        if self._node.get_clock().ros_time_is_active or not info["received_timestamp"]:
            return now(self._node)
        return float(info["received_timestamp"] * 1e-9)

    def _refuse(self, topic: str, error: ValueError) -> str:
        if isinstance(error, BadMessage):
            self._health.counts["messages_rejected"] += 1
            self._health.warn(f"bad {topic}", f"dropped a message on {topic}: {error}")
        else:
            self._health.fail("channels", str(error))
        return str(error)

    def _connect(self, index: int, message_type: str) -> Callback:
        decode = decoding.signal_decoder(self.pairing.settings.signal_sources[index], message_type)
        topic = self._signals[index].topic

        def on_message(message: Any, info: dict[str, Any]) -> None:
            self._health.hear(topic)
            try:
                self.pairing.add_signal(index, self._arrival(info), decode(message))
            except ValueError as error:
                self._refuse(topic, error)

        return on_message

    def _answer_in(self, message_type: str) -> None:
        if message_type != self._answer_type:
            self._answer_type = message_type
            self._on_state_type(message_type)

    def _connect_state(self, message_type: str) -> Callback:
        decode, topic = decoding.state_decoder(message_type, self._state_field), self._state.topic
        self._answer_type = ""
        if not self._state_field:
            self._answer_in(usual_answer_type(message_type))

        def on_message(message: Any, info: dict[str, Any]) -> None:
            for follower, signal in zip(self._signals, self.pairing.signals, strict=True):
                follower.drain()  # A command that came before this state belongs in its window.
                if not follower.has_publisher and self.pairing.settings.lapsed_command != "zero":
                    signal.forget()
            try:
                reading = decode(message)
                self._answer_in(self._answer_type or answer_type(reading))
                state, fault = self.pairing.add_state(self._arrival(info), reading), ""
            except ValueError as error:
                state, fault = None, self._refuse(topic, error)
            if self._answer_type:
                self._on_state(message, state, fault)
            self._health.hear(topic)
            self._health.counts["states_missed"] += self._losses.before(info)

        return on_message
