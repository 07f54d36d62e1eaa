"""Pick a dt for a log that the default does not suit."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ingp_ros.cli.replay.pipeline import Skipped, states
from ingp_ros.cli.replay.scoring.sizes import glitches, moves
from ingp_ros.logs.log import STATE, Event
from ingp_ros.sampling.decoding import Reading
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing

_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 1.0, 2.0)
_FEWEST_SAMPLES, _MOST_SAMPLES = 40, 3000
_QUICK, _OUTRUN = 0.5, 0.8  # Of `renewal`.
_MOSTLY_NOISE = 0.8  # Of `unexplained`.


class _Trial(NamedTuple):
    dt: float
    unexplained: float  # The share of the change that a simple fit leaves.
    renewal: float  # Of the quickest output: 0 if it hardly moves in dt, 1 if it is all new.


def _fit_error(x: np.ndarray, y: np.ndarray) -> float:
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


def _try(events: Sequence[Event], settings: LearnerSettings, dt: float) -> _Trial | None:
    pairing, samples = Pairing(replace(settings, dt=dt)), []
    for state in states(pairing, events, Skipped()):
        if (window := pairing.window(state)) and pairing.claim(window):
            samples.append(window)
        if len(samples) == _MOST_SAMPLES:
            break
    if len(samples) < _FEWEST_SAMPLES or pairing.channels is None:
        return None
    x, y = np.array([s.x for s in samples]), np.array([s.y for s in samples])
    levels = np.array([[s.start.values[i] for i, _ in pairing.channels.targets] for s in samples])
    x, y, levels = (each[~glitches(y)] for each in (x, y, levels))
    is_moving = moves(y.std(axis=0)) & (levels.std(axis=0) > 0)
    if not is_moving.any():
        return None
    y, levels = y[:, is_moving], levels[:, is_moving]
    unexplained = np.exp(_fit_error(x, y) - np.log(y.std(axis=0)).mean())
    return _Trial(dt, float(unexplained), float((y.var(axis=0) / levels.var(axis=0)).max() / 2))


def _period(events: Sequence[Event]) -> float:
    times = [r.stamp or t for t, source, r in events if source == STATE and isinstance(r, Reading)]
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if (steps > 0).sum() > 1 else 0.0


def pick(events: Sequence[Event], settings: LearnerSettings) -> tuple[float, str]:
    """The step, and why it is not that of the settings."""
    usual, period = settings.dt, _period(events)
    if 1.1 * usual < period <= (settings.rules()["dt"].high or usual):
        return float(f"{period:.2g}"), "the states come no more often"
    default = _try(events, settings, usual)
    if default is None:
        return usual, ""

    def best(steps: list[float], limit: float) -> _Trial | None:
        trials = []
        for dt in (dt for dt in steps if 1.1 * dt > period):
            with contextlib.suppress(ValueError):  # An angle may turn too far in a longer step.
                trials.append(_try(events, settings, dt))
        fit = [t for t in trials if t and t.renewal < _OUTRUN and t.unexplained < limit]
        return min(fit, key=lambda trial: trial.unexplained, default=None)

    shorter, longer = [dt for dt in _STEPS if dt < usual], [dt for dt in _STEPS if dt > usual]
    if default.renewal > _QUICK and (trial := best(shorter, 1.05 * default.unexplained)):
        return trial.dt, f"this robot moves too quickly for {usual:g} s"
    if default.unexplained > _MOSTLY_NOISE and (trial := best(longer, 0.75 * default.unexplained)):
        return trial.dt, f"the change over {usual:g} s is mostly noise"
    return usual, ""
