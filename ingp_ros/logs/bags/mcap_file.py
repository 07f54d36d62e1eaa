"""MCAP files. One that was cut has no index, and is read from its start for as long as it lasts."""

import contextlib
import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Message, Schema

from ingp_ros.logs.bags.storage import Raw, Topic

MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")
_LARGEST_RECORD = 1 << 31


def _unpacked(chunk: bytes) -> bytes:
    """As much of its records as is there. mcap's own reader drops a chunk that is not whole."""
    (length,) = struct.unpack_from("<I", chunk, 28)
    compression, data = chunk[32 : 32 + length], chunk[40 + length :]
    if compression == b"zstd":
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data)) if compression else data


def _records(stream: IO[bytes]) -> Iterator[Schema | Channel | Message]:
    while len(head := stream.read(_RECORD.size)) == _RECORD.size:
        opcode, length = _RECORD.unpack(head)
        if not opcode or opcode == Opcode.DATA_END or length > _LARGEST_RECORD:
            return
        body = stream.read(length)
        fields = ReadDataStream(io.BytesIO(body))
        if opcode == Opcode.CHUNK:
            with contextlib.suppress(struct.error, zstandard.ZstdError, RuntimeError):
                yield from _records(io.BytesIO(_unpacked(body)))
        elif len(body) < length:
            return
        elif opcode == Opcode.MESSAGE:
            yield Message.read(fields, length)
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            yield (Schema if opcode == Opcode.SCHEMA else Channel).read(fields)


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            file.seek(-len(MAGIC), io.SEEK_END)
            self.is_cut = file.tell() == 0 or file.read() != MAGIC
            file.seek(0)
            summary = None if self.is_cut else SeekingReader(file).get_summary()
        self._is_indexed = False
        if summary and summary.statistics and summary.chunk_indexes and summary.channels:
            self._is_indexed, counts = True, summary.statistics.channel_message_counts
            schemas, self._channels = summary.schemas, summary.channels
        else:
            schemas, self._channels, counts = {}, {}, Counter[int]()
            for record in self._scan():
                if isinstance(record, Message):
                    counts[record.channel_id] += 1
                elif isinstance(record, Schema):
                    schemas[record.id] = record
                else:
                    self._channels[record.id] = record
        self.topics: dict[str, Topic] = {}
        for key, channel in self._channels.items():
            schema, count = schemas.get(channel.schema_id), counts.get(key, 0)
            if count and schema:
                text = schema.data.decode(errors="replace")
                self.topics[channel.topic] = Topic(
                    schema.name, channel.message_encoding, text, count
                )

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        if self._is_indexed:
            with self._path.open("rb") as file:
                for _, channel, message in SeekingReader(file).iter_messages(list(topics)):
                    yield message.log_time, channel.topic, message.data
            return
        wanted = {key: each.topic for key, each in self._channels.items() if each.topic in topics}
        for record in self._scan():
            if isinstance(record, Message) and record.channel_id in wanted:
                yield record.log_time, wanted[record.channel_id], record.data

    def _scan(self) -> Iterator[Schema | Channel | Message]:
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            yield from _records(file)
