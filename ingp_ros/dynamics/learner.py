"""Samples in, immutable models out. The node runs this in a thread, and `replay` directly."""

from collections import deque
from dataclasses import asdict
from typing import NamedTuple

from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.online.constants import WINDOW
from ingp_ros.gp.online.model import OnlineInGP, Verdict
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample


class Change(NamedTuple):
    outputs: list[str]
    time: float  # The start of the first sample under the new dynamics.


def load(path: str, dt: float) -> tuple[OnlineInGP, Channels]:
    """A saved model and its channels. Raises OSError, or ValueError if it cannot serve this dt."""
    gp = OnlineInGP.load(path)
    if "channels" not in gp.metadata:
        raise ValueError(
            f"the model {path} names no channels; save it from the node or from replay"
        )
    if gp.metadata["dt"] != dt:
        raise ValueError(f"the model {path} was learned for dt {gp.metadata['dt']:g}, not {dt:g}")
    gp.interrupt()
    return gp, Channels.from_lists(gp.metadata["channels"])


class Learner:
    def __init__(
        self, settings: LearnerSettings, channels: Channels, gp: OnlineInGP | None = None
    ) -> None:
        self.channels = channels
        self.gp = gp or OnlineInGP(len(channels.features), len(channels.outputs), capacity=4)
        self.gp.metadata = {"dt": settings.dt, "channels": asdict(channels)}
        self._starts: deque[float] = deque(maxlen=WINDOW)
        self._stamp = 0.0
        self.configure(settings)

    def configure(self, settings: LearnerSettings) -> None:
        self.gp.configure(**settings.model_options)
        self._settings = settings

    def learn(self, sample: Sample) -> tuple[Verdict, Change | None]:
        self._starts.append(sample.start.time)
        self._stamp = sample.end.time
        verdict = self.gp.update(sample.x, sample.y, sample.end.time)
        if not verdict.change_age:
            return verdict, None
        names = [
            name for name, hit in zip(self.channels.outputs, verdict.changed, strict=True) if hit
        ]
        return verdict, Change(names, self._starts[-min(verdict.change_age, len(self._starts))])

    def model(self, sequence: int = 0) -> DynamicsModel:
        dt, delay = self._settings.dt, self._settings.command_delay
        return DynamicsModel(
            self.gp.predictor(), self.channels, dt, delay, sequence, self._stamp, self.gp.n_samples
        )
