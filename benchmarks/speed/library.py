"""The library's speed, as ratios to rivals in the same process, on one thread and the same data.

python -m benchmarks.speed.library [--shapes] [--batch] [--eventful]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.speed.rivals import BlasWindow, SklearnRefit, sklearn_gp
from benchmarks.tables import print_table
from ingp_ros import InGP, OnlineInGP, StandardGP, step_weights
from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online.warm_up import warm_up_learning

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
    pairs = [
        ("Update, median", "update", "SciPy BLAS by hand", "blas"),
        ("Update, median", "update", "scikit-learn refit", "refit"),
        ("Update, mean of 2,000", "update mean", "SciPy BLAS by hand", "blas"),
        ("Update, mean of 2,000", "update mean", "scikit-learn refit", "refit"),
        ("Mean at one point", "mean", "scikit-learn", "sklearn mean"),
        ("Mean and Jacobian", "jacobian", "our mean alone", "mean"),
        ("Mean and exact std", "std", "scikit-learn", "sklearn std"),
        ("The same, just after an update", "fresh std", "scikit-learn", "sklearn std"),
        ("Mean at 1,000 points", "batch", "scikit-learn", "sklearn batch"),
    ]
    rows = []
    for what, ours, rival, theirs in pairs:
        figures = f"{found[ours]:,.1f}", rival, f"{found[theirs]:,.1f}"
        rows.append([what, *figures, f"{found[theirs] / found[ours]:.3g} ×"])
    print_table(["", "Ours, µs", "Rival", "µs", "Speed-up"], rows)
    # What one core can do at best: read every A once.
    block = np.ones(6 * 808 * 816 // 2)
    reading = median(lambda _: block @ block, 200)
    print(f"Reading the model's {block.nbytes / 1e6:.1f} MB once: {reading:.0f} µs\n")


def eventful_row(name: str, n_inputs: int, n_memory: int, n_outputs: int) -> list[str]:
    """5,000 updates of a full model, with four changes and glitches in 1% of the samples."""
    (X, Y), random = data(5800, n_inputs, n_outputs), np.random.default_rng(1)
    past = random.normal(size=(len(X), n_memory))
    X = np.hstack([X, past])
    Y = Y + 0.2 * past[:, :n_outputs].sum(axis=1, keepdims=True) / n_outputs
    for start in range(1300, len(Y), 1200):
        Y[start:] = random.uniform(0.85, 1.15) * Y[start:] + 0.4 * random.normal(size=n_outputs)
    Y += (random.random((len(Y), 1)) < 0.01) * 5 * random.normal(size=Y.shape)
    likes = [n_inputs + k % n_outputs for k in range(n_memory)]
    model, ours = OnlineInGP(X.shape[1], n_outputs, memory=likes), []
    for x, y in zip(X, Y, strict=True):
        ours.append(
            [
                times(work, 1)[0]
                for work in (lambda _, x=x, y=y: model.update(x, y), lambda _: model.predictor())
            ]
        )
    updates, snapshots = np.array(ours[800:]).T
    window, refit = BlasWindow(X[:800], Y[:800]), SklearnRefit(X[:800], Y[:800])
    blas = times(lambda i: window.update(X[800 + i], Y[800 + i]), 300).mean()
    return [
        name,
        f"{updates.mean() / 1e3:.2f} ({blas / updates.mean():.2f} ×)",
        f"{updates.max() / 1e3:.0f} ({median(lambda _: refit.refit(), 5) / updates.max():.2f} ×)",
        f"{np.median(updates) / 1e3:.2f}",
        f"{snapshots.mean() / 1e3:.2f}",
    ]


def eventful() -> None:
    warm_up_learning()
    shapes = [
        ("9 inputs, 6 outputs", 9, 0, 6),
        ("The blimp", 14, 39, 6),
        ("A seven-joint arm", 21, 126, 14),
    ]
    headings = ["Mean update (BLAS)", "Worst update (refit)", "Median update", "Mean snapshot"]
    print_table(["Times in ms", *headings], (eventful_row(*shape) for shape in shapes))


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
    parser.add_argument("--eventful", action="store_true", help="with changes and glitches")
    arguments = parser.parse_args()
    chosen = [part for part in (shapes, batch, eventful) if getattr(arguments, part.__name__)]
    for part in chosen or [headline]:
        part()
