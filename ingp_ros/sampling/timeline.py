"""The states' own clock, and where on it the other messages arrive.

A simulator's clock runs at any speed, so an arrival is interpolated between those of the states
around it. A state that the network held up would bend that line, and counts as on time.
"""

import math
from typing import NamedTuple

_PULL = 0.05  # Share of a state's delay that is put down to the clocks, and not to the network.
_FADE = 0.98  # Of the jitter that was seen, per state.
# A network catches up. After this many ever later states, the clock itself is slow: the first
# number if they are later than jitter explains, and the second in any case.
_FEW_RISES, _MANY_RISES = 3, 10
_RAREST = 1.1  # States may be this many dt apart: a longer step would have to be scaled down.


class Moment(NamedTuple):
    time: float  # On the states' clock.
    continues: bool  # False after a break, which no sample may span.
    went_back: bool = False


class _Anchor(NamedTuple):
    time: float
    arrival: float  # With the network's delay taken out.


class Timeline:
    def __init__(self, dt: float) -> None:
        self.period = math.inf  # The usual step between states.
        self.n_rare = 0  # States in a row that came too long after the last for samples of dt.
        self.is_slow = False  # Whether the states' clock is falling behind that of arrivals.
        self._dt = dt
        self._before = self._last = _Anchor(0.0, 0.0)
        self._arrival: float | None = None
        self._wait = 0.0  # The usual step between arrivals.
        self._delay = self._jitter = 0.0
        self._n_rises = 0

    @property
    def is_too_rare(self) -> bool:
        return self.n_rare > 1 or self.period > _RAREST * self._dt

    @property
    def previous_time(self) -> float:
        return self._before.time

    def place(self, stamp: float, arrival: float) -> Moment | None:
        """The moment of a state, or None if its stamp repeats. A zero stamp means its arrival."""
        time, last, heard = stamp or arrival, self._last, self._arrival
        if heard is not None and time == last.time:
            return None
        self._arrival = arrival
        if heard is None or time < last.time:
            self._before = self._last = _Anchor(time, arrival)
            self._delay = 0.0
            return Moment(time, False, heard is not None)
        step, wait = time - last.time, arrival - heard
        continues = self._continues(step, wait)
        self._follow_delay(wait - step if continues else -math.inf)
        self._before = last
        self._last = _Anchor(time, arrival if self.is_slow else arrival - self._delay)
        return Moment(time, continues)

    def time_of(self, arrival: float) -> float:
        """When a message came, on the states' clock. Best between the last two states."""
        before, last = self._before, self._last
        if before.arrival < arrival < last.arrival:
            speed = (last.time - before.time) / (last.arrival - before.arrival)
            return before.time + speed * (arrival - before.arrival)
        nearest = last if arrival >= last.arrival else before
        return nearest.time + (arrival - nearest.arrival)

    def _continues(self, step: float, wait: float) -> bool:
        """Not after a gap in the stamps, nor after a pause in the arrivals."""
        is_first = math.isinf(self.period)
        if is_first:
            self.period, self._wait = step, wait
        is_gap = step > max(1.5 * self._dt, 0.0 if is_first else 2.5 * self.period)
        usual = max(self._dt, self.period, 0.1)
        hiccup = 1.0 + 4 * self._wait if self.is_slow or self._wait > 1.5 * self.period else 0.0
        is_pause = not -usual <= wait <= step + usual + hiccup
        self.n_rare = self.n_rare + 1 if step > _RAREST * self._dt else 0
        if self.n_rare > 1:
            self.period += (step - self.period) / (self.n_rare - 1)
        elif not is_gap:  # One dropout says nothing about the rate.
            self.period += 0.2 * (min(step, 3 * self.period) - self.period)
        self.period = min(self.period, max(3 * step, self._dt))
        self._wait += 0.2 * (max(0.0, min(wait, 3 * self._wait + 0.1)) - self._wait)
        return not (is_gap or is_pause)

    def _follow_delay(self, lateness: float) -> None:
        """No message arrives early, so the quickest states show the offset between the clocks."""
        caught_up = min(-lateness, self._delay) if lateness > -math.inf else 0.0
        self._jitter = max(_FADE * self._jitter, caught_up)
        self._delay = (1 - _PULL) * max(0.0, self._delay + lateness)
        if not self._delay:
            self._n_rises, self.is_slow = 0, False
        elif lateness > 0:
            self._n_rises += 1
            enough = _FEW_RISES if self._delay > 2 * self._jitter else _MANY_RISES
            self.is_slow |= self._n_rises >= enough
