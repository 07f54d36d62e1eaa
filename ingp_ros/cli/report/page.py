"""The report's sections. Every name from a log is escaped."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.replay.results import tables
from ingp_ros.cli.replay.scoring.scores import LEVELS, Scores
from ingp_ros.cli.report import forecasts, gains
from ingp_ros.cli.report.chart import Chart
from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.gp.online.model import OnlineInGP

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
    return chart.titled(name)


def input_shares(gp: OnlineInGP, memory: Memory) -> dict[str, Array]:
    """By channel: how much each output's prediction moves when that channel is shuffled, with
    its memory, as a share."""
    points, own = gp.samples().X, memory.sampled
    names = [(own.state + own.signals)[index] for index, _ in own.features]
    names += [(*names, *own.outputs)[like] for like in memory.likes]
    usual, shuffled = gp.predict(points), np.random.default_rng(0).permutation(points)
    moved = {
        name: ((gp.predict(np.where(np.equal(names, name), shuffled, points)) - usual) ** 2).mean(0)
        for name in dict.fromkeys(names)
    }
    total = np.sum(list(moved.values()), axis=0) + 1e-300
    return {name: own_part / total for name, own_part in moved.items()}


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _forecasts(scores: Scores, outcome: dict[str, Any]) -> str:
    horizon, dt = scores.horizon, outcome["dt"]
    if horizon is None or not horizon.is_moving.any():
        return ""
    return f"""<h2>Error against the horizon</h2>
<p>From {len(horizon.forecasts)} forecasts under the recorded commands, each by the model as it was
at its start. The table gives each error over that of “no change”.</p>
{_table(*tables.horizon(outcome["horizon"]))}
<p>The RMS error of <b class="mean">this model</b>, of a <b class="rival">linear model with
memory</b>, and of <b class="ideal">no change</b>:</p>
{forecasts.errors(horizon, scores.outputs, dt)}
<h2>Forecasts over the recorded track</h2>
<p>Each <b class="mean">forecast, with its 95% band,</b> starts at a dot, and sees nothing more of
the <b>recorded track</b>. This is the stretch of the log that moves most.</p>
{forecasts.tracks(horizon, scores.outputs, dt)}"""


def render(replay: Replay, outcome: dict[str, Any], log_names: Sequence[str]) -> str:
    scores, gp = replay.scores, replay.trainer.gp
    assert scores is not None and gp is not None
    title = escape(", ".join(Path(name).name for name in log_names))
    shares = input_shares(gp, replay.learner.model.memory)
    share_rows = [[name, *(f"{s:.0%}" for s in row)] for name, row in shares.items()]
    calibrations = "".join(_calibration(scores, int(o)) for o in np.flatnonzero(scores.is_moving))
    thinned = (
        f" One sample in {scores.stride} is drawn; all flags are." if scores.stride > 1 else ""
    )
    return f"""{_OPENING}{title}</title>
<style>{files(__package__).joinpath("style.css").read_text()}</style></head><body>
<h1>Learned dynamics</h1><p>{title}</p>
<div class="verdict">{_paragraphs(outcome["verdict"])}</div>
{_forecasts(scores, outcome)}
<h2>What the commands do</h2>
<p>A command starts to act after its delay, and then builds up with its lag as the time constant.
“None seen” can also mean that the log does not show one.</p>
{_table(*tables.commands(outcome))}
<p>A gain is how far a channel has moved {outcome["gains"]["seconds"]:g} s after a step of one unit
in a command, from a typical moment of the log, ± one standard deviation. Bars span 95%, and the
grey line is zero. They are <b class="outlier">orange</b> for a command that was not excited.</p>
{gains.bars(outcome["gains"])}
<h2>Error over one step</h2>
{_table(*tables.one_step(outcome))}
{_paragraphs(tables.notes(outcome))}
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
<p>Each input's share of the variation in the final model's prediction, found by shuffling it
together with its past values.</p>
{_table(["Input", *scores.outputs], share_rows, np.array(list(shares.values())))}
</body></html>
"""
