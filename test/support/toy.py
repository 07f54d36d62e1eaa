"""A small nonlinear system for tests of the learner."""

import numpy as np

from ingp_ros import OnlineInGP


def truth(X):
    return np.column_stack([np.sin(X[:, 0]) + 0.5 * X[:, 1], X[:, 1] * X[:, 2]])


def data(rows, seed=0, noise=0.03):
    random = np.random.default_rng(seed)
    X = random.uniform(-1.5, 1.5, (rows, 3))
    return X, truth(X) + noise * random.normal(size=(rows, 2))


def feed(model, X, Y):
    return [model.update(x, y) for x, y in zip(X, Y, strict=True)]


def trained(rows=200, **options):
    model = OnlineInGP(3, 2, **options)
    feed(model, *data(rows))
    return model


QUERIES = data(40, seed=99)[0]


def error(model, offset=0.0):
    return np.sqrt(((model.predict(QUERIES) - truth(QUERIES) - offset) ** 2).mean())


def differences(function, point, step=1e-6):
    """Central differences, with the point's axis last."""
    nudges = step * np.eye(len(point))
    return np.stack([(function(point + h) - function(point - h)) / (2 * step) for h in nudges], -1)
