"""The forecasts' errors, by how far ahead they look."""

from collections.abc import Sequence

import numpy as np

from ingp_ros.cli.replay.scoring.forecasts import STEPS, Forecast
from ingp_ros.cli.replay.scoring.sizes import glitches, mean_ratio, moves
from ingp_ros.compiled.jit import Array


def _rms(errors: Array) -> Array:
    return np.sqrt(np.square(errors, dtype=float).mean(axis=0))


def without_glitches(forecasts: Sequence[Forecast]) -> list[Forecast]:
    if not forecasts:
        return []
    changes = np.vstack([np.diff(each.outputs(each.recorded), axis=0) for each in forecasts])
    is_spoiled = glitches(changes).reshape(-1, STEPS).any(axis=1)
    return [forecasts[index] for index in np.flatnonzero(~is_spoiled).tolist()]


class HorizonScores:
    """Its arrays are (steps, outputs)."""

    def __init__(self, forecasts: Sequence[Forecast]) -> None:
        self.forecasts = forecasts
        errors = np.array([each.errors(each.mean) for each in forecasts])
        stills = [each.errors(each.recorded[[0] * (STEPS + 1)]) for each in forecasts]
        self.rmse, self.rmse_no_change = _rms(errors), _rms(np.array(stills))
        self.is_moving = moves(self.rmse_no_change[0])
        linear = _rms(np.array([each.linear_errors for each in forecasts]))
        best = np.argmin([self._pooled(each, self.rmse_no_change) for each in linear])
        self.rmse_linear = linear[best]  # With the one setting that is best in hindsight.
        std = np.array([each.output_std[1:] for each in forecasts])
        self.coverage = (np.abs(errors) <= 1.96 * std).mean(axis=0)

    def by_step(self, rival: Array) -> Array:
        return mean_ratio(self.rmse, rival, self.is_moving)

    def overall(self, rival: Array) -> float:
        """Our error over a rival's, with all steps pooled."""
        return self._pooled(self.rmse, rival)

    def _pooled(self, errors: Array, rival: Array) -> float:
        return float(mean_ratio(_rms(errors), _rms(rival), self.is_moving))
