"""A twist from noisy poses: the slope of a line through as many as their noise calls for."""

import numpy as np

from ingp_ros.compiled.jit import Array

_WANTED_NOISE = 0.008  # m/s or rad/s
_LONGEST = 1.0  # Of dt. A slope lags by half of its span.
_REVIEW = 8  # States between two estimates of the noise.
_KEPT = 512


class Smoother:
    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._steps = np.zeros((0, 7))  # Each one's duration, and the six moves in it.
        self._n_added = self._n_unbroken = 0
        self._counts = np.ones(2, int)  # Steps to fit over, for the linear and the angular twist.

    def interrupt(self) -> None:
        self._n_unbroken = 0

    def add(self, duration: float, moves: list[float]) -> None:
        """Take the motion from the last pose to the newest, in the body frame."""
        self._steps = np.vstack([self._steps[1 - _KEPT :], [duration, *moves]])
        self._n_added, self._n_unbroken = self._n_added + 1, self._n_unbroken + 1
        if self._n_added % _REVIEW == 0:
            self._counts = self._needed_counts()

    def improve(self, twist: list[float], span: float) -> list[float]:
        """`twist` is a difference over `span` seconds. It stays where that is long enough."""
        twist = list(twist)
        for first, count in zip((0, 3), self._counts.tolist(), strict=True):
            steps = self._steps[-max(1, min(count, self._n_unbroken)) :]
            if steps[:, 0].sum() > 1.01 * span:
                twist[first : first + 3] = _slopes(steps)[first : first + 3].tolist()
        return twist

    def _needed_counts(self) -> Array:
        """Noise makes successive changes of velocity oppose each other; motion makes them agree."""
        period = np.median(self._steps[:, 0])
        changes = np.diff(self._steps[:, 1:] / self._steps[:, :1], axis=0)
        opposition = np.median(-changes[1:] * changes[:-1], axis=0).reshape(2, 3).mean(axis=1)
        variances = np.maximum(opposition, 0.0) / 2  # Of a pose, over the period squared.
        n_poses = np.cbrt(12 * variances / _WANTED_NOISE**2)
        return np.clip(
            np.round(n_poses - 1), 1, max(1, round(_LONGEST * self._dt / period))
        ).astype(int)


def _slopes(steps: Array) -> Array:
    path = np.vstack([np.zeros(7), steps.cumsum(axis=0)])
    times = path[:, 0] - path[:, 0].mean()
    return times @ path[:, 1:] / (times @ times)
