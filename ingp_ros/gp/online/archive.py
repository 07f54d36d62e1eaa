"""The learner's state as plain arrays and numbers, and back."""

import copy
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ingp_ros.compiled.simd import LANES, padded
from ingp_ros.compiled.symmetric import MAX_PENDING
from ingp_ros.gp.online.clock import Clock
from ingp_ros.gp.online.eviction import evict
from ingp_ros.gp.online.learning import Learning
from ingp_ros.gp.online.options import ModelOptions, check_shape
from ingp_ros.gp.online.output import OutputGP, Progress
from ingp_ros.gp.online.storage import Contents

_COUNTERS = ("n_updates", "n_repairs", "next_scaling")


def _named(gp: OutputGP, **arrays: Any) -> dict[str, Any]:
    return {f"output{gp.output}.{name}": array for name, array in arrays.items()}


def _per_slot(state: Learning) -> dict[str, Any]:
    """The live arrays whose last axis is the slot."""
    arrays = {"raw": state.samples.raw, "clock": state.samples.arrays.clock}
    for gp in state.outputs:
        covariance, history = gp.covariance, gp.history
        arrays |= _named(gp, extra_noise=gp.posterior.extra, relevance=gp.relevance)
        arrays |= _named(
            gp, regime=covariance.regime, current=covariance.current, gain=covariance.gain
        )
        arrays |= _named(
            gp, recent=history.recent, surprise=history.surprise, expected=history.expected
        )
    return arrays


def _whole(state: Learning) -> dict[str, Any]:
    """The live arrays that do not depend on the capacity."""
    arrays = state.samples.scaling._asdict()
    for gp in state.outputs:
        shape = gp.covariance.shape
        arrays |= _named(gp, hyperparameters=gp.theta, running=gp.history.running, hedge=gp.hedge)
        arrays |= _named(gp, units=shape.units, readout=shape.readout)
    return arrays


def _solution(state: Learning) -> dict[str, Any]:
    """The live arrays that a fresh solve gives again, to rounding."""
    arrays: dict[str, Any] = {}
    size = state.samples.size
    for gp in state.outputs:
        exact, inverse, bands = gp.posterior, gp.posterior.inverse, size // LANES
        arrays |= _named(gp, tiles=inverse.tiles[: bands * (bands + 1) // 2], scales=inverse.scales)
        arrays |= _named(gp, pending=inverse.pending[:, :size], n_pending=inverse.n_pending)
        arrays |= _named(gp, diagonal=inverse.diagonal[:size], weights=exact.weights[:size])
        arrays |= _named(gp, targets=exact.targets[:size], ordinary=exact.ordinary[:size])
        arrays |= _named(gp, log_determinant=exact.log_determinant)
    return arrays


def pack(state: Learning, metadata: dict[str, Any], compact: bool) -> Contents:
    samples = state.samples
    header = {
        "n_inputs": samples.n_inputs,
        "n_outputs": samples.n_outputs,
        "options": asdict(state.options),
        "count": samples.count,
        "clock": asdict(state.clock),
        "outputs": {str(gp.output): asdict(gp.progress) for gp in state.outputs},
        "compact": compact,
        "metadata": copy.deepcopy(metadata),
        **{name: getattr(state, name) for name in _COUNTERS},
    }
    arrays = {name: array[..., : samples.size] for name, array in _per_slot(state).items()}
    arrays |= _whole(state) | ({} if compact else _solution(state))
    arrays["order"] = samples.arrays.order[: samples.size]
    return Contents(header, {name: array.copy() for name, array in arrays.items()})


def _fill(live: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, array in live.items():
        if saved[name].shape != array.shape or not np.isfinite(saved[name]).all():
            raise ValueError(f"{name} has the wrong shape, or is not finite")
        array[...] = saved[name]


def unpack(contents: Contents) -> Learning:
    """Compiled code does not check its indices, so every one is checked here."""
    header, saved = contents
    options = ModelOptions().changed(header["options"])
    check_shape(header["n_inputs"], header["n_outputs"], options.capacity)
    state = Learning(header["n_inputs"], header["n_outputs"], options)
    samples, order = state.samples, saved["order"]
    samples.count, samples.size = int(header["count"]), len(order)
    is_order = np.array_equal(np.sort(order), np.arange(padded(len(order))))
    if not (is_order and 0 <= samples.count <= min(samples.size, options.capacity)):
        raise ValueError("its samples are out of order")
    samples.arrays.order[: samples.size] = order
    state.clock = Clock(**header["clock"])
    for name in _COUNTERS:
        setattr(state, name, int(header[name]))
    for output, progress in header["outputs"].items():
        state.outputs.append(state.new_output(int(output)))
        state.outputs[-1].progress = Progress(**progress)
    _fill({name: array[..., : samples.size] for name, array in _per_slot(state).items()}, saved)
    _fill(_whole(state), saved)
    varying = np.flatnonzero(samples.output_scales).tolist()
    if varying != [gp.output for gp in state.outputs] or (varying and not samples.count):
        raise ValueError("its outputs do not match its scaling")
    samples.rescale(samples.scaling)
    if not header["compact"]:
        _fill(_solution(state), saved)
    for gp in state.outputs:
        if not 0 <= gp.posterior.inverse.n_pending[0] <= MAX_PENDING:
            raise ValueError("it has too many pending changes")
        if header["compact"]:
            gp.rebuild()
        else:
            gp.apply_hyperparameters()
    return state


def resized(state: Learning, capacity: int) -> Learning:
    """The same model with room for `capacity` samples."""
    samples = state.samples
    while samples.count > capacity:
        evict(samples, state.stack, state.row, samples.count)
    header, arrays = pack(state, {}, compact=True)
    header["options"] = asdict(replace(state.options, capacity=capacity))
    arrays["order"] = np.arange(padded(samples.count))
    for name in _per_slot(state):
        arrays[name] = arrays[name][..., samples.arrays.order[: padded(samples.count)]]
    return unpack(Contents(header, arrays))
