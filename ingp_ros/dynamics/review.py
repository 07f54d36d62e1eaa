"""The verdict on each state, and the choice of samples to learn."""

from typing import NamedTuple

import numpy as np

from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.online.exact.noise import extra_variance
from ingp_ros.sampling.pairing import Pairing, Sample, State

LARGEST_RESIDUAL = 1e9


class Check(NamedTuple):
    """One state against what the model expected, by output."""

    window: Sample
    mean: list[float]
    std: list[float]
    ordinary_std: list[float]
    residual: list[float]

    def noise_std(self, output: int) -> float:
        """The observation's own noise level, as the learner would first set it."""
        std, ordinary = self.std[output], self.ordinary_std[output]
        share = min(1.0, (ordinary / std) ** 2)
        return float(std * np.sqrt(share + extra_variance(self.residual[output], 1.0, share)))


def check(model: DynamicsModel, window: Sample) -> Check:
    mean, std, ordinary = (
        part[0].tolist() for part in model.predictor.assess(np.array([window.x]))
    )
    residual = [
        max(-LARGEST_RESIDUAL, min((y - m) / s, LARGEST_RESIDUAL))
        for y, m, s in zip(window.y, mean, std, strict=True)
    ]
    return Check(window, mean, std, ordinary, residual)


def review(
    pairing: Pairing, model: DynamicsModel | None, state: State
) -> tuple[Check | None, Sample | None]:
    """The newest state's check, if it can be checked, and the sample to learn, if it ends one."""
    window = pairing.window(state)
    if window is None:
        return None, None
    result = None
    if model is not None:
        result = check(model, pairing.avoiding_flags(window))
        state.flagged = max(map(abs, result.residual)) > pairing.settings.outlier_threshold
    return result, window if pairing.claim(window) else None
