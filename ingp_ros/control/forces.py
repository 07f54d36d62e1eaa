"""Controllers think in forces: forward, up and tail, as shares of full thrust.

The dynamics are nearly linear in those, but not in thrust and tilt.
"""

import math

import numpy as np
from numba.extending import register_jitable

from ingp_ros.compiled.jit import Array

MAX_TILT = math.pi / 2  # At a tilt command of one.


@register_jitable
def to_commands(forces: Array) -> Array:
    """(k, 3) forces to main thrust, its tilt and tail thrust, within the motors' limits."""
    forward, up = forces[:, 0], forces[:, 1]
    sign = np.where(forward < 0, -1.0, 1.0)  # Backwards takes reversed thrust.
    commands = np.empty_like(forces)
    commands[:, 0] = sign * np.minimum(np.hypot(forward, up), 1.0)
    commands[:, 1] = np.arctan2(sign * up, np.abs(forward)) / MAX_TILT
    commands[:, 2] = np.minimum(np.maximum(forces[:, 2], -1.0), 1.0)
    return commands
