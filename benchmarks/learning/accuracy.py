"""The online learner against the rivals' scores on the streams, and on our own scenarios.

python -m benchmarks.learning.accuracy STREAMS_FOLDER [--plot FILE.png] [--seeds N]
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.learning.scenarios import CHANGE_ROW, SCHEDULES, Stream, fly
from benchmarks.tables import print_table
from ingp_ros import OnlineInGP
from ingp_ros.compiled.jit import Array

FIRST_SCORED = 300


class Run(NamedTuple):
    stream: Stream
    mean: Array
    std: Array
    flags: np.ndarray
    changes: list[int]

    def score(self, rows: slice = slice(FIRST_SCORED, None)) -> float:
        truth = self.stream.truth[rows]
        relative = np.sqrt(((self.mean[rows] - truth) ** 2).mean(axis=0)) / truth.std(axis=0)
        return float(np.exp(np.log(relative).mean()))

    @property
    def coverage(self) -> float:
        inside = np.abs(self.stream.Y - self.mean) <= 1.96 * self.std
        return float(inside[FIRST_SCORED:][~self.stream.spike[FIRST_SCORED:]].mean())

    @property
    def spikes_flagged(self) -> float:
        return float(self.flags[100:][self.stream.spike[100:]].mean())


def run(stream: Stream) -> Run:
    """Predict each row, then learn it."""
    model, rows = OnlineInGP(stream.X.shape[1], stream.Y.shape[1]), []
    for x, y in zip(stream.X, stream.Y, strict=True):
        mean, std = model.predict(x, return_std=True)
        sample = model.update(x, y)
        rows.append((mean[0], std[0], sample.outlier, sample.changed))
    mean, std, flags, changed = map(np.array, zip(*rows, strict=True))
    return Run(stream, mean, std, flags, np.flatnonzero(changed.any(axis=1)).tolist())


def error_after_hover(seed: int, samples: int = 10_000) -> float:
    """The error on manoeuvres after a long hover, over that before it."""
    flight = fly("steady", seed)
    test = fly("steady", seed + 1000)
    hover = fly("hover", seed, samples)
    model, errors = OnlineInGP(flight.X.shape[1], flight.Y.shape[1]), []
    for part in (flight, hover):
        for x, y in zip(part.X, part.Y, strict=True):
            model.update(x, y)
        errors.append(np.sqrt(((model.predict(test.X) - test.truth) ** 2).mean(axis=0)))
    return float(np.exp(np.log(errors[1] / errors[0]).mean()))


def read_streams(folder: Path) -> tuple[dict[str, Stream], dict[str, float]]:
    """The streams, and the best rival's score on each."""
    rivals = json.loads((folder / "rivals.json").read_text())
    streams = {name: Stream(**np.load(folder / f"{name}.npz")) for name in rivals}
    return streams, {name: min(scores.values()) for name, scores in rivals.items()}


def rows_to_report(run: Run) -> float:
    return min([row + 1 - CHANGE_ROW for row in run.changes if row >= CHANGE_ROW] + [np.inf])


def stream_rows(runs: dict[str, Run], best: dict[str, float]) -> list[tuple[str, str]]:
    steady, spikes, payload = (runs[f"sim_{name}"] for name in ("steady", "spikes", "payload"))
    low, high = (bound(each.coverage for each in runs.values()) for bound in (min, max))
    return [
        *((f"Ratio on `{name}`", f"{run.score() / best[name]:.3f}") for name, run in runs.items()),
        ("Score with spikes, over our own without them", f"{spikes.score() / payload.score():.2f}"),
        ("Spiked outputs flagged on arrival", f"{spikes.spikes_flagged:.1%}"),
        ("Flags on `sim_steady`, worst output", f"{steady.flags.mean(axis=0).max():.2%}"),
        ("Rows to report the change in `sim_payload`", str(rows_to_report(payload))),
        ("Changes reported in `sim_steady`", str(len(steady.changes))),
        ("Inside the 95% interval, over all streams", f"{low:.1%} to {high:.1%}"),
    ]


def scenario_row(name: str, seeds: range) -> list[str]:
    runs = [run(fly(name, seed)) for seed in seeds]
    return [
        name,
        f"{np.mean([each.score() for each in runs]):.3f}",
        f"{np.mean([each.coverage for each in runs]):.1%}",
        f"{np.mean([each.flags[~each.stream.spike].mean() for each in runs]):.2%}",
        f"{np.mean([len(each.changes) for each in runs]):.1f}",
    ]


def plot(runs: dict[str, Run], best: dict[str, float], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(-(-len(runs) // 2), 2, figsize=(11, 8), layout="constrained")
    for panel, (name, each) in zip(panels.flat, runs.items(), strict=False):
        scale = each.stream.truth[FIRST_SCORED:].std(axis=0)
        squares = (((each.mean - each.stream.truth) / scale) ** 2).mean(axis=1)
        smooth = np.sqrt(np.convolve(squares, np.ones(15) / 15)[: len(squares)])
        panel.semilogy(smooth, label="error over the last 15 rows")
        panel.hlines(
            best[name], FIRST_SCORED, len(smooth), "grey", "--", label="best rival's score"
        )
        panel.vlines(
            each.changes, smooth.min(), smooth.max(), "tab:red", lw=1, label="change reported"
        )
        panel.set_title(name, fontsize=10)
    panels.flat[0].legend(fontsize=8)
    figure.supxlabel("row")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", type=Path, help="the folder of .npz streams and rivals.json")
    parser.add_argument("--plot", type=Path, default=Path("accuracy.png"))
    parser.add_argument("--seeds", type=int, default=3, help="of each of our own scenarios")
    arguments = parser.parse_args()
    streams, best = read_streams(arguments.streams)
    runs = {name: run(stream) for name, stream in streams.items()}
    seeds = range(10, 10 + arguments.seeds)
    plot(runs, best, arguments.plot)
    hover = max(error_after_hover(seed) for seed in seeds[:2] or [0])
    after_hover = "Error after 10,000 samples of hover, over that before", f"{hover:.2f}"
    print_table(["", "Measured"], [*stream_rows(runs, best), after_hover])
    if seeds:
        headings = ["Scenario", "Score", "Inside 95%", "False flags", "Changes reported"]
        print_table(headings, (scenario_row(name, seeds) for name in SCHEDULES if name != "hover"))


if __name__ == "__main__":
    main()
