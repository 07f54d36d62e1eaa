"""Random blimps. The test members were fixed before the controller was tuned on other seeds."""

import math
from typing import NamedTuple

import numpy as np

from ingp_ros.control.options import ControlSettings
from ingp_ros.sim import physics
from ingp_ros.sim.blimp import Blimp, Conditions
from ingp_ros.sim.design import Design

ROOM = (-4.0, -4.0, 0.0, 4.0, 4.0, 4.0)
TUNING_MEMBERS, TEST_MEMBERS = range(100), range(1000, 1050)
LAYOUTS = ("vectored", "differential", "four fixed", "push only", "six fixed")
_FORWARD, _LEFT, _UP = np.eye(3)


class Member(NamedTuple):
    layout: str
    design: Design
    trim: float  # kg
    heading: float  # At the start.
    goal: tuple[float, float, float]  # 3 m from the start.
    spare_motor: int | None  # One that it can fly without.

    def blimp(self, seed: int) -> Blimp:
        blimp = Blimp(Conditions(ballast=self.trim), seed, self.design)
        blimp.state[5] = self.heading
        return blimp


def member(seed: int) -> Member:
    random, layout = np.random.default_rng(seed), LAYOUTS[seed % len(LAYOUTS)]
    length, fineness = random.uniform(1, 3), random.uniform(2.0, 2.8)
    radius = length / 2 / fineness
    mass = physics.air_mass(length / 2, radius)
    # In N. Half of the lift still carries the worst trim, in reverse too.
    drive, lift = mass * random.uniform(0.4, 0.9), max(mass * random.uniform(0.3, 0.7), 0.1)
    steer = mass * random.uniform(0.07, 0.15)
    gondola, tail = -1.1 * radius * _UP, -0.47 * length * _FORWARD
    side, along = random.uniform(0.35, 0.7) * radius * _LEFT, 0.08 * length * _FORWARD
    pair = [(gondola + side, _FORWARD, drive / 2), (gondola - side, _FORWARD, drive / 2)]
    lifters = [(gondola + along, _UP, lift / 2), (gondola - along, _UP, lift / 2)]
    motors, spares = {
        "vectored": ([(gondola, _FORWARD, max(drive, lift)), (tail, -_LEFT, steer)], []),
        "differential": ([*pair, (gondola, _UP, lift)], []),
        "four fixed": (pair + lifters, [2, 3]),
        "push only": (
            pair
            + [(at, -way, thrust) for at, way, thrust in pair]
            + [(gondola, _UP, lift), (gondola, -_UP, lift)],
            [],
        ),
        "six fixed": (pair + lifters + [(tail, _LEFT, steer), (-tail, _LEFT, steer)], range(6)),
    }[layout]
    positions, directions, thrusts = map(np.array, zip(*motors, strict=True))
    n, is_vectored = len(motors), layout == "vectored"
    design = Design(
        length=length,
        fineness=fineness,
        motor_thrusts=thrusts * random.uniform(0.85, 1.15, n),
        motor_positions=positions.ravel(),
        motor_directions=np.clip(directions + 0.03 * random.normal(size=(n, 3)), -1, 1).ravel(),
        motor_lags=random.uniform(0.05, 0.5) * random.uniform(0.8, 1.0, n),
        motor_reverse=(0.0 if layout == "push only" else random.uniform(0.6, 1.0),),
        motor_tilts=(90.0, 0.0) if is_vectored else (0.0,),
        wiring=(1 + random.permutation(n + is_vectored)) * random.choice([-1, 1], n + is_vectored),
        command_delay=random.uniform(0.0, 0.2),
    )
    bearing, climb = random.uniform(-math.pi, math.pi), random.uniform(-0.8, 0.8)
    reach = math.sqrt(3.0**2 - climb**2)
    return Member(
        layout=layout,
        design=design,
        trim=random.uniform(-0.002, 0.002),
        heading=random.uniform(-math.pi, math.pi),
        goal=(reach * math.cos(bearing), reach * math.sin(bearing), 2.0 + climb),
        spare_motor=int(random.choice(spares)) if spares else None,
    )


def told(design: Design) -> ControlSettings:
    """All that the controller knows of a blimp: its commands' ranges, and which two are a pair."""
    motors = Blimp(design=design).airframe.motors
    limits = np.outer([-1.0, 1.0], np.ones(design.n_commands))
    for thrust in motors.commands[motors.reverse == 0, 0]:
        limits[:, thrust] = sorted([0.0, motors.signs[thrust]])
    pairs = motors.commands[motors.tilts > 0].ravel()
    return ControlSettings(limits[0], limits[1], tilt_pairs=pairs, volume=ROOM)
