"""Run each from the repository's root, as in `python -m benchmarks.speed.library`."""

from ingp_ros.threads import use_one_blas_thread

use_one_blas_thread()
