"""The report's sections. Every name from a log is escaped."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ingp_ros.cli.replay import summary
from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.replay.scores import LEVELS, Scores
from ingp_ros.cli.report.chart import Chart
from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.sampling.channels import Channels

_OPENING = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Replay of """


def is_report(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()


def _table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], shades: Array | None = None
) -> str:
    lines = ["".join(f"<th>{escape(heading)}</th>" for heading in headings)]
    for r, (name, *cells) in enumerate(rows):
        line = f"<th>{escape(name)}</th>"
        for c, cell in enumerate(cells):
            style = (
                ""
                if shades is None
                else f' style="background:rgba(42,111,219,{0.6 * shades[r, c]:.2f})"'
            )
            line += f"<td{style}>{escape(cell)}</td>"
        lines.append(line)
    return f'<div class="scroll"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>'


def _channel(replay: Replay, scores: Scores, output: int) -> str:
    name, times = scores.outputs[output], scores.trace[:, 0]
    if not scores.is_moving[output]:
        return f"<h3>{escape(name)}</h3><p>It never changes.</p>"
    seen, mean, std, noise = scores.trace[:, 1 + output :: len(scores.outputs)].T
    low, high = np.quantile(seen, [0.01, 0.99])
    span, margin = (0.0, replay.duration), 0.4 * (high - low)
    chart = Chart(f"Change of {name}", (1100, 190), span, (low - margin, high + margin), " s")
    chart.band("band", times, mean - 1.96 * std, mean + 1.96 * std)
    chart.line("mean", times, mean)
    chart.dots("seen", times, seen)
    chart.marks("outlier", (m.time for m in replay.outliers if m.channel == name), 0.1)
    chart.marks("change", (m.time for m in replay.changes if m.channel == name), 1.0)
    middle = np.round(np.log10(np.median(noise)))
    levels = Chart(
        f"Noise levels of {name}", (1100, 90), span, (middle - 1.2, middle + 1.7), " s", True
    )
    levels.dots("noise", times, noise)
    return f"<h3>{escape(name)}</h3>{chart.svg()}{levels.svg()}"


def _calibration(scores: Scores, output: int) -> str:
    name = scores.outputs[output]
    chart = Chart(f"Calibration of {name}", (260, 200), (0, 1), (0, 1))
    chart.line("ideal", np.array([0, 1]), np.array([0, 1]))
    chart.line("mean", LEVELS, scores.coverage[:, output])
    chart.dots("seen", LEVELS, scores.coverage[:, output])
    return f"<div><h3>{escape(name)}</h3>{chart.svg()}</div>"


def input_shares(gp: OnlineInGP, channels: Channels) -> Array:
    """(inputs, outputs): how much the prediction moves when one input is shuffled, as a share."""
    points = gp.samples().X
    names = [(channels.state + channels.signals)[index] for index, _ in channels.features]
    names += [""] * (points.shape[1] - len(names))
    usual, shuffled = gp.predict(points), np.random.default_rng(0).permutation(points)
    moved = np.array(
        [
            ((gp.predict(np.where(np.equal(names, name), shuffled, points)) - usual) ** 2).mean(0)
            for name in channels.inputs
        ]
    )
    return moved / (moved.sum(axis=0) + 1e-300)


def render(replay: Replay, outcome: dict[str, Any], log_names: Sequence[str]) -> str:
    scores, gp, channels = replay.scores, replay.trainer.gp, replay.learner.model.channels
    assert scores is not None and gp is not None
    title = escape(", ".join(Path(name).name for name in log_names))
    shares = input_shares(gp, channels)
    share_rows = [
        [n, *(f"{s:.0%}" for s in row)] for n, row in zip(channels.inputs, shares, strict=True)
    ]
    calibrations = "".join(_calibration(scores, int(o)) for o in np.flatnonzero(scores.is_moving))
    thinned = (
        f" One sample in {scores.stride} is drawn; all flags are." if scores.stride > 1 else ""
    )
    return f"""{_OPENING}{title}</title>
<style>{files(__package__).joinpath("style.css").read_text()}</style></head><body>
<h1>Learned dynamics</h1><p>{title}</p>
<h2>Error</h2>
{_table(summary.HEADINGS, summary.rows(outcome))}
{"".join(f"<p>{escape(line)}</p>" for line in summary.notes(outcome))}
<h2>Prediction against what happened</h2>
<p>Dots are the measured changes over {outcome["dt"]:g} s.
The <b class="mean">prediction and its 95% band</b> were made before each was learned.
The time axis carries <b class="outlier">outliers</b> and <b class="change">changes</b>.
Below each channel is each sample's <b class="noise">own noise level</b>, on a log scale.
{thinned}</p>
{"".join(_channel(replay, scores, output) for output in range(len(scores.outputs)))}
<h2>Calibration</h2>
<p>The share of samples inside an interval (up) against the share promised (across).
Above the dashed line the model is too modest, and below it too sure.</p>
<div class="small">{calibrations}</div>
<h2>Which inputs matter</h2>
<p>Each input's share of the variation in the final model's prediction, found by shuffling it.</p>
{_table(["Input", *scores.outputs], share_rows, shares)}
</body></html>
"""
