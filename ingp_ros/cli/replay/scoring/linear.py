"""The yardstick: linear models with memory, each sample predicted before it is learned."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, Indices, inner, jit
from ingp_ros.dynamics import motion
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.sampling.channels import Channels

_FORGETTING = (1.0, 0.998, 0.99, 0.97)
_RIDGES = (0.03, 1.0, 10.0)  # The prior precision of a weight on a standardised input.
_N_LENGTHS = 3  # Of the memory: none, the last step, and all that the learner has.
N_MODELS = len(_FORGETTING) * len(_RIDGES) * _N_LENGTHS
_INPUT_LIMIT = 100.0  # Standard deviations.


class _Bank(NamedTuple):
    order: Indices  # Of a sample's inputs, the oldest last.
    centre: Array
    scale: Array
    sizes: Indices  # By model: how many it uses of a one and the ordered inputs.
    forgetting: Array
    ridges: Array
    inverses: Array  # (models, inputs + 1, inputs + 1)
    weights: Array  # (models, outputs, inputs + 1)
    largest: Array  # The largest change learned. No rollout takes a larger one, so none diverges.
    features: Array  # The last two are scratch.
    gain: Array


@inner
def _predict(bank: _Bank, model: int, x: Array, out: Array) -> None:
    """It leaves the standardised inputs in `features`, whose first is always one."""
    for i in range(bank.sizes[model] - 1):
        value = (x[bank.order[i]] - bank.centre[i]) / bank.scale[i]
        bank.features[i + 1] = min(max(value, -_INPUT_LIMIT), _INPUT_LIMIT)
    for o in range(len(out)):
        out[o] = 0.0
        for i in range(bank.sizes[model]):
            out[o] += bank.weights[model, o, i] * bank.features[i]


@inner
def _absorb(bank: _Bank, model: int, spread: float, forgetting: float, errors: Array) -> None:
    """One step of recursive least squares, with `gain` the inverse times the inputs."""
    n, gain, inverse = bank.sizes[model], bank.gain, bank.inverses[model]
    for o in range(len(errors)):
        for i in range(n):
            bank.weights[model, o, i] += gain[i] * (errors[o] / spread)
    shrink, grow = 1.0 / spread, 1.0 / forgetting
    for i in range(n):
        for j in range(n):
            inverse[i, j] = (inverse[i, j] - gain[i] * gain[j] * shrink) * grow


@jit
def _learn(bank: _Bank, x: Array, y: Array, turns: Indices, errors: Array, out: Array) -> None:
    """`turns` numbers the samples to learn, and is negative for the others."""
    for model in range(len(out)):
        n, forgetting, inverse = bank.sizes[model], bank.forgetting[model], bank.inverses[model]
        for m in range(len(x)):
            _predict(bank, model, x[m], out[model, m])
            if turns[m] < 0:
                continue
            spread = forgetting
            for i in range(n):
                total = 0.0
                for j in range(n):
                    total += inverse[i, j] * bank.features[j]
                bank.gain[i], spread = total, spread + total * bank.features[i]
            for o in range(len(errors)):
                errors[o] = y[m, o] - out[model, m, o]
            _absorb(bank, model, spread, forgetting, errors)
            if forgetting < 1.0:
                # Each weight in turn gets back the prior that it has lost. Otherwise the inverse
                # would grow without bound along a direction that the data do not excite.
                i, lost = turns[m] % n, bank.ridges[model] * (1.0 - forgetting**n)
                for j in range(n):
                    bank.gain[j] = inverse[i, j]
                for o in range(len(errors)):
                    errors[o] = -bank.weights[model, o, i]
                _absorb(bank, model, 1.0 / lost + inverse[i, i], 1.0, errors)


@jit
def _roll(
    bank: _Bank,
    layout: motion.Layout,
    plan: Array,
    slopes: Array,
    states: Array,
    work: tuple[Array, Array],
) -> None:
    """Fill in (models, steps + 1, n) whole states from their first step."""
    point, change = work
    for model in range(len(states)):
        own = states[model]
        for k in range(len(plan)):
            motion.fill_points(layout, own[k : k + 1], plan[k : k + 1], slopes[k : k + 1], point)
            _predict(bank, model, point[0], change)
            for o, largest in enumerate(bank.largest):
                change[o] = min(max(change[o], -largest), largest)
            motion.advance(layout, own[k], plan[k], slopes[k], change, own[k + 1])


class LinearModels:
    """Ridge regressions, one for each length of memory, forgetting factor and ridge.

    They see scaled inputs and no glitches, which favours them.
    """

    def __init__(self, memory: Memory, first_inputs: Array) -> None:
        (width, p), m = memory.shape, len(memory.commands)
        present, changes, commands, slopes = np.split(
            np.arange(width),
            np.cumsum([len(memory.sampled.features), memory.n_changes, m * len(memory.taps)]),
        )
        cells = m * memory.cells_per_step
        recent = np.concatenate([present, slopes, changes[:p], commands[:cells]])
        order = np.concatenate([recent, changes[p:], commands[cells:]])
        lengths = len(present), len(recent), width
        sizes, forgetting, ridges = map(
            np.array, zip(*product(lengths, _FORGETTING, _RIDGES), strict=True)
        )
        centre, std = first_inputs.mean(axis=0)[order], first_inputs.std(axis=0)[order]
        self._bank = _Bank(
            order=order,
            centre=centre,
            scale=np.where(std > 1e-12 + 1e-9 * np.abs(centre), std, 1.0),
            sizes=sizes + 1,
            forgetting=forgetting,
            ridges=ridges,
            inverses=np.eye(width + 1) / ridges[:, None, None],
            weights=np.zeros((N_MODELS, p, width + 1)),
            largest=np.zeros(p),
            features=np.ones(width + 1),
            gain=np.zeros(width + 1),
        )
        self._n_learned = 0

    def predict_and_learn(self, x: Array, y: Array, usable: NDArray[np.bool_]) -> Array:
        """(models, samples, outputs)"""
        bank, out = self._bank, np.empty((N_MODELS, *y.shape))
        turns = np.where(usable, self._n_learned + usable.cumsum(), -1)
        _learn(bank, x, y, turns, np.empty(y.shape[1]), out)
        self._n_learned += int(usable.sum())
        np.maximum(bank.largest, np.abs(y[usable]).max(axis=0, initial=0.0), out=bank.largest)
        return out

    def follow(self, memory: Memory, state: Array, plan: Array, slopes: Array) -> Array:
        """(models, steps + 1, n): as `DynamicsModel.follow`, by the models as they are now."""
        none = (0.0,) * len(memory.commands)  # The learner's timing is not theirs to use.
        layout, (width, p) = motion.layout(replace(memory, delays=none, lags=none)), memory.shape
        states = np.tile(state, (N_MODELS, len(plan) + 1, 1))
        _roll(self._bank, layout, plan, slopes, states, (np.empty((1, width)), np.empty(p)))
        return states


def warm_up() -> None:
    """Compile now, or load from the cache."""
    memory = Memory.for_channels(Channels(("s",), ("u",), ("s", "u"), ("s",), ()), 1.0)
    x, step = np.zeros((2, memory.shape[0])), np.zeros((1, 1))
    models = LinearModels(memory, x)
    models.predict_and_learn(x, np.zeros((2, 1)), np.ones(2, bool))
    models.follow(memory, np.zeros(len(memory.channels.state)), step, step)
