"""States and commands, at any rates, to samples over dt. The model has no say in them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ingp_ros.sampling.channels import Channels, choose, usual_outputs
from ingp_ros.sampling.decoding import BadMessage, Reading
from ingp_ros.sampling.held import HeldSignal
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.timeline import Timeline
from ingp_ros.sampling.velocities import Differentiator

_SNAP = 0.1  # A state within this share of dt from a window's start is used as it is.
_DETOUR = 0.45  # How far a window's start may move, as a share of dt, to avoid a glitch.
_NEIGHBOURS, _SPIKE = 4, 12.0
_CONVINCING = 3  # Messages in a row with other channels, to replace those of a first message.


@dataclass(slots=True)
class State:
    time: float
    arrival: float
    values: list[float]
    flagged: bool = False


class Sample(NamedTuple):
    start: State
    end: State
    x: list[float]
    y: list[float]


class Pairing:
    def __init__(self, settings: LearnerSettings) -> None:
        self.settings = settings  # May be replaced by one that differs in live settings.
        self.channels: Channels | None = None
        self.signals = [HeldSignal() for _ in settings.signal_sources]
        self.n_breaks = self.n_repeats = 0
        self._layouts: dict[int | None, tuple[str, ...]] = {}  # The state's is under None.
        self._mismatches: dict[int | None, int] = {}
        self._is_settled = False
        self._differentiator = Differentiator((), settings.dt, ())
        self._timeline = Timeline(settings.dt)
        self._states: list[State] = []
        self._times: list[float] = []
        self._sampled_until = -math.inf

    @property
    def output_names(self) -> tuple[str, ...]:
        """Known from the first state on, even before any command."""
        if self.channels:
            return self.channels.outputs
        return self.settings.outputs or usual_outputs(self._differentiator.names)

    def unsettle(self) -> None:
        """Let the topics change their channels again, as they may before the first sample."""
        self._is_settled = False

    def add_signal(self, index: int, arrival: float, reading: Reading) -> None:
        """Raises BadMessage, or ValueError if the settings do not fit the channels."""
        self._check_layout(index, reading.names)
        self.signals[index].add(arrival, reading.values, self._timeout(index))

    def add_state(self, arrival: float, reading: Reading) -> State | None:
        """None while a pose has no velocity yet. Raises as `add_signal` does."""
        self._check_layout(None, reading.names)
        moment = self._timeline.place(reading.stamp, arrival)
        if moment is None:
            self.n_repeats += 1
            if not self._states:
                return None
            last = self._states[-1]
            return State(
                last.time, last.arrival, reading.values + last.values[len(reading.values) :]
            )
        if not moment.continues:
            self.n_breaks += bool(self._states)
            self._states, self._times, self._sampled_until = [], [], -math.inf
            for signal in self.signals:
                signal.rewind(arrival)
        values = self._differentiator.complete(moment.time, reading.values, moment.continues)
        if values is None:
            return None
        state = State(moment.time, moment.arrival, values)
        self._states.append(state)
        self._times.append(state.time)
        if state.time - self._times[0] > 4 * self.settings.dt and len(self._times) > 16:
            outdated = max(0, bisect_left(self._times, state.time - 2 * self.settings.dt) - 1)
            del self._states[:outdated], self._times[:outdated]
        return state

    def is_stale(self, index: int, now: float) -> bool:
        return self.signals[index].is_stale(now, self._timeout(index))

    def signals_ahead(self, state: State) -> list[float] | None:
        """What will act over the next dt if the latest command is held; None if unknown."""
        start = state.arrival
        return self._signals(start, start + self.settings.dt, start, or_latest=True)

    def window(self, end: State) -> Sample | None:
        """The motion over the dt that ends at this state, if all of it is known."""
        states, dt = self._states, self.settings.dt
        if len(states) < 2 or end is not states[-1]:
            return None
        wanted = end.time - dt
        index = min(bisect_left(self._times, wanted), len(states) - 1)
        before, after = states[max(0, index - 1)], states[index]
        start = before if wanted - before.time < after.time - wanted or after is end else after
        if abs(start.time - wanted) > _SNAP * dt and after is not end:
            if index == 0 or self.channels is None:
                return None
            share = (wanted - before.time) / (after.time - before.time)
            values = self.channels.between(before.values, after.values, share)
            arrival = before.arrival + share * (after.arrival - before.arrival)
            start = State(wanted, arrival, values, before.flagged or after.flagged)
        return self._sample(start, end)

    def avoiding_flags(self, window: Sample) -> Sample:
        """The window from a nearby state if its own start is flagged: a glitch is flagged once."""
        if not window.start.flagged:
            return window
        wanted, reach = window.end.time - self.settings.dt, _DETOUR * self.settings.dt
        near = [s for s in self._states if abs(s.time - wanted) <= reach and not s.flagged]
        if not near:
            return window
        return self._sample(min(near, key=lambda s: abs(s.time - wanted)), window.end) or window

    def claim(self, window: Sample) -> bool:
        """Whether to learn this window: not if it overlaps the last one claimed.

        Nor, for a while, if it starts at a glitch. The way back from one looks to the model like
        sound dynamics at a novel state, so no noise level would protect it.
        """
        gap = window.start.time - self._sampled_until
        if gap < 0 or (gap < _DETOUR * self.settings.dt and self._is_spike(window.start)):
            return False
        self._sampled_until, self._is_settled = window.end.time, True
        return True

    def _is_spike(self, state: State) -> bool:
        """Whether it strays from the states on both sides far more than they do themselves."""
        index = bisect_left(self._times, state.time)
        if not _NEIGHBOURS <= index < len(self._states) - _NEIGHBOURS:
            return False
        near = np.array(
            [s.values for s in self._states[index - _NEIGHBOURS :][: 2 * _NEIGHBOURS + 1]]
        )
        median = np.sort(near, axis=0)[_NEIGHBOURS]
        usual = np.sort(np.abs(near - median), axis=0)[-3]
        return bool(np.any(np.abs(state.values - median) > _SPIKE * usual))

    def _timeout(self, index: int) -> float:
        return self.settings.command_timeout if index < len(self.settings.command_topics) else 0.0

    def _signals(
        self, start: float, end: float, now: float, or_latest: bool = False
    ) -> list[float] | None:
        joined: list[float] = []
        for index, signal in enumerate(self.signals):
            if self.is_stale(index, now):
                return None
            if index < len(self.settings.command_topics):
                delay = self.settings.command_delay
                mean = signal.mean(start - delay, end - delay)
            else:
                mean = signal.mean(start, start)
            if mean is None and or_latest:
                mean = signal.mean(math.inf, math.inf)
            if mean is None:
                return None
            joined += mean
        return joined

    def _sample(self, start: State, end: State) -> Sample | None:
        signals = self._signals(start.arrival, end.arrival, end.arrival)
        if signals is None or self.channels is None:
            return None
        scale = self.settings.dt / (end.time - start.time)
        x = self.channels.encode(start.values, signals)
        return Sample(start, end, x, self.channels.change(start.values, end.values, scale))

    def _check_layout(self, source: int | None, names: tuple[str, ...]) -> None:
        known = self._layouts.get(source)
        if names == known:
            self._mismatches[source] = 0
        else:
            self._mismatches[source] = self._mismatches.get(source, 0) + 1
            if known and (self._is_settled or self._mismatches[source] < _CONVINCING):
                if len(names) != len(known):
                    raise BadMessage(f"it has {len(names)} values, not {len(known)}")
                raise BadMessage(f"it has {', '.join(names)}, not {', '.join(known)}")
            self._layouts[source], self._mismatches[source], self.channels = names, 0, None
            if source is None:
                self._differentiator = Differentiator(names, self.settings.dt, self.settings.angles)
                self._timeline = Timeline(self.settings.dt)
            else:
                self.signals[source].forget()
        if self.channels is None and len(self._layouts) > len(self.signals):
            sources = [self._layouts[index] for index in range(len(self.signals))]
            self.channels = choose(self.settings, self._differentiator.names, sources)
