"""Which numbers go into the model, and which come out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from numba.extending import register_jitable

from ingp_ros.gp.online.options import check_shape
from ingp_ros.sampling.decoding import BODY, TWIST
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.settings import suggest

PLAIN, SINE, COSINE = range(3)


@register_jitable
def encode(value: float, encoding: int) -> float:
    if encoding == PLAIN:
        return value
    return math.sin(value) if encoding == SINE else math.cos(value)


@dataclass(frozen=True)
class Channels:
    state: tuple[str, ...]
    signals: tuple[str, ...]  # The commands, then extra inputs from other topics.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    angles: tuple[str, ...]

    @property
    def is_body(self) -> bool:
        return self.state == BODY

    @cached_property
    def features(self) -> list[tuple[int, int]]:
        """For each of the GP's inputs: its index in state + signals, and its encoding."""
        names = self.state + self.signals
        return [
            (names.index(name), encoding)
            for name in self.inputs
            for encoding in ((SINE, COSINE) if name in self.angles else (PLAIN,))
        ]

    @cached_property
    def targets(self) -> list[tuple[int, bool]]:
        """For each output: its index in the state, and whether it is an angle."""
        return [(self.state.index(name), name in self.angles) for name in self.outputs]

    def encode(self, state: list[float], signals: list[float]) -> list[float]:
        values = state + signals
        return [encode(values[i], code) if code else values[i] for i, code in self.features]

    def change(self, start: list[float], end: list[float], scale: float) -> list[float]:
        return [
            scale * (wrap(end[i] - start[i]) if is_angle else end[i] - start[i])
            for i, is_angle in self.targets
        ]

    def between(self, start: list[float], end: list[float], share: float) -> list[float]:
        return [
            a + share * (wrap(b - a) if name in self.angles else b - a)
            for name, a, b in zip(self.state, start, end, strict=True)
        ]

    def ordered_like(self, other: "Channels") -> "Channels":
        """Channels are matched by name: a log's export may have sorted them."""
        if {*self.inputs} != {*other.inputs} or {*self.outputs} != {*other.outputs}:
            return self
        return replace(self, inputs=other.inputs, outputs=other.outputs)

    def difference_from(self, other: "Channels") -> str:
        """Why a model of the other channels cannot serve these, or nothing if it can."""
        for part in ("inputs", "outputs"):
            ours, theirs = (
                [f"{name} (angle)" if name in each.angles else name for name in getattr(each, part)]
                for each in (self, other)
            )
            if ours != theirs:
                return f"its {part} are {', '.join(theirs)}, not {', '.join(ours)}"
        return ""

    @classmethod
    def from_lists(cls, lists: dict[str, Any]) -> Self:
        return cls(**{part: tuple(names) for part, names in lists.items()})


def _renamed(names: Sequence[str], wanted: tuple[str, ...], setting: str) -> tuple[str, ...]:
    if wanted and len(wanted) != len(names):
        raise ValueError(f"{setting} has {len(wanted)} names, for {len(names)} values")
    return wanted or tuple(names)


def _distinct(names: Sequence[str], taken: Sequence[str]) -> tuple[str, ...]:
    """Topics such as left/effort and right/effort give one name twice."""
    seen = Counter(taken)
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return tuple(distinct)


def _known(wanted: Sequence[str], known: tuple[str, ...], setting: str) -> tuple[str, ...]:
    for name in wanted:
        if name not in known:
            raise ValueError(f"{setting} names no channel {name!r}; {suggest(name, known)}")
    return tuple(dict.fromkeys(wanted))


def usual_outputs(state: tuple[str, ...]) -> tuple[str, ...]:
    return TWIST if state == BODY else tuple(n for n in state if not n.endswith(".effort"))


def choose(
    settings: LearnerSettings, state: tuple[str, ...], sources: Sequence[tuple[str, ...]]
) -> Channels:
    """From the names in the state and in each signal source."""
    if state != BODY and not any(name.endswith(".position") for name in state):
        state = _renamed(state, settings.state_names, "state_names")
    split = len(settings.command_topics)
    commands = _renamed(sum(sources[:split], ()), settings.command_names, "command_names")
    signals = _distinct(commands + sum(sources[split:], ()), state)
    commands, others = signals[: len(commands)], signals[len(commands) :]

    inputs = list(settings.inputs or (TWIST + BODY[3:6] if state == BODY else usual_outputs(state)))
    if not set(inputs) & set(commands):
        inputs += commands
    inputs += [name for name in settings.extra_inputs if name not in settings.signal_sources]
    angles = (("roll", "yaw") if state == BODY else ()) + settings.angles
    channels = Channels(
        state=state,
        signals=signals,
        inputs=_known([*inputs, *others], state + signals, "inputs or extra_inputs"),
        outputs=_known(settings.outputs or usual_outputs(state), state, "outputs"),
        angles=_known(angles, state + signals, "angles"),
    )
    check_shape(len(channels.features), len(channels.outputs), settings.capacity)
    return channels
