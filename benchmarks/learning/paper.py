"""Tables 1 to 3 and Figures 1 and 2 of Rottmann and Burgard, and the non-stationary kernels.

python -m benchmarks.learning.paper [--only PART ...] [--runs N] [--figures FOLDER]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import ingp_ros
from benchmarks.learning.paper_tasks import (
    ALTITUDE,
    FUNCTIONS,
    HEADINGS,
    LARGE,
    SMALL,
    UNITS,
    Change,
    Data,
    benchmark_set,
    fly,
    turn_on_the_spot,
)
from benchmarks.speed.rivals import sklearn_gp
from benchmarks.tables import print_table, spread
from ingp_ros import HeteroscedasticGP, InGP, OnlineInGP, StandardGP, step_weights
from ingp_ros.compiled.jit import Array
from ingp_ros.gp.kernels import NAMES

type Rows = dict[str, Array]


def rms(predicted: Array, truth: Array) -> Array:
    return np.sqrt(((predicted - truth) ** 2).mean(axis=0))


def learn_online(train: Data, test: Data, every: int, **options: object) -> tuple[Array, Array]:
    """The errors along the way, and which samples the first output has removed in the end."""
    model, errors = OnlineInGP(train.X.shape[1], train.Y.shape[1], **options), []
    for count, (x, y) in enumerate(zip(*train, strict=True), 1):
        model.update(x, y)
        if count % every == 0:
            errors.append(rms(model.predict(test.X), test.Y))
    noise = model.samples().noise_std[:, 0]
    return np.array(errors), noise > 1e3 * noise.min()


def remove_by_refits(train: Data, xi: float) -> list[Array]:
    """Section 5.2 with the kernel and free noise levels fitted together: the rows kept so far."""
    kept = [np.arange(10)]
    for end in range(20, len(train.X) + 1, 10):
        rows = np.append(kept[-1], range(end - 10, end))
        model = InGP(spread=20.0).fit(train.X[rows], train.Y[rows, 0], step_weights(len(rows), 10))
        kept.append(rows[~model.outliers(xi)])
    return kept


def table1(seed: int) -> Rows:
    train, test = fly(LARGE, seed, 800, 320), fly(LARGE, seed, 500, 0, is_test=True)
    models = {"StandardGP": StandardGP().fit(*train)}
    for recent in (200, 300, 400):
        models[f"InGP, Δ = {recent}"] = InGP().fit(*train, step_weights(800, recent))
    rows = {name: rms(model.predict(test.X), test.Y) for name, model in models.items()}
    rows["OnlineInGP"] = learn_online(train, test, 800)[0][0]
    rows["Optimum"] = rms(StandardGP().fit(*fly(LARGE, seed, 800, 0)).predict(test.X), test.Y)
    return {name: errors * UNITS for name, errors in rows.items()}


def table2(change: Change, seed: int) -> Rows:
    """The altitude's error after every ten samples, then the old and new samples removed."""
    flights = fly(change, seed, 200, 50), fly(change, seed, 500, 0, is_test=True)
    train, test = (Data(X, Y[:, [ALTITUDE]]) for X, Y in flights)

    def standard(selections: list[Array]) -> tuple[Array, Array]:
        fits = [StandardGP().fit(train.X[rows], train.Y[rows]) for rows in selections]
        errors = np.array([rms(fit.predict(test.X), test.Y) for fit in fits])
        return errors, ~np.isin(range(200), selections[-1])

    ends = range(10, 201, 10)
    rows = {"StandardGP": standard([np.arange(end) for end in ends])}
    for xi in (1.5, 2.0, 2.5, 3.0):
        rows[f"Removing outliers, ξ = {xi}"] = learn_online(train, test, 10, method="paper", xi=xi)
    rows["By batch refits, ξ = 2.0"] = standard(remove_by_refits(train, 2.0))
    rows["OnlineInGP"] = learn_online(train, test, 10)
    rows["Optimum"] = standard([np.arange(50 * (end > 50), end) for end in ends])
    return {
        name: np.append(1e3 * errors, [removed[:50].sum(), removed[50:].sum()])
        for name, (errors, removed) in rows.items()
    }


def table3(seed: int) -> Rows:
    models = {
        "scikit-learn": lambda: sklearn_gp(1, n_restarts_optimizer=2, random_state=0),
        "StandardGP": StandardGP,
        "InGP, homoscedastic": InGP,
        "HeteroscedasticGP": HeteroscedasticGP,
        "InGP, heteroscedastic": lambda: InGP("heteroscedastic"),
    }
    rows: dict[str, list[float]] = {name: [] for name in models}
    for X, y in (benchmark_set(name, seed) for name in "ABC"):
        X = (X - X.mean()) / X.std()
        test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 10])
        for name, make in models.items():
            mean, std = make().fit(X[train], y[train]).predict(X[test], return_std=True)
            density = 0.5 * np.log(2 * np.pi * std**2) + 0.5 * ((y[test] - mean) / std) ** 2
            rows[name].append(density.mean())
    return {name: np.array(values) for name, values in rows.items()}


