"""What each kind of bag file offers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

type Raw = tuple[int, str, bytes]  # Arrival in ns, topic, and the serialised message.


class Topic(NamedTuple):
    message_type: str
    serialisation: str  # Such as cdr or ros1.
    definition: str  # The text of its .msg or .idl files; empty if the bag has none.
    n_messages: int


class Storage(Protocol):
    topics: dict[str, Topic]
    is_cut: bool

    def messages(self, topics: Collection[str]) -> Iterator[Raw]: ...
