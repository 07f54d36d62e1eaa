"""Keeps the blimp in place during the seconds before the learned model can.

It fits acceleration = gains · lagged efforts + offset + drag · velocity on four axes, by Bayesian
linear regression for each of a few lags. It then pushes against the position error, with each motor
as far as its effect is known.
"""

import math
from collections import deque

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control.efforts import Efforts
from ingp_ros.control.least_squares import bounded_minimum
from ingp_ros.sampling.geometry import wrap

AXES = [6, 7, 8, 11]  # vx, vy, vz and wz in a body's state.
_WINDOW = 0.24  # s. Velocities are averaged over this long, and a row is the change of two means.
_MEMORY = 15.0  # s
_KEPT = 0.3  # The weight of what it knew before a break.
_LAGS = np.array([0.05, 0.15, 0.3, 0.45, 0.6, 0.8])  # s, of which a share is pure delay.
_DELAY_SHARE = 0.3
_SETTLED = 4.0  # s. An older command has taken its whole effect.
_GAIN_STD = np.array([0.3, 0.15, 0.3, 0.4])  # Priors, in m/s² and rad/s² per unit of effort.
_OFFSET_STD = np.array([0.01, 0.01, 0.05, 0.01])
_DRAG, _DRAG_STD = 0.15, 0.15  # 1/s
_LEAST_NOISE = 0.006  # m/s²: gusts, and the gondola's swing.
_PULL = np.array([0.3, 0.3, 0.45, 0.5])  # 1/s, from an error to the velocity wanted.
_FASTEST = np.array([0.2, 0.2, 0.3, 0.15])
_DAMPING = np.array([0.8, 0.8, 1.1, 1.1])  # 1/s, from that velocity to an acceleration.
_WEIGHTS = np.array([1.0, 1.0, 3.0, 0.3])  # The floor and the ceiling are nearest.
_CREEP = 0.12  # m/s. It turns less where less speed than this is lacking.
_THRIFT = 1e-4


