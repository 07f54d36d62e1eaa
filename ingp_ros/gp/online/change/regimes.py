"""Pool the outputs' evidence for a change, then start a regime, hedge, or do nothing."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.change.evidence import BURST, HYPOTHESES, Evidence, weigh
from ingp_ros.gp.online.exact.output import OutputGP


def _weigh(gp: OutputGP, slots: Indices) -> Evidence:
    # A change inflates the running noise level, which must not then explain the change away.
    recent = gp.history.recent[slots] + 1e-12
    usual = np.sort(recent)[len(recent) // 2]
    factor = np.minimum(1.0, 1.5 * usual / recent) ** max(0.0, gp.named.noise[1])
    # Nor must the widening that its own misses have brought.
    misses = np.count_nonzero(np.abs(gp.history.surprise[slots[-constants.LATELY :]]) > 1.96)
    factor *= max(1.0, gp.running.widening[0] * np.exp(-constants.WIDENING_RATE * misses))
    return weigh(gp.posterior, gp.samples.design, slots, factor)


def _probabilities(evidence: Sequence[Evidence], earliest: int) -> tuple[Array, Array]:
    """The probability of a change at each start, and by output of having taken part in it.

    Each output takes part in an event with probability one half, and may also have a burst or
    novelty of its own.
    """
    log_factors = np.array([each.log_factors for each in evidence])
    lengths = np.arange(log_factors.shape[2])[::-1]
    burst_prior = constants.BURST_PRIOR - constants.BURST_DECAY * np.minimum(lengths, 5)
    priors = np.array([burst_prior, np.full(len(lengths), constants.NOVELTY_PRIOR)])
    others = log_factors[:, BURST:]
    changes = np.logaddexp.reduce(log_factors[:, :BURST], axis=1) - np.log(BURST)
    alone = np.logaddexp(0.0, np.logaddexp.reduce(others + priors, axis=(1, 2)))[:, None]
    others, changes = others - alone[:, None], changes - alone
    any_change = (np.logaddexp(changes, 0.0) - np.log(2)).sum(axis=0) + constants.CHANGE_PRIOR
    any_other = (np.logaddexp(others, 0.0) - np.log(2)).sum(axis=0) + priors
    any_change[:earliest] = -np.inf
    everything = np.logaddexp.reduce(np.concatenate([[0.0], any_change, any_other], axis=None))
    return np.exp(any_change - everything), np.exp(changes - np.logaddexp(changes, 0.0))


def _best_hypothesis(evidence: Evidence, start: int) -> Array:
    return HYPOTHESES[evidence.log_factors[:BURST, start].argmax()]


def _fit_hypothesis(gp: OutputGP, slots: Indices, hypothesis: Array, size: float) -> Array:
    """The gain, offset and slopes that best explain what the model leaves of these samples."""
    exact, n_inputs = gp.posterior, gp.samples.n_inputs
    noise = exact.ordinary[slots]
    misfit = (noise + exact.extra[slots]) * exact.weights[slots]
    signal = exact.targets[slots] - misfit
    features = np.vstack([signal, gp.samples.design.basis[:, slots]])
    offset, gain, slopes = size * hypothesis
    prior = np.array([gain / (0.01 + np.mean(signal**2)), offset, *[slopes / n_inputs] * n_inputs])
    noise += misfit**2 * (misfit**2 > 9 * (size + noise))  # A glitch among them stays one.
    joint = features.T * prior @ features + np.diag(noise)
    return prior * (features @ np.linalg.solve(joint, misfit))


def _hedge(gp: OutputGP, evidence: Evidence, chances: Array) -> None:
    """Move the mean by what a change would explain, times its probability."""
    if chances.sum() > constants.HEDGE_FROM:
        start = int(chances.argmax())
        slots, hypothesis = gp.samples.window[start:], _best_hypothesis(evidence, start)
        gp.hedge[:] = chances.sum() * _fit_hypothesis(gp, slots, hypothesis, evidence.sizes[start])


def _start_regime(gp: OutputGP, evidence: Evidence, start: int, has_changed: bool) -> None:
    """Every output gets the regime: its change may show only under other commands."""
    slots, hypothesis = gp.samples.window[start:], _best_hypothesis(evidence, start)
    size = evidence.sizes[start] * (1.0 if has_changed else constants.UNSEEN_SHARE)
    growth = 1 + has_changed * _fit_hypothesis(gp, slots, hypothesis, size)[0]
    growth = np.clip(growth, *constants.GROWTH_RANGE)
    gp.start_regime(slots, min(0.5, hypothesis[1:].max()), size, growth)


def respond(
    outputs: Sequence[OutputGP], suspects: Sequence[OutputGP], out: NDArray[np.bool_]
) -> int:
    """Marks the outputs that changed in `out`. Returns how many samples came after the change."""
    slots = outputs[0].samples.window
    if len(slots) < min(constants.LEAST_TESTED, outputs[0].samples.capacity) // 2:
        return 0
    weighed = {gp: _weigh(gp, slots) for gp in suspects}
    shortfalls = {
        gp: constants.NOTABLE - each.log_factors[:BURST].max() for gp, each in weighed.items()
    }
    if min(shortfalls.values()) > 0:
        for gp, shortfall in shortfalls.items():  # Test again only once the suspicion has grown.
            gp.running.cleared[0] = gp.running.suspicion[0] + min(2 * shortfall, 4.0)
        return 0
    evidence = [weighed.get(gp) or _weigh(gp, slots) for gp in outputs]
    earliest = max(0, len(slots) - min(gp.progress.regime_age for gp in outputs) + 1)
    at_start, took_part = _probabilities(evidence, earliest)

    if at_start.sum() < constants.HEDGE_FROM:
        for gp in suspects:
            gp.running.cleared[0] = gp.running.suspicion[0] + constants.RETEST
    if at_start.sum() < constants.CONFIDENCE:
        for gp, own, chances in zip(outputs, evidence, at_start * took_part, strict=True):
            _hedge(gp, own, chances)
        return 0
    start = int(at_start.argmax())
    changed = took_part[:, start] >= min(0.6, took_part[:, start].max())
    largest = max(own.sizes[start] for own in compress(evidence, changed))
    latest = max(gp.latest_change for gp in outputs)
    is_news = not earliest or largest > constants.AFTERSHOCK * latest
    for gp, own, has_changed in zip(outputs, evidence, changed, strict=True):
        _start_regime(gp, own, start, has_changed)
        out[gp.output] = has_changed and is_news
    return len(slots) - start if is_news else 0
