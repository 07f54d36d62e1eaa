"""The standard deviations that stand for "nothing is known" and for "it never varies"."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

UNKNOWN_STD = 1e3


@register_jitable
def constant_std(value: Any) -> Any:
    """Of an output that has always had this value, at inputs like those seen."""
    return 1e-9 * np.maximum(1.0, np.abs(value))
