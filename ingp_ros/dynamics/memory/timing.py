"""Each command's delay and lag: those under which a simple regression best explains the samples.

The GP's linear memory makes up for small errors here. What it needs from this search is the
command as it acts, for effects that are not linear.
"""

from collections import deque
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import LONGEST_DELAY, LONGEST_LAG, Memory
from ingp_ros.sampling.pairing import Sample

_FEWEST, _MOST = 24, 400  # Samples in a search.
_GROWTH = 0.3  # Of the samples seen, before the next search.
_GRID = np.linspace(0.0, 1.0, 7)  # Shares of the longest delay or lag.
_EVIDENCE = 4.0  # Nats by which a timing must beat the one in use.
_OWN_EVIDENCE = 50.0  # The same, for one command to differ from the rest.
_RELUCTANCE = 0.1  # Nats per sample against a long timing, which can also pass for drift.
_LEAST_OWN = 0.02  # The share of a command's variance that must not follow from the state.
_MOST_APART = 6  # With more commands, all share one timing.
_SAMPLES_PER_TERM, _MOST_TERMS = 4, 40


def _standardised(columns: Array) -> Array:
    spread = columns.std(axis=0) + 1e-9 * (1 + np.abs(columns[0]))
    return (columns - columns.mean(axis=0)) / spread


def _ridge(x: Array) -> NDArray[np.floating]:
    """The matrix that gives a regression's weights, for a stack of designs too."""
    transposed = x.swapaxes(-1, -2)
    return np.linalg.solve(transposed @ x + 0.01 * np.eye(x.shape[-1]), transposed)


class _Regression:
    """Of the outputs on the state and its past, and on a polynomial of the acting commands."""

    def __init__(self, memory: Memory, x: Array, y: Array, depth: int) -> None:
        d, m = len(memory.sampled.features), len(memory.commands)
        columns = np.hstack([x[:, : d + memory.n_changes], y])
        sizes = np.abs(columns - np.median(columns, axis=0))
        usual = np.quantile(sizes, 0.95, axis=0)
        x, y = (part[((sizes <= 3 * usual) | (usual == 0)).all(axis=1)] for part in (x, y))
        sent, room = x[:, memory.in_features], len(x) // _SAMPLES_PER_TERM
        self._commands = _standardised(sent)
        differences = x[:, d + memory.n_changes :].reshape(len(x), -1, m)
        self._differences = differences / np.where(self._commands.std(0) > 0.5, sent.std(0), np.inf)
        state = _standardised(np.delete(x[:, :d], memory.in_features, axis=1))
        past = _standardised(x[:, d : d + depth * y.shape[1]])
        fixed = np.column_stack([np.ones(len(x)), state, past, state * np.abs(state)])
        self._fixed = fixed[:, : max(room, 1 + state.shape[1])]
        self._fit = _ridge(self._fixed)
        self._y = self._left_over(_standardised(y))[:, y.std(axis=0) > 0]
        # Each term is a product of three columns of: a one, the commands and the state.
        self._others = np.column_stack([np.ones(len(x)), state])
        own, one = range(m), m
        terms = [(j, one, one) for j in own] + [(j, j, one) for j in own] + [(j, j, j) for j in own]
        terms += [(i, j, one) for i, j in combinations(own, 2)]
        terms += [(i, j, j) for i, j in permutations(own, 2)]
        terms += [(j, one + 1 + i, one) for i in range(state.shape[1]) for j in own]
        self._terms = np.array(terms[: max(m, min(room, _MOST_TERMS))]).T

    def _left_over(self, columns: Array) -> Array:
        return columns - self._fixed @ (self._fit @ columns)

    def own_motion(self) -> NDArray[np.floating]:
        """By direction, the share of the commands' variance that does not follow from the state."""
        varied = self._left_over(self._commands[:, self._commands.std(axis=0) > 0.5])
        return np.linalg.eigvalsh(varied.T @ varied / len(varied))

    def costs(self, weights: Array) -> Array:
        """(candidates, differences, commands) -> each one's negative log likelihood."""
        acting = self._commands + (self._differences.transpose(2, 0, 1) @ weights.T).T
        others = np.broadcast_to(self._others, (len(weights), *self._others.shape))
        factors = np.concatenate([acting, others], axis=2)
        first, second, third = (factors[..., columns] for columns in self._terms)
        x = self._left_over(first * second * third)
        gram, fitted = x.swapaxes(1, 2) @ x + 0.01 * np.eye(x.shape[2]), x.swapaxes(1, 2) @ self._y
        squares = (self._y**2).sum(axis=0) - (fitted * np.linalg.solve(gram, fitted)).sum(axis=1)
        freedom = max(0, x.shape[1] - x.shape[2] - self._fixed.shape[1])
        return 0.5 * freedom * np.log(squares / x.shape[1] + 1e-5).sum(axis=1)


