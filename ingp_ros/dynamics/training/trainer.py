"""Samples in, immutable models out, in the caller's thread."""

from collections import deque
from dataclasses import dataclass

from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.review import Change
from ingp_ros.dynamics.saving.saved import metadata
from ingp_ros.gp.online.constants import WINDOW
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving.storage import Contents
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample


@dataclass
class Counts:
    learned: int = 0
    dropped: int = 0
    outliers: int = 0
    changes: int = 0
    repairs: int = 0


class Trainer:
    """Owns the GP. `BackgroundTrainer` offers the same to a caller that must not wait."""

    def __init__(self) -> None:
        self.gp: OnlineInGP | None = None  # None while there are no channels, as is the model.
        self.model: DynamicsModel | None = None
        self.changes: deque[Change] = deque(maxlen=16)  # For the caller to take.
        self.counts = Counts()
        self.settings = LearnerSettings()
        self._channels: Channels | None = None
        self._starts: deque[float] = deque(maxlen=WINDOW)
        self._stamp, self._sequence = 0.0, 0

    def start(
        self, settings: LearnerSettings, channels: Channels | None, gp: OnlineInGP | None = None
    ) -> None:
        """Drop the model, and go on from this GP or from none."""
        self.gp, self.model, self._stamp = gp, None, 0.0
        self._starts.clear()
        self.changes.clear()
        self.configure(settings, channels)

    def configure(self, settings: LearnerSettings, channels: Channels | None) -> None:
        """Keep what was learned. The channels must have the same inputs and outputs."""
        self.settings, self._channels = settings, channels
        if channels is None:
            return
        if self.gp is None:
            self.gp = OnlineInGP(len(channels.features), len(channels.outputs), capacity=4)
        self.gp.configure(**settings.model_options)
        self.gp.metadata = metadata(settings, channels)
        self._renew_model()

    def submit(self, sample: Sample) -> None:
        gp, channels, counts = self.gp, self._channels, self.counts
        if gp is None or channels is None:
            counts.dropped += 1
            return
        self._starts.append(sample.start.time)
        self._stamp, repairs = sample.end.time, gp.n_repairs
        verdict = gp.update(sample.x, sample.y, sample.end.time)
        counts.learned += 1
        counts.outliers += bool(verdict.outlier.any())
        counts.repairs += gp.n_repairs > repairs
        self._renew_model()
        if verdict.change_age:
            counts.changes += 1
            names = [n for n, hit in zip(channels.outputs, verdict.changed, strict=True) if hit]
            age = min(verdict.change_age, len(self._starts))
            self.changes.append(Change(names, self._starts[-age]))

    def interrupt(self) -> None:
        if self.gp:
            self.gp.interrupt()
            self._renew_model()

    def repair(self) -> None:
        self.counts.repairs += 1
        if self.gp:
            self.gp.repair()
            self._renew_model()

    def contents(self) -> Contents | None:
        """What to save; None while nothing is learned."""
        return self.gp.contents(compact=True) if self.gp and self.gp.n_samples else None

    def _renew_model(self) -> None:
        assert self.gp is not None and self._channels is not None
        self._sequence += 1
        self.model = DynamicsModel(
            self.gp.predictor(),
            self._channels,
            self.settings.dt,
            self.settings.command_delay,
            self._sequence,
            self._stamp,
            self.gp.n_samples,
        )
