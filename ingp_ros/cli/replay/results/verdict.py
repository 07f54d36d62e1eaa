"""What a replay's figures mean, in plain words."""

from collections.abc import Sequence
from typing import Any

_GOOD, _POOR = 0.5, 0.9  # Errors over that of no change.
_ALIKE = 1.1  # Errors within this factor.
_TOO_SURE = 0.85  # The share inside the 95% band.
_FEWEST = 100  # Samples.


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _accuracy(seconds: float, to_no_change: float, to_linear: float) -> list[str]:
    opening = (
        "The model forecasts this log well"
        if to_no_change < _GOOD
        else "The model forecasts part of this log's motion"
        if to_no_change < _POOR
        else "The model is of little use on this log"
    )
    error = f'its error is {to_no_change:.2f} times that of "no change"'
    lines = [f"{opening}: up to {seconds:g} s ahead, {error}."]
    if to_no_change >= _POOR:
        lines.append("A command may be missing, or the change over dt may be mostly noise.")
    rank = (
        "It beats"
        if to_linear < 1 / _ALIKE
        else "It is about as good as"
        if to_linear < _ALIKE
        else "It is worse than"
    )
    return [*lines, f"{rank} a tuned linear model with memory, at {to_linear:.2f} times its error."]


def _excitation(gains: dict[str, Any]) -> list[str]:
    constant = gains["constant"]
    hidden = [name for name in gains["unknown"] if name not in constant]
    lines = []
    if hidden:
        lines.append(
            f"Not excited: {listed(hidden)}. The log does not show the effect, so do not plan "
            "with this model yet. Record again, with random steps added to each command."
        )
    if constant:
        lines.append(f"Never varied, and so of unknown effect: {listed(constant)}.")
    return lines or ["The log shows what every command does."]


def sentences(summary: dict[str, Any], moving: Sequence[str]) -> list[str]:
    if not moving:
        return ["Nothing moves in this log, so there is nothing to learn."]
    horizon = summary["horizon"]
    if horizon:
        seconds, ratios = horizon["seconds"][-1], horizon["overall"]
        inside = {name: horizon["coverage_95"][name][-1] for name in moving}
    else:
        seconds, ratios = summary["dt"], summary
        inside = {name: summary["coverage_95"][name] for name in moving}
    lines = _accuracy(seconds, ratios["ratio_to_no_change"], ratios["ratio_to_linear"])
    share = sum(inside.values()) / len(inside)
    lines.append(f"At {seconds:g} s, its 95% band holds {share:.0%} of what happened.")
    if too_sure := [name for name in moving if inside[name] < _TOO_SURE]:
        lines[-1] += f" It is too sure of {listed(too_sure)}."
    if summary["samples"] < _FEWEST:
        lines.append(f"With only {summary['samples']} samples, these figures are rough.")
    # A good score must not be read before the warning that undoes it.
    gains = summary["gains"]
    is_urgent = len(gains["unknown"]) > len(gains["constant"])
    return _excitation(gains) + lines if is_urgent else lines + _excitation(gains)
