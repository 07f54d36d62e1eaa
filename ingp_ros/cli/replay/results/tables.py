"""The summary as tables and sentences, for the terminal and the report."""

from typing import Any, NamedTuple

from rich import table
from rich.console import Console
from rich.text import Text


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def one_step(summary: dict[str, Any]) -> Table:
    rows = [
        [
            name,
            *(f"{summary[key][name]:.3g}" for key in ("rmse", "rmse_no_change", "rmse_linear")),
            f"{summary['coverage_95'][name]:.0%}",
            *(
                str(sum(m["channel"] == name for m in summary[key]))
                for key in ("outliers", "changes")
            ),
        ]
        for name in summary["rmse"]
    ]
    errors = ["RMS error", "No change", "Linear model"]
    return Table(["Channel", *errors, "In 95% band", "Outliers", "Changes"], rows)


def horizon(scores: dict[str, Any]) -> Table:
    """Errors over that of no change."""
    ours = scores["ratio_to_no_change"]
    linear = [a / b for a, b in zip(ours, scores["ratio_to_linear"], strict=True)]
    rows = {"This model": ours, "Linear model": linear, "No change": [1.0] * len(ours)}
    return Table(
        ["Seconds ahead", *(f"{seconds:.3g}" for seconds in scores["seconds"])],
        [[name, *(f"{ratio:.2f}" for ratio in row)] for name, row in rows.items()],
    )


def commands(summary: dict[str, Any]) -> Table:
    gains = summary["gains"]

    def row(name: str) -> list[str]:
        known = "no" if name in gains["unknown"] else "yes"
        times = (summary[key].get(name, 0.0) for key in ("delays", "lags"))
        return [
            name,
            "never varied" if name in gains["constant"] else known,
            *(f"{time:.2g} s" if time else "none seen" for time in times),
        ]

    return Table(["Command", "Excited", "Delay", "Lag"], [*map(row, gains["commands"])])


def gains(found: dict[str, Any]) -> Table:
    """For the commands that varied, and the channels that move. It may have no rows."""
    rows = [
        [command, name, f"{found['mean'][name][command]:.3g}", f"{found['std'][name][command]:.2g}"]
        for command in found["commands"]
        if command not in found["constant"]
        for name in found["mean"]
    ]
    return Table(["Command", "Channel", f"Gain after {found['seconds']:g} s", "Std"], rows)


def notes(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"Over one step, the error is {summary['ratio_to_no_change']:.2f} times that of no change, "
        f"and {summary['ratio_to_linear']:.2f} times the linear model's.",
        f"Of {summary['samples']} samples of {summary['dt']:g} s, {summary['samples_scored']} "
        f"are scored; the rest are warm-up, or among {summary['glitches']} gross glitches.",
    ]
    if summary["skipped"]:
        lines.append(
            f"{summary['skipped']} messages were skipped. The first: {summary['first_skipped']}."
        )
    return lines + [f"Note: {note}." for note in summary["notes"]]


def show(summary: dict[str, Any]) -> None:
    console = Console(highlight=False)
    console.print(Text("\n".join(summary["verdict"]) + "\n"), soft_wrap=True)
    ahead = [horizon(summary["horizon"])] if summary["horizon"] else []
    for headings, rows in [*ahead, commands(summary), gains(summary["gains"]), one_step(summary)]:
        shown = table.Table(box=None)
        for column, heading in enumerate(headings):
            shown.add_column(Text(heading), justify="right" if column else "left", overflow="fold")
        for row in rows:
            shown.add_row(*map(Text, row))  # Text, so that a name such as [red] is not markup.
        if rows:
            console.print(shown, "")
    console.print(Text("\n".join(notes(summary))), soft_wrap=True)
