"""The layout of one output's hyperparameter vector, and its Gaussian prior.

Amplitudes, precisions, rates, the change and the memory's variances are held as logarithms.
The units are those of the scaled data, so one prior serves every robot.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.exact.covariance import FAST, N_TERMS, STATIC


class Named(NamedTuple):
    """Views of a hyperparameter vector, or of any array whose first axis runs along one."""

    amplitudes: NDArray[Any]  # (4, 2 + inputs)
    precisions: NDArray[Any]  # (inputs,)
    rates: NDArray[Any]  # slow, fast
    change: NDArray[Any]  # The latest change: its factor on the gain, and its size.
    noise: NDArray[Any]  # (2 + 2 inputs,)
    memory: NDArray[Any]


class Prior(NamedTuple):
    mean: Array
    precision: Array
    ceiling: Array
    places: Named  # Each hyperparameter's place in the vector.
    is_adaptive: bool  # Whether it admits outliers and changes.


def _places(n_inputs: int, n_memory: int) -> tuple[int, Named]:
    sizes = N_TERMS * (2 + n_inputs), n_inputs, 2, 2, 2 + 2 * n_inputs, n_memory
    amplitudes, *others = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1]))
    return sum(sizes), Named(amplitudes.reshape(N_TERMS, -1), *others)


def split(vector: Array, places: Named) -> Named:
    return Named(
        *(vector[at.min(initial=len(vector)) :][: at.size].reshape(at.shape) for at in places)
    )


def _input_stds(memory: tuple[int, ...]) -> tuple[float, float]:
    return constants.INPUT_STDS_WITH_MEMORY if memory else constants.INPUT_STDS


def _moments(n_inputs: int, memory: tuple[int, ...], output: int) -> tuple[Array, Array, Named]:
    count, places = _places(n_inputs, len(memory))
    mean, std = np.zeros((2, count))
    means, stds = split(mean, places), split(std, places)
    for term, (constant, slopes, nonlinear) in enumerate(constants.AMPLITUDES):
        means.amplitudes[term] = np.log([constant, *[slopes / n_inputs] * n_inputs, nonlinear])
    stds.amplitudes[:] = constants.AMPLITUDE_STD
    means.precisions[:], stds.precisions[:] = -np.log(2 * n_inputs), _input_stds(memory)[0]
    means.rates[:], stds.rates[:] = -np.log(constants.TIME_SCALES), constants.RATE_STDS
    stds.change[:] = constants.CHANGE_STDS
    means.noise[:2] = np.log(constants.TYPICAL_NOISE), constants.NOISE_PERSISTENCE
    stds.noise[:] = constants.NOISE_STDS + constants.NOISE_FEATURE_STDS * n_inputs
    kinds = [2 if like < n_inputs else int(like != n_inputs + output) for like in memory]
    means.memory[:] = np.log(constants.MEMORY_VARIANCES)[kinds]
    stds.memory[:] = constants.MEMORY_STDS[0]
    return mean, std, places


@cache
def adaptive_prior(n_inputs: int, memory: tuple[int, ...], output: int) -> Prior:
    mean, std, places = _moments(n_inputs, memory, output)
    covariance = np.diag(std**2)
    groups = [(places.precisions, constants.PRECISIONS_STD)]
    groups += [(term, constants.TERM_STD) for term in places.amplitudes[1:]]
    groups += [(term[1:-1], constants.SLOPES_STD) for term in places.amplitudes]
    groups += [(places.memory[np.equal(memory, c)], constants.MEMORY_STDS[1]) for c in set(memory)]
    groups += [(places.memory, constants.MEMORY_STDS[2])]
    by_input = np.vstack([places.amplitudes[:, 1:-1], places.precisions]).T
    for members, shared_std in groups + [(each, _input_stds(memory)[1]) for each in by_input]:
        covariance[np.ix_(members, members)] += shared_std**2
    ceiling = np.full(len(mean), np.inf)
    ceiling[places.amplitudes[FAST]] = np.log(constants.FAST_CEILING) if memory else np.inf
    return Prior(mean, np.asarray(np.linalg.inv(covariance), float), ceiling, places, True)


@cache
def standard_prior(n_inputs: int, memory: tuple[int, ...], output: int) -> Prior:
    """It pins all but a standard GP's hyperparameters: no drift, and one noise level."""
    mean, std, places = _moments(n_inputs, memory, output)
    means, stds = split(mean, places), split(std, places)
    std[:] = 1e-3
    means.amplitudes[:], means.memory[:], means.noise[1] = -25.0, -25.0, 0.0
    means.amplitudes[STATIC, -1] = 0.0
    stds.amplitudes[STATIC, -1] = stds.precisions[:] = stds.noise[0] = stds.change[1] = 3.0
    return Prior(mean, np.diag(std**-2), np.full(len(mean), np.inf), places, False)
