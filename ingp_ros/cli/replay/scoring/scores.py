"""Errors and calibration, gathered in chunks so that memory does not grow with the log."""

from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ingp_ros.cli.replay.scoring.forecasts import Forecasts
from ingp_ros.cli.replay.scoring.horizon import HorizonScores, without_glitches
from ingp_ros.cli.replay.scoring.linear import N_MODELS, LinearModels
from ingp_ros.cli.replay.scoring.sizes import glitches, mean_ratio, moves
from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.review import Check

WARM_UP = 50  # Samples left out of the scores, in a log with at least twice as many.
LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_CHUNK, _MOST_TRACED = 2048, 1200


class Scores:
    def __init__(self, memory: Memory, forecasts: Forecasts) -> None:
        self.outputs = outputs = memory.sampled.outputs
        self.forecasts, self._memory = forecasts, memory
        self.horizon: HorizonScores | None = None  # Once finished, if any forecast was whole.
        self.count = self.n_scored = self.n_glitches = 0
        self._squares = np.zeros((2 + N_MODELS, len(outputs)))  # Ours, no change, linear.
        self._inside = np.zeros((len(LEVELS), len(outputs)))
        self._waiting: list[tuple[float, Check]] = []
        self._linear: LinearModels | None = None
        # Every `stride`-th sample: its time, then y, mean, std and noise level by output.
        self.trace, self.stride = np.zeros((0, 1 + 4 * len(outputs))), 1

    def add(self, time: float, check: Check) -> None:
        self._waiting.append((time, check))
        self.count += 1
        if len(self._waiting) == 2 * _CHUNK:  # The last chunk is then never a short one.
            self._score(_CHUNK)

    def finish(self) -> None:
        self._score(len(self._waiting))
        warm = [each for each in self.forecasts.kept if each.number >= self._warm_up]
        if scored := without_glitches(warm):
            self.horizon = HorizonScores(scored)

    @property
    def _warm_up(self) -> int:
        return WARM_UP if self.count >= 2 * WARM_UP else 0

    @property
    def rmse(self) -> Array:
        return np.sqrt(self._squares[0] / self.n_scored)

    @property
    def rmse_no_change(self) -> Array:
        return np.sqrt(self._squares[1] / self.n_scored)

    @property
    def rmse_linear(self) -> Array:
        """With the one setting that is best in hindsight."""
        errors = np.sqrt(self._squares[2:] / self.n_scored)
        return errors[mean_ratio(errors, self.rmse, self.is_moving).argmin()]

    @property
    def is_moving(self) -> NDArray[np.bool_]:
        return moves(self.rmse_no_change)

    @property
    def coverage(self) -> Array:
        """(levels, outputs): the share of samples inside each central interval."""
        return self._inside / self.n_scored

    def overall(self, rival: Array) -> float:
        """Our error over a rival's: the geometric mean over the channels that move."""
        return float(mean_ratio(self.rmse, rival, self.is_moving))

    def _run_linear(self, first: int, x: Array, y: Array, is_glitch: NDArray[np.bool_]) -> Array:
        """Their predictions. They stop at the start of each forecast, to make their own."""
        memory = self._memory
        of_state = np.delete(
            np.arange(len(memory.sampled.features) + memory.n_changes), memory.in_features
        )
        usable = ~(is_glitch | glitches(x[:, of_state]))
        linear = self._linear = self._linear or LinearModels(
            memory, x[usable] if usable.any() else x
        )
        due = [each for each in self.forecasts.kept if first < each.number <= first + len(x)]
        parts = zip(
            *(np.split(a, [f.number - first for f in due]) for a in (x, y, usable)), strict=True
        )
        predictions = []
        for part, forecast in zip_longest(parts, due):
            predictions.append(linear.predict_and_learn(*part))
            if forecast:
                forecast.add_rivals(linear)
        return np.concatenate(predictions, axis=1)

    def _score(self, size: int) -> None:
        first = self.count - len(self._waiting)
        times, checks = zip(*self._waiting[:size], strict=True)
        del self._waiting[:size]
        x, y = np.array([c.window.x for c in checks]), np.array([c.window.y for c in checks])
        mean, std = np.array([c.mean for c in checks]), np.array([c.std for c in checks])
        is_glitch, numbers = glitches(y), first + np.arange(size)
        linear = self._run_linear(first, x, y, is_glitch)

        scored = ~is_glitch & (numbers >= self._warm_up)
        errors = np.array([mean, np.zeros_like(y), *linear]) - y
        self._squares += (errors[:, scored] ** 2).sum(axis=1)
        bounds = ndtri(0.5 + LEVELS / 2)[:, None, None]
        self._inside += (np.abs(errors[0, scored]) <= bounds * std[scored]).sum(axis=1)
        self.n_scored += int(scored.sum())
        self.n_glitches += int(is_glitch.sum())

        while (first + size) / self.stride > _MOST_TRACED:
            self.trace, self.stride = self.trace[::2], 2 * self.stride
        kept = np.flatnonzero(numbers % self.stride == 0)
        noise = [[checks[i].noise_std(o) for o in range(len(self.outputs))] for i in kept]
        rows = (
            np.array(times)[kept],
            y[kept],
            mean[kept],
            std[kept],
            np.reshape(noise, y[kept].shape),
        )
        self.trace = np.vstack([self.trace, np.column_stack(rows)])
