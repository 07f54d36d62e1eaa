"""A closed-loop flight without ROS, through the nodes' own learner, pilot and guard."""

import copy
import math
import time
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from benchmarks.control.rivals import DisturbanceObserver, TrueDynamics
from ingp_ros.compiled.jit import Array
from ingp_ros.control.guard import Guard
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.pilot import Activity, Pilot
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.decoding import BODY, POSE, Reading
from ingp_ros.sim.blimp import Blimp

STEP = 0.025  # The simulator node's default rate.
LATENCY = STEP  # From a state to the command that answers it, through three nodes.


@dataclass
class Record:
    """One entry per command."""

    times: list[float] = field(default_factory=list)
    poses: list[Array] = field(default_factory=list)
    targets: list[Array] = field(default_factory=list)
    commands: list[Array] = field(default_factory=list)
    activities: list[Activity | None] = field(default_factory=list)
    cycle_seconds: list[float] = field(default_factory=list)

    def add(self, now: float, blimp: Blimp, target: Array, command: Array) -> None:
        self.times.append(now)
        self.poses.append(blimp.state[:6].copy())
        self.targets.append(target)
        self.commands.append(command)

    @property
    def positions(self) -> Array:
        return np.array(self.poses)[:, :3]

    def errors(self, since: float = 0.0) -> Array:
        return (self.positions - self.targets)[np.array(self.times) >= since]

    def rms_error(self, since: float) -> float:
        return math.sqrt((self.errors(since) ** 2).sum(axis=1).mean())

    def has_left(self, box: Array) -> bool:
        return bool(np.any((self.positions < box[0]) | (self.positions > box[1])))


class Flight:
    """The learner has its defaults, and knows of the blimp only the number of its commands."""

    def __init__(
        self, blimp: Blimp, settings: ControlSettings, seed: int = 0, poses_only: bool = False
    ) -> None:
        self.blimp, self.record = blimp, Record()
        self.pilot, self.guard = Pilot(settings, seed), Guard(settings)
        self.changes: list[float] = []  # When each was reported.
        self.is_learner_alive = True
        self._measured = POSE if poses_only else BODY
        names = [f"command{index}" for index in range(blimp.design.n_commands)]
        self.learner = DynamicsLearner(BODY, names)
        self._scored_route = self.pilot.route
        self._model: DynamicsModel | None = None
        self._truth: TrueDynamics | None = None
        self._observer: DisturbanceObserver | None = None
        self._trusted: deque[float] = deque(maxlen=16)
        self._command, self._steps, self._has_started = settings.stop, 0, False

    @property
    def time(self) -> float:
        return self._steps * STEP

    def keep_score_by_the_present_path(self) -> None:
        """A pilot that loses its way lays a new path, which must not lower its error."""
        self._scored_route = copy.deepcopy(self.pilot.route)

    def freeze(self, observer_time: float | None = None) -> None:
        """Stop learning. With a time constant, a disturbance observer takes the learner's place."""
        self.learner.configure(learning=False)
        self._observer = DisturbanceObserver(observer_time) if observer_time else None

    def know_the_truth(self) -> None:
        """From now on the pilot plans on the simulator itself, and has no need to explore."""
        self._truth = TrueDynamics(self.blimp, self.learner.settings.dt, LATENCY)
        self.pilot.configure(self.pilot.settings.changed({"excitation": 0.0}))

    def fly(self, duration: float) -> None:
        for _ in range(round(duration / STEP)):
            acting = self._command
            self._sense(self.time, self.blimp.measure())
            is_due = self._steps % round(self.pilot.settings.period / STEP) == 0
            if is_due and self.pilot.senses.has_state:
                self._control(self.time)
            self.blimp.step(acting, STEP)
            self._steps += 1

    def _sense(self, now: float, measured: Array) -> None:
        reading = Reading(self._measured, measured[: len(self._measured)].tolist(), now)
        if self._truth:
            self._trusted.append(now)
            reading = Reading(BODY, measured.tolist(), now)
        else:
            self._learn(now, reading)
        self.guard.hear(now, now, np.array(reading.values))
        self.pilot.hear(now, reading)

    def _learn(self, now: float, reading: Reading) -> None:
        learner = self.learner
        # As the node does, since `observe` takes no poses alone.
        paired = learner.pairing.add_state(now, reading)
        learner.command(now, self._command)
        verdict = learner.accept(paired)
        if verdict.is_trusted and self.is_learner_alive:
            self._trusted.append(now)
        if verdict.change:
            self.changes.append(now)
        is_due = learner.trainer.counts.learned % 2  # As often as the topic carries a model.
        if verdict.sample and self._observer:
            self._model = self._observer.corrected(learner.model, verdict.sample)
        elif verdict.sample and (is_due or verdict.change) and self.is_learner_alive:
            self._model = learner.model

    def _control(self, now: float) -> None:
        if not self._has_started:
            self.guard.start(now)
            self._has_started = True
        self.guard.check(now)
        began, model = time.process_time(), self._truth or self._model
        wanted = self.pilot.command(now, self._trusted, model, self.is_learner_alive)
        self.record.cycle_seconds.append(time.process_time() - began)
        self._command = self.guard.limit(wanted)
        self.record.activities.append(self.pilot.activity)
        target = self._scored_route.positions(np.array([now]))[0]
        self.record.add(now, self.blimp, target, self._command)
