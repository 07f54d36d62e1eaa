"""Hyperparameter learning: damped Newton steps on the log posterior, and when to take them."""

import numpy as np

from ingp_ros.gp.online import constants
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.exact.posterior import revise_noise
from ingp_ros.gp.online.tuning.gradient import derivatives


def cost(gp: OutputGP) -> float:
    """The negative log posterior of the hyperparameters, up to a constant."""
    offset, exact = gp.hyperparameters - gp.prior.mean, gp.posterior
    fit = exact.targets @ exact.weights + exact.log_determinant[0]
    return float(0.5 * (fit + offset @ gp.prior.precision @ offset))


def improve(gp: OutputGP) -> float:
    """One step, shortened or taken back if it does harm. Returns the log posterior gained."""
    if gp.prior.is_adaptive:
        revise_noise(gp.posterior, gp.samples.size, gp.samples.count // 8)
    slope, curvature = derivatives(gp)
    # On a logarithm, the slope is itself a curvature, which the average information lacks.
    damping = np.abs(slope)
    damping[gp.prior.places.noise] *= 0.1
    curvature += gp.prior.precision + np.diag(damping)
    slope -= gp.prior.precision @ (gp.hyperparameters - gp.prior.mean)
    room = (gp.prior.ceiling - gp.hyperparameters).clip(0.0)
    is_stuck = (room < 0.1) & (slope > 0)
    move = np.linalg.solve(curvature + np.diag(1e6 * is_stuck), slope)
    move *= constants.LONGEST_STEP / max(constants.LONGEST_STEP, np.abs(move).max())
    move = np.minimum(move, room)
    start, before = gp.hyperparameters.copy(), cost(gp)
    for share in (1.0, 0.3, 0.0):
        gp.hyperparameters[:] = start + share * move if share else start
        gp.rebuild()
        if cost(gp) < before + 0.1:
            break
    return before - cost(gp)


def tune(gp: OutputGP, most_steps: int = constants.MOST_STEPS) -> int:
    """Improve the hyperparameters, and choose when to do so again. Returns the steps taken."""
    progress, count, is_full = gp.progress, gp.samples.count, gp.samples.is_full
    by_chance = max(constants.FULL_GAIN, constants.FULL_GAIN_EACH * len(gp.hyperparameters))
    steps, gained, large = 0, np.inf, by_chance if is_full else constants.LARGE_GAIN
    while steps < most_steps and gained >= large:
        steps, gained = steps + 1, improve(gp)
    # A small model has seen more than it holds.
    experience = max(count, min(progress.regime_age, 800))
    usual = max(2, min(experience, 4 * progress.regime_age) // constants.TURNS)
    if gained >= large and steps < constants.MOST_STEPS:
        progress.tuning_interval = 0  # The budget cut it short.
    elif is_full and gained < large:
        progress.tuning_interval = min(
            constants.FULL_GROWTH * max(progress.tuning_interval, usual), constants.PATIENCE * usual
        )
    elif gained < max(
        constants.SMALL_GAIN, constants.CHANCE_GAIN * count * bool(gp.samples.memory)
    ):
        progress.tuning_interval = max(usual, min(2 * progress.tuning_interval, 4 * usual))
    else:
        progress.tuning_interval = usual
    progress.tuned_age, gp.running.misfit[0] = 0, 0.0
    return steps


def is_due(gp: OutputGP) -> bool:
    """On schedule, or early if residuals have been too large."""
    age = gp.progress.tuned_age
    if age >= gp.progress.tuning_interval:
        return True
    return age >= 4 and gp.running.misfit[0] > 20 + 0.3 * age
