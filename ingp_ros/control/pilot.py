"""The companion controller: it probes on a reflex, and then plans on the learned model."""

import math
from collections.abc import Container
from enum import Enum
from typing import TypeGuard

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control import planner
from ingp_ros.control.efforts import Efforts
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.paths import reference
from ingp_ros.control.paths.route import Route, inner_box
from ingp_ros.control.probing import Probes
from ingp_ros.control.reflex import Reflex
from ingp_ros.control.senses import Observation, Senses
from ingp_ros.control.survey import Survey, survey
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.decoding import TWIST, Reading
from ingp_ros.sampling.geometry import from_euler, rotate, wrap

_MOST_STEPS = 48
_LEAST_DATA = 15.0  # Seconds of samples before the planner is tried.
_PATIENCE = 40.0  # Seconds of probing in which the model must first agree with the reflex.
_LONGEST_PROBING = 300.0  # s. A first start on a small computer compiles for minutes.
_DITHER = 0.05  # The share of the probes that stays, so that a change still shows.
_CLEAR_OF_WALLS, _FAINTEST = 0.75, 0.4  # Within so many m of one, probes fade to this share.
_SURVEY_PERIOD = 1.0  # s
# A young model is flown gently. It knows thrust times tilt only for forces like those probed.
_FIRST_COST, _FIRST_REACH, _MATURING = 3.0, 0.25, 25.0  # A factor, an effort, and s.
_FIRST_PACE, _FULL_PACE_AFTER = 0.25, 45.0  # Of the cruise speed, and s.
_TRIM_TIME = 4.0  # s. The reach and the doubts are counted from the mean effort over this long.
# A model that knows only hovering would answer a large error with full thrust and fast turns, for
# effects that it has only guessed. So those cost more beyond so many m, for about so many s.
_NEAR, _SEASONING = 0.07, 80.0
# The planner has lost control if it spins, or heads this far off its path, for so many seconds.
_LOST, _SPIN, _LOSING, _FORESIGHT = 0.7, 1.0, 2.0, 2.0  # m, rad/s, s, s
_RECOVERY = 8.0  # Seconds of probing before it is tried again,
_MOST_CAUTION, _CAUTION_TIME = 10.0, 120.0  # with efforts that cost double each time, for a while.


class Activity(Enum):
    PROBING = "probing the motors, and holding its place"
    EXPLORING = "flying on the model, and exploring"
    FLYING = "flying on the model"
    ALONE = "flying on the last model: the learner is silent"


class CannotFly(Exception):
    """The motors must stop, for this reason."""


def _is_fit(model: DynamicsModel | None) -> TypeGuard[DynamicsModel]:
    return model is not None and model.n_samples * model.dt >= _LEAST_DATA


