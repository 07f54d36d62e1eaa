"""The arrays that an update reads and writes, for one output or as a stack of all."""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import stacks
from ingp_ros.compiled.jit import Array
from ingp_ros.compiled.simd import aligned_zeros
from ingp_ros.gp import kernels
from ingp_ros.gp.online import posterior
from ingp_ros.gp.online.covariance import N_TERMS, Covariance
from ingp_ros.gp.online.posterior import Posterior
from ingp_ros.gp.online.samples import SampleSet

N_UNITS = 16  # Of a non-stationary kernel.
RECENT_NOISE, WIDENING, MISFIT, SUSPICION, CLEARED = range(5)


class History(NamedTuple):
    """What was known of each sample when it arrived, and the running state behind that."""

    recent: Array  # The noise variance of the samples just before it.
    surprise: Array  # Its standardised residual, clipped.
    expected: Array  # Its predicted value.
    running: Array  # See RECENT_NOISE and the indices after it.
    noise_coefficients: Array


class Live(NamedTuple):
    posterior: Posterior
    covariance: Covariance
    history: History
    hedge: Array  # For a change that is likely but not certain: a gain, an offset and slopes.
    relevance: Array  # See eviction.


def empty_shapes(samples: SampleSet, kernel: str) -> kernels.Shape:
    """A stack. Only `deep_covariance` needs coordinates other than the samples' own."""
    kind, n_outputs = kernels.NAMES.index(kernel), samples.n_outputs
    inputs = samples.arrays.basis[1:]
    n_inputs, n_units = len(inputs), N_UNITS * (kind >= kernels.LOCAL_SMOOTHNESS)
    is_warped, has_lengths = kind == kernels.DEEP_COVARIANCE, kind == kernels.LOCAL_SMOOTHNESS
    return kernels.Shape(
        kind=kind,
        precisions=np.zeros((n_outputs, n_inputs)),
        units=np.zeros((n_outputs, n_units, 1 + 2 * n_inputs)),
        readout=np.zeros((n_outputs, n_units, n_inputs)),
        coordinates=stacks.zeros_like(inputs, n_outputs) if is_warped else inputs[None],
        lengths=np.ones((n_outputs, n_inputs, samples.slots * has_lengths)),
    )


def empty_stack(samples: SampleSet, kernel: str) -> Live:
    n, d = samples.n_outputs, samples.n_inputs
    regime, current, gain, recent, surprise, expected, relevance = aligned_zeros(
        7, n, samples.slots
    )
    amplitudes, rates = np.zeros((n, N_TERMS, 2 + d)), np.zeros((n, N_TERMS))
    running, noise_coefficients = np.zeros((n, CLEARED + 1)), np.zeros((n, 2 + 2 * d))
    return Live(
        stacks.zeros_like(posterior.empty(samples.slots), n),
        Covariance(amplitudes, empty_shapes(samples, kernel), rates, regime, current, gain),
        History(recent, surprise, expected, running, noise_coefficients),
        np.zeros((n, 2 + d)),
        relevance,
    )


def with_kernel(stack: Live, samples: SampleSet, kernel: str) -> Live:
    return stack._replace(covariance=stack.covariance._replace(shape=empty_shapes(samples, kernel)))
