"""A node's `/diagnostics`, and the log lines that go with them."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ingp_ros.dynamics.review import Check
from ingp_ros.nodes import topics

_REPEAT = 10.0  # Seconds until the same complaint is logged again.
_LINGER = 5.0  # Seconds that a passing fault stays in the diagnostics.


class Health:
    def __init__(self, node: Node) -> None:
        self.counts = Counter(dict.fromkeys(("messages_rejected", "states_missed"), 0))
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 10)
        self._started = self._reported = time.monotonic()
        self._heard: dict[str, float] = {}
        self._messages: Counter[str] = Counter()
        self._logged: dict[str, float] = {}
        self._faults: dict[str, tuple[float, bytes, str]] = {}
        self._latencies: list[float] = []
        self._mean_squares: list[float] = []

    def hear(self, topic: str) -> None:
        self._heard[topic] = time.monotonic()
        self._messages[topic] += 1

    def silence(self, topic: str) -> float:
        return time.monotonic() - self._heard.get(topic, self._started)

    def has_heard(self, topic: str) -> bool:
        return topic in self._heard

    def answered(self, latency: float, check: Check | None, threshold: float) -> None:
        self._latencies.append(latency)
        if check is None:
            return
        if len(self._mean_squares) != len(check.std):
            self._mean_squares = [0.0] * len(check.std)
        for o, (residual, std) in enumerate(zip(check.residual, check.std, strict=True)):
            error = min(abs(residual), threshold) * std  # A glitch is not the model's error.
            self._mean_squares[o] += 0.01 * (error**2 - self._mean_squares[o])

    def warn(self, kind: str, text: str) -> None:
        self._note(kind, DiagnosticStatus.WARN, text)

    def fail(self, kind: str, text: str) -> None:
        """Safe from any thread."""
        self._note(kind, DiagnosticStatus.ERROR, text)

    def clear(self, kind: str) -> None:
        self._faults.pop(kind, None)

    def _note(self, kind: str, level: bytes, text: str) -> None:
        moment = time.monotonic()
        self._faults[kind] = moment, level, text.partition("\n")[0]
        if moment - self._logged.get(kind, -math.inf) > _REPEAT:
            self._logged[kind] = moment
            if level == DiagnosticStatus.ERROR:
                self._node.get_logger().error(text)
            else:
                self._node.get_logger().warning(text)

    def publish(
        self,
        activity: str,
        rates: Mapping[str, str],
        outputs: Sequence[str],
        values: Mapping[str, int | str],
    ) -> None:
        """`rates` maps a key to the topic whose rate it reports."""
        moment = time.monotonic()
        figures: dict[str, float] = {
            key: self._messages[topic] / (moment - self._reported) for key, topic in rates.items()
        }
        if self._latencies:
            self._latencies.sort()
            figures["latency_median_ms"] = 1e3 * self._latencies[len(self._latencies) // 2]
            figures["latency_max_ms"] = 1e3 * self._latencies[-1]
        for name, square in zip(outputs, self._mean_squares, strict=False):
            figures[f"recent_error_{name}"] = math.sqrt(square)
        self._reported, self._messages, self._latencies = moment, Counter(), []

        faults = [fault for fault in self._faults.copy().values() if moment - fault[0] < _LINGER]
        texts = {key: f"{value:.4g}" for key, value in figures.items()} | {**values, **self.counts}
        status = DiagnosticStatus(
            name=self._node.get_fully_qualified_name().lstrip("/"),
            hardware_id=self._node.get_namespace(),
            level=max((level for _, level, _ in faults), default=DiagnosticStatus.OK),
            message="; ".join(text for _, _, text in faults) or activity,
            values=[KeyValue(key=key, value=str(value)) for key, value in texts.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
