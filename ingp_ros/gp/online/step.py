"""The compiled work of one update: condition every output on the newest sample."""

import numpy as np

from ingp_ros.compiled import symmetric
from ingp_ros.compiled.jit import Array, helper, jit
from ingp_ros.compiled.stacks import layer
from ingp_ros.gp import kernels
from ingp_ros.gp.bounds import UNKNOWN_STD, constant_std
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.change.evidence import suspicion
from ingp_ros.gp.online.data.samples import Design
from ingp_ros.gp.online.data.scaling import Scaling
from ingp_ros.gp.online.exact import noise
from ingp_ros.gp.online.exact.arrays import OutputArrays
from ingp_ros.gp.online.exact.covariance import Row, fill_row
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.exact.posterior import add, condition, revise_noise
from ingp_ros.gp.online.state import ModelState


@helper
def _learn_one(
    gp: OutputArrays, design: Design, row: Row, count: int, size: int, target: float, adapts: bool
) -> tuple[float, float]:
    """Returns the standardised residual (NaN if A has lost its accuracy) and the noise variance."""
    posterior, covariance, history, running = gp.posterior, gp.covariance, gp.history, gp.running
    for f in range(len(gp.hedge)):
        gp.hedge[f] = 0.0
    slot, previous = design.order[count - 1], design.order[count - 2]
    for inherited in (covariance.regime, covariance.current, covariance.gain):
        inherited[slot] = inherited[previous]
    probe = kernels.as_probe(row.probe)
    kernels.place(covariance.expansion, design.basis[1:], slot, slot + 1, probe)
    fill_row(covariance, design, slot, slot, size, row)
    prior, history.recent[slot] = row.total[slot], running.recent_noise[0]
    mean, latent = condition(posterior, row, prior, size)
    ordinary = noise.ordinary_variance(covariance.noise, row.point, history.recent[slot], prior)

    target = max(-constants.TARGET_LIMIT, min(target, constants.TARGET_LIMIT))
    residual, variance = target - mean, latent + ordinary
    if not (0.9 * ordinary < variance < np.inf and abs(residual) < np.inf):
        return np.nan, ordinary
    extra = noise.extra_variance(residual, variance, ordinary) if adapts else 0.0
    posterior.targets[slot], posterior.ordinary[slot] = target, ordinary
    posterior.floor[slot], posterior.extra[slot] = 0.0, extra
    add(posterior, slot, residual, variance + extra, size)
    revise_noise(posterior, size, 2 * adapts)

    surprise = residual / np.sqrt(variance * noise.widening(running.widening[0], count - 1))
    history.surprise[slot], history.expected[slot] = max(-4.0, min(surprise, 4.0)), mean
    noise.track(running, residual**2 / variance, ordinary, history.surprise[previous] ** 2)
    newest = design.order[max(0, count - constants.WINDOW) : count]
    running.suspicion[0] = suspicion(design, history.surprise, history.expected, newest)
    running.cleared[0] *= 0.98
    return surprise, ordinary + posterior.extra[slot]


@jit
def _learn_all(
    stack: OutputArrays,
    design: Design,
    row: Row,
    scaling: Scaling,
    raw: Array,
    count: int,
    size: int,
    adapts: bool,
    knows_constants: bool,
    out: Array,
) -> None:
    n_outputs, must_flush = out.shape[1], False
    n_scores = len(design.basis) * n_outputs
    gate = constants.GATE + 3.0 * np.log(max(1.0, n_scores / constants.USUAL_SCORES))
    # If each output flushed when it was full, most updates would wait for one or another.
    for o in range(n_outputs):
        must_flush |= stack.posterior.inverse.n_pending[o, 0] > symmetric.MAX_PENDING - 4
    for o in range(n_outputs):
        gp, channel = layer(stack, o), len(raw) - n_outputs + o
        centre, scale = scaling.centre[channel], scaling.scale[channel]
        offset = raw[channel, design.order[count - 1]] - centre
        if must_flush:
            symmetric.flush(gp.posterior.inverse, size)
        if scale > 0.0:
            out[0, o], variance = _learn_one(gp, design, row, count, size, offset / scale, adapts)
            out[1, o] = np.sqrt(variance) * scale
            out[2, o] = adapts and gp.running.suspicion[0] > max(gate, gp.running.cleared[0])
        elif knows_constants:
            out[0, o] = max(-1e9, min(offset / constant_std(centre), 1e9))
            out[1, o] = abs(offset) + constant_std(centre)
        else:
            out[1, o] = UNKNOWN_STD


def condition_on_newest(state: ModelState) -> tuple[Array, Array, list[OutputGP]]:
    """Returns its residuals, its raw noise levels, and the outputs that may have changed."""
    samples, found = state.samples, np.zeros((3, state.samples.n_outputs))
    _learn_all(
        state.stack,
        samples.design,
        state.row,
        samples.scaling,
        samples.raw,
        samples.count,
        samples.size,
        bool(state.outputs) and state.outputs[0].prior.is_adaptive,
        state.n_updates > constants.KNOWN_AFTER,
        found,
    )
    is_suspect = found[2].tolist()
    for gp in state.outputs:
        gp.progress.count_sample()
    return found[0], found[1], [gp for gp in state.outputs if is_suspect[gp.output]]
