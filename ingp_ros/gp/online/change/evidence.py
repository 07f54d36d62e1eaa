"""Outliers or a change? A Bayesian comparison on the newest samples, with no refit.

Their joint predictive given all older samples has covariance (A_BB)⁻¹. On it, a filter that
allows for outliers is run under "nothing happened", and under each hypothesis from each
sample on. Three are changes: a new offset, a new gain, and new slopes. Two are not: a burst of
noise, and novel inputs, at which the model is further off than it believes.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, Indices, helper, inner, jit
from ingp_ros.compiled.simd import LANES, add_scaled, aligned_zeros, load, padded, store
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.exact.noise import extra_variance
from ingp_ros.gp.online.exact.posterior import Posterior

HYPOTHESES = np.array(constants.HYPOTHESES)
BURST, NOVELTY = len(HYPOTHESES), len(HYPOTHESES) + 1  # They follow the kinds of change.


class Window(NamedTuple):
    """The newest samples' joint predictive. The last row of `latent` is their residual."""

    latent: Array  # (n + 1, padded n), without noise
    noise: Array  # (n,)
    signal: Array  # (n,), the predicted values
    products: Array  # As `latent`: mean products of the inputs, and a row of scratch


class Evidence(NamedTuple):
    log_factors: Array  # (5, n): log Bayes factors by hypothesis and start, less any size penalty
    sizes: Array  # (n,): the variance that a hypothesis from that start has to explain


@helper
def suspicion(design: Design, surprise: Array, expected: Array, slots: Indices) -> float:
    """A cheap squared score: how well the newest surprises line up with a constant, an input or
    the mean."""
    largest = 0.0
    for f in range(len(design.basis) + 1):
        regressor = design.basis[f] if f < len(design.basis) else expected
        score = norm = 0.0
        for slot in slots[::-1]:
            score += surprise[slot] * regressor[slot]
            norm += regressor[slot] ** 2
            if score * score > largest * norm and norm > 0.0:
                largest = score * score / norm
    return largest


