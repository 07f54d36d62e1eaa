"""The files that `replay` writes. Only an earlier report is ever replaced without a copy."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ingp_ros.cli.replay import parameters
from ingp_ros.cli.report.page import is_report
from ingp_ros.dynamics.saving.model_file import keep_copy
from ingp_ros.gp.online.saving.storage import is_model, replacing

_LARGEST_PARAMETERS = 1024**2  # Bytes. Parsing a long log as YAML would take minutes.


def _is_parameters(path: Path) -> bool:
    try:
        return path.stat().st_size < _LARGEST_PARAMETERS and bool(parameters.read(path))
    except ValueError:
        return False


@dataclass(frozen=True)
class Output:
    path: Path
    kind: str
    is_of_kind: Callable[[Path], bool]

    def check(self) -> None:
        path = self.path
        if path.exists() and not (path.is_file() and (self._is_empty or self.is_of_kind(path))):
            raise ValueError(f"{path} is not {self.kind}, and will not be overwritten")
        if not (folder := next(each for each in path.parents if each.exists())).is_dir():
            raise ValueError(f"cannot write {path}, as {folder} is not a folder")

    def make_way(self) -> None:
        """Just before the write, as a file may have appeared since the check."""
        self.check()
        if self.path.exists() and not (self._is_empty or is_report(self.path)):
            copy = keep_copy(self.path, "before-replay")
            print(f"ingp: the earlier {self.path.name} is kept as {copy}", file=sys.stderr)

    def write(self, text: str) -> None:
        data = text.encode(errors="replace")
        if self.path.is_file() and self.path.read_bytes() == data:
            return
        self.make_way()
        with replacing(self.path) as file:
            file.write(data)

    @property
    def _is_empty(self) -> bool:
        return self.path.stat().st_size == 0


def checked(arguments: Namespace) -> dict[str, Output]:
    """By option. Raises ValueError before the work, for a slip of the hand."""
    kinds = {
        "report": ("an earlier report", is_report),
        "save": ("a model", is_model),
        "write_params": ("a learner's parameter file", _is_parameters),
    }
    outputs = {
        option: Output(path.resolve(), *kind)
        for option, kind in kinds.items()
        if (path := getattr(arguments, option))
    }
    paths = {output.path for output in outputs.values()}
    if len(paths) < len(outputs):
        raise ValueError("--report, --save and --write-params need different files")
    if arguments.params and arguments.params.resolve() in paths:
        raise ValueError(f"{arguments.params} is the --params file, and will not be overwritten")
    for output in outputs.values():
        output.check()
    return outputs
