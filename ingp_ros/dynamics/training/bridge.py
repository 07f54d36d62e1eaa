"""A model for the samples in which the learner cannot yet tell a change from a glitch.

It is the last model from before the surprise, with that surprise as a lasting disturbance. The
learner's own is not used meanwhile, as a few surprising samples can give it poor slopes.
"""

from dataclasses import replace

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.review import Check
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.predictor.evaluation import means

# It ends so many steps after the surprise began, after it last showed, or after the learner has
# reported a change.
_LONGEST, _QUIET, _REPORTED = 40, 3, 3
_FIRST = 1.5  # A disturbance begins somewhere within a step, which then shows only a part of it.


class Bridge:
    def __init__(self, model: DynamicsModel, first: Check) -> None:
        """`model` is the one that flagged this state."""
        self._before = self.model = model
        self._disturbed = np.array(first.outlier)
        self._std, self._surprised_at = np.array(first.std), first.window.end.time
        self._end = first.window.start.time + _LONGEST * model.dt
        self._times, self._disturbances = [first.window.start.time], [np.zeros(len(first.mean))]

    def follow(self, result: Check, is_change: bool, options: ModelOptions) -> bool:
        """Take in a state. False once the surprise has passed, or the learner has had its time."""
        model, window = self._before, result.window
        now = window.end.time
        if is_change:
            self._end = min(self._end, now + (_REPORTED - 0.5) * model.dt)
        if not self._times[-1] < now < self._end:
            return False
        # A disturbance is in the past changes too, where the model would take it for motion.
        past = window.start.time - model.dt * np.arange(model.memory.depth)
        earlier = [np.interp(past, self._times, each) for each in np.transpose(self._disturbances)]
        point = model.memory.acting(window.x) - self._in_memory(np.transpose(earlier))
        mean = means(model.predictor.mean, point[None])[0]
        # Not today's std, which grows as the answer to the surprise leaves what is known.
        is_off = options.is_outlier((window.y - mean) / self._std)
        self._surprised_at = now if is_off.any() else self._surprised_at
        self._disturbed |= is_off
        disturbance = (window.y - mean) * self._disturbed
        self._times.append(now)
        self._disturbances.append(disturbance)

        is_first = now < self._times[1] + 0.5 * model.dt
        lasting = _FIRST * disturbance if is_first else disturbance
        shift = np.append(self._in_memory(np.tile(lasting, len(past))), lasting)
        moved = model.predictor.mean._replace(centre=model.predictor.mean.centre + shift)
        self.model = replace(model, predictor=replace(model.predictor, mean=moved))
        return now < self._surprised_at + (_QUIET - 0.5) * model.dt

    def _in_memory(self, changes: Array) -> Array:
        """The GP's inputs, with nothing but these past changes."""
        memory = self._before.memory
        inputs, first = np.zeros(memory.shape[0]), len(memory.sampled.features)
        inputs[first : first + memory.n_changes] = changes.ravel()
        return inputs
