"""Episodes in which a sensor gave nonsense for longer than a glitch, such as a stuck 9999.

While one lasts, it cannot be told from a robot that has begun to move. Once it is over, it must
go: it would keep every other sample squeezed into a corner of the scaling.
"""

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online.constants import FAULT_GAP, FAULT_LEAP, RUN
from ingp_ros.gp.online.data.scaling import is_still, sustained


def _gaps(lasting: Array) -> Array:
    """By channel, the size above which a minority stands far apart from the rest; or infinity."""
    ranked = np.sort(lasting, axis=0)[len(lasting) // 2 :]
    is_gap = (ranked[1:] > FAULT_GAP * ranked[:-1]) & (ranked[:-1] > 0)
    return np.where(is_gap.any(axis=0), np.where(is_gap, ranked[:-1], 0.0).max(axis=0), np.inf)


def _matters(values: Array, outputs: Array) -> bool:
    """Whether an input's usual variation lasts, or shows in an output. Noise may be squeezed."""
    both = np.column_stack([values, np.roll(values, 1), outputs])
    for columns in both, np.abs(both - np.median(both, 0)):
        ranks = columns.argsort(axis=0).argsort(axis=0) * (np.ptp(columns, axis=0) > 0)
        centred = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
        if np.abs(centred[:, 0] @ centred[:, 1:]).max() > 4 * np.sqrt(len(values)):
            return True
    return False


def _is_explained(inputs: Array, outputs: Array, near: NDArray[np.bool_]) -> bool:
    """Whether a linear fit accounts for the largest outputs, as it does in a quick transient."""
    x, y = (part - np.median(part, axis=0) for part in (inputs, outputs))
    x, y = (part / (np.abs(part).max(axis=0) + 1e-300) for part in (x, y))
    x = np.column_stack([x, np.ones(len(x))])
    return bool(np.abs(y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0])[near].max() < 0.4)


def find(columns: Array, n_inputs: int) -> NDArray[np.bool_]:
    """Which of these (samples, channels) values, in time order, belong to a fault that is over."""
    found = np.zeros(len(columns), bool)
    if len(columns) < 4 * RUN:
        return found
    sizes = np.abs(columns - np.median(columns, axis=0))
    lasting, inputs, outputs = sustained(sizes), slice(n_inputs), slice(n_inputs, None)
    gaps = _gaps(lasting)
    for channel in np.flatnonzero(gaps < np.inf):
        inside = lasting[:, channel] > gaps[channel]
        leap = lasting[:, channel].max() / gaps[channel]
        near = np.convolve(inside, np.ones(2 * RUN + 1), "same") > 0
        if near[-1] or near.mean() > 0.5 or leap < FAULT_LEAP:
            continue
        if channel < n_inputs and not _matters(columns[~near, channel], columns[~near, outputs]):
            continue
        usual, is_frozen = lasting[~near].max(axis=0), is_still(columns[inside])
        # The inputs that were also far out of their range say whether the robot really moved.
        is_far = (lasting[inside].max(axis=0) > usual * np.sqrt(leap))[inputs]
        is_idle = usual[inputs] == 0
        has_woken = is_far[is_idle].any() or is_far[~is_idle].all()
        has_ramped = (gaps[inputs][is_far] == np.inf).any()
        # A command may well take a new level and stay there, with the outputs much as usual.
        scatter = np.median(np.abs(np.diff(columns[inside, channel], prepend=0.0)))
        gross = n_inputs + np.flatnonzero((sizes[near] > FAULT_GAP * usual)[:, outputs].any(axis=0))
        if len(gross) and _is_explained(columns[:, inputs], columns[:, gross], near):
            continue
        is_gross = len(gross) > 0
        is_gross |= scatter > FAULT_GAP**3 * usual[channel]
        is_stuck = is_frozen[channel] > is_still(columns[~near])[channel]
        if (is_stuck and is_frozen[inputs][is_far].all()) or is_gross > (has_woken or has_ramped):
            found |= near
    return found
