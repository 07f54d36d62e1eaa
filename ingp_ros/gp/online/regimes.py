"""Pool the outputs' evidence for a change, then start a regime, hedge, or do nothing."""

from collections.abc import Sequence

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.gp.online import change, tuning
from ingp_ros.gp.online.change import BURST, Evidence
from ingp_ros.gp.online.live import CLEARED, SUSPICION, WIDENING
from ingp_ros.gp.online.output import OutputGP

# Log priors, per sample. Bursts are the commoner, but each further sample makes one less likely.
_CHANGE_PRIOR, _BURST_PRIOR, _BURST_DECAY = -6.0, -5.0, 0.8
_SIZE_PENALTY = 3.0  # A change as large as the whole signal is more often a glitch.
_CONFIDENCE, _HEDGE_FROM = 0.95, 0.03
_UNSEEN_SHARE = 0.5  # Of the size that is given to outputs that show no change yet.
_LEAST_SAMPLES = 30


def _weigh(gp: OutputGP, slots: Indices) -> Evidence:
    # A change inflates the running noise level, which must not then explain the change away.
    recent = gp.history.recent[slots] + 1e-12
    usual = np.sort(recent)[len(recent) // 2]
    factor = np.minimum(1.0, 1.5 * usual / recent) ** max(0.0, gp.parts.noise[1])
    factor *= max(1.0, gp.history.running[WIDENING])
    return change.weigh(gp.posterior, gp.samples.arrays, slots, factor)


def _probabilities(evidence: Sequence[Evidence], earliest: int) -> tuple[Array, Array]:
    """The probability of a change at each start, and by output of having taken part in it.

    Each output takes part in a change or a burst with probability one half, and may also have
    a burst of its own.
    """
    log_factors = np.array([each.log_factors for each in evidence])
    sizes = np.array([each.sizes for each in evidence])
    lengths = np.arange(sizes.shape[1])[::-1]
    burst_prior = _BURST_PRIOR - _BURST_DECAY * np.minimum(lengths, 5)
    bursts = log_factors[:, BURST]
    changes = np.logaddexp.reduce(log_factors[:, :BURST], axis=1) - np.log(BURST)
    changes -= _SIZE_PENALTY * np.log1p(sizes)
    alone = np.logaddexp(0.0, np.logaddexp.reduce(bursts + burst_prior, axis=1, keepdims=True))
    bursts, changes = bursts - alone, changes - alone
    any_change = (np.logaddexp(changes, 0.0) - np.log(2)).sum(axis=0) + _CHANGE_PRIOR
    any_burst = (np.logaddexp(bursts, 0.0) - np.log(2)).sum(axis=0) + burst_prior
    any_change[:earliest] = -np.inf
    everything = np.logaddexp.reduce(np.concatenate([[0.0], any_change, any_burst]))
    return np.exp(any_change - everything), np.exp(changes - np.logaddexp(changes, 0.0))


def _best_story(evidence: Evidence, start: int) -> Array:
    return change.STORIES[evidence.log_factors[:BURST, start].argmax()]


def _fit_story(gp: OutputGP, slots: Indices, story: Array, size: float) -> Array:
    """The gain, offset and slopes that best explain what the model leaves of these samples."""
    exact, n_inputs = gp.posterior, gp.samples.n_inputs
    noise = exact.ordinary[slots]
    misfit = (noise + exact.extra[slots]) * exact.weights[slots]
    signal = exact.targets[slots] - misfit
    features = np.vstack([signal, gp.samples.arrays.basis[:, slots]])
    offset, gain, slopes = size * story
    prior = np.array([gain / (0.01 + np.mean(signal**2)), offset, *[slopes / n_inputs] * n_inputs])
    noise += misfit**2 * (misfit**2 > 9 * (size + noise))  # A glitch among them stays one.
    joint = features.T * prior @ features + np.diag(noise)
    return prior * (features @ (symmetric.dense_inverse(joint) @ misfit))


def respond(outputs: Sequence[OutputGP], suspects: Sequence[OutputGP]) -> tuple[list[int], int]:
    """Returns the outputs whose dynamics changed, and how many samples came after the change."""
    slots = outputs[0].samples.window
    if len(slots) < min(_LEAST_SAMPLES, outputs[0].samples.capacity) // 2:
        return [], 0
    weighed = {gp: _weigh(gp, slots) for gp in suspects}
    shortfalls = {
        gp: change.NOTABLE - each.log_factors[:BURST].max() for gp, each in weighed.items()
    }
    if min(shortfalls.values()) > 0:
        for gp, shortfall in shortfalls.items():  # Test again only once the suspicion has grown.
            running = gp.history.running
            running[CLEARED] = running[SUSPICION] + min(2 * shortfall, 4.0)
        return [], 0
    evidence = [weighed.get(gp) or _weigh(gp, slots) for gp in outputs]
    earliest = max(0, len(slots) - min(gp.progress.regime_age for gp in outputs) + 1)
    at_start, took_part = _probabilities(evidence, earliest)

    if at_start.sum() < _CONFIDENCE:
        for gp, own, chances in zip(outputs, evidence, at_start * took_part, strict=True):
            if chances.sum() > _HEDGE_FROM:
                start = int(chances.argmax())
                fit = _fit_story(gp, slots[start:], _best_story(own, start), own.sizes[start])
                gp.hedge[:] = chances.sum() * fit
        return [], 0

    start = int(at_start.argmax())
    changed = took_part[:, start] >= min(0.6, took_part[:, start].max())
    for gp, own, has_changed in zip(outputs, evidence, changed, strict=True):
        # Every output gets the regime: its change may show only under other commands.
        size = own.sizes[start] * (1.0 if has_changed else _UNSEEN_SHARE)
        _, gain, slopes = _best_story(own, start)
        rest, n_inputs = min(0.5, max(gain, slopes)), gp.samples.n_inputs
        gp.start_regime(slots[start:], np.array([0.5, *[rest / n_inputs] * n_inputs, rest]), size)
        tuning.tune(gp)
    return [outputs[index].output for index in np.flatnonzero(changed).tolist()], len(slots) - start
