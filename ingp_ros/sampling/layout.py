"""The channels of one topic, found from messages that may each hold only some of them."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ingp_ros.sampling.decoding import JOINT_FIELDS, BadMessage, Reading

_CONVINCING = 3  # Messages in a row with other channels, to replace those of a first message.
_SEARCH = 1.1  # s without a new channel, to hear a publisher of 1 Hz.
_MISSED_BEATS, _SHORTEST_SILENCE = 5, 0.5  # A publisher is gone after both, in beats and in s.


@dataclass
class _Publisher:
    """It is known by the joints that it sends."""

    names: set[str] = field(default_factory=set)
    values: list[float] = field(default_factory=list)
    time: float = -math.inf
    arrival: float = -math.inf
    period: float = math.inf  # On its own clock.
    wait: float = math.inf  # Between arrivals.
    n_changes: int = 0  # Messages in a row that differed from the last.

    def hear(self, arrival: float, reading: Reading) -> None:
        time = reading.stamp or arrival
        self.period, self.wait = abs(time - self.time), abs(arrival - self.arrival)
        self.n_changes = self.n_changes + 1 if reading.values != self.values else 0
        self.time, self.arrival, self.values = time, arrival, reading.values

    def is_gone(self, now: float) -> bool:
        beats = _MISSED_BEATS * self.wait if self.wait < math.inf else _SEARCH
        return now - self.arrival > max(beats, _SHORTEST_SILENCE)


def _joint_order(name: str) -> tuple[int, str]:
    joint, _, kind = name.rpartition(".")
    return JOINT_FIELDS.index(kind), joint


def natural_order(name: str) -> list[str | int]:
    """A key by which `a[10]` follows `a[9]`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


class Layout:
    def __init__(self, dt: float, is_state: bool) -> None:
        self.names: tuple[str, ...] = ()
        self.is_settled = False  # Once samples exist, the channels stay.
        self.unused: Collection[str] = ()  # These need not be finite.
        self.leads = True  # Whether the last message was of the publisher that sets the pace.
        self._dt, self._is_state = dt, is_state
        self._values: list[float] = []
        self._publishers: dict[tuple[str, ...], _Publisher] = {}
        self._leader: _Publisher | None = None
        self._grew_at = -math.inf  # When a message that may be a part last brought a channel.
        self._n_mismatches, self._has_heard, self._has_moved = 0, False, False

    @property
    def is_idle_part(self) -> bool:
        """Joints that have never moved may be a gripper's, whose arm is yet to start."""
        return not self._has_moved and any(self._publishers)

    def is_complete(self, now: float) -> bool:
        return self._has_heard and abs(now - self._grew_at) >= _SEARCH

    def fit(self, arrival: float, reading: Reading) -> list[float]:
        """A value for each of `names`, which this may change. Raises BadMessage."""
        self._has_heard = True
        if reading.joints or reading.has_gaps or self._publishers:
            return self._merge(arrival, reading)
        if reading.names != self.names:
            self._n_mismatches += 1
            if self.names and (self.is_settled or self._n_mismatches < _CONVINCING):
                if len(reading.names) != len(self.names):
                    raise BadMessage(f"it has {len(reading.names)} values, not {len(self.names)}")
                raise BadMessage(f"it has {', '.join(reading.names)}, not {', '.join(self.names)}")
            self.names = reading.names
        self._n_mismatches, self._values = 0, reading.values
        return reading.values

    def _merge(self, arrival: float, reading: Reading) -> list[float]:
        """By name. What another publisher sent holds until it sends again."""
        publisher = self._publishers.get(reading.joints) or _Publisher(
            set() if reading.joints else set(self.names)
        )
        if reading.names == self.names and len(publisher.names) == len(self.names):
            self._values = reading.values
        else:
            self._take_part(arrival, reading, publisher)
        self._publishers[reading.joints] = publisher
        publisher.hear(arrival, reading)
        self._has_moved |= publisher.n_changes > 1
        if self._is_state and len(self._publishers) > 1:
            self._follow_leader(arrival, publisher)
        return self._values

    def _take_part(self, arrival: float, reading: Reading, publisher: _Publisher) -> None:
        known = dict(zip(self.names, self._values, strict=True))
        given = dict(zip(reading.names, reading.values, strict=True))
        new = [name for name in given if name not in known]
        if new and self.is_settled and (len(new) == len(given) or not self._is_state):
            raise BadMessage(f"its {new[0]} was not there when learning began")
        missing = publisher.names.difference(given, self.unused)
        if missing and (self.is_settled or not new):
            raise BadMessage(f"its {min(missing)} is missing or not finite")
        if new and not self.is_settled:
            is_whole = known.keys() <= given.keys()
            order = _joint_order if reading.joints else natural_order
            self.names = reading.names if is_whole else tuple(sorted(known | given, key=order))
            self._grew_at = arrival
        publisher.names |= given.keys() & set(self.names)
        self._values = [(given if name in given else known)[name] for name in self.names]

    def _follow_leader(self, now: float, sender: _Publisher) -> None:
        """One publisher's stamps time the merged state: the largest that is quick enough."""

        def rank(each: _Publisher) -> tuple[float, int]:
            return -max(each.period, self._dt / 2), len(each.names)

        present = [each for each in self._publishers.values() if not each.is_gone(now)]
        if self._leader is None or not self.is_settled or self._leader.is_gone(now):
            self._leader = max(present, key=rank)
        self.leads = sender is self._leader
        for each in self._publishers.values():
            if each.n_changes > 1 and each.is_gone(now):
                lost = each.names.difference(self.unused, *(other.names for other in present))
                if lost:
                    raise BadMessage(f"{min(lost)} was moving, and is no longer published")
