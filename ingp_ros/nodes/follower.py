"""A subscription that takes its type and its quality of service from the topic's publishers."""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from ingp_ros.nodes.distribution import check_distribution

type Callback = Callable[[Any, dict[str, Any]], None]  # The message, and rclpy's information on it.
_DEPTH = 50


def check_topic(topic: str) -> None:
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise ValueError(f"{topic!r} is not a topic name: {error}") from None


def message_class(message_type: str) -> Any:
    package, _, name = message_type.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise ValueError(f"its type {message_type} is not installed here") from None


class Follower:
    """Call `poll` now and then. `connect` gets the type's name, and returns the callback."""

    def __init__(
        self, node: Node, topic: str, connect: Callable[[str], Callback], latched: bool = False
    ) -> None:
        check_distribution()
        self.topic = node.resolve_topic_name(topic)
        self.message_type = ""
        self.problem = ""
        self._node, self._given_name, self._connect, self._latched = node, topic, connect, latched
        self._subscription: Any = None
        self._callback: Callback | None = None

    @property
    def has_publisher(self) -> bool:
        return bool(self._subscription and self._subscription.get_publisher_count())

    def poll(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        types = sorted({each.topic_type for each in publishers})
        if not types:
            return
        message_type = self.message_type if self.message_type in types else types[0]
        # Ask for the most that every publisher offers: a command may be sent only once.
        offers = [each.qos_profile for each in publishers if each.topic_type == message_type]
        qos = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        if all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers):
            qos.reliability = ReliabilityPolicy.RELIABLE
            if self._latched and all(
                o.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers
            ):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        is_same_type = self.message_type == message_type
        if self._subscription and is_same_type and self._subscription.qos_profile == qos:
            return
        self.close()
        try:
            loaded = message_class(message_type)
            if not is_same_type or self._callback is None:
                self._callback = self._connect(message_type)
        except ValueError as error:
            self.problem = f"cannot use {self.topic}: {error}"
            return
        self.message_type, self.problem = message_type, ""
        self._subscription = self._node.create_subscription(
            loaded, self._given_name, self._callback, qos
        )

    def drain(self) -> None:
        """Handle what has arrived now, and not in the executor's own order."""
        subscription = self._subscription
        if subscription and self._callback:
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, False):
                    self._callback(*taken)

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
