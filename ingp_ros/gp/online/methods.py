"""The two methods: ours, and section 5.2 of Rottmann and Burgard."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ingp_ros.gp.online.exact import hyperparameters, posterior
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.options import ModelOptions

_BLOCK = 10  # Samples, or Δ if that is less.
_REMOVED = 1e8  # Extra noise that takes a sample out of one output. The others may still use it.
_EVALUATIONS = 25


class Method(NamedTuple):
    prior: Callable[[int, tuple[int, ...], int], hyperparameters.Prior]
    remove_outliers: Callable[[Sequence[OutputGP], ModelOptions, int], None]


def _remove_in_blocks(outputs: Sequence[OutputGP], options: ModelOptions, n_updates: int) -> None:
    if n_updates % min(_BLOCK, options.recent_samples):
        return
    # SciPy's optimiser takes long to import, and the default method never needs it.
    from ingp_ros.gp.batch.individual import is_outlier, noise_levels_alone, step_weights

    for gp in outputs:
        samples, exact = gp.samples, gp.posterior
        kept = samples.held[exact.extra[samples.held] == 0]
        if len(kept) < 2 * _BLOCK:
            continue
        variances = noise_levels_alone(
            gp.static_kernel,
            samples.points(kept),
            exact.targets[kept],
            exact.ordinary[kept].mean(),
            step_weights(len(kept), options.recent_samples, options.old_weight),
            _EVALUATIONS,
        )
        outliers = kept[is_outlier(np.sqrt(variances), options.xi)]
        for slot in outliers[: len(kept) - _BLOCK].tolist():
            posterior.set_extra_noise(exact, slot, _REMOVED, samples.size)


METHODS = {
    "adaptive": Method(hyperparameters.adaptive_prior, lambda *_: None),
    "paper": Method(hyperparameters.standard_prior, _remove_in_blocks),
}
