"""How errors grow along a rollout, to first order.

Noise is new at each step, so it has a covariance P. The model's own error repeats, so what each
output's adds up to is carried as a column of C. Past commands are certain, and are left out.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, helper, inner, jit
from ingp_ros.compiled.simd import (
    LANES,
    aligned_zeros,
    dot,
    four_from,
    four_rows,
    load,
    maximum,
    padded,
    splat,
    store,
)
from ingp_ros.dynamics import motion
from ingp_ros.dynamics.memory.layout import Memory

HORIZON = 8  # Steps after which a rollout's band is checked.
_WIDEST = 1e12  # An unstable plan's errors stop here, so that they stay finite.


class Slopes(NamedTuple):
    """A step's derivatives that vary. The axes begin with steps and plans."""

    learned: Array  # (..., outputs, n): of the learned change, by the state.
    own: Array  # (..., rows, measured + outputs): of the first channels, beyond the fixed ones.


def n_uncertain(memory: Memory) -> int:
    return len(memory.sampled.state) + memory.n_changes


@lru_cache(maxsize=8)
def _fixed(memory: Memory) -> motion.Sparse:
    """The next state by the state and the change."""
    n, p = n_uncertain(memory), memory.shape[1]
    slopes = motion.fixed_slopes(memory)[:n]
    return motion.sparse(np.hstack([slopes[:, :n], slopes[:, -p:]]))


@inner
def _fill_changes(learned: Array, errors: Array, columns: int) -> None:
    """The last rows of `errors` are the change's, and follow from those of the state."""
    p, n = learned.shape
    for o in range(0, p, 4):
        _, second, third, fourth = four_from(o, p)
        for j in range(0, columns, LANES):
            a, b, c, d = four_rows(learned, errors, (o, j), n, splat(0.0))
            store(errors, (n + o, j), a)
            store(errors, (n + second, j), b)
            store(errors, (n + third, j), c)
            store(errors, (n + fourth, j), d)


@helper
def _add_row(out: Array, row: int, factor: float, errors: Array, source: int, columns: int) -> None:
    for j in range(0, columns, LANES):
        store(out, (row, j), load(out, (row, j)) + factor * load(errors, (source, j)))


@inner
def _step(
    fixed: motion.Sparse, own: Array, p: int, errors: Array, columns: int, out: Array
) -> None:
    """From errors of the state and the change to those of the next state."""
    n = len(errors) - p
    for i in range(n):
        for j in range(0, columns, LANES):
            store(out, (i, j), splat(0.0))
    for entry, value in enumerate(fixed.values):
        _add_row(out, fixed.places[entry, 0], value, errors, fixed.places[entry, 1], columns)
    n_measured = own.shape[1] - p
    for i in range(len(own)):
        for j in range(own.shape[1]):
            _add_row(
                out, i, own[i, j], errors, j if j < n_measured else n + j - n_measured, columns
            )


@helper
def _add_noise(fixed: motion.Sparse, own: Array, noise: Array, errors: Array) -> None:
    """Each change's covariance with the next state."""
    p = len(noise)
    n = len(errors) - p
    for entry, value in enumerate(fixed.values):
        i, source = fixed.places[entry, 0], np.int64(fixed.places[entry, 1])
        if source >= n:
            errors[source, i] += noise[source - n] ** 2 * value
    for i in range(len(own)):
        for o in range(p):
            errors[n + o, i] += noise[o] ** 2 * own[i, o - p]


@jit
def _propagate(
    fixed: motion.Sparse, slopes: Slopes, doubt: Array, noise: Array, work: Array, out: Array
) -> None:
    steps, count, p, n = slopes.learned.shape
    errors, moved, turned = work[0], work[1], work[2]  # Each is (P, C), or only P.
    carried, columns = -(-n // LANES) * LANES, work.shape[2]
    for b in range(count):
        for i in range(n):
            for j in range(0, columns, LANES):
                store(errors, (i, j), splat(0.0))
        for k in range(steps):
            learned, own = slopes.learned[k, b], slopes.own[k, b]
            _fill_changes(learned, errors, columns)
            for o in range(p):
                errors[n + o, carried + o] += doubt[k, b, o]
            _step(fixed, own, p, errors, columns, moved)
            for i in range(n):
                for j in range(n):
                    turned[j, i] = moved[i, j]
            _fill_changes(learned, turned, carried)
            _add_noise(fixed, own, noise[k, b], turned)
            _step(fixed, own, p, turned, carried, errors)
            largest = 0.0
            for i in range(n):
                for j in range(carried, columns, LANES):
                    least = maximum(load(moved, (i, j)), splat(-_WIDEST))
                    store(errors, (i, j), 0.0 - maximum(0.0 - least, splat(-_WIDEST)))
                repeated = errors[i, carried:]
                out[b, k + 1, i] = abs(errors[i, i]) + dot(repeated, repeated, len(repeated))
                largest = max(largest, errors[i, i])
            for i in range(n if largest > _WIDEST**2 else 0):
                for j in range(n):
                    errors[i, j] *= _WIDEST**2 / largest


def variances(memory: Memory, slopes: Slopes, doubt: Array, noise: Array) -> Array:
    """(plans, steps + 1, n), from the std of each change, (steps, plans, outputs)."""
    steps, count, p, n = slopes.learned.shape
    out, work = np.zeros((count, steps + 1, n)), aligned_zeros(3, n + p, padded(n) + padded(p))
    _propagate(_fixed(memory), slopes, doubt, noise, work, out)
    return out


def widening(steps: int, far: float) -> Array:
    """On the variances. It grows from one, at the first step, to `far`."""
    return far ** np.clip((np.arange(steps + 1)[:, None] - 1) / (HORIZON - 1), 0, 1)
