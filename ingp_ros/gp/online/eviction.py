"""Evict the sample that says least about today's dynamics.

A sample's worth is how far today's variance at its inputs would rise without it, relative to its
noise. It does not depend on the sample's value, so eviction does not select for large errors.
"""

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.simd import dot
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp.online.covariance import Row, fill_row
from ingp_ros.gp.online.live import Live
from ingp_ros.gp.online.posterior import Posterior, remove
from ingp_ros.gp.online.samples import Samples, SampleSet


@helper
def _leverage(posterior: Posterior, slot: int) -> float:
    noise = posterior.ordinary[slot] + posterior.extra[slot]
    return 1.0 - noise * posterior.inverse.diagonal[slot]


@helper
def _relevance(live: Live, samples: Samples, row: Row, slot: int, newest: int, size: int) -> float:
    """The share of a sample's leverage that still bears on the present."""
    posterior = live.posterior
    fill_row(live.covariance, samples, slot, newest, size, row)
    symmetric.get_row(posterior.inverse, slot, size, posterior.column)
    influence = dot(posterior.column, row.total, size)
    return min(1.0, abs(influence) / max(_leverage(posterior, slot), 1e-12))


@jit
def _remove_least_worth(
    stack: Live,
    scales: Array,
    samples: Samples,
    row: Row,
    n_candidates: int,
    newest: int,
    turn: int,
    worth: Array,
) -> int:
    """Returns the position in the order of the sample that the outputs have lost."""
    size, candidates = len(worth), samples.order[:n_candidates]
    # Relevance changes slowly, so each turn measures it again for one sample only.
    stale = candidates[-1 - turn // 2 % n_candidates] if turn % 2 else candidates[-1]
    for o in range(len(scales)):
        if scales[o] > 0.0:
            live = layer(stack, o)
            live.relevance[stale] = _relevance(live, samples, row, stale, newest, size)
            if not turn % 2:  # Two samples have left the window since the last even turn.
                live.relevance[candidates[-2]] = live.relevance[stale]
            for slot in range(size):
                leverage = _leverage(live.posterior, slot)
                worth[slot] += (live.relevance[slot] * leverage) ** 2 / (1.001 - leverage)
    least = 0
    for position in range(n_candidates):
        least = position if worth[candidates[position]] < worth[candidates[least]] else least
    for o in range(len(scales)):
        if scales[o] > 0.0:
            remove(layer(stack.posterior, o), candidates[least], size)
            stack.relevance[o, candidates[least]] = 1.0
    return least


def evict(samples: SampleSet, stack: Live, row: Row, turn: int) -> None:
    n_candidates, worth = samples.count - len(samples.window), np.zeros(samples.size)
    scales, arrays, newest = samples.output_scales, samples.arrays, samples.newest
    samples.release(
        _remove_least_worth(stack, scales, arrays, row, n_candidates, newest, turn, worth)
    )
