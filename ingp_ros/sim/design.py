"""How a simulated blimp is built. The defaults are config/vectored.yaml."""

from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.settings import Settings, setting


@dataclass(frozen=True)
class Design(Settings):
    """The commands are each motor's thrust, followed by its tilt if it has one, then rewired."""

    length: float = setting(1.8, "Of the hull, in m", 0.5, 10.0)
    fineness: float = setting(2.5, "The hull's length over its diameter", 1.1, 5.0)
    motor_thrusts: tuple[float, ...] = setting(
        (0.4, 0.05), "Each motor's thrust at a command of 1, in N", 0.0, 100.0
    )
    motor_positions: tuple[float, ...] = setting(
        (0.0, 0.0, -0.4, -0.85, 0.0, 0.0),
        "x y z of each motor from the hull's centre, in m",
        -10.0,
        10.0,
    )
    motor_directions: tuple[float, ...] = setting(
        (1.0, 0.0, 0.0, 0.0, -1.0, 0.0), "x y z of each motor's push", -1.0, 1.0
    )
    motor_lags: tuple[float, ...] = setting(
        (0.08,), "The time constant of each motor and its servo, or one for all, in s", 0.0, 5.0
    )
    motor_reverse: tuple[float, ...] = setting(
        (1.0,), "Each motor's reverse thrust as a share, or one for all; 0 only pushes", 0.0, 1.0
    )
    motor_tilts: tuple[float, ...] = setting(
        (90.0, 0.0),
        "How far a servo tilts each motor up, in degrees, or one for all; 0 has no servo",
        0.0,
        180.0,
    )
    wiring: tuple[int, ...] = setting(
        (), "What each command drives, counted from 1 and negative if reversed; empty is in order"
    )
    command_delay: float = setting(0.0, "Time until a command reaches the motors, in s", 0.0, 5.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        n = len(self.motor_thrusts)
        sizes = dict.fromkeys(("motor_positions", "motor_directions"), (3 * n,))
        sizes |= dict.fromkeys(("motor_lags", "motor_reverse", "motor_tilts"), (n, 1))  # type: ignore[arg-type]
        for name, allowed in sizes.items():
            if (size := len(getattr(self, name))) not in allowed:
                raise ValueError(f"{name} needs {allowed[0]} values for {n} motors, not {size}")
        if not np.reshape(self.motor_directions, (n, 3)).any(axis=1).all():
            raise ValueError("motor_directions holds a direction of zero length")
        if sorted(map(abs, self.wires)) != list(range(1, self.n_commands + 1)):
            raise ValueError(f"wiring must name each of 1 to {self.n_commands} once")

    def by_motor(self, values: tuple[float, ...]) -> Array:
        return np.zeros(len(self.motor_thrusts)) + values

    @property
    def n_commands(self) -> int:
        return len(self.motor_thrusts) + int(np.count_nonzero(self.by_motor(self.motor_tilts)))

    @property
    def wires(self) -> tuple[int, ...]:
        return self.wiring or tuple(range(1, self.n_commands + 1))
