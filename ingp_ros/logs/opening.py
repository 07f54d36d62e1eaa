"""From paths to logs."""

from collections.abc import Sequence
from pathlib import Path

from ingp_ros.logs import bag
from ingp_ros.logs.csv_log import CsvLog
from ingp_ros.logs.csv_sources import is_rostopic
from ingp_ros.logs.log import Log
from ingp_ros.logs.table import Table


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    inside = sorted(
        p for p in path.iterdir() if p.suffix.lower() in (".csv", ".tsv", *bag.SUFFIXES)
    )
    if not inside:
        raise ValueError(f"{path} holds no bag and no CSV file")
    return inside


def open_logs(
    paths: Sequence[Path], time: str | None = None, rate: float | None = None
) -> list[Log]:
    """A folder stands for the logs in it. `rostopic` files that share a folder are one log."""
    groups: dict[object, Path | list[Table]] = {}
    for position, path in enumerate(file for given in paths for file in _files(given)):
        if path.is_dir() or path.suffix.lower() in bag.SUFFIXES:
            if time or rate:
                raise ValueError(f"--time and --rate are for CSV files, and {path} is a bag")
            groups[position] = path
        else:
            table = Table(path)
            tables = groups.setdefault(
                path.resolve().parent if is_rostopic(table) else position, []
            )
            assert isinstance(tables, list)
            tables.append(table)
    return [bag.Bag(g) if isinstance(g, Path) else CsvLog(g, time, rate) for g in groups.values()]
