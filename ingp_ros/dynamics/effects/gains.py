"""What a step in each command does, and how sure that is."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.bounds import UNKNOWN_STD
from ingp_ros.gp.online.predictor.contrast import contrast_variance
from ingp_ros.sampling.geometry import wrap

if TYPE_CHECKING:
    from ingp_ros.dynamics.model import DynamicsModel

_MOST_STEPS = 10_000
_LONG = 200  # Samples.
_CLEAR = 3.0  # Standard deviations by which an effect must differ from none to be shown.
_NEGLIGIBLE = 0.15  # An effect that is surely under this share of the usual motion is shown too,
_LEAST_VARIATION = 0.01  # unless the command has varied by under this share of its size.


class Gains(NamedTuple):
    mean: Array  # (outputs, commands): how far each output has moved, per unit of the step.
    std: Array
    unknown: tuple[str, ...]  # The commands whose effect the data do not show.


def step_gains(model: "DynamicsModel", state: Array, command: Array, seconds: float) -> Gains:
    """From two rollouts for each command, half of its usual variation above and below."""
    if not 0 < seconds <= _MOST_STEPS * model.dt:
        raise ValueError(f"seconds must be above 0 and at most {_MOST_STEPS * model.dt:g}")
    channels, memory, scaling = model.channels, model.memory, model.predictor.mean
    steps, m, width = math.ceil(seconds / model.dt - 1e-9), len(command), memory.shape[0]
    size, level = np.zeros((2, m))
    for feature, (index, _) in enumerate(memory.sampled.features):
        if (signal := index - len(channels.measured)) >= 0:
            size[signal] = max(size[signal], scaling.scale[feature])
            level[signal] = abs(scaling.centre[feature]) * (signal in memory.in_signals)
    step = np.where(size > 0, size, 1.0)
    plans = command + np.array([0.5, -0.5])[:, None, None] * np.diag(step)
    plans = np.repeat(plans[:, :, None], steps, axis=2)
    states = model.rollout(state, plans)
    outputs, is_angle = map(list, zip(*channels.targets, strict=True))
    changes = np.diff(states[0] - states[1], axis=1)[..., outputs]
    moved = np.where(is_angle, wrap(changes), changes).cumsum(axis=1)

    above, below = (
        model.points(*side).reshape(m * steps, width)
        for side in zip(states[..., :-1, :], plans, strict=True)
    )
    variance = contrast_variance(model.predictor, above, below).reshape(m, steps, -1)
    errors = model.carried_variance(states[0], plans[0], np.sqrt(variance))[:, 1:, outputs]
    # The doubt about an unexcited effect adds up step by step, whatever the model says of it.
    apart = (above - below)[::steps] @ model.excitation.directions[:, 1:].T
    unexcited = apart**2 @ model.excitation.variances.T
    errors = np.sqrt(errors + unexcited[:, None] * np.arange(1, steps + 1)[:, None] ** 2)
    is_input, scales = np.isin(channels.signals, channels.inputs), scaling.scale[width:]
    errors[size == 0], errors[~is_input] = UNKNOWN_STD, 0.0

    # An effect may show after the first steps, and be lost in an unstable robot's later ones.
    usual = np.outer(np.arange(1, steps + 1), scales)[:, scales > 0]
    is_small = (errors[..., scales > 0] < _NEGLIGIBLE * usual).all(axis=(1, 2)) & scales.any()
    # Nor is a command in doubt that has long been excited, though perhaps not in this state.
    is_small |= (unexcited <= (_NEGLIGIBLE * scales) ** 2).all(axis=1) & (model.n_samples >= _LONG)
    is_shown = is_small & (size > _LEAST_VARIATION * level)
    is_shown |= (np.abs(moved) > _CLEAR * errors).any(axis=(1, 2))
    shares = 1.0 - np.abs(np.arange(1, steps + 1) - seconds / model.dt)  # Between two steps.
    mean, std = ((shares.clip(0) @ each).T / step for each in (moved, errors))
    return Gains(mean, std, tuple(np.compress(is_input > is_shown, channels.signals).tolist()))
