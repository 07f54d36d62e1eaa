"""States and commands, at any rates, to samples over dt. The model has no say in them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ingp_ros.sampling.channels import Channels, choose, usual_outputs
from ingp_ros.sampling.checks.degrees import DegreesCheck
from ingp_ros.sampling.decoding import BODY, POSE, BadMessage, Reading
from ingp_ros.sampling.held import HeldSignal
from ingp_ros.sampling.layout import Layout
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.timeline import Moment, Timeline
from ingp_ros.sampling.velocities import Differentiator

_SNAP = 0.1  # A state within this share of dt from a window's start is used as it is.
_DETOUR = 0.45  # How far a window's start may move, as a share of dt, to avoid a glitch.
_NEIGHBOURS = 4
# A glitch strays this many times as far as the fourth or the third largest deviation near it.
# Three glitches can come together, but so can three states of a real jolt.
_SPIKE = np.array([[40.0], [12.0]])
_BODY_AS_ARRAY = tuple(f"state[{index}]" for index in range(len(BODY)))
_RARE_STATES = 5  # In a row, before they are refused.
_GRACE = 0.5  # s for which predictions hold a stream's last command, as it may only be late.


@dataclass(slots=True)
class State:
    time: float  # On the states' clock, as the signals are.
    arrival: float
    values: list[float]
    flagged: bool = False


class Sample(NamedTuple):
    start: State
    end: State
    x: list[float]
    y: list[float]
    known_past: float = math.inf  # Seconds of unbroken states and commands before its start.
    context: tuple[Any, ...] = ()  # For a rollout: its start's memory, the signals, their slopes.
    overlapping: tuple[Any, ...] = ()  # Trusted windows that ended within this one.


class Pairing:
    def __init__(self, settings: LearnerSettings) -> None:
        self.settings = settings  # May be replaced by one that differs in live settings.
        self.channels: Channels | None = None
        self.signals = [HeldSignal() for _ in settings.signal_sources]
        self.n_breaks = self.n_repeats = 0
        self._state_layout = Layout(settings.dt, is_state=True)
        self._layouts = [Layout(settings.dt, is_state=False) for _ in self.signals]
        self._differentiator = Differentiator((), settings.dt, ())
        self._degrees: DegreesCheck | None = None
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

    @property
    def notes(self) -> tuple[str, ...]:
        """For the user: what is not taken as the messages give it."""
        return self._differentiator.notes

    @property
    def rate_fault(self) -> str:
        """Empty unless the states come too rarely for dt."""
        period, dt = f"{self._timeline.period:.2g}", self.settings.dt
        fault = f"states come every {period} s, too rarely for dt {dt:g}; set dt to {period}"
        return fault if self._timeline.n_rare > 1 else ""

    @property
    def n_given(self) -> int:
        """How many of a state's first channels are as the messages give them."""
        return len(POSE) if self.notes else len(self._state_layout.names)

    @property
    def _is_doubtful(self) -> bool:
        """Whether the states may not mean what they seem to. No sample is made of such."""
        in_degrees = self._degrees is not None and self._degrees.is_doubtful
        return in_degrees or self._differentiator.is_doubtful or self._timeline.is_too_rare

    def unsettle(self) -> None:
        """Let the topics change their channels again, as they may before the first sample."""
        self._settle(False)
        if self.channels:
            self._degrees = DegreesCheck(self.channels, self.settings.dt)

    def add_signal(self, index: int, arrival: float, reading: Reading) -> None:
        """Raises BadMessage, or ValueError if the settings do not fit the channels."""
        layout = self._layouts[index]
        known, values = layout.names, layout.fit(arrival, reading)
        if layout.names is not known:
            self.channels = None
            self.signals[index].forget()
        newest = self._states[-1] if self._states else None
        if newest and arrival == newest.time == newest.arrival:
            self.signals[index].add(arrival, values)  # It is of the newest state's own row.
        else:
            self.signals[index].receive(arrival, values)
        if self.channels is None:
            self._choose_channels(arrival)

    def add_state(self, arrival: float, reading: Reading) -> State | None:
        """None while a pose has no velocity yet. Raises as `add_signal` does."""
        given = self._fit_state(arrival, reading)
        leads = self._state_layout.leads
        moment = self._timeline.place(reading.stamp, arrival) if leads else None
        if moment is None:
            self.n_repeats += leads
            if not self._states:
                return None
            last = self._states[-1]
            kept = 0 if self.notes else len(given)
            return State(last.time, last.arrival, given[:kept] + last.values[kept:])
        self._place_signals(moment, arrival)
        if not moment.continues:
            self.n_breaks += bool(self._states)
        notes = self.notes
        values = self._differentiator.complete(moment.time, given, moment.continues)
        if not moment.continues or self.notes != notes:
            self._states, self._times, self._sampled_until = [], [], -math.inf
        if values is None:
            return None
        self._refuse_unfit(moment, values)
        state = State(moment.time, arrival, values)
        self._states.append(state)
        self._times.append(state.time)
        if state.time - self._times[0] > 4 * self.settings.dt and len(self._times) > 16:
            outdated = max(0, bisect_left(self._times, state.time - 2 * self.settings.dt) - 1)
            del self._states[:outdated], self._times[:outdated]
        return state

    def is_stale(self, index: int, now: float) -> bool:
        """Whether a signal's value is unknown, at this time of arrival."""
        time = self._timeline.time_of(now)
        return not self.signals[index].is_waiting and self._latest(index, time) is None

    def signals_ahead(self, state: State) -> list[float] | None:
        """What will act over the next dt if the latest command is held; None if unknown."""
        return self._signals(state.time, state.time + self.settings.dt, or_latest=True)

    def is_newest(self, state: State) -> bool:
        """False for a state that only repeats the last one's stamp."""
        return bool(self._states) and state is self._states[-1]

    def signals_since_last(self) -> list[float] | None:
        """Their means between the last two states; None after a break, or if unknown."""
        return self._signals(self._times[-2], self._times[-1]) if len(self._times) > 1 else None

    def signals_and_slopes(self, window: Sample) -> tuple[list[float], list[float]]:
        """Their means over a window, and those over its second half less those over its first."""
        found = self.signals_over(window.start.time, window.end.time)
        assert found is not None
        return found

    def signals_over(self, start: float, end: float) -> tuple[list[float], list[float]] | None:
        """As `signals_and_slopes`, between any two recent times; None if unknown."""
        means, early = self._signals(start, end), self._signals(start, (start + end) / 2)
        if means is None or early is None:
            return None
        return means, [2 * (mean - first) for mean, first in zip(means, early, strict=True)]

    def window(self, end: State) -> Sample | None:
        """The motion over the dt that ends at this state, if all of it is known."""
        states, dt = self._states, self.settings.dt
        if len(states) < 2 or end is not states[-1] or self._is_doubtful:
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
            start = State(wanted, before.arrival, values, before.flagged or after.flagged)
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
        sound dynamics at a novel state, so no noise level would protect it. Nor while a stream of
        commands may just have stopped.
        """
        gap = window.start.time - self._sampled_until
        if gap < 0 or (gap < _DETOUR * self.settings.dt and self._is_spike(window.start)):
            return False
        streams = (signal for i, signal in enumerate(self.signals) if not self._timeout(i))
        if self._state_layout.is_idle_part or any(
            each.is_overdue(window.end.time) for each in streams
        ):
            return False
        self._sampled_until = window.end.time
        self._settle(True)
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
        usual = np.sort(np.abs(near - median), axis=0)[-4:-2]
        return bool(np.any(np.abs(state.values - median) > _SPIKE * usual))

    def _timeout(self, index: int) -> float:
        settings = self.settings
        can_lapse = index < len(settings.command_topics) and settings.lapsed_command != "held"
        return settings.command_timeout if can_lapse else math.inf

    def _place_signals(self, moment: Moment, arrival: float) -> None:
        """Put what came before this state on the states' clock, and end what has lapsed."""
        zero = self.settings.lapsed_command == "zero"
        for index, signal in enumerate(self.signals):
            timeout = self._timeout(index)
            if moment.went_back:
                signal.place(math.inf, lambda _: moment.time, math.inf, zero)
                signal.rewind(moment.time)
            elif self._timeline.is_slow:
                signal.pull_back(moment.time)
            signal.place(arrival, self._timeline.time_of, timeout or math.inf, zero)
            # A command that came with the last state is not silent, however late this state is.
            if timeout or signal.heard != self._timeline.previous_time:
                signal.lapse(moment.time, timeout or signal.patience(moment.time), zero)

    def _latest(self, index: int, time: float) -> list[float] | None:
        signal = self.signals[index]
        if not self._timeout(index) and time - signal.heard <= _GRACE:
            return signal.latest
        return signal.mean(math.inf, math.inf)

    def _signals(self, start: float, end: float, or_latest: bool = False) -> list[float] | None:
        joined: list[float] = []
        for index, signal in enumerate(self.signals):
            if index < len(self.settings.command_topics):
                mean = signal.mean(start, end)
            else:
                mean = signal.mean(start, start)
            if mean is None and or_latest:
                mean = self._latest(index, start)
            if mean is None:
                return None
            joined += mean
        return joined

    def _sample(self, start: State, end: State) -> Sample | None:
        signals = self._signals(start.time, end.time)
        if signals is None or self.channels is None:
            return None
        scale = self.settings.dt / (end.time - start.time)
        x = self.channels.encode(start.values, signals)
        return Sample(start, end, x, self.channels.change(start.values, end.values, scale))

    def _settle(self, is_settled: bool) -> None:
        for layout in (self._state_layout, *self._layouts):
            layout.is_settled = is_settled

    def _fit_state(self, arrival: float, reading: Reading) -> list[float]:
        layout, settings = self._state_layout, self.settings
        known, values = layout.names, layout.fit(arrival, reading)
        if layout.names is not known:
            self.channels, self._states, self._times = None, [], []
            is_body = settings.state_names == BODY and layout.names == _BODY_AS_ARRAY
            names = BODY if is_body else layout.names
            self._differentiator = Differentiator(names, settings.dt, settings.angles)
            layout.unused = set(layout.names).difference(usual_outputs(layout.names))
            self._timeline = Timeline(settings.dt)
            for signal in self.signals:
                signal.rewind(reading.stamp or arrival)
        if self.channels is None:
            self._choose_channels(arrival)
        return values

    def _choose_channels(self, now: float) -> None:
        layouts = self._state_layout, *self._layouts
        if not all(layout.is_complete(now) for layout in layouts):
            return
        sources = [layout.names for layout in self._layouts]
        self.channels = channels = choose(self.settings, self._differentiator.names, sources)
        self._degrees = DegreesCheck(channels, self.settings.dt)
        names, used = chain(*sources), {*channels.inputs, *channels.outputs}
        pairs = chain(
            zip(layouts[0].names, channels.state, strict=False),
            zip(names, channels.signals, strict=True),
        )
        # A velocity may be derived from a position that is no channel of the model.
        needed = {given for given, name in pairs if name in used or name.endswith(".position")}
        for layout in layouts:
            layout.unused = set(layout.names) - needed

    def _refuse_unfit(self, moment: Moment, values: list[float]) -> None:
        if self._degrees:
            self._degrees.update(moment.time, values, moment.continues)
        if self._timeline.n_rare >= _RARE_STATES and self.settings.learning:
            raise BadMessage(self.rate_fault)
