"""The predicted change of a whole state over dt."""

from typing import NamedTuple

from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.motion import displacement
from ingp_ros.gp.bounds import UNKNOWN_STD
from ingp_ros.sampling import geometry
from ingp_ros.sampling.geometry import Quaternion, Vector3
from ingp_ros.sampling.pairing import Sample


class Forecast(NamedTuple):
    """By state channel. Channels that are not learned get no change and a large deviation."""

    change: list[float]
    std: list[float]


def unknown(n_channels: int) -> Forecast:
    return Forecast([0.0] * n_channels, [UNKNOWN_STD] * n_channels)


def forecast(model: DynamicsModel, x: list[float]) -> Forecast:
    """From inputs like a sample's."""
    mean, std, _ = model.assess(model.memory.acting(x)[None])
    result = unknown(len(model.channels.measured))
    for (index, _), m, s in zip(
        model.channels.targets, mean[0].tolist(), std[0].tolist(), strict=True
    ):
        result.change[index], result.std[index] = m, s
    return result


class PoseForecaster:
    """Integrates a body's displacement, and tracks how far measured poses stray from that."""

    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._stray = [0.0] * 6  # Mean squares.
        self._count = 0

    def forecast(
        self, state: list[float], twist: Forecast
    ) -> tuple[Vector3, Quaternion, list[float]]:
        """The shift, the turn, and the variances of both."""
        after = [value + change for value, change in zip(state[6:], twist.change[6:], strict=True)]
        pairs = zip(twist.std[6:], self._stray, strict=True)
        variances = [(std * self._dt / 2) ** 2 + stray for std, stray in pairs]
        shift, turn = displacement(state[6:], after, self._dt)
        return shift, turn, variances

    def observe(self, sample: Sample) -> None:
        if sample.start.flagged or sample.end.flagged:
            return
        start, end = sample.start.values, sample.end.values
        shift, turn = displacement(start[6:], end[6:], sample.end.time - sample.start.time)
        to_body = geometry.inverse(geometry.from_euler(*start[3:6]))
        moved = geometry.rotate(to_body, (end[0] - start[0], end[1] - start[1], end[2] - start[2]))
        turned = geometry.compose(to_body, geometry.from_euler(*end[3:6]))
        twisted = geometry.to_rotation_vector(geometry.compose(geometry.inverse(turn), turned))
        self._count += 1
        rate = max(0.02, 1 / self._count)
        for index, error in enumerate(geometry.plus(moved, -1.0, shift) + twisted):
            usual = self._stray[index]
            square = min(error**2, 25 * usual) if usual and self._count > 5 else error**2
            self._stray[index] += rate * (square - usual)
