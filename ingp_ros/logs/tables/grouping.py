"""Whether the CSV files of a folder are runs, or the topics of one run."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ingp_ros.logs.tables.log import CsvLog
from ingp_ros.logs.tables.sources import is_plotjuggler, is_rostopic
from ingp_ros.logs.tables.table import Table
from ingp_ros.logs.tables.times import Clock


def _are_topics(tables: Sequence[Table], state: Sequence[str], commands: Sequence[str]) -> bool:
    if any(map(is_rostopic, tables)):
        return True
    if len({tuple(table.columns) for table in tables}) < 2 or any(map(is_plotjuggler, tables)):
        return False
    if state and commands:
        return not any(table.has_all([*state, *commands]) for table in tables)
    # Runs may differ by a column or two. Topics share little but their time.
    shared = set.intersection(*(set(table.columns) for table in tables))
    return 2 * len(shared) <= min(len(table.columns) for table in tables)


def csv_logs(
    paths: Sequence[Path], clock: Clock, state: Sequence[str], commands: Sequence[str]
) -> list[CsvLog]:
    logs = []
    for _, files in groupby(paths, key=lambda path: path.resolve().parent):
        tables, faults = [], []
        for path in files:
            try:
                tables.append(Table(path))
            except ValueError as error:
                faults.append(error)
        if _are_topics(tables, state, commands):  # A topic without numbers does not matter.
            logs.append(CsvLog(tables, clock))
        elif faults:
            raise faults[0]
        else:
            logs += [CsvLog([table], clock) for table in tables]
    return logs
