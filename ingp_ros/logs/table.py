"""A CSV file as people save it: find its header, and read columns of numbers in chunks."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ingp_ros.compiled.jit import Array

_HEAD_LINES, _CHUNK_ROWS = 200, 20_000
_LONGEST_LINE = 1 << 20
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*([eE][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_MISSING = r"|-|--|n/?a|#n/a|null|none|-?nan|-?nan\(\w*\)|#num!|#div/0!|#value!"


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def _header(rows: list[list[str]]) -> tuple[int, int, int] | None:
    """The index of the header, its number of names, and the index of the first row of data."""
    names = [sum(bool(cell.strip()) and not _is_number(cell) for cell in row) for row in rows]
    numbers = [sum(map(_is_number, row)) for row in rows]
    # Above the data may be a title, notes such as "rate, 20", and a row of units.
    header = max(range(len(rows)), key=lambda i: names[i] * (not numbers[i]), default=0)
    below = range(header + 1, len(rows))
    data = next((i for i in below if numbers[i] and len(rows[i]) > 1), len(rows))
    if not rows or numbers[header] or names[header] < 2:
        return None
    return header, names[header], data


class Table:
    def __init__(self, path: Path) -> None:
        self.path, self.progress = path, 0.0
        with self._open() as file:
            lines = list(
                itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEAD_LINES)
            )
        if any("\0" in line for line in lines):
            raise ValueError(f"{path} is not UTF-8 text, nor a bag; save it as CSV in UTF-8")
        options = []
        for separator in ",;\t| ":
            rows = _split(lines, separator)
            if found := _header(rows):
                header, n_names, data = found
                widths = Counter(len(row) for row in rows[data:] if any(map(str.strip, row)))
                fits = not widths or abs(widths.most_common(1)[0][0] - len(rows[header])) <= 1
                options.append(((data < len(rows), fits, n_names), separator, rows, header, data))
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
        with self._open() as file:
            # With one column to spare, a row that is too long shows, where pandas would shift it.
            reader = pd.read_csv(
                file,
                sep=self._separator,
                skiprows=self._first_data,
                names=range(width + 1),
                header=None,
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=max(1000, min(_CHUNK_ROWS, 500_000 // width)),
            )
            try:
                for chunk in reader:
                    chunk.index += self._first_data + 1
                    self.progress = min(1.0, file.buffer.tell() / size)
                    if (line := chunk[width].first_valid_index()) is not None:
                        raise ValueError(
                            f"{self.path}, line {line}: more cells than the header has names"
                        )
                    yield (
                        self._without_notes(chunk)[list(indices)]
                        .rename(columns=indices)
                        .dropna(how="all")
                    )
            except pd.errors.ParserError as error:
                raise ValueError(f"{self.path}: {str(error).strip()}") from None

    def _without_notes(self, chunk: pd.DataFrame) -> pd.DataFrame:
        """Drop comment lines, and the header where joined files repeat it."""
        if pd.api.types.is_numeric_dtype(chunk[0]):
            return chunk
        first = chunk[0].fillna("").astype(str).str.strip()
        is_comment = first.str.startswith("#") & ~first.str.lower().str.fullmatch(_MISSING)
        return chunk[~(is_comment | ((first == self.columns[0]) & (first != "")))]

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
