"""A CSV file's lines, mended so that each is one row."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

ZEROS = "\0\n"
_LONGEST_LINE = 1 << 20
_LONGEST_PADDING = 256  # Zeros after a text of fixed width. A power cut leaves whole sectors.
_LONGEST_NOTE = 100  # Lines that a quoted cell may span.


def read_lines(file: TextIO, path: Path) -> Iterator[str]:
    """A line that holds zeros, as a power cut leaves them, becomes ZEROS."""
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
        if "\0" in line:
            if number == 1:
                raise ValueError(f"{path} is not UTF-8 text, nor a bag; save it as CSV in UTF-8")
            is_padding = line.endswith("\n") and line.count("\0") < _LONGEST_PADDING
            line = line.replace("\0", "") if is_padding else ZEROS
        elif len(line) == _LONGEST_LINE:
            raise ValueError(f"{path}, line {number}: it is longer than {_LONGEST_LINE} characters")
        yield line


class Quotes:
    """Tells a quoted note of several lines from a stray quote, which would swallow rows."""

    def __init__(self, separator: str, n_cells: int) -> None:
        start = rf"(^|{re.escape(separator)}) *"
        self._closed, self._open = re.compile(start + '"(?:[^"]|"")*"'), re.compile(start + '"')
        self._separator, self._n_cells = separator, n_cells

    def mended(self, source: Iterator[str]) -> Iterator[str]:
        """As many lines as came in: a note is joined, and empty lines stand for its rest."""
        ahead: deque[str] = deque()
        while line := ahead.popleft() if ahead else next(source, ""):
            if '"' in line and self._is_open(line):
                ahead.extend(islice(source, _LONGEST_NOTE - len(ahead)))
                line = self._joined(line, ahead)
            yield line

    def _is_open(self, line: str) -> bool:
        return bool(self._open.search(self._closed.sub(r"\1", line)))

    def _is_row(self, line: str) -> bool:
        return line.count(self._separator) + 1 >= self._n_cells

    def _joined(self, line: str, ahead: deque[str]) -> str:
        whole, n_rows = line, self._is_row(line)
        for count, following in enumerate(ahead, 1):
            whole = f"{whole.rstrip()} {following}"
            if n_rows and self._is_row(following):
                break
            n_rows |= self._is_row(following)
            if not self._is_open(whole):
                for index in range(count):
                    ahead[index] = "\n"
                return whole
        *_, stray = self._open.finditer(self._closed.sub(lambda m: " " * len(m[0]), line))
        return line[: stray.end() - 1] + "'" + line[stray.end() :]
