"""What the three nodes share: parameters from a Settings class, and wall-clock timers."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.timer import Timer

from ingp_ros.settings import Rule, Settings, suggest


def wall_timer(node: Node, period: float, callback: Callable[[], None]) -> Timer:
    """A timer that runs even while simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def now(node: Node) -> float:
    return float(node.get_clock().now().nanoseconds * 1e-9)


def _descriptor(rule: Rule, default: Any) -> ParameterDescriptor:
    limits = [rule.allowed, "" if rule.live else "fixed once a model is learned"]
    # Dynamic typing lets 4 and "1e-3" through to Settings, which reads both as numbers.
    descriptor = ParameterDescriptor(
        description=rule.description,
        additional_constraints="; ".join(filter(None, limits)),
        dynamic_typing=True,
    )
    if rule.low is not None and rule.high is not None:
        if isinstance(default, float):
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(rule.low), to_value=float(rule.high))
            ]
        elif isinstance(default, int):
            descriptor.integer_range = [
                IntegerRange(from_value=int(rule.low), to_value=int(rule.high), step=1)
            ]
    return descriptor


def _ros_value(value: Any) -> Any:
    """ROS cannot type an empty list."""
    return list(value) or [""] if isinstance(value, tuple) else value


class SettingsNode[S: Settings](Node):
    def __init__(self, name: str, defaults: S) -> None:
        super().__init__(name)
        given = {}
        for key, rule in defaults.rules().items():
            default = getattr(defaults, key)
            try:
                parameter = self.declare_parameter(
                    key, _ros_value(default), _descriptor(rule, default)
                )
            except ParameterException as error:
                raise ValueError(f"{key} must be from {rule.allowed}: {error}") from None
            given[key] = parameter.value
        self.settings = defaults.changed(given)
        # Those that the user has set, at the start or since.
        self.given = {key: given[key] for key in given if key in self._parameter_overrides}
        self._warn_of_unknown_parameters()
        self._is_showing = False
        self.add_pre_set_parameters_callback(self._tidy)
        self.show(self.settings)
        self.add_on_set_parameters_callback(self._on_set)

    def adopt(self, settings: S) -> None:
        """Act on new settings, or raise ValueError. `self.settings` are still the old."""

    def show(self, settings: S) -> None:
        """Make the parameters read as settings that the node has already acted on."""
        self.settings, self._is_showing = settings, True
        self.set_parameters_atomically(
            [Parameter(key, value=_ros_value(getattr(settings, key))) for key in settings.rules()]
        )
        self._is_showing = False

    def close(self) -> int:
        """Called once before the node is destroyed. Returns the exit status."""
        return 0

    def _warn_of_unknown_parameters(self) -> None:
        """ROS drops a misspelt one in silence. No error, as `/**` may hold other nodes' too."""
        for name in self._parameter_overrides:
            if not self.has_parameter(name) and not name.startswith("qos_overrides."):
                advice = suggest(name, self.settings.rules())
                self.get_logger().warning(f"ignored the unknown parameter {name!r}; {advice}")

    def _changed(self, parameters: list[Parameter]) -> S:
        rules = self.settings.rules()
        for parameter in parameters:
            if parameter.name in rules and parameter.value is None:
                raise ValueError(f"{parameter.name} needs a value")
        return self.settings.changed({p.name: p.value for p in parameters if p.name in rules})

    def _tidy(self, parameters: list[Parameter]) -> list[Parameter]:
        """Give each value its declared type, so that `ros2 param get` shows what is in use."""
        try:
            settings = self._changed(parameters)
        except ValueError:
            return parameters  # `_on_set` gives the reason.
        return [
            Parameter(p.name, value=_ros_value(getattr(settings, p.name, p.value)))
            for p in parameters
        ]

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        if self._is_showing:
            return SetParametersResult(successful=True)
        earlier, rules = self.given, self.settings.rules()
        self.given = earlier | {p.name: p.value for p in parameters if p.name in rules}
        try:
            settings = self._changed(parameters)
            if settings != self.settings:
                self.adopt(settings)
        except ValueError as error:
            self.given = earlier
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)
