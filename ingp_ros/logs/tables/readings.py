"""A table's rows as the readings of its sources."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ingp_ros.logs.log import STATE, Event
from ingp_ros.logs.tables.sources import Source, is_plotjuggler
from ingp_ros.logs.tables.table import Table
from ingp_ros.logs.tables.times import Clock, TimeReader
from ingp_ros.sampling.decoding import BadMessage, Reading, checked, finite_reading, shaped_reading


def events(table: Table, sources: dict[int, Source], clock: Clock) -> Iterator[Event]:
    time = clock.column_of(table)
    reader, columns = TimeReader(table, time or "", clock.unit), [time] if time else []
    for source in sources.values():
        columns += [*source.columns, *source.fixed, *(column for column, _ in source.stamp)]
    held = {index: [np.nan] * len(source.columns) for index, source in sources.items()}
    n_rows = 0
    for chunk in table.chunks(list(dict.fromkeys(columns))):
        counted = (n_rows + np.arange(len(chunk))) / (clock.rate or 1.0)
        times, n_rows = reader.seconds(chunk[time]) if time else counted, n_rows + len(chunk)
        readings = [
            (index, _readings(source, chunk, None if index == STATE else held[index]))
            for index, source in sorted(sources.items(), reverse=True)  # The state comes last.
        ]
        for row, arrival in enumerate(times.tolist()):
            found = [(index, reading) for index, rows in readings for reading in next(rows)]
            if not -np.inf < arrival < np.inf:
                found = [(STATE, BadMessage(f"line {chunk.index[row]} has no time"))]
            for index, reading in found:
                yield arrival, index, reading


def _reading(source: Source, row: list[float], stamp: float) -> Reading:
    if source.shape:
        return shaped_reading(source.shape, row, stamp)
    if not source.topic:
        return Reading(source.names, checked(row, source.columns), stamp)
    joints = {joint for joint, value in zip(source.joints, row, strict=False) if value == value}
    return finite_reading(source.names, row, stamp, tuple(sorted(joints)))


def _readings(
    source: Source, chunk: pd.DataFrame, held: list[float] | None
) -> Iterator[list[Reading | BadMessage]]:
    """What each row holds for one source. A plain signal's empty cell keeps the `held` value."""
    table = source.table
    for column in source.fixed:
        if (differs := chunk[column].dropna() != table.first_cell(column)).any():
            line = differs.idxmax()
            raise ValueError(f"{table.path}, line {line}: the joint in {column!r} changes")
    values = np.column_stack([table.numbers(chunk[column]) for column in source.columns])
    stamps = sum((table.numbers(chunk[c]) * unit for c, unit in source.stamp), np.zeros(len(chunk)))
    is_empty = np.isnan(values)
    # A plain file fills every cell. In PlotJuggler's, an empty one is another topic's row.
    is_plain = not source.topic and not is_plotjuggler(table)
    for line, row, stamp, n_empty, first_empty in zip(
        chunk.index,
        values.tolist(),
        np.nan_to_num(stamps).tolist(),
        is_empty.sum(axis=1).tolist(),
        is_empty.argmax(axis=1).tolist(),
        strict=True,
    ):
        found: list[Reading | BadMessage] = []
        if n_empty and is_plain:
            found.append(
                BadMessage(f"line {line} has no number in {source.columns[first_empty]!r}")
            )
        if n_empty and held is not None and not source.topic:
            row = [old if new != new else new for old, new in zip(held, row, strict=True)]
        if n_empty < len(row) and not (n_empty and is_plain and held is None):
            try:
                found.append(_reading(source, row, stamp))
            except BadMessage as error:
                found = [BadMessage(f"line {line}: {error}")]
            if held is not None and not math.isinf(sum(row)):
                held[:] = row
        yield found
