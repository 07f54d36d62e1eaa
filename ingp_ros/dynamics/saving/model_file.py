"""The file behind `model_path`. It is replaced only while it is what we loaded or last saved."""

import fcntl
import itertools
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.gp.online.saving import storage

type Outcome = tuple[bool, str]  # Success, and a message.
_WRITER = ThreadPoolExecutor(1, "saver")  # One at a time, in order, and off the caller's thread.


def unused_name(path: Path, label: str) -> Path:
    names = (Path(f"{path}.{label}-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def keep_copy(path: Path, label: str) -> Path:
    copy = unused_name(path, label)
    with open(path, "rb") as original, storage.replacing(copy) as file:
        shutil.copyfileobj(original, file)
    shutil.copymode(path, copy)
    return copy


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Keeps another learner from writing between our look at a file and our own write."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


class ModelFile:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser() if path else None
        self.problem = ""  # Why the file is not in use.
        self._save_error = ""  # Of the last attempt.
        self._refuge: Path | None = None  # Where we save once another's file has taken the path.
        self.n_loaded = 0  # Samples.
        self._ours = b""  # The file as we loaded or last saved it.
        self._saved: storage.Contents | None = None
        self._loaded_updates: int | None = None
        self._saving: Future[Outcome] | None = None
        self._saved_at = time.monotonic()

    @property
    def trouble(self) -> str:
        return self.problem or self._save_error

    def load(self, given: Mapping[str, Any], has_nominal: bool = False) -> SavedModel | None:
        """None if there is no file, or if it cannot serve the given settings."""
        if self.path is None:
            return None
        try:
            saved = SavedModel.read(self.path, has_nominal)
            saved.settings_with(given)
            self._ours, self._loaded_updates = self.path.read_bytes(), saved.gp.n_updates
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            self.protect(str(error))
            return None
        self.n_loaded = saved.gp.n_samples
        return saved

    def protect(self, reason: str) -> None:
        self.problem = (
            f"{reason}. It is left as it is, and nothing is saved until model_path changes"
        )

    def is_behind(self, contents: storage.Contents | None) -> bool:
        """A loaded model is not written back until it has learned something."""
        if not self.path or self.problem or contents is None or contents is self._saved:
            return False
        return self._saved is not None or contents.header["n_updates"] != self._loaded_updates

    def save_if_due(self, period: float, contents: Callable[[], storage.Contents | None]) -> None:
        is_idle = self._saving is None or self._saving.done()
        is_due = self.path and time.monotonic() - self._saved_at >= period
        if is_idle and is_due and self.is_behind(newest := contents()):
            self._saved_at, self._saving = time.monotonic(), self.save(newest)

    def save(self, contents: storage.Contents | None) -> "Future[Outcome]":
        return _WRITER.submit(self._save, contents)

    def save_as(self, path: str | os.PathLike[str], contents: storage.Contents) -> None:
        """Write now, wherever the user says. Raises as `storage.write` does."""

        def write() -> None:
            storage.write(path, contents)
            if self.path and self.path.resolve() == Path(path).expanduser().resolve():
                self._ours, self._refuge, self._save_error = self.path.read_bytes(), None, ""

        _WRITER.submit(write).result()

    def back_up(self) -> "Future[Outcome]":
        """Copy the file to a name that is not taken, as later saves will replace it."""
        return _WRITER.submit(self._back_up)

    def _save(self, contents: storage.Contents | None) -> Outcome:
        if self.path is None:
            return False, "model_path is not set"
        if self.problem or contents is None:
            return False, self.problem or "nothing has been learned yet"
        try:
            with _alone_in(self.path.resolve().parent):
                if not self._may_replace(self._refuge or self.path):
                    self._refuge = unused_name(self.path, "conflict")
                target = self._refuge or self.path
                storage.write(target, contents)
                self._ours = target.read_bytes()
        except OSError as error:
            self._save_error = f"could not save to {self.path}: {error}"
            return False, self._save_error
        text = f"saved {contents.header['count']} samples to {target}"
        self._saved, self._save_error = contents, ""
        if self._refuge:
            self._save_error = f"another program wrote {self.path}, which is left as it is; {text}"
        return not self._refuge, self._save_error or text

    def _may_replace(self, path: Path) -> bool:
        if not path.exists():
            return True
        return path.stat().st_size == len(self._ours) and path.read_bytes() == self._ours

    def _back_up(self) -> Outcome:
        path = self._refuge or self.path
        if path is None or self.problem or not path.exists():
            return True, ""
        try:
            return True, f"the saved one is kept as {keep_copy(path, 'before-reset')}"
        except OSError as error:
            return False, f"could not keep a copy of {path}: {error}"
