"""The companion controller's settings."""

from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.settings import Settings, setting

_LOOP = (0, 0, 2.0, 3, 0.5, 2.4, 4.5, 2.5, 2.6, 3, 4.5, 2.2)
_LOOP += (0, 5, 1.8, -3, 4.5, 1.5, -4.5, 2.5, 1.4, -3, 0.5, 1.7)  # type: ignore[assignment]


@dataclass(frozen=True)
class ControlSettings(Settings):
    waypoints: tuple[float, ...] = setting(
        _LOOP, "x y z of each point of the loop that is flown until a goal comes, in m", -1e4, 1e4
    )
    volume: tuple[float, ...] = setting(
        (-7.0, -2.5, 0.5, 7.0, 7.5, 3.5),
        "The flight volume: lowest x y z, then highest x y z, in m",
        -1e4,
        1e4,
        length=6,
    )
    cruise_speed: float = setting(0.4, "Speed along the loop or to a goal, in m/s", 0.05, 1.0)
    period: float = setting(0.25, "Time between commands, in s", 0.02, 1.0)
    horizon: float = setting(9.0, "How far the planner looks ahead, in s", 1.0, 20.0)
    excitation: float = setting(
        0.25, "Size of the random commands added while the model is unsure", 0.0, 1.0
    )
    planning: bool = setting(True, "False keeps the simple controller in charge")
    state_timeout: float = setting(
        0.5, "Age of the state at which the motors stop, in s", 0.05, 10.0
    )
    simulated: bool = setting(
        False,
        "Command nothing unless the simulator alone gives the state, and nobody else commands",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.waypoints or len(self.waypoints) % 3:
            raise ValueError("waypoints must be x y z of one or more points, in one flat list")
        for point in self.points:
            if not self.contains(point):
                raise ValueError(
                    f"the waypoint {point.tolist()} is outside the volume {self.volume}"
                )

    @property
    def points(self) -> Array:
        return np.reshape(self.waypoints, (-1, 3))

    def contains(self, point: Array) -> bool:
        return bool(np.all((self.volume[:3] <= point) & (point <= self.volume[3:])))
