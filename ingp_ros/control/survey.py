"""What the model says of each motor: how hard it pushes, and how sure that is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.control.efforts import Efforts
from ingp_ros.control.reflex import AXES
from ingp_ros.dynamics.model import DynamicsModel

_STEP = 0.3  # Units of effort.
_LEAST_STRENGTH = 0.08  # m/s². A motor that only turns the blimp costs as much as this,
_SERVO_STRENGTH = 0.1  # and a servo as much as this.
_MOST_DOUBT = 0.15  # m/s². More would keep an unknown motor from ever being used.
_CLEAR = 4.0  # Standard deviations by which the reflex's gain must differ from none.
_AGREEMENT = 0.2  # The share of it that the model must show, though a lag hides some.
_DRIVEN = [0, 2, 3]  # Of the axes. Few blimps can push sideways.


class Survey(NamedTuple):
    pushes: Array  # (4, m): the speeds after a second, per unit of effort.
    strengths: Array  # (m,): the acceleration per unit of each share,
    doubts: Array  # and its standard deviation.
    is_unknown: NDArray[np.bool_]

    def agrees_with(self, gains: Array, stds: Array) -> bool:
        """Whether the model can push along each axis as the reflex has found that it can."""
        found = np.where(np.abs(gains) > _CLEAR * stds, gains, 0.0)
        return bool(((self.pushes - _AGREEMENT * found) * found)[_DRIVEN].sum(axis=1).min() >= 0)


def survey(model: DynamicsModel, efforts: Efforts, state: Array, shares: Array) -> Survey:
    nudges, (thrusts, tilts) = _STEP * np.eye(len(efforts)), efforts.pairs.T
    sides = efforts.clip(efforts.of(shares) + np.stack([nudges, -nudges]))
    commands = efforts.commands(efforts.shares(sides))
    held = np.repeat(commands[:, :, None], math.ceil(1 / model.dt), axis=2)
    more, less = model.rollout(state, held)[:, :, -1]
    pushes = (more - less)[:, AXES].T / np.maximum(np.diag(sides[0] - sides[1]), 1e-9)
    strengths = np.hypot(np.linalg.norm(pushes[:3], axis=0), _LEAST_STRENGTH)
    strengths[thrusts], strengths[tilts] = strengths[efforts.pairs].max(axis=1), _SERVO_STRENGTH
    gains = model.gains(state, efforts.commands(shares), 1.0)
    doubts = np.minimum(np.linalg.norm(gains.std[:3], axis=0) * efforts.span, _MOST_DOUBT)
    doubts[tilts] = 0.0  # Or no thrust would ever be reversed.
    return Survey(pushes, strengths, doubts, np.isin(model.channels.signals, gains.unknown))
