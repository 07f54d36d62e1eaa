"""The simulated blimp: its physics, with gusts and imperfect sensors."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.settings import Settings, setting
from ingp_ros.sim import physics
from ingp_ros.sim.design import Design

START_HEIGHT = 2.0
_STEP = 0.005  # s
GUST_TIME = 2.0  # s
# Position, attitude, velocity, rate: a motion-capture system.
SENSOR_STD = np.repeat([0.002, 0.002, 0.002, 0.003], 3)
_GLITCH_SIZE = (0.2, 1.0)  # m/s or rad/s


@dataclass(frozen=True)
class Conditions(Settings):
    """What can change in flight."""

    ballast: float = setting(0.0, "Mass added at the gondola, in kg", -0.1, 0.1)
    thrust_scale: float = setting(1.0, "Factor on the thrust of all propellers", 0.0, 2.0)
    failed_motors: tuple[int, ...] = setting((), "Motors that give no thrust, counted from 0")
    wind: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "Steady wind in the world frame, x y z, in m/s", -3.0, 3.0, length=3
    )
    glitch_rate: float = setting(0.0, "Share of states with a gross error in the twist", 0.0, 1.0)
    gust_std: float = setting(0.02, "Standard deviation of the gusts, in m/s", 0.0, 1.0)
    dead_band: float = setting(0.0, "Commands smaller than this give no thrust", 0.0, 0.9)


class Blimp:
    """The same seed and calls give the same flight. Assign to `conditions` at any time."""

    def __init__(
        self, conditions: Conditions | None = None, seed: int = 0, design: Design | None = None
    ) -> None:
        self.design = design or Design()
        self.conditions = conditions or Conditions()
        self.state = np.zeros(12 + self.design.n_commands)
        self.state[2] = START_HEIGHT
        self.time = 0.0
        self.glitched = False  # Whether the last measurement was.
        self._gust = np.zeros(3)
        # When each command reaches the motors. The first is there now.
        self._under_way = deque([(0.0, np.zeros(self.design.n_commands))])
        # Separate streams: glitches and measurements must not change the weather.
        self._weather, self._sensors, self._faults = map(
            np.random.default_rng, np.random.SeedSequence(seed).spawn(3)
        )

    @property
    def conditions(self) -> Conditions:
        return self._conditions

    @conditions.setter
    def conditions(self, new: Conditions) -> None:
        motors = range(len(self.design.motor_thrusts))
        if not set(new.failed_motors) <= set(motors):
            raise ValueError(f"failed_motors must be from 0 to {motors[-1]}")
        strengths = np.where(np.isin(motors, new.failed_motors), 0.0, new.thrust_scale)
        self.airframe = physics.Airframe(
            physics.build_hull(self.design, new.ballast),
            physics.build_motors(self.design, strengths, new.dead_band),
        )
        self._conditions = new

    @property
    def last_command(self) -> Array:
        return self._under_way[-1][1]

    def step(self, command: ArrayLike, duration: float) -> None:
        """Fly for `duration` seconds with these commands, each in [-1, 1]."""
        under_way = self._under_way
        under_way.append((self.time + self.design.command_delay, self.checked(command, duration)))
        kept = math.exp(-duration / GUST_TIME)
        fresh = self.conditions.gust_std * math.sqrt(1 - kept**2)
        self._gust = kept * self._gust + fresh * self._weather.normal(size=3)
        wind, left = self._gust + self.conditions.wind, duration
        while left > 0:
            while len(under_way) > 1 and under_way[1][0] < self.time + duration - left + 1e-9:
                under_way.popleft()
            after = self.time + duration - under_way[1][0] if len(under_way) > 1 else 0.0
            after = after if after > 1e-9 else 0.0
            self._advance(self.state, under_way[0][1], wind, left - after)
            left = after
        self.time += duration

    def foresee(self, state: Array, command: ArrayLike, duration: float) -> Array:
        """The state that would follow `state` without gusts or delay: the truth to score by."""
        future = np.array(state, dtype=float)
        if future.shape != self.state.shape:
            raise ValueError(f"a state has shape {self.state.shape}, not {future.shape}")
        self._advance(
            future, self.checked(command, duration), np.array(self.conditions.wind), duration
        )
        return future

    def measure(self) -> Array:
        """x y z, roll pitch yaw and the body twist, as the sensors give them."""
        measured = self.state[:12] + SENSOR_STD * self._sensors.normal(size=12)
        self.glitched = self._faults.random() < self.conditions.glitch_rate
        if self.glitched:
            measured[6:] += self._faults.uniform(*_GLITCH_SIZE, 6) * self._faults.choice([-1, 1], 6)
        return measured

    def checked(self, command: ArrayLike, duration: float = 1.0) -> Array:
        motors, n = np.array(command, dtype=float), self.design.n_commands
        if motors.shape != (n,) or not np.isfinite(motors).all():
            raise ValueError(f"a command is {n} finite numbers, not {motors.ravel()[:12].tolist()}")
        if not duration > 0:
            raise ValueError(f"duration must be positive, not {duration}")
        return motors

    def _advance(self, state: Array, command: Array, wind: Array, duration: float) -> None:
        physics.advance(self.airframe, state, command, wind, duration, math.ceil(duration / _STEP))
