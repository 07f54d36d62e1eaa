"""Keeps 95% of what happens inside the bands that are served, one step ahead and several.

The GP calibrates its exact variance. A model serves an approximate one, and carries it along
rollouts to first order, so both are checked here against the samples that follow.
"""

from collections import deque
from typing import Any

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.propagation import HORIZON
from ingp_ros.gp.online.constants import GROSS
from ingp_ros.sampling.pairing import Sample

_MISSES, _FEWEST = 0.05, 50  # The share aimed at, and the samples before any band is judged.
_STEP_RATE, _STEP_RANGE = 0.25, (0.1, 1.0)  # The GP itself sees to bands that are too narrow.
_FAR_RATE, _FAR_RANGE = 1.0, (0.2, 10.0)
_EVERY = 4  # Samples between two rollouts.


class Coverage:
    def __init__(self, factors: list[float]) -> None:
        self.far, self.step = factors[0], np.array(factors[1:])  # On variances.
        self._run: deque[tuple[DynamicsModel | None, Sample]] = deque(maxlen=HORIZON)
        self._count = 0

    def saved(self) -> list[float]:
        return [self.far, *self.step.tolist()]

    def add(self, model: DynamicsModel, inputs: Array, sample: Sample) -> None:
        """`model` has not seen the sample."""
        self._count += 1
        if max(model.n_samples, self._count) < _FEWEST:
            return
        mean, std, _ = model.assess(inputs[None])
        ratios = np.abs(sample.y - mean[0]) / std[0]
        moves = model.predictor.mean.scale[len(inputs) :] > 0
        surplus = ((ratios > 1.96) - _MISSES) * (moves & (ratios < GROSS))
        self.step = np.clip(self.step * np.exp(_STEP_RATE * surplus), *_STEP_RANGE)

        if self._run and not 0 <= sample.start.time - self._run[-1][1].end.time < 0.3 * model.dt:
            self._run.clear()
        self._run.append((None if self._count % _EVERY else model, sample))
        if (
            len(self._run) == HORIZON
            and (past := self._run[0][0])
            and sample.context
            and moves.any()
        ):
            missed = self._misses(past, [each for _, each in self._run])[moves].mean()
            self.far = float(
                np.clip(self.far * np.exp(_FAR_RATE * (missed - _MISSES)), *_FAR_RANGE)
            )

    @staticmethod
    def _misses(model: DynamicsModel, samples: list[Sample]) -> Any:
        memories, signals, slopes = zip(*(each.context for each in samples), strict=True)
        start = np.append(samples[0].start.values, memories[0])
        states, std = model.follow(start, np.array(signals), np.array(slopes), True)
        channels = model.memory.sampled
        errors = channels.change(states[-1].tolist(), samples[-1].end.values, 1.0)
        return np.abs(errors) > 1.96 * std[-1, [index for index, _ in channels.targets]]
