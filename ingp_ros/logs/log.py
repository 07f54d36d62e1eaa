"""What every kind of log offers."""

from collections.abc import Iterator
from typing import Protocol

from ingp_ros.sampling.decoding import BadMessage, Reading
from ingp_ros.sampling.options import LearnerSettings

STATE = -1
# Its time of arrival; STATE or the index of a signal source; and what it held.
type Event = tuple[float, int, Reading | BadMessage]


class Log(Protocol):
    name: str

    @property
    def progress(self) -> float:
        """The share that `events` has read."""

    @property
    def notes(self) -> list[str]:
        """What was lost, as far as it has been read."""

    def select(
        self, settings: LearnerSettings, state: list[str], commands: list[str]
    ) -> LearnerSettings:
        """Settings that name these sources, or the obvious ones where a list is empty."""

    def label(self, source: int) -> str:
        """The selected topic or columns, for messages."""

    def events(self, settings: LearnerSettings) -> Iterator[Event]:
        """The selected messages, in order of arrival."""