def lengths(seed: int) -> Rows:
    """RMS error over the stationary model's, from 200 even samples with noise 0.05."""
    x, grid = np.linspace(0, 1, 200)[:, None], np.linspace(0, 1, 2000)[:, None]
    errors = {name: [] for name in ("StandardGP", "LocalSmoothnessGP", "DeepCovarianceGP")}
    for function in FUNCTIONS.values():
        y = function(x) + 0.05 * np.random.default_rng(seed).normal(size=x.shape)
        for name, row in errors.items():
            row.append(rms(getattr(ingp_ros, name)().fit(x, y).predict(grid), function(grid))[0])
    return {name: np.divide(row, errors["StandardGP"]) for name, row in errors.items()}


def dead_band(seed: int) -> Rows:
    """The online learner's error from row 300 of a flight, over that with the default kernel."""
    (flight, truth), errors = turn_on_the_spot(seed), {}
    for kernel in NAMES:
        model, predicted = OnlineInGP(2, 1, kernel=kernel), []
        for x, y in zip(*flight, strict=True):
            predicted.append(model.predict(x)[0])
            model.update(x, y)
        misses = np.abs(predicted - truth)[300:]
        errors[kernel] = np.array([np.sqrt((misses**2).mean()), misses.mean()])
    return {kernel: error / errors[NAMES[0]] for kernel, error in errors.items()}


def figure1(folder: Path) -> None:
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(0, 10, 45), random.uniform(0, 6, 25)])[:, None]
    weights = step_weights(70, 25)
    y = np.sin(x[:, 0]) + 1.2 * (weights == 1) + random.normal(size=70) * (0.08 + 0.02 * x[:, 0])
    models = StandardGP().fit(x, y), HeteroscedasticGP().fit(x, y), InGP().fit(x, y, weights)
    figure, panels = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
    grid = np.linspace(0, 10, 300)
    for panel, model in zip(panels, models, strict=True):
        mean, std = model.predict(grid[:, None], return_std=True)
        panel.fill_between(grid, mean - 1.96 * std, mean + 1.96 * std, alpha=0.2)
        panel.plot(grid, mean)
        colours = np.where(weights == 1, "tab:green", "tab:red")
        panel.scatter(x, y, s=100 * np.minimum(model.noise_levels_, 3), fc="none", ec=colours)
        panel.set_title(type(model).__name__)
    figure.savefig(folder / "figure1.png", dpi=80)


def figure2(folder: Path, runs: dict[str, Array]) -> None:
    figure, panel = plt.subplots(figsize=(7, 3.5), layout="constrained")
    for name in (
        "StandardGP",
        *(f"Removing outliers, ξ = {xi}" for xi in (1.5, 2.0)),
        "OnlineInGP",
        "Optimum",
    ):
        errors = runs[name][:, :-2]
        panel.errorbar(range(10, 201, 10), errors.mean(axis=0), errors.std(axis=0), label=name)
    panel.axvline(50, color="grey", linestyle=":")
    panel.set(xlabel="time (s)", ylabel="RMS error of Z, heavy blimp (mm)", yscale="log")
    panel.legend(loc="lower left", fontsize=7)
    figure.savefig(folder / "figure2.png", dpi=80)


REMOVAL = ("RMS (mm)", "Old samples removed, of 50", "New ones, of 150")
# Each part's function, usual number of runs, and column headings.
PARTS: dict[str, tuple[Callable[[int], Rows], int, tuple[str, ...]]] = {
    "table1": (table1, 10, HEADINGS),
    "table2": (partial(table2, LARGE), 10, REMOVAL),
    "table2_small": (partial(table2, SMALL), 10, REMOVAL),
    "table3": (table3, 20, ("A", "B", "C")),
    "lengths": (lengths, 10, tuple(FUNCTIONS)),
    "dead_band": (dead_band, 10, ("RMS error", "Mean absolute error")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--figures", type=Path, default=Path())
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    figure1(arguments.figures)
    for part in arguments.only:
        function, usual, headings = PARTS[part]
        results = [function(seed) for seed in range(arguments.runs or usual)]
        runs = {name: np.array([each[name] for each in results]) for name in results[0]}
        rows = [[name, *map(spread, run.T[-len(headings) :])] for name, run in runs.items()]
        print_table([part, *headings], rows)
        if part == "table2":
            figure2(arguments.figures, runs)


if __name__ == "__main__":
    main()
