"""The outcome of a replay, as JSON and as a table."""

from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ingp_ros.cli.replay import effects
from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.replay.scores import LEVELS
from ingp_ros.compiled.jit import Array
from ingp_ros.sampling.options import LearnerSettings

HEADINGS = (
    "Channel",
    "RMS error",
    "No change",
    "Linear model",
    "In 95% band",
    "Outliers",
    "Changes",
)


def summarise(replay: Replay, settings: LearnerSettings) -> dict[str, Any]:
    scores = replay.scores
    assert scores is not None

    def by_channel(values: Array) -> dict[str, float]:
        return dict(zip(scores.outputs, values.tolist(), strict=True))

    delays, _ = effects.timing(replay.learner.model.memory)
    still = [] if scores.is_moving.any() else ["no channel changes by more than rounding noise"]
    return {
        "samples": scores.count,
        "samples_scored": scores.n_scored,
        "glitches": scores.n_glitches,
        "skipped": replay.n_skipped,
        "first_skipped": replay.first_skipped,
        "notes": replay.notes + still,
        "dt": settings.dt,
        "command_delay": settings.command_delay,
        "estimated_delay": max(delays.values(), default=0.0),
        "rmse": by_channel(scores.rmse),
        "rmse_no_change": by_channel(scores.rmse_no_change),
        "rmse_linear": by_channel(scores.rmse_linear),
        "ratio_to_no_change": scores.overall(scores.rmse_no_change),
        "ratio_to_linear": scores.overall(scores.rmse_linear),
        "coverage_95": by_channel(scores.coverage[np.flatnonzero(LEVELS == 0.95)[0]]),
        "outliers": [{"time": round(m.time, 6), "channel": m.channel} for m in replay.outliers],
        "changes": [{"time": round(m.time, 6), "channel": m.channel} for m in replay.changes],
    }


def rows(summary: dict[str, Any]) -> list[list[str]]:
    return [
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


def notes(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"Overall, the error is {summary['ratio_to_no_change']:.2f} times that of no change, "
        f"and {summary['ratio_to_linear']:.2f} times the linear model's.",
        f"Of {summary['samples']} samples of {summary['dt']:g} s, {summary['samples_scored']} "
        f"are scored; the rest are warm-up, or among {summary['glitches']} gross glitches.",
        f"The longest command delay found is {summary['estimated_delay']:.2f} s.",
    ]
    if summary["skipped"]:
        lines.append(
            f"{summary['skipped']} messages were skipped. The first: {summary['first_skipped']}."
        )
    return lines + [f"Note: {note}." for note in summary["notes"]]


def show(summary: dict[str, Any]) -> None:
    table, console = Table(box=None), Console(highlight=False)
    for heading in HEADINGS:
        table.add_column(
            heading, justify="left" if heading == HEADINGS[0] else "right", overflow="fold"
        )
    for row in rows(summary):
        table.add_row(*map(Text, row))  # Text, so that a name such as [red] is not markup.
    console.print(table, "")
    for line in notes(summary):
        console.print(Text(line), soft_wrap=True)
