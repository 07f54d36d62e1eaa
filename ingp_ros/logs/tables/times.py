"""A table's time column, in seconds."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from ingp_ros.compiled.jit import Array
from ingp_ros.logs import choosing
from ingp_ros.logs.tables.table import Table

_USUAL = r"(%|__)?(t|time|timestamp|stamp|seconds?|secs?|date ?time)"
_UNITS = {"ns": 1e-9, "nsec": 1e-9, "us": 1e-6, "µs": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3}
_UNITS |= {"millis": 1e-3, "micros": 1e-6, "s": 1.0, "sec": 1.0, "min": 60.0}
_LONGEST_STEP = 5.0  # s. A longer one suggests another unit.


class Clock(NamedTuple):
    """What the user said about the time."""

    column: str | None = None
    unit: str | None = None
    rate: float | None = None

    def column_of(self, table: Table) -> str | None:
        return None if self.rate else _find_column(table, self.column)


def _find_column(table: Table, given: str | None) -> str:
    if given:
        return choosing.find(given, table.columns, "column", str(table.path))
    for pattern in (_USUAL + r"([\s_(\[].*)?", r"(.*[\s_])?time(stamp)?([\s_(\[].*)?"):
        found = [name for name in table.columns if re.fullmatch(pattern, name.lower())]
        exact = [name for name in found if re.fullmatch(_USUAL, name.lower())]
        if len(exact) == 1 or len(found) == 1:
            return (exact or found)[0]
        if found:
            raise ValueError(
                f"{table.path} has several times; choose with --time: {', '.join(found)}"
            )
    raise ValueError(f"{table.path} has no time column; name one with --time, or give --rate")


class TimeReader:
    """Settles the unit or the date format on the first rows, and keeps to it."""

    def __init__(self, table: Table, column: str, unit: str | None) -> None:
        self._table, self._column = table, column
        self._unit = _UNITS[unit] if unit else None
        self._last: tuple[float, float] | None = None  # The last clock time, as read and unwrapped.

    def seconds(self, cells: pd.Series) -> Array:
        if ":" in self._table.first_cell(self._column):
            return self._clock_times(cells)
        values = self._table.numbers(cells)
        known = values[np.isfinite(values)]
        if self._unit is None and len(known):
            self._unit = self._find_unit(known)
        return values * (self._unit or 1.0)

    def _find_unit(self, values: Array) -> float:
        named = re.split(r"[\s_(\[)\]/]+", self._column.lower())
        if units := [_UNITS[word] for word in named if word in _UNITS]:
            return units[-1]
        if self._column == "%time":
            return 1e-9
        for unit in (1e-9, 1e-6, 1e-3):
            if 5e8 < np.median(values) * unit < 5e9:  # A date from 1985 to 2128.
                return unit
        steps = np.diff(values)
        if (steps > 0).any() and (step := np.median(steps[steps > 0])) >= _LONGEST_STEP:
            raise ValueError(
                f"{self._table.path}: {self._column!r} steps by {step:g}, too much for seconds; "
                "give --time-unit s, ms, us or ns"
            )
        return 1.0

    def _clock_times(self, cells: pd.Series) -> Array:
        text = cells.astype("string").str.strip().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        text = text.mask(text == "")
        first = self._table.first_cell(self._column)
        if has_no_hours := re.fullmatch(r"\d+:\d\d([.,]\d+)?", first):
            text = "00:" + text
        if re.fullmatch(r"(\d+ days? )?\d+(:\d\d){1,2}([.,]\d+)?", first):
            spans = pd.to_timedelta(text, errors="coerce")
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Day first or month first: see `_unwrap`.
                dates = pd.to_datetime(text, errors="coerce", utc=True, format="mixed")
            spans = dates - pd.Timestamp(0, tz="UTC")
        if (bad := spans.isna() & text.notna()).any():
            line = bad.idxmax()
            raise ValueError(f"{self._table.path}, line {line}: {cells[line]!r} is not a time")
        seconds = np.array(spans.dt.total_seconds(), dtype=float)
        return self._unwrap(seconds, 3600.0 if has_no_hours else 86400.0)

    def _unwrap(self, seconds: Array, period: float) -> Array:
        """At midnight a time of day starts again, and a day read as a month leaps by whole days."""
        known = np.isfinite(seconds)
        if known.any():
            read = seconds[known]
            last_read, last_unwrapped = self._last or (read[0], read[0])
            steps = np.diff(read, prepend=last_read)
            leaps = period * np.round(steps / period)
            leaps *= np.abs(steps - leaps) < _LONGEST_STEP
            seconds[known] = read + (last_unwrapped - last_read) - leaps.cumsum()
            self._last = read[-1], seconds[known][-1]
        return seconds
