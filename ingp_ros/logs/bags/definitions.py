"""How to read one topic's messages. The types of other topics play no part."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from ingp_ros.logs.bags.storage import Topic

type Types = dict[str, Any]  # rosbags' constants and fields, by type.


@cache
def _standard() -> Types:
    return dict(get_typestore(Stores.LATEST).fielddefs)


def _embedded(topic: Topic) -> Types:
    text = topic.definition
    types: Types = {}
    if re.search(r"(?m)^\s*module \w+ *\{", text):
        for part in filter(str.strip, re.split(r"={80}\nIDL: .*\n", text)):
            types |= get_types_from_idl(part)
    elif text.strip():
        types |= get_types_from_msg(text, topic.message_type)
    return types


def _files(message_type: str, folders: Sequence[Path]) -> Iterator[Path]:
    """A given folder need not be named as its package is."""
    package, name = message_type.split("/")[0], message_type.split("/")[-1]
    for folder in folders:
        yield from folder.glob(f"**/{package}/msg/{name}.msg")
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        yield from Path(prefix).glob(f"share/{package}/msg/{name}.msg")
    if message_type not in _standard():
        for folder in folders:
            yield from folder.glob(f"**/{name}.msg")


def _look_up(message_type: str, folders: Sequence[Path]) -> Types:
    if path := next(_files(message_type, folders), None):
        return dict(get_types_from_msg(path.read_text(errors="replace"), message_type))
    if message_type in _standard():
        return {message_type: _standard()[message_type]}
    raise ValueError(
        f"the bag does not define {message_type}; source its workspace, or give the folder of its "
        ".msg file with --messages"
    )


def _used_by(definition: Any) -> Iterator[str]:
    for _, (kind, detail) in definition[1]:
        if kind.name in ("ARRAY", "SEQUENCE"):
            kind, detail = detail[0]
        if kind.name == "NAME":
            yield detail


def deserialiser(topic: Topic, folders: Sequence[Path]) -> Callable[[bytes], Any]:
    """Raises ValueError."""
    if topic.serialisation not in ("cdr", "ros1"):
        raise ValueError(f"its messages are {topic.serialisation}, and not ROS's")
    store, waiting = get_typestore(Stores.EMPTY), [topic.message_type]
    needed: Types = {}
    try:
        known = _embedded(topic)
        while waiting:
            if (name := waiting.pop()) not in needed:
                known |= {} if name in known else _look_up(name, folders)
                needed[name] = known[name]
                waiting += _used_by(known[name])
        store.register(needed)
    except TypesysError:
        raise ValueError(f"the definition of {topic.message_type} cannot be parsed") from None
    read = store.deserialize_cdr if topic.serialisation == "cdr" else store.deserialize_ros1
    return partial(read, typename=topic.message_type)
