"""The state to plan from. It keeps the model's memory itself, and so outlasts the learner."""

from collections import deque
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.history import History
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.sampling.decoding import BODY, POSE, BadMessage, Reading
from ingp_ros.sampling.held import HeldSignal
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.velocities import Differentiator

_RECENT = 0.2  # Seconds of states to choose a trusted one from.
_BREAK = 0.5  # s without a state, across which no twist is derived and nothing is remembered.
_GROSS = 16.0  # Times a channel's usual jitter, by which two glitches in a row stand out.


class Observation(NamedTuple):
    arrival: float
    time: float  # Its stamp, or its arrival if it has none.
    state: Array  # A body's twelve channels.


def as_body(reading: Reading) -> Reading:
    """Raises BadMessage unless it is a pose, with or without a twist."""
    if reading.names[0] == "state[0]" and len(reading.names) == len(BODY):
        return reading._replace(names=BODY)  # The learner has its names, and checks them.
    if reading.names not in (POSE, BODY):
        raise BadMessage(f"it holds {', '.join(reading.names[:12])}, and no pose")
    return reading


class _PlannersHistory(History):
    """It mends two glitches in a row too, which a planner would answer with full thrust."""

    def _mend_spike(self, before: Array, middle: Array, after: Array) -> None:
        first = self._count - 3
        # Between rarer states, a real jolt could come and go.
        if first >= 0 and self._times[first + 2] - self._times[first] < self.memory.dt / 2:
            start = self._rows[first, : len(after)]
            size = np.minimum(np.abs(before - start), np.abs(middle - after))
            is_pair = size > np.maximum(_GROSS * self._jitter, 4 * np.abs(after - start))
            for row, share in (before, 1 / 3), (middle, 2 / 3):
                np.copyto(row, start + share * (after - start), where=is_pair & (self._jitter > 0))
        super()._mend_spike(before, middle, after)


class Senses:
    def __init__(self) -> None:
        self._recent: deque[Observation] = deque(maxlen=256)
        self._sent = HeldSignal()
        self._history: History | None = None
        self._names: tuple[str, ...] = POSE
        self._dt, self._time = LearnerSettings().dt, 0.0
        self._differentiator = Differentiator(self._names, self._dt, ())

    @property
    def has_state(self) -> bool:
        return bool(self._recent)

    def remember_for(self, memory: Memory) -> None:
        """Derive twists and keep the past as the learner of this memory does."""
        if memory.dt != self._dt:
            self._dt, self._names = memory.dt, ()
        if self._history is None or self._history.memory.timed_like(memory) != memory:
            self._history = _PlannersHistory(memory)

    def note(self, now: float, command: Array) -> None:
        """This was sent."""
        if self._sent.latest and (now < self._sent.heard or len(command) != len(self._sent.latest)):
            self._sent.forget()
        self._sent.add(now, command.tolist())

    def hear(self, arrival: float, reading: Reading) -> Observation | None:
        """Take each new state, from `as_body`. None while a pose has no twist yet."""
        if reading.names != self._names:
            self._names = reading.names
            self._differentiator = Differentiator(reading.names, self._dt, ())
        time = reading.stamp or arrival
        continues, self._time = 0 < time - self._time < _BREAK, time
        values = self._differentiator.complete(time, reading.values, continues)
        if values is None:
            return None
        if self._history:
            last = self._recent[-1] if self._recent else None
            is_known = last and 0 < time - last.time < _BREAK
            sent = self._sent.mean(last.arrival, arrival) if last and is_known else None
            fits = sent and len(sent) == len(self._history.memory.sampled.signals)
            self._history.add(time, values, sent if fits else None)
        self._recent.append(Observation(arrival, time, np.array(values)))
        return self._recent[-1]

    def best(self, trusted: Container[float]) -> Observation:
        """The newest state with a trusted stamp; else the newest, with the last twists' median."""
        newest = self._recent[-1]
        recent = [each for each in self._recent if 0 <= newest.time - each.time <= _RECENT]
        for each in reversed(recent):
            if each.time in trusted:
                return each
        state = newest.state.copy()
        state[6:] = np.median([each.state[6:] for each in recent[-5:]], axis=0)
        return newest._replace(state=state)

    def with_memory(self, seen: Observation, command: Array) -> Array:
        """`command` stands in for the past where that is not known."""
        assert self._history is not None
        memory = self._history.recall(seen.time, seen.state.tolist(), command.tolist())
        return np.concatenate([seen.state, memory])
