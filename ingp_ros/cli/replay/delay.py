"""Estimate the actuator delay: the shift of the commands that best explains the motion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ingp_ros.cli.replay.pipeline import Skipped, states
from ingp_ros.cli.replay.scores import glitches, moves
from ingp_ros.logs.log import Event
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing

_LONGEST, _CANDIDATES = 0.5, 26  # s
_WINDOWS = 1500  # From the start of the log.
# A fall in the error is no chance if it is this share of it, or this many nats over a long log.
_CLEAR_GAIN, _CLEAR_EVIDENCE = 0.02, 30.0


def fit_error(x: np.ndarray, y: np.ndarray) -> float:
    """The mean log RMS residual of a quadratic fit, or with few samples of a linear one."""
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12 * (1 + np.abs(x).max(axis=0)))
    first, second = np.triu_indices(x.shape[1])
    if len(x) > 8 * len(first):
        products = x[:, first] * x[:, second]
        x = np.hstack([x, products - products.mean(axis=0)])
    y = y - y.mean(axis=0)
    weights = np.linalg.solve(x.T @ x + 1e-3 * np.eye(x.shape[1]), x.T @ y)
    freedom = max(1, len(x) - 1 - int(x.any(axis=0).sum())) / len(x)
    residual = (y - x @ weights).std(axis=0) / np.sqrt(freedom)
    return float(np.log(residual + 1e-6 * y.std(axis=0)).mean())


def estimate(events: Sequence[Event], settings: LearnerSettings) -> float:
    """In seconds; zero unless a delay is clearly better than none."""
    delays = np.linspace(0.0, _LONGEST, _CANDIDATES).round(3).tolist()
    shifted = [replace(settings, command_delay=delay) for delay in delays]
    pairing, inputs, outputs, due = Pairing(settings), [], [], -np.inf
    for state in states(pairing, events, Skipped()):
        if abs(state.time - due) < 0.45 * settings.dt:
            continue
        windows = []
        for pairing.settings in shifted:
            windows.append(pairing.window(state))
        if all(windows) and windows[0]:
            inputs.append([window.x for window in windows if window])
            outputs.append(windows[0].y)
            due = state.time
        if len(outputs) == _WINDOWS:
            break
    if len(outputs) < 100:
        return 0.0
    x, y = np.array(inputs), np.array(outputs)
    x, y = x[~glitches(y)], y[~glitches(y)]
    y = y[:, moves(y.std(axis=0))]
    if not y.size:
        return 0.0
    errors = np.array([fit_error(x[:, index], y) for index in range(len(delays))])
    is_clear = errors[0] - errors.min() > min(_CLEAR_GAIN, _CLEAR_EVIDENCE / y.size)
    return float(delays[errors.argmin()]) if is_clear else 0.0
