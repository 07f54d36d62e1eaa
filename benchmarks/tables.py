"""Markdown tables, as the docs carry them."""

from collections.abc import Iterable, Sequence

from ingp_ros.compiled.jit import Array


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def spread(runs: Array) -> str:
    """The mean and the standard deviation over runs."""
    digits = 3 if abs(runs.mean()) < 5 else 1
    return f"{runs.mean():.{digits}f} ± {runs.std():.{digits}f}"