@inner
def _filter(latent: Array, noise: Array, start: int, stop: int, outlier_rate: Array) -> float:
    """Condition on samples `start` to `stop` in turn, and return their log likelihood."""
    n, log_likelihood = len(noise), 0.0
    for i in range(start, stop):
        residual, variance = latent[n, i], max(latent[i, i], 0.0) + noise[i]
        rate, width = outlier_rate[0], 4.0 * np.sqrt(noise[i])
        inlier = (1 - rate) * np.exp(-0.5 * residual**2 / variance) / np.sqrt(2 * np.pi * variance)
        outlier = rate * width / (np.pi * (width**2 + residual**2))
        log_likelihood += np.log(inlier + outlier)
        outlier_rate[0] = constants.OUTLIER_RATE + constants.REPEAT_RATE * outlier / (
            inlier + outlier
        )
        variance += extra_variance(residual, variance, noise[i])
        for k in range(i + 1, n + 1):
            factor = (latent[i, k] if k < n else residual) / variance
            for j in range((k if k < n else i) // LANES * LANES, latent.shape[1], LANES):
                store(latent, (k, j), load(latent, (k, j)) - factor * load(latent, (i, j)))
    return log_likelihood


@helper
def _widening(window: Window, i: int) -> float:
    """On the model's own std. It grows only where that, and not the noise, is what limits it."""
    latent = max(window.latent[i, i], 0.0)
    share = latent / (latent + constants.NOVEL_FROM * window.noise[i])
    return 1.0 + constants.OVERCONFIDENCE * share**2


@helper
def _assume(window: Window, hypothesis: int, start: int, size: float, out: Array) -> None:
    """out = the window's predictive with this hypothesis's covariance added from `start` on."""
    n = len(window.noise)
    power = 0.01
    for i in range(start, n):
        power += window.signal[i] ** 2 / (n - start)
    for i in range(start, n + 1):
        for j in range(start // LANES * LANES, out.shape[1], LANES):
            store(out, (i, j), load(window.latent, (i, j)))
    for i in range(start, n):
        if hypothesis == BURST:
            out[i, i] += size
            continue
        if hypothesis == NOVELTY:
            for j in range(i, n):
                out[i, j] *= _widening(window, i) * _widening(window, j)
            continue
        offset = size * HYPOTHESES[hypothesis, 0]
        gain = size * HYPOTHESES[hypothesis, 1] * window.signal[i] / power
        for j in range(i, n):
            slopes = size * HYPOTHESES[hypothesis, 2] * window.products[i, j]
            out[i, j] += offset + gain * window.signal[j] + slopes


@jit
def _compare(window: Window, out: Evidence, branch: Array, rates: Array) -> None:
    n, before, next_start = len(window.noise), 0.0, 0
    _assume(window, BURST, 0, 0.0, branch)
    rates[0] = rates[1] = constants.OUTLIER_RATE
    null = _filter(branch, window.noise, 0, n, rates[1:])
    for start in range(n):
        spread = expected = 0.0
        for i in range(start, n):
            spread += abs(window.latent[n, i]) / (n - start)
            expected += window.noise[i] / (n - start)
        out.sizes[start] = max(1.5 * spread**2 - expected, 0.5 * expected)
        for hypothesis in range(NOVELTY + 1):
            if start < next_start:
                out.log_factors[hypothesis, start] = out.log_factors[hypothesis, start - 1]
                continue
            _assume(window, hypothesis, start, out.sizes[start], branch)
            rates[1] = rates[0]
            told = _filter(branch, window.noise, start, n, rates[1:])
            if hypothesis < BURST:
                told -= constants.SIZE_PENALTY * np.log1p(out.sizes[start])
            out.log_factors[hypothesis, start] = before + told - null
        if start == next_start:
            # A start costs the cube of its age, and weak evidence hardly differs between old ones.
            best = -np.inf
            for hypothesis in range(BURST):
                best = max(best, out.log_factors[hypothesis, start])
            next_start += 1 if best > constants.NOTABLE else max(1, (n - start) // 4)
        before += _filter(window.latent, window.noise, start, start + 1, rates)


@jit
def _fill_window(posterior: Posterior, design: Design, slots: Indices, window: Window) -> None:
    """All but the noise."""
    latent, products = window.latent, window.products
    n, size = len(slots), latent.shape[1]
    symmetric.get_block(posterior.inverse, slots, latent)
    for i in range(n):
        latent[n, i] = -posterior.weights[slots[i]]
    for i in range(n):  # Gauss-Jordan, which turns the last row into the residuals.
        inverse, latent[i, i] = 1.0 / latent[i, i], 1.0
        for j in range(0, size, LANES):
            store(latent, (i, j), inverse * load(latent, (i, j)))
        for k in range(n + 1):
            if k != i:
                factor, latent[k, i] = latent[k, i], 0.0
                add_scaled(latent[k], -factor, latent[i], size)
    for i, slot in enumerate(slots):
        latent[i, i] -= posterior.ordinary[slot] + posterior.extra[slot]
        window.signal[i] = posterior.targets[slot] - latent[n, i]
    for values in design.basis[1:]:
        for i, slot in enumerate(slots):
            products[n, i] = values[slot]
        for i in range(n):
            add_scaled(products[i], products[n, i] / len(design.basis[1:]), products[n], size)


def weigh(posterior: Posterior, design: Design, slots: Indices, noise_factors: Array) -> Evidence:
    """The evidence in one output for each hypothesis, from each of these slots on."""
    n = len(slots)
    latent, products, branch = aligned_zeros(3, n + 1, padded(n))
    window = Window(latent, posterior.ordinary[slots] * noise_factors, np.empty(n), products)
    evidence = Evidence(np.zeros((NOVELTY + 1, n)), np.zeros(n))
    _fill_window(posterior, design, slots, window)
    _compare(window, evidence, branch, np.empty(2))
    return evidence
