"""Evict the sample that says least about today's dynamics.

A sample's worth is how far today's variance at its inputs would rise without it, relative to its
noise. It does not depend on the sample's value, so eviction does not select for large errors.
"""

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.simd import dot
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp.online.data.samples import Design, TrainingSet
from ingp_ros.gp.online.exact.arrays import OutputArrays
from ingp_ros.gp.online.exact.covariance import Row, fill_row
from ingp_ros.gp.online.exact.posterior import Posterior, remove


@helper
def _leverage(posterior: Posterior, slot: int) -> float:
    noise = posterior.ordinary[slot] + posterior.extra[slot]
    return 1.0 - noise * posterior.inverse.diagonal[slot]


@helper
def _relevance(
    gp: OutputArrays, design: Design, row: Row, slot: int, newest: int, size: int
) -> float:
    """The share of a sample's leverage that still bears on the present."""
    posterior = gp.posterior
    fill_row(gp.covariance, design, slot, newest, size, row)
    symmetric.get_row(posterior.inverse, slot, size, posterior.column)
    influence = dot(posterior.column, row.total, size)
    return min(1.0, abs(influence) / max(_leverage(posterior, slot), 1e-12))


@jit
def _remove_least_worth(
    stack: OutputArrays,
    scales: Array,
    design: Design,
    row: Row,
    n_candidates: int,
    newest: int,
    turn: int,
    worth: Array,
) -> int:
    """Returns the position in the order of the sample that the outputs have lost."""
    size, candidates = len(worth), design.order[:n_candidates]
    # Relevance changes slowly, so each turn measures it again for one sample only.
    stale = candidates[-1 - turn // 2 % n_candidates] if turn % 2 else candidates[-1]
    for o in range(len(scales)):
        if scales[o] > 0.0:
            gp = layer(stack, o)
            gp.relevance[stale] = _relevance(gp, design, row, stale, newest, size)
            if not turn % 2:  # Two samples have left the window since the last even turn.
                gp.relevance[candidates[-2]] = gp.relevance[stale]
            for slot in range(size):
                leverage = _leverage(gp.posterior, slot)
                worth[slot] += (gp.relevance[slot] * leverage) ** 2 / (1.001 - leverage)
    least = 0
    for position in range(n_candidates):
        least = position if worth[candidates[position]] < worth[candidates[least]] else least
    for o in range(len(scales)):
        if scales[o] > 0.0:
            remove(layer(stack.posterior, o), candidates[least], size)
            stack.relevance[o, candidates[least]] = 1.0
    return least


def evict(samples: TrainingSet, stack: OutputArrays, row: Row, turn: int) -> None:
    n_candidates, worth = samples.count - len(samples.window), np.zeros(samples.size)
    scales, arrays, newest = samples.output_scales, samples.design, samples.newest
    samples.release(
        _remove_least_worth(stack, scales, arrays, row, n_candidates, newest, turn, worth)
    )
