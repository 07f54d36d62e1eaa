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
# What acts soon after a break was sent before it. Such samples speak against every longer lag, so
# a search leaves out those within this many times the lag in use, but no more than this share.
_EARLY, _MOST_EARLY = 10.0, 0.3
_GROWTH = 0.3  # Of the samples seen, before the next search.
_GRID = np.linspace(0.0, 1.0, 7)  # Shares of the longest delay or lag.
_REFINEMENTS = (0.5, 0.25, 0.25, 0.1, 0.1)  # Shares of the grid's spacing.
_WORK = 1200  # Stages times samples, for each new sample.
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


class _Search:
    """From samples before mixing, in stages of a few candidates, so that no sample waits long.

    It tries one timing for all commands, and then one for each. A timing stays unless it is clearly
    worse.
    """

    def __init__(self, memory: Memory, x: Array, y: Array) -> None:
        self._memory, self._n_samples = memory, len(x)
        # Without past changes, a hidden state passes for a lag. With them, a lag can be cancelled.
        self._fits = [_Regression(memory, x, y, depth) for depth in (0, memory.depth)]
        self._longest = np.array([memory.cells * memory.cell, 1.5 * LONGEST_LAG])
        # Under feedback alone, a late command would pass for news of the state.
        is_excited, m = self._fits[1].own_motion() > _LEAST_OWN, len(memory.commands)
        self._groups = [(slice(m), _EVIDENCE)] if is_excited.any() else []
        if self._groups and 1 < m <= _MOST_APART and is_excited.all():
            self._groups += [(slice(j, j + 1), _OWN_EVIDENCE) for j in range(m)]
        self.timing = self._best = np.column_stack([memory.delays, memory.lags])
        self._cost = self._costs(self.timing[None])[0] if self._groups else 0.0
        self._stage, self.has_improved = 0, False

    def advance(self) -> bool:
        """Returns whether it has ended."""
        for _ in range(_WORK // self._n_samples):
            if self._groups:
                self._try_next()
        return not self._groups

    def _try_next(self) -> None:
        which, evidence = self._groups[0]
        trials = self._candidates(which)
        costs = self._costs(trials)
        self._best, self._stage = trials[costs.argmin()], self._stage + 1
        if self._stage == len(_GRID) + len(_REFINEMENTS):
            if costs.min() < self._cost - evidence:
                self.timing, self._cost, self.has_improved = self._best, costs.min(), True
            self._best, self._stage, self._groups = self.timing, 0, self._groups[1:]

    def _candidates(self, which: slice) -> Array:
        """The best so far, and one row of the grid or else its own neighbours."""
        if self._stage < len(_GRID):
            trials = np.tile(self._best, (1 + len(_GRID), 1, 1))
            trials[1:, which] = [[self._longest * (_GRID[self._stage], lag)] for lag in _GRID**2]
            return trials
        reach = self._best[which].mean(axis=0) * [0, 1] + [
            self._longest[0] / 6,
            self._memory.dt / 2,
        ]
        steps = _REFINEMENTS[self._stage - len(_GRID)] * reach
        trials = np.tile(self._best, (9, 1, 1))
        trials[:, which] += np.array(list(product((0, -1, 1), repeat=2)))[:, None] * steps
        return trials.clip(0.0, self._longest)

    def _costs(self, trials: Array) -> Array:
        """Of (candidates, commands, 2) delays and lags."""
        distinct, places = np.unique(trials.reshape(-1, 2), axis=0, return_inverse=True)
        weights = np.array([self._memory.weights(delay, lag) for delay, lag in distinct])
        weights = weights[places.reshape(trials.shape[:2])].swapaxes(1, 2)
        costs = 0.25 * self._fits[0].costs(weights) + 0.75 * self._fits[1].costs(weights)
        lengths = np.log1p(trials.sum(axis=2) / self._memory.dt).mean(axis=1)
        return costs + _RELUCTANCE * self._n_samples * lengths


class TimingSearch:
    """Keeps the newest samples, and searches whenever a good part of them is new."""

    def __init__(self) -> None:
        self._samples: deque[tuple[list[float], list[float], float]] = deque(maxlen=_MOST)
        self._n_seen, self._due = 0, _FEWEST
        self._search: _Search | None = None

    def add(self, memory: Memory, sample: Sample) -> Memory:
        if sample.known_past < max(LONGEST_DELAY, min(memory.reach, 2 * LONGEST_LAG)):
            return memory
        self._samples.append((sample.x, sample.y, sample.known_past))
        self._n_seen += 1
        if self._search is None and self._n_seen >= self._due and memory.commands:
            self._due += min(round(_GROWTH * self._n_seen), _MOST)
            x, y, known = map(np.array, zip(*self._samples, strict=True))
            early = min(_EARLY * max(memory.lags), 4 * LONGEST_LAG)
            is_kept = known >= np.quantile(known.clip(max=early), _MOST_EARLY)
            self._search = _Search(memory, x[is_kept], y[is_kept])
        if self._search is None or not self._search.advance():
            return memory
        ended, self._search = self._search, None
        delays, lags = map(tuple, ended.timing.T.tolist())
        return replace(memory, delays=delays, lags=lags) if ended.has_improved else memory
