"""A closed-loop flight without ROS, through the nodes' own learner and pilot."""

import time
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import yaml

from benchmarks.control.task import CRUISE_SPEED, VOLUME, WAYPOINTS
from ingp_ros.compiled.jit import Array, jit
from ingp_ros.control import reference, simple
from ingp_ros.control.forces import to_commands
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.pilot import MEMORY, Observation, Pilot, best_observation
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sim import physics
from ingp_ros.sim.blimp import Blimp, Conditions

STEP = 0.025  # The simulator node's default rate.
_YAML = yaml.safe_load((Path(__file__).parents[2] / "config" / "blimp.yaml").read_text())
LEARNER = LearnerSettings().changed(_YAML["/**/dynamics_learner"]["ros__parameters"])
_PARAMETERS = {"dt": LEARNER.dt, "command_delay": LEARNER.command_delay, **LEARNER.model_options}
CONTROL = ControlSettings(waypoints=WAYPOINTS, volume=VOLUME, cruise_speed=CRUISE_SPEED)


@jit
def _roll_true(
    frame: physics.Airframe, wind: Array, dt: float, commands: Array, states: Array
) -> None:
    for b in range(len(states)):
        for k in range(commands.shape[1]):
            for i in range(15):
                states[b, k + 1, i] = states[b, k, i] if i < 12 else commands[b, k, i - 12]
            physics.advance(frame, states[b, k + 1], commands[b, k], wind, dt, 20)


class TrueDynamics:
    """The simulator as a planner's model. It knows the event, but not the gusts."""

    dt, command_delay = LEARNER.dt, LEARNER.command_delay

    def __init__(self, blimp: Blimp) -> None:
        self._blimp = blimp

    def rollout(self, state: Array, commands: Array) -> Array:
        batch, steps = (
            np.broadcast_shapes(state.shape[:-1], commands.shape[:-2]),
            commands.shape[-2],
        )
        states = np.zeros((*batch, steps + 1, 15))
        states[..., 0, :12] = state
        flat = np.array(np.broadcast_to(commands, (*batch, steps, 3))).reshape(-1, steps, 3)
        frame, wind = self._blimp.airframe, np.array(self._blimp.conditions.wind)
        _roll_true(frame, wind, self.dt, flat, states.reshape(len(flat), steps + 1, -1))
        return states[..., :12]

    def linearize(self, state: Array, command: Array) -> tuple[Array, None]:
        nudged = state[:, None] + 1e-6 * np.eye(13, 12)
        after = self.rollout(nudged, command[:, None, None])[:, :, 1]
        return wrap(after[:, :12] - after[:, 12:]).swapaxes(1, 2) / 1e-6, None

    def doubt(self, state: Array, command: Array) -> Array:
        return np.zeros((*np.broadcast_shapes(state.shape[:-1], command.shape[:-1]), 1))


@dataclass
class Record:
    times: list[float] = field(default_factory=list)
    positions: list[Array] = field(default_factory=list)
    changes: list[float] = field(default_factory=list)  # When each was reported.
    cycle_seconds: list[float] = field(default_factory=list)


class Flight:
    """With `gains`, a PID flies alone. Otherwise the companion controller and the learner do."""

    def __init__(
        self, seed: int, gains: simple.Gains | None = None, period: float = CONTROL.period
    ) -> None:
        self.blimp, self.record = Blimp(seed=seed), Record()
        self.pilot = Pilot(replace(CONTROL, period=period), seed)
        self.route = reference.Loop(CONTROL.points, self.blimp.state[:3], CRUISE_SPEED, CONTROL.box)
        self.is_learning = True
        self._gains, self._integrals = gains, np.zeros(4)
        self._learner = DynamicsLearner(BODY, ("thrust", "tilt", "tail"), **_PARAMETERS)
        self._model: DynamicsModel | None = None
        self._recent: deque[Observation] = deque(maxlen=round(MEMORY / STEP) + 1)
        self._command, self._steps = np.zeros(3), 0

    def know_the_truth(self) -> None:
        """From now on the pilot plans on the simulator itself, and has no need to explore."""
        pilot, truth = self.pilot, TrueDynamics(self.blimp)
        pilot.settings = replace(pilot.settings, excitation=0.0)
        pilot.replan = lambda time, seen, _: Pilot.replan(pilot, time, seen, truth)

    def change(self, conditions: Conditions) -> None:
        self.blimp.conditions = replace(conditions, glitch_rate=self.blimp.conditions.glitch_rate)

    def errors(self) -> Array:
        return np.array(self.record.positions) - self.route.positions(np.array(self.record.times))

    def fly(self, duration: float) -> None:
        for _ in range(round(duration / STEP)):
            now, measured = self._steps * STEP, self.blimp.measure()
            self.record.times.append(now)
            self.record.positions.append(self.blimp.state[:3].copy())
            if self._gains is None:
                self._learn(now, measured)
            if self._steps % round(self.pilot.settings.period / STEP) == 0:
                self._command = self._control(now, measured)
            self.blimp.step(self._command, STEP)
            self._steps += 1

    def _learn(self, now: float, measured: Array) -> None:
        learner = self._learner
        if learner.settings.learning != self.is_learning:
            learner.configure(learning=self.is_learning)
        verdict = learner.observe(now, measured, self._command)
        self._recent.append(Observation(now, measured, verdict.is_trusted))
        if verdict.change:
            self.record.changes.append(now)
        is_due = learner.trainer.counts.learned % 2  # As often as the topic carries a model.
        if verdict.sample and (is_due or verdict.change):
            self._model = learner.model

    def _control(self, now: float, measured: Array) -> Array:
        if self._gains is not None:
            target, period = (
                reference.motion(self.route, np.array([now]))[0],
                self.pilot.settings.period,
            )
            forces = simple.steer(self._gains, measured, target, self._integrals, period)
            return to_commands(np.array([forces]))[0]
        began = time.perf_counter()
        command = self.pilot.command(now, best_observation(self._recent), self._model)
        self.record.cycle_seconds.append(time.perf_counter() - began)
        self._learner.command(now, command)
        return command
