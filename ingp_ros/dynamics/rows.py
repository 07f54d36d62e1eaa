"""A caller's names and arrays, checked and put as the pairing takes them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.sampling.channels import Channels, choose, usual_outputs
from ingp_ros.sampling.decoding import BODY, LARGEST_VALUE, Reading
from ingp_ros.sampling.options import LearnerSettings


def parameters(state_names: Iterable[str], command_names: Iterable[str]) -> dict[str, Any]:
    """The settings under which rows are an array state and one topic of commands."""
    named = LearnerSettings().changed({"state_names": state_names, "command_names": command_names})
    state, names = named.state_names, named.state_names + named.command_names
    if not state:
        raise ValueError("state_names must name at least one channel")
    for name in names:
        if names.count(name) > 1 or not name.isprintable():
            raise ValueError(f"each channel needs a printable name of its own, unlike {name!r}")
    given = {"state_names": state, "command_names": named.command_names}
    if state != BODY and usual_outputs(state) != state:  # A name that a joint's effort would have.
        given |= {"inputs": state, "outputs": state}
    return given


def layout(saved: Channels) -> dict[str, Any]:
    """The settings under which rows have a saved model's channels, whatever topics those had."""
    return {
        "state_names": saved.state,
        "command_names": saved.signals,
        "inputs": saved.inputs,
        "outputs": saved.outputs,
        "angles": saved.angles,
        "extra_inputs": (),
    }


def channels(settings: LearnerSettings) -> Channels:
    if len(settings.signal_sources) > 1:
        raise ValueError(
            "rows have one array of commands: put what command_topics and extra_inputs would "
            "read from further topics among command_names"
        )
    return choose(settings, settings.state_names, [settings.command_names])


def numbers(values: ArrayLike, what: str, shape: tuple[int, ...] | None = None) -> Array:
    """A last axis of length one may be left out."""
    try:
        if np.iscomplexobj(values):
            raise ValueError("some are complex")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be real numbers: {error}") from None
    if shape is not None and shape not in (array.shape, (*array.shape, 1)):
        raise ValueError(f"{what} must have shape {shape}, not {array.shape}")
    if not (np.abs(array) < LARGEST_VALUE).all():
        raise ValueError(f"{what} holds a value that is not finite, or beyond {LARGEST_VALUE:g}")
    return array.reshape(array.shape if shape is None else shape)


def times_ahead(times: ArrayLike, now: float, dt: float) -> Array:
    """Counted from the first."""
    moments = numbers(times, "times")
    if moments.ndim != 1 or not len(moments) or (np.diff(moments) <= 0).any():
        raise ValueError("times must be a list of rising times")
    if moments[0] != 0 and abs(moments[0] - now) > 0.01 * dt:
        raise ValueError(f"times must start at the last row's, {now}, or at 0, not at {moments[0]}")
    return moments - moments[0]


def seconds(time: float) -> float:
    return float(numbers(time, "time, in seconds,", ()))


def state(settings: LearnerSettings, time: float, values: ArrayLike) -> Reading:
    """Unnamed, as an array is, so that no name is taken for a pose's or a joint's."""
    elements = tuple(f"state[{index}]" for index in range(len(settings.state_names)))
    return Reading(elements, numbers(values, "state", (len(elements),)).tolist(), seconds(time))


def command(settings: LearnerSettings, values: ArrayLike) -> Reading:
    names = settings.command_names
    return Reading(names, numbers(values, "command", (len(names),)).tolist())
