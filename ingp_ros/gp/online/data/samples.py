"""The samples that all outputs share. Each keeps its slot until it is evicted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, Indices, jit
from ingp_ros.compiled.simd import aligned_zeros, padded
from ingp_ros.gp.online.constants import INPUT_LIMIT, OUTGROWN, RUN, TARGET_LIMIT, WINDOW
from ingp_ros.gp.online.data import faults
from ingp_ros.gp.online.data.scaling import Scaling, estimate, scale_point

_LARGEST_VALUE = 1e150  # Values stop here, so that a variance in raw units is finite.


class Design(NamedTuple):
    basis: Array  # (1 + inputs, slots): a one, then the scaled inputs; zeros in a free slot
    memory: Array  # (memory, slots), scaled
    clock: Array  # (slots,), in steps
    order: Indices  # (slots,): the held slots from oldest to newest, then the free ones


@jit
def _scale_inputs(
    features: Array, raw: Array, scaling: Scaling, n_inputs: int, slots: Indices
) -> None:
    for slot in slots:
        features[0, slot] = 1.0
        scale_point(raw[:, slot], scaling, features[1:, slot], n_inputs, INPUT_LIMIT)


@jit
def _has_outgrown(raw: Array, scaling: Scaling, channels: Indices, slots: Indices) -> bool:
    for channel in channels:
        far = 0
        for slot in slots:
            distance = abs(raw[channel, slot] - scaling.centre[channel])
            far += distance > OUTGROWN * scaling.scale[channel]
        if 2 * far > RUN:
            return True
    return False


class TrainingSet:
    """The rows of `raw` are the inputs, the memory and the outputs."""

    def __init__(
        self, n_inputs: int, n_outputs: int, capacity: int, memory: tuple[int, ...]
    ) -> None:
        self.n_inputs, self.n_outputs, self.capacity = n_inputs, n_outputs, capacity
        self.memory, self.width = memory, n_inputs + len(memory)
        self._measured = np.r_[:n_inputs, self.width : self.width + n_outputs]
        self.slots = padded(capacity + 1)  # A sample is added before another is evicted.
        self.raw = np.zeros((self.width + n_outputs, self.slots))
        self.features = aligned_zeros(1 + self.width, self.slots)  # The design's basis and memory.
        basis, past = np.split(self.features, [1 + n_inputs])
        self.design = Design(basis, past, aligned_zeros(self.slots), np.arange(self.slots))
        self.scaling = Scaling(np.zeros(len(self.raw)), np.zeros(len(self.raw)))
        self.count = 0
        self.size = 0  # No slot beyond this has been used; a whole number of vectors.

    @property
    def held(self) -> Indices:
        return self.design.order[: self.count]

    @property
    def is_full(self) -> bool:
        return self.count >= self.capacity

    @property
    def newest(self) -> int:
        return int(self.design.order[self.count - 1])

    @property
    def window(self) -> Indices:
        return self.design.order[self.count - min(WINDOW, self.count // 2) : self.count]

    @property
    def output_scales(self) -> Array:
        """Zero for an output that has never varied, and so has no GP."""
        return self.scaling.scale[self.width :]

    def add(self, values: list[float], clock: float) -> None:
        if max(map(abs, values)) > _LARGEST_VALUE:
            values = np.clip(values, -_LARGEST_VALUE, _LARGEST_VALUE).tolist()
        slot = self.design.order[self.count]
        self.raw[:, slot], self.design.clock[slot] = values, clock
        self.count += 1
        self.size = max(self.size, padded(self.count))
        _scale_inputs(self.features, self.raw, self.scaling, self.n_inputs, self.held[-1:])

    def release(self, position: int) -> None:
        """Free the slot at this position in the order; it is the next to be filled."""
        order = self.design.order
        slot = order[position]
        self.count -= 1
        order[position : self.count] = order[position + 1 : self.count + 1]
        order[self.count] = slot
        self.features[:, slot] = 0.0

    def has_outgrown_scaling(self) -> bool:
        """Whether most of the newest samples lie far outside it, in any one channel."""
        return _has_outgrown(self.raw, self.scaling, self._measured, self.held[-RUN:])

    def find_faults(self) -> NDArray[np.bool_]:
        return faults.find(self._columns(), self.n_inputs)

    def drop(self, which: NDArray[np.bool_]) -> None:
        """By position in the order. Every output must be solved afresh after it."""
        for position in np.flatnonzero(which)[::-1].tolist():
            self.release(position)

    def estimate_scaling(self) -> Scaling:
        """A memory is a difference, so it has no centre, and the scale of its own channel."""
        centre, scale = estimate(self._columns(), self.n_inputs)
        at = [self.n_inputs] * len(self.memory)
        return Scaling(np.insert(centre, at, 0.0), np.insert(scale, at, scale[list(self.memory)]))

    def _columns(self) -> Array:
        return self.raw[np.ix_(self._measured, self.held)].T

    def points(self, slots: Indices) -> Array:
        """(slots, inputs), scaled."""
        return self.design.basis[1:, slots].T

    def rescale(self, scaling: Scaling) -> None:
        self.scaling = scaling
        _scale_inputs(self.features, self.raw, scaling, self.n_inputs, self.held)

    def targets(self, output: int) -> Array:
        """One output's scaled values by slot, with zeros in free slots."""
        channel = self.width + output
        centre, scale = self.scaling.centre[channel], self.scaling.scale[channel]
        offsets = np.clip(self.raw[channel] - centre, -TARGET_LIMIT * scale, TARGET_LIMIT * scale)
        return offsets / scale * self.design.basis[0]
