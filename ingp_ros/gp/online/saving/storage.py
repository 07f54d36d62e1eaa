"""The model file: a NumPy .npz archive of plain arrays and a JSON header. It holds no pickle."""

import json
import os
import stat
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ingp_ros.gp.online.options import MAX_BYTES

FORMAT, VERSION = "ingp_ros model", 2
MAX_FILE_BYTES = MAX_BYTES + 512 * 1024**2


class Contents(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Any]


class Refused(ValueError):
    """The file may be sound, but this release will not open it."""


def _remove_leftovers(target: Path) -> None:
    """Delete the partial files of writers that were killed."""
    prefix = f".{target.name}.partial-"
    for name in os.listdir(target.parent):
        writer = name.removeprefix(prefix).partition("-")[0]
        if name.startswith(prefix) and writer.isdigit():
            try:
                os.kill(int(writer), 0)
            except ProcessLookupError:
                (target.parent / name).unlink(missing_ok=True)
            except PermissionError:
                pass  # It is alive, under another user.


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(target)
    partial = target.with_name(f".{target.name}.partial-{os.getpid()}-{threading.get_ident()}")
    try:
        with open(partial, "wb") as file:
            if target.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def is_model(path: Path) -> bool:
    """By its header alone. One from a later release does not count."""
    try:
        with zipfile.ZipFile(path) as archive:
            _header(archive)
    except Exception:  # As in `reading`.
        return False
    return True


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    """Raises FileExistsError sooner than replace anything but a model or an empty file."""
    old = Path(path).expanduser()
    if old.exists() and not (old.is_file() and (old.stat().st_size == 0 or is_model(old))):
        raise FileExistsError(f"{path} is not a readable model, and will not be overwritten")
    header = json.dumps({"format": FORMAT, "version": VERSION, **contents.header}).encode()
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(header, np.uint8), **contents.arrays)


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        values = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # The checksum is tested at the end of the member.
    return values


def _header(archive: zipfile.ZipFile) -> Any:
    if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
        raise Refused(f"is over the limit of {MAX_FILE_BYTES / 1024**3:g} GiB")
    header = json.loads(_array(archive, "header.npy").tobytes())
    if header["format"] != FORMAT:
        raise ValueError("it has another format")
    if header["version"] > VERSION:
        raise Refused(
            f"has format version {header['version']}, and this release reads up to {VERSION}; "
            "upgrade ingp_ros"
        )
    return header


def _read(archive: zipfile.ZipFile) -> Contents:
    header = _header(archive)
    names = [name for name in archive.namelist() if name != "header.npy"]
    return Contents(header, {name.removesuffix(".npy"): _array(archive, name) for name in names})


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Contents]:
    """The file's contents. A failure to make sense of them, in the block too, names the file."""
    with open(Path(path).expanduser(), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield _read(archive)
        except Refused as error:
            raise ValueError(f"the model {path} {error}") from None
        except Exception as error:  # Damage can surface as nearly any exception.
            raise ValueError(f"{path} is damaged, or is not a model: {error}") from error
