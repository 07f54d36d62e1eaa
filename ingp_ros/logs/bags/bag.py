"""A ROS 2 or ROS 1 bag. Its files describe themselves, so `metadata.yaml` is not needed."""

import contextlib
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
import zstandard

from ingp_ros.logs.bags import definitions, mcap_file, ros1_file, sqlite_file
from ingp_ros.logs.bags.storage import Storage, Topic
from ingp_ros.sampling.decoding import BadMessage

SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_KINDS: dict[bytes, Callable[[Path], Storage]] = {
    mcap_file.MAGIC: mcap_file.McapFile,
    sqlite_file.MAGIC: sqlite_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def _listed_files(folder: Path) -> list[str]:
    with contextlib.suppress(OSError, yaml.YAMLError, TypeError, KeyError):
        about = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        paths = about["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(each).name for each in paths]
    return []


class Bag:
    def __init__(self, path: Path, files: Sequence[Path], folders: Sequence[Path]) -> None:
        """`folders` hold .msg files."""
        self.name, self.progress, self._folders = str(path), 0.0, folders
        self.notes: list[str] = []
        self._storages: dict[Path, Storage] = {}
        self._scratch: list[TemporaryDirectory[str]] = []
        self._readers: dict[Topic, Callable[[bytes], Any]] = {}
        for name in _listed_files(path):
            if not any(file.name.startswith(name.removesuffix(".zstd")) for file in files):
                self.notes.append(f"{path / name} is missing")
        for file in files:
            self._open(file)
        self.types = {
            name: topic.message_type
            for storage in self._storages.values()
            for name, topic in storage.topics.items()
        }
        if not self.types:
            cause = self.notes[0] if self.notes else "it holds no messages"
            raise ValueError(f"cannot read the bag {self.name}: {cause}")

    def messages(self, topics: Collection[str]) -> Iterator[tuple[float, str, Any]]:
        chosen = {
            file: {name: topic for name, topic in storage.topics.items() if name in topics}
            for file, storage in self._storages.items()
        }
        total = sum(topic.n_messages for each in chosen.values() for topic in each.values())
        count = 0
        for file in (file for file in chosen if chosen[file]):
            readers = {name: self._reader(name, topic) for name, topic in chosen[file].items()}
            try:
                for time, name, data in self._storages[file].messages(readers):
                    count += 1
                    self.progress = min(1.0, count / total)
                    yield time * 1e-9, name, self._read(readers[name], name, data)
            except Exception:  # Each storage format has errors of its own.
                if (note := f"{file} is damaged; the rest of it was lost") not in self.notes:
                    self.notes.append(note)

    def _open(self, file: Path) -> None:
        try:
            plain = self._unpacked(file) if file.suffix == ".zstd" else file
            with plain.open("rb") as stream:
                start = stream.read(32)
            (kind,) = (kind for magic, kind in _KINDS.items() if start.startswith(magic))
            self._storages[file] = storage = kind(plain)
        except OSError:
            raise
        except Exception:  # As above.
            self.notes.append(f"{file} is empty, damaged or no bag, and gave nothing")
            return
        if storage.is_cut:
            count = sum(topic.n_messages for topic in storage.topics.values())
            self.notes.append(f"{file} was cut short; what followed {count} messages is lost")

    def _unpacked(self, file: Path) -> Path:
        self._scratch.append(TemporaryDirectory())
        plain = Path(self._scratch[-1].name, file.stem)
        with zstandard.open(file, "rb") as packed, plain.open("wb") as out:
            shutil.copyfileobj(packed, out)
        return plain

    def _reader(self, name: str, topic: Topic) -> Callable[[bytes], Any]:
        key = topic._replace(n_messages=0)
        if key not in self._readers:
            try:
                self._readers[key] = definitions.deserialiser(topic, self._folders)
            except ValueError as error:
                raise ValueError(f"cannot read {name}: {error}") from None
        return self._readers[key]

    def _read(self, reader: Callable[[bytes], Any], name: str, data: bytes) -> Any:
        try:
            if data.startswith(_ZSTD_MAGIC):
                data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            return reader(data)
        except Exception:  # rosbags lets struct's and NumPy's errors through.
            return BadMessage(f"it does not fit the definition of {self.types[name]}")
