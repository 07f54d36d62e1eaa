"""The library's speed, as ratios to rivals in the same process, on one thread and the same data.

python -m benchmarks.speed.library [--shapes] [--batch]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.speed.rivals import BlasWindow, SklearnRefit, sklearn_gp
from benchmarks.tables import print_table, verdict
from ingp_ros import InGP, OnlineInGP, StandardGP, step_weights
from ingp_ros.compiled.jit import Array

# Samples, inputs, outputs. The second is the blimp node's own.
SHAPES = [(800, 9, 6), (800, 14, 6), (100, 9, 6), (200, 9, 6), (3200, 9, 6)]
SHAPES += [(100, 2, 1), (800, 2, 1), (800, 30, 12)]


def data(rows: int, n_inputs: int, n_outputs: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, n_inputs))
    first, second = random.normal(size=(2, n_inputs, n_outputs)) / np.sqrt(n_inputs)
    return X, np.sin(X @ first) + 0.3 * (X @ second) ** 2 + 0.1 * random.normal(
        size=(rows, n_outputs)
    )


def times(work: Callable[[int], object], repeats: int) -> Array:
    """Microseconds for each call of work(index)."""
    stamps = [time.perf_counter()]
    for index in range(repeats):
        work(index)
        stamps.append(time.perf_counter())
    return 1e6 * np.diff(stamps)


def median(work: Callable[[int], object], repeats: int) -> float:
    return float(np.median(times(work, repeats)))


def measure(capacity: int, n_inputs: int, n_outputs: int, updates: int) -> dict[str, float]:
    X, Y = data(capacity + updates + 1000, n_inputs, n_outputs)
    model = OnlineInGP(n_inputs, n_outputs, capacity)
    for x, y in zip(X[:capacity], Y, strict=False):
        model.update(x, y)
    held, X, Y = (X[:capacity], Y[:capacity]), X[capacity:], Y[capacity:]
    refit, window, found = SklearnRefit(*held), BlasWindow(*held), {}
    ours = times(lambda i: model.update(X[i], Y[i]), updates)
    found["update"], found["update mean"] = float(np.median(ours)), float(ours.mean())
    found["blas"] = median(lambda i: window.update(X[i], Y[i]), min(updates, 300))
    found["refit"] = median(lambda _: refit.refit(), 9 if capacity <= 800 else 1)
    for who, each in (("", model), ("sklearn ", refit)):
        found[who + "mean"] = median(lambda i, each=each: each.predict(X[i : i + 1]), 300)
        found[who + "std"] = median(
            lambda i, each=each: each.predict(X[i : i + 1], return_std=True), 50
        )
        found[who + "batch"] = median(lambda _, each=each: each.predict(X[:1000]), 7)
    fresh = []
    for x, y in zip(X[-100:], Y[-100:], strict=True):
        model.update(x, y)
        fresh.append(median(lambda _: model.predict(X[:1], return_std=True), 1))
    found["fresh std"] = float(np.median(fresh))
    found["jacobian"] = median(lambda i: model.linearize(X[i : i + 1]), 300)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.npz"
        found["save"] = median(lambda _: model.save(path), 3)
        found["load"] = median(lambda _: OnlineInGP.load(path), 3)
    return found


def headline() -> None:
    found = measure(*SHAPES[0], updates=2000)
    targets = [
        ("Update, median", "update", "SciPy BLAS by hand", "blas", 2),
        ("Update, median", "update", "scikit-learn refit", "refit", 100),
        ("Update, mean of 2,000", "update mean", "scikit-learn refit", "refit", 25),
        ("Mean at one point", "mean", "scikit-learn", "sklearn mean", 40),
        ("Mean and Jacobian", "jacobian", "our mean alone", "mean", 1 / 3),
        ("Mean and exact std", "std", "scikit-learn", "sklearn std", 3),
        ("The same, just after an update", "fresh std", "scikit-learn", "sklearn std", 3),
        ("Mean at 1,000 points", "batch", "scikit-learn", "sklearn batch", 5),
    ]
    rows = []
    for what, ours, rival, theirs, target in targets:
        ratio = found[theirs] / found[ours]
        figures = f"{found[ours]:,.1f}", rival, f"{found[theirs]:,.1f}"
        speed_up = f"{ratio:,.{2 if ratio < 10 else 0}f} ×"
        rows.append([what, *figures, speed_up, f"≥ {target:.3g}", verdict(ratio >= target)])
    print_table(["", "Ours, µs", "Rival", "µs", "Speed-up", "Target", ""], rows)
    # What one core can do at best: read every A once.
    block = np.ones(6 * 808 * 816 // 2)
    reading = median(lambda _: block @ block, 200)
    print(f"Reading the model's {block.nbytes / 1e6:.1f} MB once: {reading:.0f} µs\n")


def shapes() -> None:
    pairs = [("update", "blas"), ("update mean", "refit")]
    pairs += [(name, "sklearn " + name) for name in ("mean", "std", "batch")]
    rows = []
    for shape in SHAPES[1:]:
        found = measure(*shape, updates=600)
        cells = [
            f"{found[ours]:,.0f} ({found[theirs] / found[ours]:.3g} ×)" for ours, theirs in pairs
        ]
        rows.append(
            [
                ", ".join(map(str, shape)),
                *cells,
                f"{found['save'] / 1e3:.0f}, {found['load'] / 1e3:.0f}",
            ]
        )
    headings = [
        "Update, median (BLAS)",
        "Update, mean (refit)",
        "Mean",
        "Mean and std",
        "1,000 means",
    ]
    print_table(["Samples, inputs, outputs", *headings, "Save, load (ms)"], rows)


def batch() -> None:
    warnings.filterwarnings("ignore", module="sklearn")
    X, Y = data(800, 9, 1)
    y = (Y[:, 0] - Y.mean()) / Y.std()
    InGP().fit(X[:20], y[:20])  # Load the compiled code.
    fits = {
        "scikit-learn": lambda: sklearn_gp(9).fit(X, y),
        "StandardGP": lambda: StandardGP().fit(X, y),
        "InGP": lambda: InGP().fit(X, y),
        "InGP, Δ = 400": lambda: InGP().fit(X, y, step_weights(800, 400)),
    }
    seconds = {name: median(lambda _, fit=fit: fit(), 3) / 1e6 for name, fit in fits.items()}
    rows = [
        [name, f"{seconds[name]:.2f}", f"{seconds['scikit-learn'] / seconds[name]:.1f} ×"]
        + ["" if "InGP" in name else f"{fit().log_marginal_likelihood_value_:.3f}"]
        for name, fit in fits.items()
    ]
    print_table(["Fit, 800 samples and 9 inputs", "s", "Speed-up", "Log likelihood"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", action="store_true", help="other sizes of model")
    parser.add_argument("--batch", action="store_true", help="the batch models' fits")
    arguments = parser.parse_args()
    (shapes if arguments.shapes else batch if arguments.batch else headline)()
