"""The states' own clock, and how it maps onto the clock on which messages arrive."""

import math
from typing import NamedTuple

_PULL = 0.05  # Share of a late arrival that is put down to the clocks, and not to the network.


class Moment(NamedTuple):
    time: float  # On the states' clock.
    arrival: float  # On the arrival clock, with the network's jitter taken out.
    continues: bool  # False after a break, which no sample may span.


class Timeline:
    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._last: Moment | None = None
        self._period = math.inf

    def place(self, stamp: float, arrival: float) -> Moment | None:
        """The moment of a state, or None if its stamp repeats. A zero stamp means its arrival."""
        time, last = stamp or arrival, self._last
        moment = Moment(time, arrival, False)
        if last is not None and time == last.time:
            return None
        if last is not None and time > last.time:
            step = time - last.time
            # No message arrives early, so the quickest ones give the offset between the clocks.
            lateness = arrival - (last.arrival + step)
            is_gap = step > max(1.5 * self._dt, 2.5 * self._period)
            is_pause = abs(lateness) > max(self._dt, self._period, 0.1)
            first = math.isinf(self._period)
            self._period = step if first else 0.8 * self._period + 0.2 * min(step, 3 * self._period)
            if not (is_gap or is_pause or (first and step > 1.5 * self._dt)):
                moment = Moment(time, arrival - (1 - _PULL) * max(0.0, lateness), True)
        self._last = moment
        return moment
