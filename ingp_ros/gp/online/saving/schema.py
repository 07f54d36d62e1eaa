"""What a model file holds, by name. The strings here are the format: never change one."""

import copy
from typing import Any

import numpy as np

from ingp_ros.compiled.simd import LANES, padded
from ingp_ros.compiled.symmetric import MAX_PENDING
from ingp_ros.gp.online.exact.eviction import evict
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.saving.storage import Contents
from ingp_ros.gp.online.state import ModelState

# The header's keys. Each is read from, and written to, the attribute of that name.
_OPTIONS = "capacity outlier_threshold kernel method recent_samples old_weight xi"
_COUNTERS = "n_updates n_repairs next_scaling"
_CLOCK = "now last_time typical_step"
_PROGRESS = (
    "former_gain former_changes wanted_share regime_age tuned_age tuning_interval lengths_age"
)
_RUNNING = "recent_noise widening misfit suspicion cleared unconfirmed"  # The order of one array.


def _get(owner: Any, keys: str) -> dict[str, Any]:
    return {key: getattr(owner, key) for key in keys.split()}


def _set(owner: Any, keys: str, saved: dict[str, Any]) -> None:
    for key, present in _get(owner, keys).items():
        kind = int if isinstance(present, int) else float
        setattr(owner, key, None if present is None and saved[key] is None else kind(saved[key]))


def _named(gp: OutputGP, **arrays: Any) -> dict[str, Any]:
    return {f"output{gp.output}.{name}": array for name, array in arrays.items()}


def _per_slot(state: ModelState) -> dict[str, Any]:
    """Views of the arrays whose last axis is the slot."""
    arrays = {"raw": state.samples.raw, "clock": state.samples.design.clock}
    for gp in state.outputs:
        arrays |= _named(gp, extra_noise=gp.posterior.extra, relevance=gp.relevance)
        arrays |= _named(gp, noise_floor=gp.posterior.floor)
        arrays |= _named(gp, **_get(gp.covariance, "regime current gain"))
        arrays |= _named(gp, **_get(gp.history, "recent surprise expected"))
    return {name: array[..., : state.samples.size] for name, array in arrays.items()}


def _whole(state: ModelState) -> dict[str, Any]:
    """The arrays that do not depend on the capacity."""
    arrays = _get(state.samples.scaling, "centre scale")
    for gp in state.outputs:
        arrays |= _named(gp, hyperparameters=gp.hyperparameters, hedge=gp.hedge)
        arrays |= _named(gp, **_get(gp.covariance.expansion, "units readout"))
    return arrays


def _solution(state: ModelState) -> dict[str, Any]:
    """Views of the arrays that a fresh solve gives again, to rounding."""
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


def pack(state: ModelState, metadata: dict[str, Any], compact: bool) -> Contents:
    samples = state.samples
    header = _get(samples, "n_inputs n_outputs memory count") | _get(state, _COUNTERS)
    header |= {
        "options": _get(state.options, _OPTIONS),
        "clock": _get(state.clock, _CLOCK),
        "outputs": {str(gp.output): _get(gp.progress, _PROGRESS) for gp in state.outputs},
        "compact": compact,
        "metadata": copy.deepcopy(metadata),
    }
    arrays = _per_slot(state) | _whole(state) | ({} if compact else _solution(state))
    arrays["order"] = samples.design.order[: samples.size]
    for gp in state.outputs:
        arrays |= _named(gp, running=np.concatenate([*_get(gp.running, _RUNNING).values()]))
    return Contents(header, {name: array.copy() for name, array in arrays.items()})


def _fill(views: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, array in views.items():
        if saved[name].shape != array.shape or not np.isfinite(saved[name]).all():
            raise ValueError(f"{name} has the wrong shape, or is not finite")
        array[...] = saved[name]


def _from_format_1(contents: Contents) -> Contents:
    """It had no memory, no noise floors, no `unconfirmed` and no `wanted_share`."""
    header: dict[str, Any] = contents.header | {"memory": []}
    saved = dict(contents.arrays)
    header["outputs"] = {o: own | {"wanted_share": 0.0} for o, own in header["outputs"].items()}
    for output in header["outputs"]:
        saved[f"output{output}.noise_floor"] = np.zeros(len(saved["order"]))
        saved[f"output{output}.running"] = np.append(saved[f"output{output}.running"], 0.0)
    return Contents(header, saved)


def unpack(contents: Contents) -> ModelState:
    """Compiled code does not check its indices, so every one is checked here."""
    if contents.header.get("version") == 1:
        contents = _from_format_1(contents)
    header, saved = contents
    options = ModelOptions().changed(header["options"])
    state = ModelState(header["n_inputs"], header["n_outputs"], options, tuple(header["memory"]))
    samples, order = state.samples, saved["order"]
    samples.count, samples.size = int(header["count"]), len(order)
    is_order = np.array_equal(np.sort(order), np.arange(padded(len(order))))
    if not (is_order and 0 <= samples.count <= min(samples.size, options.capacity)):
        raise ValueError("its samples are out of order")
    samples.design.order[: samples.size] = order
    _set(state.clock, _CLOCK, header["clock"])
    _set(state, _COUNTERS, header)
    for output, progress in header["outputs"].items():
        gp, running = state.new_output(int(output)), np.zeros(len(_RUNNING.split()))
        state.outputs.append(gp)
        _set(gp.progress, _PROGRESS, progress)
        _fill(_named(gp, running=running), saved)
        for view, value in zip(_get(gp.running, _RUNNING).values(), running, strict=True):
            view[0] = value
    _fill(_per_slot(state) | _whole(state) | ({} if header["compact"] else _solution(state)), saved)
    varying = np.flatnonzero(samples.output_scales).tolist()
    if varying != [gp.output for gp in state.outputs] or (varying and not samples.count):
        raise ValueError("its outputs do not match its scaling")
    samples.rescale(samples.scaling)
    for gp in state.outputs:
        if not 0 <= gp.posterior.inverse.n_pending[0] <= MAX_PENDING:
            raise ValueError("it has too many pending changes")
        if header["compact"]:
            gp.rebuild()
        else:
            gp.apply_hyperparameters()
    return state


def resized(state: ModelState, capacity: int) -> ModelState:
    """The same model with room for `capacity` samples."""
    samples = state.samples
    while samples.count > capacity:
        evict(samples, state.stack, state.row, samples.count)
    header, arrays = pack(state, {}, compact=True)
    header["options"]["capacity"], arrays["order"] = capacity, np.arange(padded(samples.count))
    for name in _per_slot(state):
        arrays[name] = arrays[name][..., samples.design.order[: padded(samples.count)]]
    return unpack(Contents(header, arrays))


def with_memory(state: ModelState, memory: tuple[int, ...]) -> ModelState:
    """The same model with memory inputs, which are zero in the samples that it holds."""
    header, arrays = pack(state, {}, compact=True)
    header["memory"], samples = memory, state.samples
    at, scales = [samples.width] * len(memory), samples.scaling.scale[list(memory)]
    for name, values in ("raw", 0.0), ("centre", 0.0), ("scale", scales):
        arrays[name] = np.insert(arrays[name], at, values, axis=0)
    for gp in state.outputs:
        prior = state.method.prior(samples.n_inputs, memory, gp.output)
        arrays |= _named(
            gp, hyperparameters=np.append(gp.hyperparameters, prior.mean[prior.places.memory])
        )
    return unpack(Contents(header, arrays))
