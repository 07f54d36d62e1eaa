"""A million updates with changes and glitches: flat memory, no NaN, and still exact.

python -m benchmarks.learning.soak [--updates N] [--capacity N]
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "test" / "support"))

import dense
import numpy as np
import toy

from benchmarks.tables import print_table
from ingp_ros import OnlineInGP

REGIME = 5000  # Updates between changes.


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=1_000_000)
    parser.add_argument("--capacity", type=int, default=400)
    arguments = parser.parse_args()
    model, random = OnlineInGP(3, 2, arguments.capacity), np.random.default_rng(0)
    memory, errors, truth_errors, n_changes, is_finite = [], [], [], 0, True
    for regime in range(arguments.updates // REGIME):
        (X, Y) = toy.data(REGIME, regime)
        offset = 0.5 * random.normal(size=2)
        gain = random.uniform(0.5, 1.5)
        Y = (
            gain * Y
            + offset
            + (random.random(Y.shape) < 0.02) * 5 * random.standard_cauchy(Y.shape)
        )
        for x, y in zip(X, Y, strict=True):
            sample = model.update(x, y)
            n_changes += sample.change_age > 0
        mean, std = model.predict(toy.QUERIES, return_std=True)
        is_finite &= bool(np.isfinite(mean).all() and np.isfinite(std).all())
        errors.append(dense.mean_error(model, toy.QUERIES))
        truth_errors.append(np.sqrt(((mean - gain * toy.truth(toy.QUERIES) - offset) ** 2).mean()))
        memory.append(megabytes())
    settled = memory[len(memory) // 10 :]
    growth = max(settled) / settled[0] - 1
    rows = [
        (
            "Updates, changes made, changes reported",
            f"{model.n_updates}, {len(errors) - 1}, {n_changes}",
        ),
        ("All predictions finite; repairs", f"{is_finite}; {model.n_repairs}"),
        ("Worst error against a dense solve", f"{max(errors):.1e}"),
        (
            "Error against the truth: first regime, median, worst",
            f"{truth_errors[0]:.4f}, {np.median(truth_errors):.4f}, {max(truth_errors):.4f}",
        ),
        ("Memory after a tenth, and its growth from there", f"{settled[0]:.0f} MB, {growth:.1%}"),
    ]
    print_table(["Soak", ""], rows)
    sys.exit(not (is_finite and max(errors) < 1e-6 and growth < 0.05))


if __name__ == "__main__":
    main()