class Reflex:
    def __init__(self, efforts: Efforts) -> None:
        self._efforts, m = efforts, len(efforts)
        stds = np.column_stack([np.outer(_GAIN_STD, np.ones(m)), _OFFSET_STD, [_DRAG_STD] * 4])
        self._prior = np.eye(m + 2) / stds[:, None] ** 2
        self.mean, self.covariance = np.zeros((4, m + 2)), np.linalg.inv(self._prior)
        self._moments = np.zeros((len(_LAGS), 4, m + 3, m + 3))  # Of the features and the target.
        self._n_rows, self._scatter = 0.0, np.zeros(4)
        self._sent: deque[tuple[float, Array]] = deque()
        self._window: list[Array] = []
        self._last_window: tuple[Array, Array] | None = None

    @property
    def gains(self) -> tuple[Array, Array]:
        """The mean and the standard deviation, (4, m)."""
        variances = np.einsum("aii->ai", self.covariance)
        return self.mean[:, :-2], np.sqrt(variances[:, :-2])

    def interrupt(self) -> None:
        """It has not been in charge for a while, in which the blimp may have changed."""
        self._moments, self._n_rows = _KEPT * self._moments, _KEPT * self._n_rows
        self._sent.clear()
        self._window, self._last_window = [], None

    def note(self, time: float, efforts: Array) -> None:
        """These were sent."""
        if not self._sent:
            self._sent.append((time - _SETTLED, np.zeros_like(efforts)))
        self._sent.append((time, efforts))
        while self._sent[1][0] < time - _SETTLED:
            self._sent.popleft()

    def hear(self, time: float, state: Array) -> None:
        if self._window and time - self._window[0][0] >= _WINDOW:
            self._close_window()
        if self._sent:
            self._window.append(np.array([time, *state[AXES]]))

    def _close_window(self) -> None:
        window, self._window = np.array(self._window), []
        times, velocities = window[:, 0], window[:, 1:]
        middle = np.median(velocities, axis=0)
        spread = 1.5 * np.median(np.abs(velocities - middle), axis=0)
        is_sound = (np.abs(velocities - middle) <= 6 * spread + 0.02).all(axis=1)  # No glitch.
        if not is_sound.any():
            return
        last, self._last_window = self._last_window, (times[is_sound], velocities[is_sound])
        if last is not None:
            self._add_row(last, self._last_window)

    def _impulses(self, times: Array) -> Array:
        """(lags, m): the integral of the lagged efforts, as a mean over these times."""
        sent_at, efforts = map(np.array, zip(*self._sent, strict=True))
        lags = _LAGS[:, None, None]
        ages = np.maximum(times[:, None] - sent_at - _DELAY_SHARE * lags, 0.0)
        constants = (1 - _DELAY_SHARE) * lags
        ramps = (ages + constants * np.expm1(-ages / constants)).mean(axis=1)
        return ramps @ np.diff(efforts, axis=0, prepend=0.0)

    def _add_row(self, before: tuple[Array, Array], after: tuple[Array, Array]) -> None:
        span = after[0].mean() - before[0].mean()
        first, second = before[1].mean(axis=0), after[1].mean(axis=0)
        row = np.ones(self._moments.shape[:3])
        row[..., :-3] = (self._impulses(after[0]) - self._impulses(before[0]))[:, None] / span
        row[..., -2] = (first + second) / 2
        row[..., -1] = (second - first) / span + _DRAG * (first + second) / 2
        kept = math.exp(-span / _MEMORY)
        self._moments = kept * self._moments + row[..., None] * row[..., None, :]
        self._n_rows = kept * self._n_rows + 1
        steps = np.diff(np.vstack([before[1], after[1]]), axis=0)
        self._scatter = steps.var(axis=0) / len(steps) / span**2
        self._fit()

    def _fit(self) -> None:
        gram, cross = self._moments[..., :-1, :-1], self._moments[..., :-1, -1]
        squares, guess = self._moments[..., -1, -1], _LEAST_NOISE**2 + self._scatter
        noise = np.broadcast_to(guess, squares.shape)
        for _ in range(3):  # The noise and the fit depend on each other.
            precision = gram / noise[..., None, None] + self._prior
            covariance = np.linalg.inv(precision)
            mean = np.einsum("laij,laj->lai", covariance, cross) / noise[..., None]
            misfit = squares - (mean * cross).sum(axis=-1)
            evidence = misfit / noise + self._n_rows * np.log(noise)
            used = np.einsum("laij,laij->la", covariance, gram) / noise
            residual = misfit - noise * np.einsum("lai,aij,laj->la", mean, self._prior, mean)
            noise = (residual + 2 * guess) / (np.maximum(self._n_rows - used, 0.0) + 2)
        best = (evidence + np.linalg.slogdet(precision)[1]).sum(axis=1).argmin()
        self.mean, self.covariance = mean[best], covariance[best]

    def steer(self, position: Array, yaw: float, target: Array) -> Array:
        """Efforts towards `target`, which is a position and a velocity, (2, 3)."""
        m, (cosine, sine) = len(self._efforts), (math.cos(yaw), math.sin(yaw))
        to_body = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        velocity = self._last_window[1].mean(axis=0) if self._last_window else np.zeros(4)
        wanted = np.append(to_body @ (target[1] + _PULL[:3] * (target[0] - position)), 0.0)
        # Most blimps cannot move sideways, so it turns its nose or its tail to the target.
        lacking = wanted[:2] - velocity[:2]
        bearing = wrap(2 * math.atan2(lacking[1], lacking[0])) / 2
        wanted[3] = _PULL[3] * bearing * min(1.0, math.hypot(*lacking) / _CREEP)
        acceleration = _DAMPING * (np.clip(wanted, -_FASTEST, _FASTEST) - velocity)

        # The expected square of the miss: what is uncertain about a motor counts against it.
        others = np.column_stack([np.ones(4), velocity])
        moments = self.covariance + self.mean[:, :, None] * self.mean[:, None]
        curvature = np.einsum("a,aij->ij", _WEIGHTS, moments[:, :m, :m]) + _THRIFT * np.eye(m)
        pulls = np.einsum("aij,aj->ai", moments[:, :m, m:], others)
        pulls -= self.mean[:, :m] * (acceleration + _DRAG * velocity)[:, None]
        return bounded_minimum(curvature, _WEIGHTS @ pulls, self._efforts.low, self._efforts.high)
