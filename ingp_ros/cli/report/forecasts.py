"""The charts of the forecasts: their errors by horizon, and some of them over the recording."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

import numpy as np

from ingp_ros.cli.replay.scoring.forecasts import STEPS, STRETCH, Forecast
from ingp_ros.cli.replay.scoring.horizon import HorizonScores
from ingp_ros.cli.report.chart import Chart
from ingp_ros.compiled.jit import Array

_PATH_SIZE = (540, 400)


def errors(scores: HorizonScores, outputs: Sequence[str], dt: float) -> str:
    seconds, charts = np.linspace(0.0, dt * STEPS, STEPS + 1), []
    curves = {"ideal": scores.rmse_no_change, "rival": scores.rmse_linear, "mean": scores.rmse}
    for output in np.flatnonzero(scores.is_moving).tolist():
        name, top = outputs[output], max(curve[:, output].max() for curve in curves.values())
        chart = Chart(f"Error of {name}", (260, 200), (0, seconds[-1]), (0, 1.05 * top), " s")
        for kind, curve in curves.items():
            chart.line(kind, seconds[1:], curve[:, output])
        charts.append(chart.titled(name))
    return f'<div class="small">{"".join(charts)}</div>'


def _liveliest(scores: HorizonScores) -> list[Forecast]:
    """Forecasts end to end, from the stretch that moves most. Their errors have no say in it."""
    spaced = [f for f in scores.forecasts if f.number % STEPS == 0] or [scores.forecasts[0]]
    usual = scores.rmse_no_change[-1, scores.is_moving] + 1e-300

    def motion(stretch: list[Forecast]) -> float:
        spans = [np.ptp(f.outputs(f.recorded), axis=0)[scores.is_moving] for f in stretch]
        return float(np.sqrt(spans / usual).sum())

    return max((list(s) for _, s in groupby(spaced, lambda f: f.number // STRETCH)), key=motion)


def _channel(stretch: list[Forecast], name: str, output: int, dt: float) -> str:
    steps = dt * np.arange(STEPS + 1)
    levels = [f.outputs(track)[:, output] for f in stretch for track in (f.recorded, f.mean)]
    low, high = np.min(levels[::2]), np.max(levels[::2])
    span, margin = (stretch[0].time, stretch[-1].time + steps[-1]), 0.25 * (high - low)
    chart = Chart(f"Forecasts of {name}", (1100, 170), span, (low - margin, high + margin), " s")
    for forecast, recorded, mean in zip(stretch, levels[::2], levels[1::2], strict=True):
        times, width = forecast.time + steps, 1.96 * forecast.output_std[:, output]
        chart.band("band", times, mean - width, mean + width)
        chart.line("track", times, recorded)
        chart.line("mean", times, mean)
        chart.dots("start", times[:1], mean[:1])
    return f"<h3>{escape(name)}</h3>{chart.svg()}"


def _path(stretch: list[Forecast]) -> str:
    """A body's, from above, with both axes at one scale."""
    points: Array = np.vstack([track[:, :2] for f in stretch for track in (f.recorded, f.mean)])
    middle, pixels = (points.min(axis=0) + points.max(axis=0)) / 2, Chart.inner_size(_PATH_SIZE)
    reach = 0.55 * (np.ptp(points, axis=0) / pixels).max() * pixels
    if reach.min() < 1e-6:
        return ""
    across, up = zip(middle - reach, middle + reach, strict=True)
    chart = Chart("Forecasts of the position", _PATH_SIZE, across, up, " m")
    for forecast in stretch:
        chart.line("track", *forecast.recorded[:, :2].T)
        chart.line("mean", *forecast.mean[:, :2].T)
        chart.dots("start", *forecast.mean[:1, :2].T)
    return f'<div class="path">{chart.titled("The path, from above")}</div>'


def tracks(scores: HorizonScores, outputs: Sequence[str], dt: float) -> str:
    stretch = _liveliest(scores)
    path = _path(stretch) if all(f.memory.sampled.is_body for f in stretch) else ""
    moving = np.flatnonzero(scores.is_moving).tolist()
    return "".join(_channel(stretch, outputs[o], o, dt) for o in moving) + path
