"""The companion controller: it explores on the simple law, and hands over to the planner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control import planner, reference, simple
from ingp_ros.control.forces import to_commands
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.route import Route
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.sampling.decoding import TWIST
from ingp_ros.sampling.geometry import wrap

_MOST_STEPS = 48
_MIN_SAMPLES = 100
_RESERVE = 1.5  # Trust above one is spent before the planner's authority falls.
_AXES = [0, 2, 5]  # The outputs that the three forces drive: vx, vz and wz.
_TEST_FORCES = np.array([0.25, 0.0, 0.0]) + 0.2 * np.stack([np.eye(3), -np.eye(3)])
_DITHER = 0.02  # The share of the excitation that stays, so that changes still show.
_RELUCTANCE = 0.5  # Braking force, as a share of the lift, below which thrust is not reversed.
_SMALL_MISS, _LARGE_MISS = 0.06, 0.5  # m
MEMORY = 0.2  # Seconds of states to choose a trusted one from.


class Observation(NamedTuple):
    time: float
    state: Array
    is_trusted: bool  # It was checked, and not flagged.


def best_observation(recent: Sequence[Observation]) -> Observation:
    """The newest trusted one. With none, the newest pose and the median of the last twists."""
    for observation in reversed(recent):
        if observation.is_trusted:
            return observation
    state = recent[-1].state.copy()
    state[6:] = np.median([each.state[6:] for each in list(recent)[-5:]], axis=0)
    return Observation(recent[-1].time, state, False)


def can_plan_on(model: DynamicsModel) -> bool:
    channels = model.channels
    return channels.is_body and channels.outputs == TWIST and len(channels.signals) == 3


def confidence(model: DynamicsModel, state: Array) -> float:
    """From 0 to 1: how well the model knows what each force does, here."""
    commands = to_commands(_TEST_FORCES.reshape(-1, 3)).reshape(2, 3, 3)
    changes = model.predict(state, commands)[:, range(3), _AXES]
    doubt = model.doubt(state, commands)[:, range(3), _AXES].max(axis=0)
    clarity = ((changes[0] - changes[1]) / (doubt + 1e-12)).min()
    return float(np.clip(clarity / 1.5 - 0.5, 0.0, 1.0))


class Pilot:
    def __init__(self, settings: ControlSettings, seed: int = 0) -> None:
        self.settings = settings
        self._trust = 0.0
        self.plan: planner.Plan | None = None
        self.route = Route(settings)
        self._forces, self._noise, self._integrals = np.zeros(3), np.zeros(3), np.zeros(4)
        self._direction = 1.0  # Of the main thrust.
        self._random = np.random.default_rng(seed)

    @property
    def authority(self) -> float:
        """The planner's share of the command."""
        return float(min(self._trust, 1.0))

    def start_again(self) -> None:
        """After a pause in which the blimp drifted."""
        self.route.start_again()
        self.plan, self._trust = None, 0.0

    def command(
        self,
        time: float,
        seen: Observation,
        model: DynamicsModel | None,
        change: Array | None = None,
    ) -> Array:
        """Main thrust, tilt and tail thrust. `model` is None if there is none, or it is stale.

        `change` is the latest predicted change of the twist, if it can be trusted.
        """
        settings, state = self.settings, seen.state
        self.route.follow(time, state[:3])
        target = reference.motion(self.route, np.array([time]))[0]
        ahead = state.copy()
        if change is not None:
            ahead[6:] += 0.5 * change  # The command acts on the twist to come, not the one past.
        forces = np.array(
            simple.steer(simple.Gains(), ahead, target, self._integrals, settings.period)
        )

        model = model if model and can_plan_on(model) else None
        if model is None:
            self._trust, self.plan = 0.0, None
        else:
            self._weigh(model, state)
            is_planning = self.authority > 0 and settings.planning
            self.plan = self.replan(time, seen, model) if is_planning else None
        if self.plan is not None:
            forces += self.authority * (self.plan.forces[0] - forces)
        self._forces = forces
        if model is not None:  # Without a learner to plan on, exploring has no use.
            forces = forces + self._exploration(state)
        # Reversing the thrust swings the shaft by half a turn, which no small force is worth.
        if self._direction * forces[0] < -_RELUCTANCE * abs(forces[1]):
            self._direction = -self._direction
        forces = np.array([self._direction * max(self._direction * forces[0], 1e-9), *forces[1:]])
        return to_commands(forces[None])[0]

    def _weigh(self, model: DynamicsModel, state: Array) -> None:
        """Trust outlasts a change by some seconds: the planner recovers better than the PID."""
        period = self.settings.period
        most = _RESERVE * np.clip(2 * model.n_samples / _MIN_SAMPLES - 1, 0, 1)
        rise = np.clip(_RESERVE * confidence(model, state) - self._trust, -period / 20, period / 4)
        self._trust = min(self._trust + rise, most)

    def _exploration(self, state: Array) -> Array:
        kept = math.exp(-self.settings.period / 0.5)
        self._noise = kept * self._noise + math.sqrt(1 - kept**2) * self._random.normal(size=3)
        volume = np.reshape(self.settings.volume, (2, 3))
        room = min((state[:3] - volume[0]).min(), (volume[1] - state[:3]).min())
        share = max(1 - self.authority, _DITHER) * np.clip(2 * room - 0.5, 0, 1)
        return self.settings.excitation * share * np.array([0.6, 0.6, 1.5]) * self._noise

    def replan(self, time: float, seen: Observation, model: DynamicsModel) -> planner.Plan | None:
        settings, dt = self.settings, model.dt
        steps = int(np.clip(round(settings.horizon / dt), 2, _MOST_STEPS))
        forces = np.tile(self._forces, (steps, 1))
        if self.plan is not None:
            old, new = np.arange(len(self.plan.forces)), np.arange(steps) + settings.period / dt
            forces = np.column_stack([np.interp(new, old, column) for column in self.plan.forces.T])
        # Plan from where the blimp will be when this command starts to act.
        acts_at = time + model.command_delay
        step = model.rollout(seen.state, to_commands(self._forces[None]))[1] - seen.state
        step[3:6] = wrap(step[3:6])
        start = seen.state + (acts_at - seen.time) / dt * step
        targets = self.route.positions(acts_at + dt * np.arange(1, steps + 1))
        task = planner.Task(targets, self._forces, settings.box)
        try:
            plan = planner.improve(model, start, forces, task)
            if planner.misses(plan, task).max() > _SMALL_MISS:  # The last plan was a poor guess.
                plan = planner.improve(model, start, plan.forces, task)
        except (ValueError, np.linalg.LinAlgError):
            self._trust = 0.0  # The rollout diverged: the simple law flies on.
            return None
        # A plan that expects to miss soon is stuck, or built on a wrong model. It may try again.
        if planner.misses(plan, task)[: 1 + steps // 3].max() > _LARGE_MISS:
            self._trust = max(0.01, self.authority - 0.5)
        return plan
