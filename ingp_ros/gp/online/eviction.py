"""Evict the sample that says least about today's dynamics.

A sample's worth is how far today's variance at its inputs would rise without it, relative to its
noise. It does not depend on the sample's value, so eviction does not select for large errors.
"""

from collections.abc import Sequence

import numpy as np

from ingp_ros.gp import symmetric
from ingp_ros.gp.jit import Array, helper, jit
from ingp_ros.gp.online import posterior as exact
from ingp_ros.gp.online.covariance import Covariance, Row, fill_row
from ingp_ros.gp.online.output import OutputGP
from ingp_ros.gp.online.posterior import Posterior
from ingp_ros.gp.online.samples import Samples, SampleSet
from ingp_ros.gp.simd import dot


@helper
def _leverage(posterior: Posterior, slot: int) -> float:
    noise = posterior.ordinary[slot] + posterior.extra[slot]
    return 1.0 - noise * posterior.inverse.diagonal[slot]


@jit
def _relevance(
    posterior: Posterior,
    covariance: Covariance,
    samples: Samples,
    row: Row,
    slot: int,
    newest: int,
    size: int,
) -> float:
    """The share of a sample's leverage that still bears on the present."""
    fill_row(covariance, samples, slot, newest, size, row)
    symmetric.get_row(posterior.inverse, slot, size, posterior.column)
    influence = dot(posterior.column, row.total, size)
    return min(1.0, abs(influence) / max(_leverage(posterior, slot), 1e-12))


@jit
def _add_worth(posterior: Posterior, relevance: Array, worth: Array) -> None:
    for slot in range(len(worth)):
        leverage = _leverage(posterior, slot)
        worth[slot] += (relevance[slot] * leverage) ** 2 / (1.001 - leverage)


def evict(samples: SampleSet, outputs: Sequence[OutputGP], turn: int) -> None:
    """Relevance changes slowly, so each turn measures it again for one sample only."""
    candidates = samples.held[: samples.count - len(samples.window)]
    stale = int(candidates[-1 - turn // 2 % len(candidates)]) if turn % 2 else int(candidates[-1])
    newest, size, worth = samples.newest, samples.size, np.zeros(samples.size)
    for gp in outputs:
        share = _relevance(gp.posterior, gp.covariance, samples.arrays, gp.row, stale, newest, size)
        gp.relevance[stale] = share
        if not turn % 2:  # The two samples that have left the window since the last even turn.
            gp.relevance[candidates[-2]] = share
        _add_worth(gp.posterior, gp.relevance, worth)
    position = int(worth[candidates].argmin())
    slot = int(candidates[position])
    for gp in outputs:
        exact.remove(gp.posterior, slot, size)
        gp.relevance[slot] = 1.0
    samples.release(position)
