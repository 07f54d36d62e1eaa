"""A CSV file as people save it: find its header, and read columns of numbers in chunks."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ingp_ros.compiled.jit import Array
from ingp_ros.logs import choosing
from ingp_ros.logs.tables.lines import ZEROS, Quotes, read_lines

_HEAD_LINES, _CHUNK_ROWS = 200, 20_000
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*([eE][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_MISSING = r"|-|--|n/?a|#n/a|null|none|-?nan|-?nan\(\w*\)|#num!|#div/0!|#value!"


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    csv.field_size_limit(max([csv.field_size_limit(), *map(len, lines)]))
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def _plotjuggler_header(line: str) -> list[str]:
    """It quotes nothing, so a name such as covariance/[0,1] holds a bare comma."""
    return re.split(r",(?![^\[\]]*\])", line.strip())


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(map(_is_number, row)))
    return widths.most_common(1)[0][0] if widths else 0


def _header(rows: list[list[str]]) -> tuple[int, int, int] | None:
    """The index of the header, its number of names, and the index of the first row of data."""
    names = [sum(bool(cell.strip()) and not _is_number(cell) for cell in row) for row in rows]
    numbers = [sum(map(_is_number, row)) for row in rows]
    width = _usual_width(rows)
    first = next((i for i, row in enumerate(rows) if numbers[i] and len(row) == width), len(rows))

    def rank(index: int) -> tuple[bool, bool, int]:
        """Above the data may be a title, notes such as "rate, 20", comments and a row of units."""
        row = rows[index]
        return abs(len(row) - width) <= 1, not row[0].lstrip().startswith("#"), names[index]

    candidates = [i for i in range(first) if names[i] > 1 and not numbers[i]]
    if not candidates:
        return None
    header = max(candidates, key=rank)
    below = range(header + 1, len(rows))
    data = next((i for i in below if numbers[i] and len(rows[i]) > 1), len(rows))
    return header, names[header], data


class Table:
    def __init__(self, path: Path) -> None:
        self.path, self.progress = path, 0.0
        self.notes: list[str] = []
        with self._open() as file:
            lines = list(itertools.islice(self._lines(file), _HEAD_LINES))
        options = []
        for separator in ",;\t| ":
            rows = _split(lines, separator)
            if (
                separator == ","
                and lines
                and lines[0].startswith("__time,")
                and '"' not in lines[0]
            ):
                rows[0] = _plotjuggler_header(lines[0])
            if found := _header(rows):
                header, n_names, data = found
                width = _usual_width(rows[data:])
                fits = not width or abs(width - len(rows[header])) <= 1
                options.append(((data < len(rows), fits, n_names), separator, rows, header, data))
        if not options and "---\n" in lines:
            raise ValueError(f"{path} is the YAML that topic echo prints; record a bag instead")
        if not options:
            raise ValueError(f"{path} has no header row that names its columns")
        _, self._separator, rows, header, self._first_data = max(
            options, key=lambda option: option[0]
        )
        if self._first_data == len(rows):
            raise ValueError(f"{path} has no rows of numbers")
        self._head = rows[self._first_data :]
        self.columns = [name.strip().removeprefix("#").strip() for name in rows[header]]
        self._decimal_comma: bool | None = None

    def _open(self) -> Any:
        return open(self.path, encoding="utf-8-sig", errors="replace")

    def _lines(self, file: Any) -> Iterator[str]:
        for number, line in enumerate(read_lines(file, self.path), 1):
            if line is ZEROS and not self.notes:
                self.notes.append(
                    f"{self.path} holds zeros from line {number}, as after a power cut; "
                    "the rows that are whole were read"
                )
            yield "\n" if line is ZEROS else line

    def rejoined(self, names: Sequence[str]) -> list[str]:
        """Put back together a column's name that the command line split at its commas."""
        whole = {re.sub(r", *", ",", column): column for column in self.columns if "," in column}
        joined, start = [], 0
        while start < len(names):
            ends = range(len(names), start + 1, -1)
            end = next((e for e in ends if ",".join(names[start:e]) in whole), start + 1)
            joined.append(whole.get(",".join(names[start:end]), names[start]))
            start = end
        return joined

    def has_all(self, names: Sequence[str]) -> bool:
        return all(choosing.match(name, self.columns) for name in self.rejoined(names))

    def first_cell(self, column: str) -> str:
        index = self.columns.index(column)
        cells = (row[index].strip() for row in self._head if index < len(row))
        return next((cell for cell in cells if cell), "")

    def is_numeric(self, column: str) -> bool:
        return _is_number(self.first_cell(column) or "0")

    def chunks(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Rows that are not empty, indexed by line number. Cells are numbers or text."""
        for name in columns:
            if self.columns.count(name) > 1:
                raise ValueError(
                    f"{self.path} has {self.columns.count(name)} columns named {name!r}"
                )
        indices = {self.columns.index(name): name for name in columns}
        size, width = self.path.stat().st_size, len(self.columns)
        n_rows, first = max(1000, min(_CHUNK_ROWS, 500_000 // width)), self._first_data + 1
        quotes = Quotes(self._separator, _usual_width(self._head))
        with self._open() as file:
            lines = quotes.mended(itertools.islice(self._lines(file), self._first_data, None))
            while block := list(itertools.islice(lines, n_rows)):
                chunk, first = self._parse(block, first), first + len(block)
                self.progress = min(1.0, file.buffer.tell() / size)
                yield chunk[list(indices)].rename(columns=indices).dropna(how="all")

    def _parse(self, block: list[str], first: int) -> pd.DataFrame:
        width = len(self.columns)
        # The first row sets pandas' width. With a column to spare, a row that is too long shows.
        text = self._separator.join(["0"] * (width + 1)) + "\n"
        text += "".join("\n" if self._is_note(line) else line for line in block)
        try:
            chunk = pd.read_csv(
                io.StringIO(text),
                sep=self._separator,
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )[1:]
            chunk.index += first - 1
            line = chunk[width].first_valid_index()
        except pd.errors.ParserError:
            sizes = list(map(len, _split(block, self._separator)))
            line = first + next((i for i, n in enumerate(sizes) if n > width + 1), 0)
        if line is not None:
            raise ValueError(f"{self.path}, line {line}: more cells than the header has names")
        return chunk

    def _is_note(self, line: str) -> bool:
        """A comment, or the header where joined files repeat it."""
        if line[0].isdigit():
            return False
        first = line.partition(self._separator)[0].strip(' "\ufeff')
        is_comment = first.startswith("#") and not re.fullmatch(_MISSING, first.lower())
        return is_comment or first == self.columns[0] != ""

    def numbers(self, cells: pd.Series) -> Array:
        """NaN where a cell is empty. Text that is no number is an error."""
        if pd.api.types.is_numeric_dtype(cells):
            return np.asarray(cells, dtype=float)
        given = cells.fillna("").astype(str).str.strip()
        text = given.str.lower().str.replace("−", "-").replace({"true": "1", "false": "0"})
        text = text.mask(text.str.fullmatch(_MISSING), "nan")
        if text.str.contains(",").any():
            self._check_commas(text, str(cells.name))
            text = text.str.replace(",", ".")
        is_number = text.str.fullmatch(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)")
        if not is_number.all():
            line = is_number.idxmin()
            raise ValueError(
                f"{self.path}, line {line}: {given[line]!r} in {cells.name!r} is not a number"
            )
        return np.asarray(text.to_numpy(dtype=object), dtype=float)

    def _check_commas(self, text: pd.Series, column: str) -> None:
        """A comma is the decimal mark, unless it could as well separate thousands."""
        with_comma = text[text.str.contains(",")]
        self._decimal_comma = self._decimal_comma or any(
            re.fullmatch(r"[-+−]?\d*,\d+", cell)
            and not re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell)
            for cell in itertools.chain(with_comma[:100], *self._head)
        )
        if not self._decimal_comma or text.str.contains(".", regex=False).any():
            raise ValueError(
                f"{self.path}, line {with_comma.index[0]}: {with_comma.iloc[0]!r} in {column!r} is "
                "ambiguous; save the numbers without thousands separators"
            )