class Pilot:
    def __init__(self, settings: ControlSettings, seed: int = 0) -> None:
        self.settings, self.route = settings, Route(settings)
        self.activity = Activity.PROBING
        self.trouble = ""  # Why the planner has given up, until it tries again.
        self._random = np.random.default_rng(seed)
        self.senses = Senses()
        self._fit_motors()

    def _fit_motors(self) -> None:
        self._efforts = Efforts(self.settings)
        self._reflex = Reflex(self._efforts)
        self._probes = Probes(len(self._efforts), self.settings.pairs, self._random)
        self.start_again()

    def configure(self, settings: ControlSettings) -> str:
        """Returns why the goal was dropped, if it was."""
        old, self.settings = self.settings, settings
        motors = "limits", "stop", "pairs"
        if not all(np.array_equal(getattr(old, name), getattr(settings, name)) for name in motors):
            self._fit_motors()
        return self.route.configure(settings)

    def start_again(self) -> None:
        """After a pause in which the blimp drifted."""
        self.route.start_again()
        self._reflex.interrupt()
        self.plan: planner.Plan | None = None
        self._last = self._trim = np.zeros(len(self._efforts))
        self._survey: Survey | None = None
        self._is_unknown = np.ones(len(self._efforts), bool)
        self._surveyed = self._gave_up = -math.inf
        self._probed_for = self._planned_for = self._lost_for = 0.0
        self._caution = 1.0

    def hear(self, arrival: float, reading: Reading) -> None:
        """Take each new state, from `as_body`."""
        seen = self.senses.hear(arrival, reading)
        if seen and self.plan is None:
            self._reflex.hear(arrival, seen.state)

    def objection(self, model: DynamicsModel | None, is_learning: bool) -> str:
        """Why it cannot fly with this learner, or nothing."""
        if model and not (model.channels.is_body and set(TWIST) <= set(model.channels.outputs)):
            return "the learner does not predict a body's whole twist"
        if model and (n_commands := len(model.channels.signals)) != len(self._efforts):
            return f"the learner has {n_commands} commands, and command_min {len(self._efforts)}"
        if not is_learning and not _is_fit(model):
            return "the learner is silent, and there is no model to fly on"
        return ""

    def command(
        self, time: float, trusted: Container[float], model: DynamicsModel | None, is_learning: bool
    ) -> Array:
        """Raises CannotFly. `is_learning` is False once the learner has fallen silent."""
        settings, seen = self.settings, self.senses.best(trusted)
        if reason := self.objection(model, is_learning):
            raise CannotFly(reason)
        if not _is_fit(model) and self._probed_for > _LONGEST_PROBING:
            raise CannotFly("the learner is not learning from the probes")

        if model:
            self.senses.remember_for(model.memory)
        if _is_fit(model) and settings.planning and abs(time - self._gave_up) > _RECOVERY:
            self._try_planning(time, seen, model)
        else:
            self.plan = None
        probes = self._probes.next(settings.period, *self._reflex.gains, settings.excitation)
        probes *= self._room(seen.state[:3])
        if self.plan is None:
            shares = self._probe(time, seen.state, probes)
        else:
            self._last, self._probed_for = self.plan.shares[0], 0.0
            self.activity = Activity.EXPLORING if self._is_unknown.any() else Activity.FLYING
            self.activity = self.activity if is_learning else Activity.ALONE
            probes *= is_learning * np.where(self._is_unknown, 1.0, _DITHER)
            planned = self._efforts.of(self._last)
            self._follow_trim(planned)
            shares = self._last + probes
            if self._is_unknown[self._efforts.pairs].any():  # A tilt shows only under thrust.
                shares = self._efforts.shares(planned + probes)
        command = self._efforts.commands(shares)
        self.senses.note(time, command)
        return command

    def _follow_trim(self, efforts: Array) -> None:
        self._trim = self._trim + self.settings.period / _TRIM_TIME * (efforts - self._trim)

    def _room(self, position: Array) -> float:
        """Probes fade near a wall, but not to nothing: only what is known can steer away."""
        low, high = self.settings.box
        nearest = min((position - low).min(), (high - position).min())
        return float(np.clip(nearest / _CLEAR_OF_WALLS, _FAINTEST, 1.0))

    def _probe(self, time: float, state: Array, probes: Array) -> Array:
        if self.activity is not Activity.PROBING:
            self._reflex.interrupt()
        self.activity, self._probed_for = Activity.PROBING, self._probed_for + self.settings.period
        self.route.follow(time, state, stays=True)
        target = reference.motion(self.route, np.array([time]))[0]
        steering = self._reflex.steer(state[:3], state[5], target)
        self._follow_trim(steering)
        self._last = self._efforts.shares(self._trim)
        efforts = self._efforts.clip(steering + probes)
        self._reflex.note(time, efforts)
        return self._efforts.shares(efforts)

    def _try_planning(self, time: float, seen: Observation, model: DynamicsModel) -> None:
        try:
            state = self.senses.with_memory(seen, self._efforts.commands(self._last))
            start = self._ahead(model, state, time - seen.arrival)
            motors = self._surveyed_at(time, model, start)
            is_ready = motors.agrees_with(*self._reflex.gains) or self._probed_for > _PATIENCE
            if self.plan or is_ready:
                self.route.follow(time, seen.state)
                self._watch(time, seen.state)
                self.plan, self.trouble = self._replan(time, start, model, motors), ""
        except (ValueError, np.linalg.LinAlgError) as error:  # As from a rollout that diverges.
            self.plan, self.trouble = None, str(error)
            self._gave_up, self._lost_for = time, 0.0
            self._caution = min(2 * self._caution, _MOST_CAUTION)

    def _surveyed_at(self, time: float, model: DynamicsModel, state: Array) -> Survey:
        if self._survey is None or abs(time - self._surveyed) >= _SURVEY_PERIOD:
            self._survey, self._surveyed = survey(model, self._efforts, state, self._last), time
            # What was shown once stays so, or every hover would be probed.
            self._is_unknown &= self._survey.is_unknown
        return self._survey

    def _watch(self, time: float, state: Array) -> None:
        """Raises ValueError once the planner has lost control."""
        period = self.settings.period
        step = period if self._is_astray(time, state) else -period / 4
        self._lost_for = max(0.0, self._lost_for + step)
        self._caution = 1 + (self._caution - 1) * math.exp(-period / _CAUTION_TIME)
        if self._lost_for >= _LOSING:
            raise ValueError("the blimp does not follow its plan")

    def _is_astray(self, time: float, state: Array) -> bool:
        target, velocity, _ = reference.motion(self.route, np.array([time]))[0]
        slip = rotate(from_euler(*state[3:6]), (state[6], state[7], state[8])) - velocity
        error = np.linalg.norm(state[:3] - target + _FORESIGHT * slip)
        return bool(error > _LOST or abs(state[11]) > _SPIN)

    def _replan(
        self, time: float, start: Array, model: DynamicsModel, motors: Survey
    ) -> planner.Plan:
        settings, dt = self.settings, model.dt
        steps = int(np.clip(round(settings.horizon / dt), 2, _MOST_STEPS))
        guess = np.tile(self._last, (steps, 1))
        if self.plan is not None:
            old, new = np.arange(len(self.plan.shares)), np.arange(steps) + settings.period / dt
            guess = np.column_stack([np.interp(new, old, each) for each in self.plan.shares.T])
        self._planned_for += settings.period
        age = max(model.n_samples * dt - _LEAST_DATA, self._planned_for)
        self.route.set_pace(time, float(np.interp(age, [0, _FULL_PACE_AFTER], [_FIRST_PACE, 1])))
        youth, usual = math.exp(-age / _MATURING), self._efforts.shares(self._trim)
        reach, thrusts = np.ones(len(self._efforts)), self._efforts.pairs[:, 0]
        reach[thrusts] = np.abs(usual[thrusts]) + _FIRST_REACH / max(youth, _FIRST_REACH)
        targets = self.route.positions(time + dt * np.arange(steps + 1))
        error = math.dist(targets[0], start[:3])
        task = planner.Task(
            targets=targets[1:],
            heading=self.route.goal.heading if self.route.goal else None,
            turning_to=self.route.turning_to(time),
            box=inner_box(settings),
            last_shares=self._last,
            usual_shares=usual,
            strengths=self._caution * (1 + (_FIRST_COST - 1) * youth) * motors.strengths,
            doubts=motors.doubts,
            reach=reach,
            calm=math.hypot(1.0, math.exp(-age / _SEASONING) * error / _NEAR),
        )
        cycle = round(self._planned_for / settings.period)
        return planner.improve(model, self._efforts, start, guess, task, cycle)

    def _ahead(self, model: DynamicsModel, state: Array, seconds: float) -> Array:
        """Where the blimp will be when a new command starts to act."""
        whole, share = divmod(max(seconds, 0.0) / model.dt, 1.0)
        held = np.tile(self._efforts.commands(self._last), (int(whole) + 1, 1))
        before, after = model.rollout(state, held)[-2:]
        step = after - before
        step[3:6] = wrap(step[3:6])
        return before + share * step
