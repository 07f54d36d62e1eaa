"""The verdict on each state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.bounds import UNKNOWN_STD
from ingp_ros.gp.online.exact.noise import extra_variance
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.sampling.pairing import Sample

LARGEST_RESIDUAL = 1e9


class Change(NamedTuple):
    outputs: list[str]
    time: float  # The start of the first sample under the new dynamics.


class Check(NamedTuple):
    """One state against what the model expected, by output."""

    window: Sample
    mean: list[float]
    std: list[float]
    ordinary_std: list[float]
    residual: list[float]
    outlier: list[bool]

    def noise_std(self, output: int) -> float:
        """The observation's own noise level, as the learner would first set it."""
        std, ordinary = self.std[output], self.ordinary_std[output]
        share = min(1.0, (ordinary / std) ** 2)
        return float(std * np.sqrt(share + extra_variance(self.residual[output], 1.0, share)))


class Verdict(NamedTuple):
    """What one state was taken for. The arrays have one value for each of `names`."""

    names: tuple[str, ...]
    check: Check | None = None
    change: Change | None = None  # Given once, with the state at which it is found.
    sample: Sample | None = None  # The one to learn, if this state ends one.

    @property
    def checked(self) -> bool:
        """False where there was no model, or not a whole dt of states and commands before it."""
        return self.check is not None

    @property
    def is_trusted(self) -> bool:
        return self.check is not None and not any(self.check.outlier)

    @property
    def outlier(self) -> NDArray[np.bool_]:
        return np.array(self.check.outlier if self.check else [False] * len(self.names))

    @property
    def changed(self) -> NDArray[np.bool_]:
        return np.isin(self.names, self.change.outputs if self.change else [])

    @property
    def residual(self) -> Array:
        """The error, in predictive standard deviations."""
        return np.array(self.check.residual) if self.check else np.zeros(len(self.names))

    @property
    def noise_std(self) -> Array:
        outputs = range(len(self.names))
        return np.array([self.check.noise_std(o) if self.check else UNKNOWN_STD for o in outputs])


def check(model: DynamicsModel, window: Sample, options: ModelOptions) -> Check:
    mean, std, ordinary = (
        part[0].tolist() for part in model.assess(model.memory.acting(window.x)[None])
    )
    residual = [
        max(-LARGEST_RESIDUAL, min((y - m) / s, LARGEST_RESIDUAL))
        for y, m, s in zip(window.y, mean, std, strict=True)
    ]
    return Check(
        window, mean, std, ordinary, residual, options.is_outlier(np.array(residual)).tolist()
    )
