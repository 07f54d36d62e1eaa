"""Compile ahead of need, or load from the cache, so that nothing stalls in flight."""

import numpy as np

from ingp_ros.gp.online.model import OnlineInGP


def warm_up_predictor() -> None:
    OnlineInGP(1, 1).predictor().assess(np.zeros((1, 1)))


def warm_up_learning() -> None:
    """A short run with evictions and a change reaches every compiled function."""
    model, random = OnlineInGP(1, 1, capacity=16), np.random.default_rng(0)
    for step, (x, noise) in enumerate(random.normal(size=(44, 2))):
        model.update([x], [x + 0.01 * noise + (step >= 40)])
    model.predictor()
