"""The arrays that an update reads and writes. The stack owns them, and a layer is one output's."""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import stacks
from ingp_ros.compiled.jit import Array
from ingp_ros.compiled.simd import aligned_zeros
from ingp_ros.gp import kernels
from ingp_ros.gp.online.data.samples import TrainingSet
from ingp_ros.gp.online.exact import posterior
from ingp_ros.gp.online.exact.covariance import N_TERMS, Covariance
from ingp_ros.gp.online.exact.noise import Running
from ingp_ros.gp.online.exact.posterior import Posterior

_N_UNITS = 16  # Of a non-stationary kernel.


class History(NamedTuple):
    """What was known of each sample when it arrived."""

    recent: Array  # The noise variance of the samples just before it.
    surprise: Array  # Its standardised residual, clipped.
    expected: Array  # Its predicted value.


class OutputArrays(NamedTuple):
    posterior: Posterior
    covariance: Covariance
    history: History
    running: Running
    hedge: Array  # For a change that is likely but not certain: a gain, an offset and slopes.
    relevance: Array  # See eviction.


def _empty_expansions(samples: TrainingSet, kernel: str) -> kernels.Expansion:
    """A stack. Only `deep_covariance` has coordinates of its own; the others read the inputs."""
    kind, n_outputs = kernels.NAMES.index(kernel), samples.n_outputs
    inputs = samples.design.basis[1:]
    n_inputs, n_units = len(inputs), _N_UNITS * (kind >= kernels.LOCAL_SMOOTHNESS)
    is_warped, has_lengths = kind == kernels.DEEP_COVARIANCE, kind == kernels.LOCAL_SMOOTHNESS
    return kernels.Expansion(
        kind=kind,
        precisions=np.zeros((n_outputs, n_inputs)),
        units=np.zeros((n_outputs, n_units, 1 + 2 * n_inputs)),
        readout=np.zeros((n_outputs, n_units, n_inputs)),
        coordinates=stacks.zeros_like(inputs, n_outputs) if is_warped else inputs[None],
        lengths=np.ones((n_outputs, n_inputs, samples.slots * has_lengths)),
    )


def empty_stack(samples: TrainingSet, kernel: str) -> OutputArrays:
    n, d = samples.n_outputs, samples.n_inputs
    regime, current, gain, relevance, *history = aligned_zeros(7, n, samples.slots)
    covariance = Covariance(
        amplitudes=np.zeros((n, N_TERMS, 2 + d)),
        memory=np.zeros((n, len(samples.memory))),
        expansion=_empty_expansions(samples, kernel),
        rates=np.zeros((n, N_TERMS)),
        noise=np.zeros((n, 2 + 2 * d)),
        regime=regime,
        current=current,
        gain=gain,
    )
    return OutputArrays(
        posterior=stacks.zeros_like(posterior.empty(samples.slots), n),
        covariance=covariance,
        history=History(*history),
        running=Running(*np.zeros((len(Running._fields), n, 1))),
        hedge=np.zeros((n, 2 + d)),
        relevance=relevance,
    )


def with_kernel(stack: OutputArrays, samples: TrainingSet, kernel: str) -> OutputArrays:
    expansions = _empty_expansions(samples, kernel)
    return stack._replace(covariance=stack.covariance._replace(expansion=expansions))