def search(memory: Memory, x: Array, y: Array) -> Memory:
    """From samples before mixing. The timing stays unless it is clearly worse."""
    # Without past changes, a hidden state passes for a lag. With them, any lag can be cancelled.
    fits, m = (
        [_Regression(memory, x, y, depth) for depth in (0, memory.depth)],
        len(memory.commands),
    )
    # Under feedback alone, a late command would pass for news of the state.
    is_excited = fits[1].own_motion() > _LEAST_OWN
    if not is_excited.any():
        return memory
    longest = np.array([memory.cells * memory.cell, 1.5 * LONGEST_LAG])
    everywhere = np.array([(a, b) for a in _GRID for b in _GRID**2]) * longest

    def best_of(trials: Array) -> tuple[Array, float]:
        """Of (candidates, commands, 2) delays and lags."""
        distinct, places = np.unique(trials.reshape(-1, 2), axis=0, return_inverse=True)
        weights = np.array([memory.weights(delay, lag) for delay, lag in distinct])
        weights = weights[places.reshape(trials.shape[:2])].swapaxes(1, 2)
        costs = 0.25 * fits[0].costs(weights) + 0.75 * fits[1].costs(weights)
        costs += _RELUCTANCE * len(x) * np.log1p(trials.sum(axis=2) / memory.dt).mean(axis=1)
        return trials[costs.argmin()], costs.min()

    def improved(timing: Array, which: slice) -> tuple[Array, float]:
        trials = np.tile(timing, (1 + len(everywhere), 1, 1))
        trials[1:, which] = everywhere[:, None]
        best, cost = best_of(trials)
        for share in (0.5, 0.25, 0.25, 0.1, 0.1):
            steps = share * (best[which].mean(axis=0) * [0, 1] + [longest[0] / 6, memory.dt / 2])
            trials = np.tile(best, (9, 1, 1))
            trials[:, which] += np.array(list(product((0, -1, 1), repeat=2)))[:, None] * steps
            best, cost = best_of(trials.clip(0.0, longest))
        return best, cost

    timing, cost = best_of(np.column_stack([memory.delays, memory.lags])[None])
    n_apart = m if 1 < m <= _MOST_APART and is_excited.all() else 0
    apart = [(slice(j, j + 1), _OWN_EVIDENCE) for j in range(n_apart)]
    for which, evidence in [(slice(m), _EVIDENCE), *apart]:
        found, found_cost = improved(timing, which)
        if found_cost < cost - evidence:
            timing, cost = found, found_cost
    return replace(memory, delays=tuple(timing[:, 0].tolist()), lags=tuple(timing[:, 1].tolist()))


class TimingSearch:
    """Keeps the newest samples, and searches whenever a good part of them is new."""

    def __init__(self) -> None:
        self._samples: deque[tuple[list[float], list[float]]] = deque(maxlen=_MOST)
        self._n_seen, self._due = 0, _FEWEST

    def add(self, memory: Memory, sample: Sample) -> Memory:
        if sample.known_past < max(LONGEST_DELAY, min(memory.reach, 2 * LONGEST_LAG)):
            return memory
        self._samples.append((sample.x, sample.y))
        self._n_seen += 1
        if self._n_seen < self._due or not memory.commands:
            return memory
        self._due += min(round(_GROWTH * self._n_seen), _MOST)
        return search(memory, *(np.array(part) for part in zip(*self._samples, strict=True)))
