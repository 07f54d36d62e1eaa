"""How far each command has moved on its own, and the doubt that remains where it has not.

Under feedback a command follows from the state, and the data cannot tell its effect from the
state's. The GP's relevance priors would then settle on a confident zero. So each command is
regressed on the state and the other commands, and only what is left over counts as evidence.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.model import HeldSamples
from ingp_ros.gp.online.predictor.evaluation import Mean

_WIDEST = 3.0  # The prior std of an unexcited effect, in output scales per command scale.
_USUAL = 4.0
_CHANCE = 4.0  # A weight must pass two standard errors to count as feedback.
_RIDGE = 1e-6


class Excitation(NamedTuple):
    """At the GP's inputs x, e = directions · (1, x) is how far each command lies from what the
    state would suggest, over its usual distance. `variances` are those of the effects of e."""

    directions: Array  # (commands, 1 + inputs)
    variances: Array  # (outputs, commands)

    @classmethod
    def none(cls, memory: Memory) -> "Excitation":
        (width, p), m = memory.shape, len(memory.commands)
        return cls(np.zeros((m, 1 + width)), np.zeros((p, m)))

    def variance(self, points: Array) -> Array:
        """Within the usual distance, the GP's own variance has been seen to suffice."""
        squares = (points @ self.directions[:, 1:].T + self.directions[:, 0]) ** 2
        return squares * (squares / (squares + _USUAL**2)) @ self.variances.T


def measure(memory: Memory, held: HeldSamples, mean: Mean) -> Excitation:
    found, width, d = Excitation.none(memory), memory.shape[0], len(memory.sampled.features)
    n, used = len(held.X), d + memory.n_changes
    if not mean.scale[width:].any():
        return found
    centre, scale, output_scale = mean.centre[:used], mean.scale[:used], mean.scale[width:]
    inverse = np.divide(1.0, scale, out=np.zeros(used), where=scale > 0)
    sent = np.eye(width)  # From the GP's inputs to those with the commands as they were sent.
    sent[:d, d:] -= memory.mixing
    z = np.clip((held.X @ sent[:used].T - centre) * inverse, -INPUT_LIMIT, INPUT_LIMIT)
    middle = z.mean(axis=0)
    precision = np.linalg.inv((z - middle).T @ (z - middle) / n + _RIDGE * np.eye(used))
    columns = [column for column in memory.in_features if scale[column] > 0]
    left_over = 1.0 / precision[columns, columns]  # Its variance, of the command's.
    weights = precision[columns] * left_over[:, None]

    # A controller also reacts to the noise within a step. That looks like excitation, and biases.
    noise = np.median(held.noise_std, axis=0) ** 2
    state = np.column_stack([np.ones(n), np.delete(z, memory.in_features, axis=1)])
    limit = INPUT_LIMIT * output_scale
    y = np.clip(held.Y - mean.centre[width:], -limit, limit)
    fitted = state @ np.linalg.solve(
        state.T @ state + _RIDGE * n * np.eye(state.shape[1]), state.T @ y
    )
    surprise = np.maximum((y - fitted).var(axis=0), noise)  # To one who knows only the state.
    sources, jitter = [index for index, _ in memory.sampled.features], np.zeros(used)
    for output, (index, _) in enumerate(memory.sampled.targets):
        jitter[:d][np.equal(sources, index)] = surprise[output]
    by_chance = _CHANCE * np.outer(left_over, precision.diagonal()) / n
    reactive = (np.maximum(weights**2 - by_chance, 0) @ (jitter * inverse**2) / left_over).clip(
        0, 1
    )
    unexplained = noise[:, None] + np.outer(surprise - noise, reactive)
    errors = unexplained * (1 / n + reactive) / left_over
    prior = (_WIDEST * output_scale[:, None]) ** 2
    rows = np.flatnonzero(scale[memory.in_features])
    slopes = y.T @ ((z - middle) @ weights.T) / (n * left_over)  # Their reactive share is false.
    variances = errors * prior / (errors + prior + 1e-300) + (reactive * slopes) ** 2
    found.variances[:, rows] = left_over * variances
    weights /= np.sqrt(left_over)[:, None]
    found.directions[rows, 1:] = weights * inverse @ sent[:used]
    found.directions[rows, 0] = -weights @ (middle + centre * inverse)
    return found
