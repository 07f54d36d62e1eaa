"""Centres and scales that follow a robot from rest into motion, but ignore glitches."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, helper
from ingp_ros.gp.online.constants import INPUT_LIMIT, RUN, SUDDEN

_MOST_NOVEL = 100.0
_ROUNDING = 2.0**-23  # Of a float32.


class Scaling(NamedTuple):
    centre: Array  # Of the inputs, the memory and the outputs.
    scale: Array  # Zero for a column that has never varied.


@helper
def scale_point(raw: Array, scaling: Scaling, out: Array, n_inputs: int, unseen: float) -> float:
    """Scale as many values as `out` holds: the inputs, and then any memory.

    A new value of an input that has never varied becomes ±`unseen`. Returns the novelty: how
    many times past the limit the inputs were.
    """
    novelty = 1.0
    for d in range(len(out)):
        offset, scale, limit = raw[d] - scaling.centre[d], scaling.scale[d], INPUT_LIMIT
        if scale == 0.0:
            is_same = d >= n_inputs or abs(offset) <= _ROUNDING * abs(raw[d]) + 1e-12
            offset, limit = 0.0 if is_same else offset / scale, unseen
        else:
            offset /= scale
        out[d] = max(-limit, min(offset, limit))
        if d < n_inputs:
            novelty = max(novelty, min(abs(offset) / INPUT_LIMIT, _MOST_NOVEL))
    return novelty


def sustained(sizes: Array) -> Array:
    """The running median along the first axis."""
    mirrored = np.pad(sizes, [(RUN // 2, RUN // 2)] + [(0, 0)] * (sizes.ndim - 1), mode="reflect")
    return np.sort(sliding_window_view(mirrored, RUN, axis=0))[..., RUN // 2]


def is_still(columns: Array) -> NDArray[np.bool_]:
    """By column, whether most values repeat the one before exactly."""
    return (np.diff(columns, axis=0) == 0).sum(axis=0) >= len(columns) / 2


def _responses(inputs: Array, in_range: NDArray[np.bool_], sizes: Array) -> Array:
    """By output, the usual size just as an input leaps. It may be brief, but it is no glitch."""
    steps, still = np.abs(np.diff(inputs, axis=0)), is_still(inputs)
    lasting = np.abs(np.diff(sustained(inputs), axis=0))
    leaps = np.where(still, steps, lasting) > SUDDEN * np.median(steps, axis=0)
    leaps &= in_range[1:, None]
    usual = [np.median(sizes[1:][rows], axis=0) for rows in leaps.T if rows.any()]
    return np.max([np.zeros(sizes.shape[1]), *usual], axis=0)


def estimate(columns: Array, n_inputs: int) -> Scaling:
    """The scaling of (samples, channels) values that are in time order."""
    median = np.sort(columns, axis=0)[len(columns) // 2]
    offsets = columns - median
    sizes = np.abs(offsets)
    reach = sustained(sizes).max(axis=0)
    # A column that moves only in pulses has no sustained size. Three pulses are no glitch.
    pulses = np.sort(sizes, axis=0)[-3] if len(columns) >= 3 else sizes.max(axis=0)
    reach = np.where(reach > 0, reach, pulses)
    if len(columns) > RUN:
        in_range = (sizes <= 3 * reach)[:, :n_inputs].all(axis=1)
        brief = _responses(columns[:, :n_inputs], in_range, sizes[:, n_inputs:])
        reach[n_inputs:] = np.maximum(reach[n_inputs:], brief)
    unit = np.where(reach > 0, reach, 1.0)
    relative = np.clip(offsets, -3 * reach, 3 * reach) / unit
    spread = np.maximum(relative.std(axis=0), 1 / 3)
    return Scaling(median + reach * relative.mean(axis=0), reach * spread)


def differs(old: Scaling, new: Scaling, patience: float = 1.0) -> bool:
    """Whether the new scaling is worth the rebuild that adopting it costs."""
    larger, smaller = np.maximum(old.scale, new.scale), np.minimum(old.scale, new.scale)
    moved = np.abs(new.centre - old.centre) > 0.75 * patience * larger
    return bool(np.any(moved | (larger > 1.5 * patience * smaller)))
