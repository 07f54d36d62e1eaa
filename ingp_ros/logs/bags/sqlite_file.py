"""sqlite3 files, which are only ever read."""

import os
import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ingp_ros.logs.bags.storage import Raw, Topic

MAGIC = b"SQLite format 3\0"


class SqliteFile:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            page, n_pages = struct.unpack(">16xH10xI", file.read(32))
        page, size = 65536 if page == 1 else page, path.stat().st_size
        journal = path.with_name(path.name + "-wal")
        has_journal = journal.exists() and journal.stat().st_size > 0
        self.is_cut = size < page * n_pages
        self._address = f"{path.resolve().as_uri()}?immutable=1"
        if has_journal or size % page:
            # A recorder that was killed left its last messages in the journal, and merging them
            # writes. And sqlite would fill half a page with zeros, which pass for numbers.
            self._copies = TemporaryDirectory()
            copy = shutil.copyfile(path, Path(self._copies.name, path.name))
            os.truncate(copy, size - size % page)
            if has_journal:
                shutil.copyfile(journal, copy.with_name(journal.name))
            self._address = copy.as_uri()
        counts = Counter(key for (key,) in self._rows("SELECT topic_id FROM messages NOT INDEXED"))
        texts = {}
        if any(self._rows("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'")):
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            texts = dict(self._rows(query))
        rows = list(self._rows("SELECT id, name, type, serialization_format FROM topics"))
        self._names = {key: name for key, name, *_ in rows}
        self.topics = {
            name: Topic(kind, serialisation, texts.get(kind, ""), counts[key])
            for key, name, kind, serialisation in rows
            if counts[key]
        }

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        keys = ", ".join(str(int(key)) for key, name in self._names.items() if name in topics)
        query = f"SELECT timestamp, topic_id, data FROM messages WHERE topic_id IN ({keys})"
        # The index of times lies all over the file, so a cut one is read as it was written.
        for time, key, data in self._rows(query + " ORDER BY timestamp" * (not self.is_cut)):
            yield time, self._names[key], data

    def _rows(self, query: str) -> Iterator[Any]:
        """Up to the first damage."""
        with closing(sqlite3.connect(self._address, uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # Else a short file is refused whole.
            try:
                yield from database.execute(query)
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:
                self.is_cut = True
