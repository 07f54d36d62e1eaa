"""`DynamicsClient`: the learner's topics as NumPy arrays, in any rclpy node."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from numpy.typing import ArrayLike, NDArray
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, UInt8MultiArray

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics import wire
from ingp_ros.dynamics.effects.gains import Gains
from ingp_ros.dynamics.model import DynamicsModel, warm_up
from ingp_ros.nodes import topics
from ingp_ros.nodes.base import now, wall_timer
from ingp_ros.nodes.follower import Callback, Follower
from ingp_ros.sampling import decoding
from ingp_ros.sampling.decoding import TWIST, seconds


class Prediction(NamedTuple):
    stamp: float  # Of the state that it starts from; zero for an array state.
    names: tuple[str, ...]
    change: Array
    std: Array


class Flags(NamedTuple):
    stamp: float  # Of the state that was checked.
    names: tuple[str, ...]
    outlier: NDArray[np.bool_]
    changed: NDArray[np.bool_]
    residual: Array
    checked: bool = True  # False if there was no model, or too little before it, to check it by.

    @property
    def is_trusted(self) -> bool:
        return self.checked and not self.outlier.any()


def _values(message: Any) -> tuple[tuple[str, ...], Array]:
    """Of a JointState or an array."""
    if hasattr(message, "data"):
        return tuple(f"state[{i}]" for i in range(len(message.data))), np.array(message.data, float)
    reading = decoding.state_decoder("sensor_msgs/msg/JointState")(message)
    return reading.names, np.array(reading.values)


class DynamicsClient:
    """Follows the learner in the node's namespace. Spin the node as usual.

    The constructor compiles the predictor, so that no later call has to.
    """

    def __init__(self, node: Node) -> None:
        warm_up()
        self.model: DynamicsModel | None = None  # Immutable: hold on to one for a planning cycle.
        self.recent_flags: deque[Flags] = deque(maxlen=256)
        self.last_change: float | None = None  # By the states' stamps.
        self._node = node
        self._latest: dict[str, Any] = {}
        self._heard = -math.inf
        self._row = np.zeros(0)  # The last on `dynamics_state`.
        self._followers = [
            Follower(node, topic, lambda _, topic=topic: self._keep(topic))  # type: ignore[misc]
            for topic in (topics.PREDICTION, topics.STDDEV)
        ]
        node.create_subscription(DiagnosticArray, topics.OUTLIERS, self._on_verdict, topics.DEPTH)
        node.create_subscription(UInt8MultiArray, topics.MODEL, self._on_model, topics.LATCHED)
        node.create_subscription(Float64MultiArray, topics.WHOLE_STATE, self._on_state, 1)
        wall_timer(node, 0.25, self._poll)

    @property
    def prediction(self) -> Prediction | None:
        """The latest; for a body, the change of its twist."""
        message, spread = self._latest.get(topics.PREDICTION), self._latest.get(topics.STDDEV)
        if message is None:
            return None
        stamp = seconds(message.header.stamp) if hasattr(message, "header") else 0.0
        if hasattr(message, "twist"):
            linear, angular = message.twist.twist.linear, message.twist.twist.angular
            change = np.array([linear.x, linear.y, linear.z, angular.x, angular.y, angular.z])
            return Prediction(stamp, TWIST, change, np.sqrt(message.twist.covariance[::7]))
        return None if spread is None else Prediction(stamp, *_values(message), _values(spread)[1])

    @property
    def age(self) -> float:
        """Seconds since the latest prediction came, on the node's clock; at first infinite."""
        return abs(now(self._node) - self._heard)

    @property
    def flags(self) -> Flags | None:
        """The verdict on the latest state."""
        return self.recent_flags[-1] if self.recent_flags else None

    @property
    def is_ready(self) -> bool:
        """Whether a model has come that has learned from some samples, and a state for it."""
        return bool(self.model and self.model.n_samples and len(self._row))

    def state_vector(self, message: Any) -> Array:
        """A state message with its memory, as `predict` and the others take it.

        The memory is the learner's newest, and so is what it derives, such as a pose's twist.
        """
        kind = type(message)
        decode = decoding.state_decoder(f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}")
        reading, model = decode(message), self.model
        if model is None:
            return np.array(reading.values)
        state, _, n_given = self._newest(model)
        own = dict(zip(reading.names, reading.values, strict=True))
        for index, name in enumerate(model.channels.state[:n_given]):
            state[index] = own.get(name, own.get(f"state[{index}]", state[index]))
        return state

    def gains(self, seconds: float = 1.0) -> Gains:
        """See `DynamicsModel.gains`. The step is from the learner's newest state and command."""
        model = self._current()
        return model.gains(*self._newest(model)[:2], seconds)

    def _newest(self, model: DynamicsModel) -> tuple[Array, Array, int]:
        """The learner's state and command, and how many channels it took as they came."""
        n, m = len(model.channels.state), len(model.channels.signals)
        if len(self._row) != 2 + n + m:  # It has not said yet.
            return np.zeros(n), np.zeros(m), len(model.channels.measured)
        return self._row[2 : 2 + n].copy(), self._row[2 + n :], int(self._row[1])

    def _on_state(self, message: Float64MultiArray) -> None:
        self._row = np.array(message.data)

    def predict(self, state: ArrayLike, command: ArrayLike, return_std: bool = False) -> Any:
        """See `DynamicsModel.predict`."""
        return self._current().predict(state, command, return_std)  # type: ignore[call-overload]

    def linearize(self, state: ArrayLike, command: ArrayLike) -> tuple[Array, Array]:
        """See `DynamicsModel.linearize`."""
        return self._current().linearize(state, command)

    def rollout(self, state: ArrayLike, commands: ArrayLike, return_std: bool = False) -> Any:
        """See `DynamicsModel.rollout`."""
        return self._current().rollout(state, commands, return_std)  # type: ignore[call-overload]

    def _current(self) -> DynamicsModel:
        if self.model is None:
            raise RuntimeError(f"no model has come on {topics.MODEL} yet; wait for is_ready")
        return self.model

    def _poll(self) -> None:
        for follower in self._followers:
            follower.poll()

    def _keep(self, topic: str) -> Callback:
        def keep(message: Any, _: dict[str, Any]) -> None:
            self._latest[topic], self._heard = message, now(self._node)

        return keep

    def _on_verdict(self, message: DiagnosticArray) -> None:
        values = [{pair.key: pair.value for pair in status.values} for status in message.status]
        flags = Flags(
            stamp=seconds(message.header.stamp),
            names=tuple(status.name for status in message.status),
            outlier=np.array([s.level == DiagnosticStatus.WARN for s in message.status], bool),
            changed=np.array([s.level == DiagnosticStatus.ERROR for s in message.status], bool),
            residual=np.array([float(each["residual"]) for each in values]),
            checked=bool(values) and all(s.message != topics.NOT_CHECKED for s in message.status),
        )
        if flags.changed.any():
            self.last_change = float(values[flags.changed.argmax()]["change_stamp"])
        self.recent_flags.append(flags)

    def _on_model(self, message: UInt8MultiArray) -> None:
        try:
            self.model = wire.from_bytes(message.data.tobytes())
        except ValueError as error:
            self.model = None
            self._node.get_logger().error(
                f"cannot read {topics.MODEL}: {error}", throttle_duration_sec=10.0
            )
