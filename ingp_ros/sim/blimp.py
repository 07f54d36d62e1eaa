"""The simulated blimp: its physics, with gusts and imperfect sensors."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.settings import Settings, setting
from ingp_ros.sim import physics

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
    wind: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "Steady wind in the world frame, x y z, in m/s", -3.0, 3.0, length=3
    )
    glitch_rate: float = setting(0.0, "Share of states with a gross error in the twist", 0.0, 1.0)
    gust_std: float = setting(0.02, "Standard deviation of the gusts, in m/s", 0.0, 1.0)
    dead_band: float = setting(0.0, "Commands smaller than this give no thrust", 0.0, 0.9)


class Blimp:
    """The same seed and calls give the same flight. Assign to `conditions` at any time."""

    def __init__(self, conditions: Conditions | None = None, seed: int = 0) -> None:
        self.conditions = conditions or Conditions()
        self.state = np.zeros(physics.STATE_SIZE)
        self.state[2] = START_HEIGHT
        self.time = 0.0
        self.glitched = False  # Whether the last measurement was.
        self._gust = np.zeros(3)
        # Separate streams: glitches and measurements must not change the weather.
        self._weather, self._sensors, self._faults = map(
            np.random.default_rng, np.random.SeedSequence(seed).spawn(3)
        )

    @property
    def conditions(self) -> Conditions:
        return self._conditions

    @conditions.setter
    def conditions(self, new: Conditions) -> None:
        self._conditions = new
        self.airframe = physics.airframe(new.ballast, new.thrust_scale, new.dead_band)

    def step(self, command: ArrayLike, duration: float) -> None:
        """Fly for `duration` seconds with main thrust, tilt and tail thrust, each in [-1, 1]."""
        kept = math.exp(-duration / GUST_TIME)
        fresh = self.conditions.gust_std * math.sqrt(1 - kept**2)
        self._gust = kept * self._gust + fresh * self._weather.normal(size=3)
        self._advance(self.state, command, self._gust + self.conditions.wind, duration)
        self.time += duration

    def foresee(self, state: Array, command: ArrayLike, duration: float) -> Array:
        """The state that would follow `state` without gusts: the truth to score a model by."""
        future = state.copy()
        self._advance(future, command, np.array(self.conditions.wind), duration)
        return future

    def measure(self) -> Array:
        """x y z, roll pitch yaw and the body twist, as the sensors give them."""
        measured = self.state[:12] + SENSOR_STD * self._sensors.normal(size=12)
        self.glitched = self._faults.random() < self.conditions.glitch_rate
        if self.glitched:
            measured[6:] += self._faults.uniform(*_GLITCH_SIZE, 6) * self._faults.choice([-1, 1], 6)
        return measured

    def _advance(self, state: Array, command: ArrayLike, wind: Array, duration: float) -> None:
        motors = np.array(command, dtype=float)
        if motors.shape != (3,) or not np.isfinite(motors).all():
            raise ValueError(f"a command is three finite numbers, not {motors.tolist()}")
        if not duration > 0:
            raise ValueError(f"duration must be positive, not {duration}")
        physics.advance(self.airframe, state, motors, wind, duration, math.ceil(duration / _STEP))
