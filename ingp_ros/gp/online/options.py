"""What a user can choose about the online learner, and the limits on its size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.gp import kernels
from ingp_ros.settings import Settings, setting

MAX_INPUTS, MAX_OUTPUTS, MAX_MEMORY, MAX_CAPACITY = 128, 64, 256, 10_000
MAX_BYTES = 2 * 1024**3


@dataclass(frozen=True)
class ModelOptions(Settings):
    capacity: int = setting(
        800, "Samples held; lowering it evicts the least useful", 4, MAX_CAPACITY
    )
    outlier_threshold: float = setting(
        4.0, "Flag residuals beyond this many predictive standard deviations", 0.1, 1e9
    )
    kernel: str = setting(kernels.NAMES[0], "The covariance over inputs", choices=kernels.NAMES)
    method: str = setting(
        "adaptive", "Ours, or section 5.2 of Rottmann and Burgard", choices=("adaptive", "paper")
    )
    recent_samples: int = setting(
        10, "Method `paper`: Δ, the samples of full weight", 1, MAX_CAPACITY
    )
    old_weight: float = setting(0.1, "Method `paper`: the weight of older samples", 1e-6, 1.0)
    xi: float = setting(
        2.0, "Method `paper`: remove samples with over ξ times the RMS noise", 0.1, 1e6
    )

    def is_outlier(self, residual: Array) -> NDArray[np.bool_]:
        return np.abs(residual) > self.outlier_threshold


def check_memory(n_inputs: int, n_outputs: int, memory: tuple[int, ...]) -> None:
    if len(memory) > MAX_MEMORY or not all(0 <= like < n_inputs + n_outputs for like in memory):
        raise ValueError(f"memory must name at most {MAX_MEMORY} inputs or outputs, by index")


def check_shape(n_inputs: int, n_outputs: int, capacity: int) -> None:
    for name, value, most in ("inputs", n_inputs, MAX_INPUTS), ("outputs", n_outputs, MAX_OUTPUTS):
        if not 1 <= value <= most:
            raise ValueError(f"a model has 1 to {most} {name}, not {value}")
    needed = 4 * n_outputs * capacity**2
    if needed > MAX_BYTES:
        raise ValueError(
            f"capacity {capacity} with {n_outputs} outputs needs {needed / 1024**3:.1f} GiB, "
            f"and the limit is {MAX_BYTES // 1024**3} GiB; lower capacity"
        )
