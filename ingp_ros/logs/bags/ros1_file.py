"""ROS 1 bags. One that was cut has no index, and is read from its start for as long as it lasts."""

import bz2
import contextlib
import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import lz4.frame
from rosbags.rosbag1 import Reader, ReaderError

from ingp_ros.logs.bags.storage import Raw, Topic

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
type Header = dict[bytes, bytes]


def _block(stream: IO[bytes]) -> tuple[bytes, bool]:
    """Bytes after their length, and whether they are all there."""
    size = stream.read(4)
    data = stream.read(length := int.from_bytes(size, "little"))
    return data, len(size) == 4 and len(data) == length


def _header(data: bytes) -> Header:
    stream = io.BytesIO(data)
    pairs = (each.partition(b"=") for each in iter(lambda: _block(stream)[0], b""))
    return {name: value for name, _, value in pairs}


def _records(stream: IO[bytes]) -> Iterator[tuple[Header, bytes]]:
    """The chunk that was still being written has length zero, and its records follow it."""
    while b"op" in (header := _header(_block(stream)[0])):
        data, is_whole = _block(stream)
        if header[b"op"] == _CHUNK:
            unpackers = {b"bz2": bz2.BZ2Decompressor, b"lz4": lz4.frame.LZ4FrameDecompressor}
            unpacker = unpackers.get(header.get(b"compression", b""))
            with contextlib.suppress(OSError, RuntimeError):
                yield from _records(io.BytesIO(unpacker().decompress(data) if unpacker else data))
        elif is_whole:
            yield header, data


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path, self.is_cut = path, False
        self.topics: dict[str, Topic] = {}
        try:
            with Reader(path) as reader:
                for each in (each for each in reader.connections if each.msgcount):
                    count = reader.topics[each.topic].msgcount
                    self.topics[each.topic] = Topic(each.msgtype, "ros1", each.msgdef.data, count)
        except ReaderError:
            self.is_cut = True
            counts = Counter(topic for _, topic, _ in self._scan())
            self.topics = {n: t._replace(n_messages=counts[n]) for n, t in self.topics.items()}

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        if self.is_cut:
            yield from (raw for raw in self._scan() if raw[1] in topics)
            return
        with Reader(self._path) as reader:
            wanted = [each for each in reader.connections if each.topic in topics]
            for connection, time, data in reader.messages(wanted):
                yield time, connection.topic, data

    def _scan(self) -> Iterator[Raw]:
        names: dict[bytes, str] = {}
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            for header, data in _records(file):
                if header[b"op"] == _CONNECTION:
                    names[header[b"conn"]], about = header[b"topic"].decode(), _header(data)
                    kind = about[b"type"].decode().replace("/", "/msg/")
                    topic = Topic(kind, "ros1", about[b"message_definition"].decode(), 0)
                    self.topics.setdefault(names[header[b"conn"]], topic)
                elif header[b"op"] == _MESSAGE and header[b"conn"] in names:
                    whole, nanos = struct.unpack("<II", header[b"time"])
                    yield whole * 10**9 + nanos, names[header[b"conn"]], data
