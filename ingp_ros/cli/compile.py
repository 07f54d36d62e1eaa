"""`ingp compile`: fill numba's cache, so that no node, client or tool has to."""

from argparse import Namespace

import numpy as np

from ingp_ros import OnlineInGP, StandardGP
from ingp_ros.cli.replay.scoring import linear
from ingp_ros.dynamics.model import warm_up
from ingp_ros.gp.online.warm_up import warm_up_learning, warm_up_predictor
from ingp_ros.sim.blimp import Blimp


def for_nodes() -> None:
    warm_up_predictor()
    warm_up_learning()
    warm_up()
    Blimp().step(np.zeros(3), 0.1)


def run(arguments: Namespace) -> None:
    print("Compiling. With an empty cache, this takes about a minute.", flush=True)
    for_nodes()
    linear.warm_up()
    X = np.random.default_rng(0).normal(size=(100, 1))
    # The kernels with varying length scales are fitted by the batch models' code.
    model = OnlineInGP(kernel="local_smoothness").fit(X, X[:, 0])
    for count in 1, len(X):
        model.predict(X[:count], return_std=True)
    StandardGP().fit(X[:10], X[:10, 0])
