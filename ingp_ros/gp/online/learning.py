"""The method: what the online learner does with each sample. Start at `update`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online import constants, step
from ingp_ros.gp.online.change import regimes
from ingp_ros.gp.online.data import scaling
from ingp_ros.gp.online.exact import arrays
from ingp_ros.gp.online.exact.eviction import evict
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.state import ModelState
from ingp_ros.gp.online.tuning import local_lengths, newton


class Verdict(NamedTuple):
    """What one sample was taken for. The arrays have one value per output."""

    outlier: NDArray[np.bool_]
    noise_std: Array  # The sample's own noise level.
    changed: NDArray[np.bool_]  # True once per change.
    residual: Array  # Its error over the ordinary predictive standard deviation.
    change_age: int  # If `changed`: samples since the change, this one included.


def update(state: ModelState, values: list[float], time: float | None) -> Verdict:
    _store(state, values, time)
    residual, noise_std, suspects = step.condition_on_newest(state)
    changed, change_age = np.zeros(len(residual), bool), 0
    solves = _count_solves(state)
    if math.isnan(sum(residual.tolist())):
        _solve_again(state)
        residual = np.nan_to_num(residual)
    elif _needs_scaling(state):
        _rescale(state)
    elif suspects:
        change_age = regimes.respond(state.outputs, suspects, changed)
    state.method.remove_outliers(state.outputs, state.options, state.n_updates)
    _tune(state, has_solved=_count_solves(state) != solves)
    _keep_to_budget(state)
    outlier = state.options.is_outlier(residual) > changed
    return Verdict(outlier, noise_std, changed, residual, change_age)


def _store(state: ModelState, values: list[float], time: float | None) -> None:
    state.clock.tick(time)
    state.n_updates += 1
    state.samples.add(values, state.clock.now)


def _solve_again(state: ModelState) -> None:
    """A has lost its accuracy. If a fresh solve fails too, so have the hyperparameters."""
    for gp in state.outputs:
        gp.rebuild()
    if all(math.isfinite(newton.cost(gp)) for gp in state.outputs):
        state.n_repairs += 1
    else:
        repair(state)


def _needs_scaling(state: ModelState) -> bool:
    if state.n_updates >= state.next_scaling:
        return True
    return state.n_updates > constants.FIRST_SCALING and state.samples.has_outgrown_scaling()


def _rescale(state: ModelState) -> None:
    samples, faulty = state.samples, state.samples.find_faults()
    for gp in state.outputs if faulty.any() else ():
        gp.undo_regimes(int(faulty.argmax()))
    samples.drop(faulty)
    estimate, interval = samples.estimate_scaling(), samples.count // 4
    patience = constants.SCALING_PATIENCE if samples.is_full else 1.0
    if faulty.any() or scaling.differs(samples.scaling, estimate, patience):
        _adopt(state, estimate)
        interval = min(interval, 16)  # It may have been a burst of glitches.
    state.next_scaling = state.n_updates + max(2, interval)


def _adopt(state: ModelState, new: scaling.Scaling) -> None:
    old = state.samples.output_scales
    state.samples.rescale(new)
    existing, state.outputs = {gp.output: gp for gp in state.outputs}, []
    for output in np.flatnonzero(state.samples.output_scales).tolist():
        gp = existing.get(output) or state.new_output(output)
        before, after = old[output], state.samples.output_scales[output]
        if max(before, after) > 1.5 * min(before, after):
            gp.discount_rest()
        if output in existing and max(before, after) < constants.LEAP * min(before, after):
            gp.change_units(after / before)
        else:
            gp.start_afresh()
        gp.progress.tuning_interval = 0
        state.outputs.append(gp)


def _count_solves(state: ModelState) -> int:
    return sum(gp.n_rebuilds for gp in state.outputs)


def _tune(state: ModelState, has_solved: bool) -> None:
    """Within a budget that counts work and not time, so the same samples give the same model."""
    least = 0 if has_solved else 1  # In a large model, a new regime or scale is work enough.
    steps = max(least, constants.BUDGET // state.samples.count**2)
    for gp in state.outputs:
        if steps > 0 and gp.progress.wanted_share:
            gp.widen_regimes()
            steps -= 1
    for gp in sorted(filter(newton.is_due, state.outputs), key=lambda gp: -gp.progress.tuned_age):
        if steps > 0:
            steps -= newton.tune(gp, min(steps, constants.MOST_STEPS))
            local_lengths.refit_if_due(gp)


def _keep_to_budget(state: ModelState) -> None:
    if state.samples.count > state.samples.capacity:
        evict(state.samples, state.stack, state.row, state.n_updates)


def configure(state: ModelState, options: ModelOptions) -> None:
    before, state.options = state.options, options
    if (options.kernel, options.method) == (before.kernel, before.method):
        return
    if options.kernel != before.kernel:
        state.stack = arrays.with_kernel(state.stack, state.samples, options.kernel)
    for gp in state.outputs:
        if options.kernel != before.kernel:
            gp.use_kernel(state.stack)
        if options.method != before.method:
            gp.use_prior(state.prior(gp.output))
        else:
            gp.rebuild()
        newton.tune(gp)


def mix_memory(state: ModelState, mixing: Array, kept: NDArray[np.bool_]) -> None:
    samples = state.samples
    if kept.sum() >= constants.FIRST_SCALING:
        samples.drop(~kept)
    samples.raw[: samples.n_inputs] += mixing @ samples.raw[samples.n_inputs : samples.width]
    if state.outputs:
        _adopt(state, samples.estimate_scaling())


def interrupt(state: ModelState, errors: Array) -> None:
    """`errors` are those of today's mean on the samples held, (samples, outputs)."""
    state.clock.interrupt()
    held, scales = state.samples.held, state.samples.output_scales
    for gp in state.outputs:
        # Runs mostly end at rest, whose calm says nothing of the next one.
        level, usual = gp.running.recent_noise, gp.history.recent[held].mean()
        level[0] = max(level[0], usual)
        # Nor need their last regime, such as an emergency stop, outlast them.
        exact, regime = gp.posterior, gp.covariance.regime[held]
        is_past = (regime < regime[-1]) | (regime[0] == regime[-1])
        excess = (errors[:, gp.output] / scales[gp.output]) ** 2 - exact.ordinary[held]
        excess = excess[is_past & (exact.extra[held] == 0)]
        gp.running.unconfirmed[0] = max(excess.mean(), 0.0) if len(excess) else 0.0
        gp.running.widening[0] = max(gp.running.widening[0], 1.0)


def repair(state: ModelState) -> None:
    """Start every output again from the raw samples, which no failure can have touched."""
    samples = state.samples
    state.n_repairs += 1
    state.outputs, state.stack = [], arrays.empty_stack(samples, state.options.kernel)
    while samples.count > samples.capacity:
        samples.release(0)
    if samples.count:
        _adopt(state, samples.estimate_scaling())
    for gp in state.outputs:
        newton.tune(gp)
