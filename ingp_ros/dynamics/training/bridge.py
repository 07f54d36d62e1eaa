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

_STEPS = 12  # The learner has mostly found a change by then, and fitted it.


class Bridge:
    def __init__(self, model: DynamicsModel, first: Check) -> None:
        """`model` is the one that flagged this state."""
        self._before = self.model = model
        self._disturbed = np.array(first.outlier)
        self._times, self._disturbances = [first.window.start.time], [np.zeros(len(first.mean))]

    def follow(self, result: Check, options: ModelOptions) -> bool:
        """Take in a state. False once the surprise has passed, or the learner has had its time."""
        model, window = self._before, result.window
        if not self._times[-1] < window.end.time < self._times[0] + (_STEPS + 0.5) * model.dt:
            return False
        # A disturbance is in the past changes too, where the model would take it for motion.
        past = window.start.time - model.dt * np.arange(model.memory.depth)
        earlier = [np.interp(past, self._times, each) for each in np.transpose(self._disturbances)]
        point = model.memory.acting(window.x) - self._in_memory(np.transpose(earlier))
        mean, std, _ = (part[0] for part in model.assess(point[None]))
        is_off = options.is_outlier((window.y - mean) / std)
        self._disturbed |= is_off
        disturbance = (window.y - mean) * self._disturbed
        self._times.append(window.end.time)
        self._disturbances.append(disturbance)

        shift = np.append(self._in_memory(np.tile(disturbance, len(past))), disturbance)
        moved = model.predictor.mean._replace(centre=model.predictor.mean.centre + shift)
        self.model = replace(model, predictor=replace(model.predictor, mean=moved))
        return bool(is_off.any())

    def _in_memory(self, changes: Array) -> Array:
        """The GP's inputs, with nothing but these past changes."""
        memory = self._before.memory
        inputs, first = np.zeros(memory.shape[0]), len(memory.sampled.features)
        inputs[first : first + memory.n_changes] = changes.ravel()
        return inputs
