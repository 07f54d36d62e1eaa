"""Centres and scales that follow a robot from rest into motion, but ignore glitches."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ingp_ros.compiled.jit import Array, helper
from ingp_ros.gp.online.constants import BURST, INPUT_LIMIT, RUN

_MOST_NOVEL = 100.0


class Scaling(NamedTuple):
    centre: Array
    scale: Array  # Zero for a column that has never varied.


@helper
def scaled(value: float, centre: float, scale: float, limit: float) -> float:
    if value == centre:
        return 0.0
    return max(-limit, min(limit, (value - centre) / scale))


@helper
def scale_point(raw: Array, scaling: Scaling, out: Array) -> float:
    """Scale as many inputs as `out` holds. Returns how many times past the limit they were."""
    novelty = 1.0
    for d in range(len(out)):
        free = scaled(raw[d], scaling.centre[d], scaling.scale[d], _MOST_NOVEL * INPUT_LIMIT)
        out[d] = max(-INPUT_LIMIT, min(free, INPUT_LIMIT))
        novelty = max(novelty, abs(free) / INPUT_LIMIT)
    return novelty


def sustained(sizes: Array) -> Array:
    """The running median along the first axis."""
    mirrored = np.pad(sizes, [(RUN // 2, RUN // 2)] + [(0, 0)] * (sizes.ndim - 1), mode="reflect")
    return np.sort(sliding_window_view(mirrored, RUN, axis=0))[..., RUN // 2]


def estimate(columns: Array) -> Scaling:
    """The scaling of (samples, columns) values that are in time order."""
    median = np.sort(columns, axis=0)[len(columns) // 2]
    offsets = columns - median
    sizes = np.abs(offsets)
    lasting = sustained(sizes)
    ranked = np.sort(lasting, axis=0)
    reach = ranked[-1]
    if len(columns) > 2 * BURST:
        plausible = np.where(ranked <= 5 * ranked[-1 - BURST], ranked, 0.0)
        reach = np.maximum(plausible.max(axis=0), lasting[-RUN:].max(axis=0))
    # A column that moves only in pulses has no sustained size. Three pulses are no glitch.
    pulses = np.sort(sizes, axis=0)[-3] if len(columns) >= 3 else sizes.max(axis=0)
    reach = np.where(reach > 0, reach, pulses)
    unit = np.where(reach > 0, reach, 1.0)
    relative = np.clip(offsets, -3 * reach, 3 * reach) / unit
    spread = np.maximum(relative.std(axis=0), 1 / 3)
    return Scaling(median + reach * relative.mean(axis=0), reach * spread)


def differs(old: Scaling, new: Scaling) -> bool:
    """Whether the new scaling is worth the rebuild that adopting it costs."""
    larger, smaller = np.maximum(old.scale, new.scale), np.minimum(old.scale, new.scale)
    moved = np.abs(new.centre - old.centre) > 0.75 * larger
    return bool(np.any(moved | (larger > 1.5 * smaller)))
