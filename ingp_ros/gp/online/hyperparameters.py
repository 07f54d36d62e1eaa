"""The layout of one output's hyperparameter vector, and its Gaussian prior.

Amplitudes, precisions, rates and the gain are held as logarithms. The units are those of the
scaled data, so one prior serves every robot.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online.covariance import N_TERMS, STATIC
from ingp_ros.gp.online.noise import TYPICAL_NOISE


class Parts(NamedTuple):
    """Views of a hyperparameter vector, or of any array whose first axis runs along one."""

    amplitudes: Array  # (4, 2 + inputs)
    precisions: Array  # (inputs,)
    rates: Array  # slow, fast
    change: Array  # The latest change: its factor on the gain, and its size.
    noise: Array  # (2 + 2 inputs,)


def count(n_inputs: int) -> int:
    return 7 * n_inputs + 14


def split(vector: Array) -> Parts:
    n_inputs = (len(vector) - 14) // 7
    start = N_TERMS * (2 + n_inputs)
    rest = vector[start + n_inputs :]
    amplitudes = vector[:start].reshape(N_TERMS, 2 + n_inputs, *vector.shape[1:])
    return Parts(amplitudes, vector[start : start + n_inputs], rest[:2], rest[2:4], rest[4:])


class Prior(NamedTuple):
    mean: Array
    precision: Array


# Variance of the constant, of all slopes together, and of the nonlinear part.
_AMPLITUDES = (
    (1.0, 4.0, 0.5),  # static
    (0.01, 0.01, 0.003),  # slow
    (0.003, 0.003, 0.001),  # fast
    (0.1, 0.03, 0.01),  # regime
)


@cache
def prior(n_inputs: int, is_plain: bool) -> Prior:
    """A plain prior switches off all but a standard GP's hyperparameters."""
    mean, std = np.zeros((2, count(n_inputs)))
    means, stds = split(mean), split(std)
    for term, (constant, slopes, shape) in enumerate(_AMPLITUDES):
        means.amplitudes[term] = np.log([constant, *[slopes / n_inputs] * n_inputs, shape])
    stds.amplitudes[:] = 1.1
    means.precisions[:], stds.precisions[:] = -np.log(2 * n_inputs), 1.5
    means.rates[:], stds.rates[:] = -np.log([300, 5]), (0.7, 1.0)
    stds.change[:] = 0.3, 3.0
    means.noise[:2], stds.noise[:2] = (np.log(TYPICAL_NOISE), 0.4), (3.0, 0.12)
    stds.noise[2::2], stds.noise[3::2] = 0.3, 0.5

    # Some move together: those of one time term, its slopes, and those of one input.
    covariance = np.diag(std**2)
    index = split(np.arange(len(mean), dtype=float))
    groups = [(index.precisions, 1.0)]
    groups += [(term, 2.3) for term in index.amplitudes[1:]]
    groups += [(term[1:-1], 1.0) for term in index.amplitudes]
    groups += [
        (np.append(index.amplitudes[:, 1 + d], index.precisions[d]), 1.3) for d in range(n_inputs)
    ]
    for members, shared_std in groups:
        covariance[np.ix_(members.astype(int), members.astype(int))] += shared_std**2
    if is_plain:
        std[:] = 1e-3
        means.amplitudes[:], means.noise[1] = -25.0, 0.0
        means.amplitudes[STATIC, -1] = 0.0
        stds.amplitudes[STATIC, -1] = stds.precisions[:] = stds.noise[0] = stds.change[1] = 3.0
        covariance = np.diag(std**2)
    return Prior(mean, symmetric.dense_inverse(covariance))
