"""The outcome of a replay, as JSON."""

from typing import Any

import numpy as np

from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.replay.results import effects, verdict
from ingp_ros.cli.replay.scoring.forecasts import STEPS
from ingp_ros.cli.replay.scoring.horizon import HorizonScores
from ingp_ros.cli.replay.scoring.scores import LEVELS
from ingp_ros.compiled.jit import Array
from ingp_ros.sampling.options import LearnerSettings


def _named(names: tuple[str, ...], values: Array) -> dict[str, Any]:
    return dict(zip(names, values.tolist(), strict=True))


def _horizon(scores: HorizonScores, outputs: tuple[str, ...], dt: float) -> dict[str, Any]:
    rivals = {"ratio_to_no_change": scores.rmse_no_change, "ratio_to_linear": scores.rmse_linear}
    return {
        "forecasts": len(scores.forecasts),
        "seconds": [round(dt * step, 9) for step in range(1, STEPS + 1)],
        "rmse": _named(outputs, scores.rmse.T),
        "rmse_no_change": _named(outputs, scores.rmse_no_change.T),
        "rmse_linear": _named(outputs, scores.rmse_linear.T),
        "coverage_95": _named(outputs, scores.coverage.T),
        **{key: scores.by_step(rival).tolist() for key, rival in rivals.items()},
        "overall": {key: scores.overall(rival) for key, rival in rivals.items()},
    }


def _gains(found: effects.Effects, moving: list[str]) -> dict[str, Any]:
    def by_channel(values: Array) -> dict[str, Any]:
        rows = zip(found.outputs, values, strict=True)
        return {name: _named(found.commands, row) for name, row in rows if name in moving}

    return {
        "seconds": found.seconds,
        "commands": list(found.commands),
        "mean": by_channel(found.mean),
        "std": by_channel(found.std),
        "unknown": list(found.unknown),
        "constant": list(found.constant),
    }


def summarise(replay: Replay, settings: LearnerSettings) -> dict[str, Any]:
    scores = replay.scores
    assert scores is not None
    outputs, horizon = scores.outputs, scores.horizon
    moving = np.compress(scores.is_moving, outputs).tolist()
    delays, lags = effects.timing(replay.learner.model.memory)
    notes = list(replay.notes)
    if not moving:
        notes.append("no channel changes by more than rounding noise")
    if not horizon:
        notes.append(f"no forecasts are scored, as no {STEPS} steps in a row are whole")
    summary = {
        "samples": scores.count,
        "samples_scored": scores.n_scored,
        "glitches": scores.n_glitches,
        "skipped": replay.n_skipped,
        "first_skipped": replay.first_skipped,
        "notes": notes,
        "dt": settings.dt,
        "command_delay": settings.command_delay,
        "estimated_delay": max(delays.values(), default=0.0),
        "delays": delays,
        "lags": lags,
        "rmse": _named(outputs, scores.rmse),
        "rmse_no_change": _named(outputs, scores.rmse_no_change),
        "rmse_linear": _named(outputs, scores.rmse_linear),
        "ratio_to_no_change": scores.overall(scores.rmse_no_change),
        "ratio_to_linear": scores.overall(scores.rmse_linear),
        "coverage_95": _named(outputs, scores.coverage[np.flatnonzero(LEVELS == 0.95)[0]]),
        "horizon": _horizon(horizon, outputs, settings.dt) if horizon else None,
        "gains": _gains(effects.measure(replay.learner, scores.forecasts.kept), moving),
        "outliers": [{"time": round(m.time, 6), "channel": m.channel} for m in replay.outliers],
        "changes": [{"time": round(m.time, 6), "channel": m.channel} for m in replay.changes],
    }
    return {"verdict": verdict.sentences(summary, moving), **summary}
