"""The online model solved densely with NumPy, from the formulas in docs/method.md alone."""

import numpy as np


def local_lengths(shape, z):
    d = z.shape[1]
    bias, weights, centres = shape.units[:, 0], shape.units[:, 1 : 1 + d], shape.units[:, 1 + d :]
    offsets = z[:, None] - centres
    if shape.kind == 3:
        return np.exp(np.tanh(bias + (offsets * weights).sum(axis=2)) @ shape.readout)
    return np.exp(np.exp(-0.5 * (offsets**2 * weights).sum(axis=2)) @ shape.readout)


def kernel_matrix(shape, a, b):
    la, lb = local_lengths(shape, a)[:, None], local_lengths(shape, b)[None]
    apart, factor = a[:, None] / la - b[None] / lb, 1.0
    if shape.kind == 2:
        apart = (a[:, None] - b[None]) * np.sqrt(2 / (la**2 + lb**2))
        factor = np.sqrt(2 * la * lb / (la**2 + lb**2)).prod(axis=2)
    q = (apart**2 * shape.precisions).sum(axis=2)
    r = np.sqrt(5 * q)
    return (1 + r + r**2 / 3) * np.exp(-r) if shape.kind == 1 else factor * np.exp(-q / 2)


def _covariance(covariance, left, right):
    (za, ta, ra, ga), (zb, tb, rb, gb) = left, right
    d = len(covariance.expansion.precisions)
    za, zb, remembered = za[:, :d], zb[:, :d], za[:, d:] * covariance.memory @ zb[:, d:].T
    age = np.abs(ta[:, None] - tb)
    decays = [(1 + rate * age) * np.exp(-rate * age) for rate in covariance.rates[1:3]]
    shape = kernel_matrix(covariance.expansion, za, zb)
    terms = zip([1.0, *decays, np.minimum.outer(ra, rb)], covariance.amplitudes, strict=True)
    total = sum(T * (t[0] + za * t[1:-1] @ zb.T + t[-1] * shape) for T, t in terms)
    return np.outer(ga, gb) * (total + remembered)


def solve(model, X):
    """The mean and the noise-free variance at X, and the log marginal likelihood, by output."""
    state, d = model._state, model.n_inputs
    (centre, scale), slots, held = state.samples.scaling, state.samples.held, model.samples()

    def scaled(raw):
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.clip(np.nan_to_num((raw - centre[:d]) / scale[:d]), -8, 8)

    mean, variance = np.tile(centre[d:], (len(X), 1)), np.zeros((len(X), model.n_outputs))
    likelihood = np.zeros(model.n_outputs)
    for gp in state.outputs:
        o, covariance, unit = gp.output, gp.covariance, scale[d + gp.output]
        marks = state.samples.design.clock[slots], covariance.regime[slots], covariance.gain[slots]
        train, today = (scaled(held.X), *marks), (state.clock.now + 1, marks[1][-1], marks[2][-1])
        test = (scaled(X) * (scale[:d] > 0), *(np.full(len(X), value) for value in today))
        matrix = _covariance(covariance, train, train) + np.diag((held.noise_std[:, o] / unit) ** 2)
        y = np.clip((held.Y[:, o] - centre[d + o]) / unit, -1e4, 1e4)
        cross, alpha = _covariance(covariance, test, train), np.linalg.solve(matrix, y)
        hedged = (
            (1 + gp.hedge[0]) * cross @ alpha
            + gp.hedge[1]
            + test[0][:, : len(gp.hedge) - 2] @ gp.hedge[2:]
        )
        mean[:, o] += unit * hedged
        prior = np.diag(_covariance(covariance, test, test))
        explained = (cross * np.linalg.solve(matrix, cross.T).T).sum(axis=1)
        variance[:, o] = unit**2 * (prior - explained)
        likelihood[o] = -0.5 * (y @ alpha + np.linalg.slogdet(matrix)[1])
    return mean, variance, likelihood


def mean_error(model, X):
    """The largest error of the model's mean, relative to each output's largest value."""
    expected = solve(model, X)[0]
    return (np.abs(model.predict(X) - expected) / (np.abs(expected).max(axis=0) + 1e-300)).max()
