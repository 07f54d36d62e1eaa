"""The file behind `model_path`. One that could not be used is never overwritten."""

import itertools
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ingp_ros.dynamics import learner
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving import storage
from ingp_ros.sampling.channels import Channels

_WRITER = ThreadPoolExecutor(1, "saver")  # One at a time, in order, and off the caller's thread.


class ModelFile:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser() if path else None
        self.problem = ""  # Why the file is not in use.
        self.save_error = ""  # Of the last attempt.
        self._saved: storage.Contents | None = None
        self._loaded_updates: int | None = None

    def load(self, dt: float) -> tuple[OnlineInGP, Channels] | None:
        try:
            loaded = learner.load(str(self.path), dt) if self.path else None
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            self.protect(str(error))
            return None
        self._loaded_updates = loaded[0].n_updates if loaded else None
        return loaded

    def protect(self, reason: str) -> None:
        self.problem = (
            f"{reason}. It is left as it is, and nothing is saved until model_path changes"
        )

    def is_behind(self, contents: storage.Contents | None) -> bool:
        """A loaded model is not written back until it has learned something."""
        if not self.path or self.problem or contents is None or contents is self._saved:
            return False
        return self._saved is not None or contents.header["n_updates"] != self._loaded_updates

    def save(self, contents: storage.Contents | None) -> "Future[tuple[bool, str]]":
        """The future gives success and a message."""

        def write() -> tuple[bool, str]:
            if self.path is None or self.problem or contents is None:
                unset = "model_path is not set" if self.path is None else ""
                return False, unset or self.problem or "nothing has been learned yet"
            try:
                storage.write(self.path, contents)
            except OSError as error:
                self.save_error = f"could not save to {self.path}: {error}"
                return False, self.save_error
            self._saved, self.save_error = contents, ""
            return True, f"saved {contents.header['count']} samples to {self.path}"

        return _WRITER.submit(write)

    def back_up(self) -> "Future[tuple[bool, str]]":
        """Copy the file to a name that is not taken, as later saves will replace it."""

        def copy() -> tuple[bool, str]:
            if self.path is None or self.problem or not self.path.exists():
                return True, ""
            names = (Path(f"{self.path}.before-reset-{number}") for number in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            try:
                with open(self.path, "rb") as saved, storage.replacing(backup) as file:
                    shutil.copyfileobj(saved, file)
                shutil.copymode(self.path, backup)
            except OSError as error:
                return False, f"could not keep a copy of {self.path}: {error}"
            return True, f"the saved one is kept as {backup}"

        return _WRITER.submit(copy)
