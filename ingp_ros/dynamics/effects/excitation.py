"""How far each command has moved on its own, and the doubt that remains where it has not.

Under feedback a command follows from the state, and the data cannot tell its effect from the
state's. The GP's relevance priors would then settle on a confident zero. So each command is
regressed on the state and the other commands, and only what is left over counts as evidence.
"""

from typing import NamedTuple, Self

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.online.constants import INPUT_LIMIT
from ingp_ros.gp.online.model import HeldSamples
from ingp_ros.gp.online.predictor.evaluation import Mean

_WIDEST = 3.0  # The prior std of an unexcited effect, in output scales per command scale.
_USUAL = 4.0
_CHANCE = 3.5**2  # A weight must pass so many standard errors to count as feedback.
_MOST_REVEALED = 30.0  # A reaction explains away no more noise than this; the rest is an effect.
_RIDGE = 1e-6


class Excitation(NamedTuple):
    """At the GP's inputs x, e = directions · (1, x) is how far each command lies from what the
    state would suggest, over its usual distance. `variances` are those of the effects of e."""

    directions: Array  # (commands, 1 + inputs)
    variances: Array  # (outputs, commands)

    @classmethod
    def none(cls, memory: Memory) -> Self:
        (width, p), m = memory.shape, len(memory.commands)
        return cls(np.zeros((m, 1 + width)), np.zeros((p, m)))

    def variance(self, points: Array) -> Array:
        """Within the usual distance, the GP's own variance has been seen to suffice."""
        squares = (points @ self.directions[:, 1:].T + self.directions[:, 0]) ** 2
        return squares * (squares / (squares + _USUAL**2)) @ self.variances.T


def _precision(z: Array) -> Array:
    return np.asarray(np.linalg.inv(z.T @ z / len(z) + _RIDGE * np.eye(z.shape[1])), float)


def _reaction(
    memory: Memory, z: Array, weights: Array, y: Array, noise: Array, inverse: Array
) -> tuple[Array, Array]:
    """The variance of each command, less the others, that is a controller's reaction within the
    step, and that of each output's surprise to one who knows only the past.

    `z` has the commands' own past too, or the state that a held command has caused would seem
    to cause it.
    """
    past, commands = np.delete(z, memory.in_features, axis=1), memory.in_features
    own = z[:, commands] @ weights[:, commands].T
    precision = _precision(past)
    targets = np.hstack([own, y])
    fitted = precision @ (past.T @ targets) / len(z)
    unforeseen, m = (targets - past @ fitted).var(axis=0), own.shape[1]
    surprise = np.minimum(unforeseen[m:], _MOST_REVEALED * noise)
    sources, jitter = [index for index, _ in memory.sampled.features], np.zeros(z.shape[1])
    for output, (index, _) in enumerate(memory.sampled.targets):
        jitter[np.flatnonzero(np.equal(sources, index))] = surprise[output]
    jitter, feedback = jitter * inverse**2, fitted[:, :m].T ** 2
    feedback *= feedback > _CHANCE * np.outer(unforeseen[:m], precision.diagonal()) / len(z)
    # Feedback shows with and without the commands' past; each alone has false cases.
    without = weights**2 @ jitter[: weights.shape[1]]
    return np.minimum(feedback @ np.delete(jitter, commands), without), surprise


def measure(memory: Memory, held: HeldSamples, mean: Mean) -> Excitation:
    found, width, d = Excitation.none(memory), memory.shape[0], len(memory.sampled.features)
    n = len(held.X)
    used = d + memory.n_changes
    m = len(memory.commands)
    output_scale = mean.scale[width:]
    if not (output_scale.any() and m):
        return found
    # From the GP's inputs to the state, the commands as they were sent, and the past of both.
    sent = np.eye(width)[:-m]
    sent[:d, d:] -= memory.mixing
    sent[used : used + m] -= sent[memory.in_features]
    scale, centre = mean.scale[: width - m], sent @ mean.centre[:width]
    inverse = np.divide(1.0, scale, out=np.zeros(len(scale)), where=scale > 0)
    z = np.clip((held.X @ sent.T - centre) * inverse, -INPUT_LIMIT, INPUT_LIMIT)
    y = np.clip(
        held.Y - mean.centre[width:], -INPUT_LIMIT * output_scale, INPUT_LIMIT * output_scale
    )
    middle, rows = z.mean(axis=0), np.flatnonzero(scale[memory.in_features])
    z, y, columns = z - middle, y - y.mean(axis=0), np.array(memory.in_features)[rows]
    precision = _precision(z[:, :used])
    left_over = 1.0 / precision[columns, columns]  # Its variance, of the command's.
    weights = precision[columns] * left_over[:, None]

    noise = np.median(held.noise_std, axis=0) ** 2
    reaction, surprise = _reaction(memory, z, weights, y, noise, inverse)
    reactive = np.minimum(reaction / left_over, 1.0)
    unexplained = noise[:, None] + np.outer(np.maximum(surprise - noise, 0.0), reactive**2)
    errors = unexplained * (1 / n + reactive) / left_over
    prior = (_WIDEST * output_scale[:, None]) ** 2
    slopes = y.T @ (z[:, :used] @ weights.T) / (n * left_over)  # Their reactive share is false.
    variances = errors * prior / (errors + prior + 1e-300) + (reactive * slopes) ** 2
    found.variances[:, rows] = left_over * variances
    weights /= np.sqrt(left_over)[:, None]
    found.directions[rows, 1:] = weights * inverse[:used] @ sent[:used]
    found.directions[rows, 0] = -weights @ (middle + centre * inverse)[:used]
    return found
