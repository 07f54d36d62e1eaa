"""The companion controller's settings."""

import math
from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.settings import Settings, setting

_SIMULATED_LIMITS = ((-1.0, -1.0, -1.0), (1.0, 1.0, 1.0))  # Of the simulator's default blimp.


@dataclass(frozen=True)
class ControlSettings(Settings):
    command_min: tuple[float, ...] = setting(
        (), "The lowest value of each command. Required, unless simulated", -1e9, 1e9
    )
    command_max: tuple[float, ...] = setting(
        (), "The highest value of each command. Required, unless simulated", -1e9, 1e9
    )
    command_stop: tuple[float, ...] = setting(
        (), "The command that stops the motors; empty means zeros", -1e9, 1e9
    )
    tilt_pairs: tuple[int, ...] = setting(
        (), "For each tilting motor, the index of its thrust command and of its servo's, from 0"
    )
    volume: tuple[float, ...] = setting(
        (-7.0, -2.5, 0.5, 7.0, 7.5, 3.5),
        "The flight volume, which is also a fence: lowest x y z, then highest x y z, in m",
        -1e4,
        1e4,
        length=6,
    )
    waypoints: tuple[float, ...] = setting(
        (),
        "x y z of each point of a loop to fly until a goal comes, in m; empty holds the place",
        -1e4,
        1e4,
    )
    cruise_speed: float = setting(0.4, "Speed along the loop or to a goal, in m/s", 0.05, 1.0)
    period: float = setting(0.25, "Time between commands, in s", 0.02, 1.0)
    horizon: float = setting(9.0, "How far the planner looks ahead, in s", 1.0, 20.0)
    excitation: float = setting(
        0.6, "The largest probe, as a share of a command's range from rest", 0.0, 1.0
    )
    planning: bool = setting(True, "False keeps it probing in place, to gather data")
    state_timeout: float = setting(
        0.5, "Age of the state at which the motors stop, in s", 0.05, 10.0
    )
    simulated: bool = setting(
        False,
        "Start unasked, but command nothing unless the simulator alone gives the state, "
        "and nobody else commands. Read at the start only",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_commands()
        if np.any(self.box[0] >= self.box[1]):
            raise ValueError(
                f"volume must be the lowest x y z, then the highest, not {self.volume}"
            )
        if len(self.waypoints) % 3:
            raise ValueError("waypoints must be x y z of each point, in one flat list")
        for point in self.points:
            if not self.contains(point):
                raise ValueError(
                    f"the waypoint {point.tolist()} is outside the volume {self.volume}"
                )

    def _check_commands(self) -> None:
        names = "command_min", "command_max", "command_stop"
        lengths = {name: len(getattr(self, name)) for name in names if getattr(self, name)}
        if len({*lengths.values(), self.limits.shape[1]} - {0}) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise ValueError(f"{', '.join(names)} need one value per command, but {counts}")
        if np.any(self.limits[0] > self.limits[1]):
            raise ValueError(f"command_min {self.command_min} exceeds command_max")
        pairs, n = self.tilt_pairs, self.limits.shape[1] or math.inf
        if len(pairs) % 2 or len(set(pairs)) < len(pairs) or not all(0 <= i < n for i in pairs):
            raise ValueError(f"tilt_pairs must be pairs of different commands, not {pairs}")

    @property
    def limits(self) -> Array:
        """(2, commands): the lowest and the highest. It has no columns until both are given."""
        if self.command_min and len(self.command_min) == len(self.command_max):
            return np.array([self.command_min, self.command_max])
        return np.array(_SIMULATED_LIMITS) if self._is_default_blimp else np.zeros((2, 0))

    @property
    def pairs(self) -> Indices:
        """(pairs, 2): the commands of a thrust and of its servo."""
        pairs = self.tilt_pairs or ((0, 1) if self._is_default_blimp else ())
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    @property
    def _is_default_blimp(self) -> bool:
        return self.simulated and not self.command_min and not self.command_max

    @property
    def stop(self) -> Array:
        return np.zeros(self.limits.shape[1]) + (self.command_stop[: self.limits.shape[1]] or 0.0)

    @property
    def box(self) -> Array:
        """(2, 3): the volume's lowest corner, and its highest."""
        return np.reshape(self.volume, (2, 3))

    @property
    def points(self) -> Array:
        return np.reshape(self.waypoints, (-1, 3))

    def contains(self, point: Array) -> bool:
        return bool(np.all((self.volume[:3] <= point) & (point <= self.volume[3:])))
