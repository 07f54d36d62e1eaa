"""Keep BLAS off the robot's other cores."""

import os


def use_one_blas_thread() -> None:
    """Call before NumPy is imported. A user's own setting stands."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # OpenBLAS and MKL both fall back on it.
