"""Samples in, immutable models out, in the caller's thread."""

from collections import deque
from dataclasses import dataclass, replace

from ingp_ros.dynamics.effects.excitation import Excitation, measure
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.memory.timing import TimingSearch
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.review import Change
from ingp_ros.dynamics.saving.saved import metadata, widening
from ingp_ros.dynamics.training.coverage import Coverage
from ingp_ros.dynamics.training.linear import LinearLearner
from ingp_ros.gp.online.constants import WINDOW
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving.storage import Contents
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample

_EARLY = 4.0  # s after a break.
_EXCITATION_AGE = 16  # Samples, at most.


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
        self._memory: Memory | None = None
        self._starts: deque[float] = deque(maxlen=WINDOW)
        self._stamp, self._sequence = 0.0, 0
        self._timing, self._coverage = TimingSearch(), Coverage([1.0])
        self._linear: LinearLearner | None = None
        self._early: deque[Sample] = deque(maxlen=256)  # A longer lag may yet put these in doubt.
        self._excitation: Excitation | None = None  # Kept for some samples.

    def start(
        self, settings: LearnerSettings, memory: Memory | None, gp: OnlineInGP | None = None
    ) -> None:
        """Drop the model, and go on from this GP or from none."""
        self.gp, self.model, self._stamp = gp, None, 0.0
        self._memory, self._timing, self._linear = memory, TimingSearch(), None
        self._starts.clear()
        self._early.clear()
        self.changes.clear()
        # A saved model keeps its timing until the hint changes. One of format 1 has none yet.
        has_timing = gp is not None and "memory" in gp.metadata
        self.settings = settings if has_timing else replace(settings, command_delay=0.0)
        self.configure(settings, memory)

    def configure(self, settings: LearnerSettings, memory: Memory | None) -> None:
        """Keep what was learned. The memory must have the same sizes, inputs and outputs."""
        hint, self.settings = self.settings.command_delay, settings
        if memory is None:
            return
        if self.gp is None:
            self.gp = OnlineInGP(*memory.shape, capacity=4, memory=memory.likes)
        self._coverage = Coverage(widening(self.gp))
        self.gp.configure(**settings.model_options)
        memory = self._memory = memory.timed_like(self._memory or memory)
        is_adaptive = self.gp.options.method == "adaptive"
        self._linear = (self._linear or LinearLearner(self.gp, memory)) if is_adaptive else None
        if settings.command_delay != hint:
            memory = replace(memory, delays=(settings.command_delay,) * len(memory.delays))
        self._retime(memory)
        self._renew_model()

    def submit(self, sample: Sample) -> None:
        gp, memory, counts = self.gp, self._memory, self.counts
        if gp is None or memory is None:
            counts.dropped += 1
            return
        if sample.known_past < memory.reach:
            return  # What acted in it was sent before the break, and is not known.
        self._starts.append(sample.start.time)
        if sample.known_past < _EARLY:
            self._early.append(sample)
        self._stamp, repairs = sample.end.time, gp.n_repairs
        inputs = memory.acting(sample.x)
        if self.model:
            self._coverage.add(self.model, inputs, sample)
        verdict = gp.update(inputs, sample.y, sample.end.time)
        if self._linear:
            self._linear.add(sample, verdict)
        if (timed := self._timing.add(memory, sample)) != memory:
            self._retime(timed)
        elif gp.n_updates % max(1, min(gp.n_samples // 16, _EXCITATION_AGE)) == 0:
            self._excitation = None
        counts.learned += 1
        counts.outliers += bool(verdict.outlier.any())
        counts.repairs += gp.n_repairs > repairs
        self._renew_model()
        if verdict.change_age:
            counts.changes += 1
            names = [
                n for n, hit in zip(memory.sampled.outputs, verdict.changed, strict=True) if hit
            ]
            age = min(verdict.change_age, len(self._starts))
            self.changes.append(Change(names, self._starts[-age]))

    def interrupt(self) -> None:
        if self.gp:
            self.gp.interrupt()
            self._coverage.step[:] = 1.0
            self._renew_model()

    def repair(self) -> None:
        self.counts.repairs += 1
        if self.gp:
            self.gp.repair()
            self._renew_model()

    def contents(self) -> Contents | None:
        """What to save; None while nothing is learned."""
        if not (self.gp and self.gp.n_samples):
            return None
        contents = self.gp.contents(compact=True)
        if self._linear:
            contents.header["metadata"] |= self._linear.blend.metadata(self.gp)
        return contents

    def _retime(self, memory: Memory) -> None:
        assert self.gp is not None and self._memory is not None
        if memory != self._memory:
            doubtful = {tuple(each.y) for each in self._early if each.known_past < memory.reach}
            kept = [tuple(y) not in doubtful for y in self.gp.samples().Y.tolist()]
            self.gp.mix_memory(memory.mixing - self._memory.mixing, kept)
        self._memory, self._excitation = memory, None
        self.gp.metadata = metadata(self.settings, memory)

    def _renew_model(self) -> None:
        gp, memory = self.gp, self._memory
        assert gp is not None and memory is not None
        predictor, self._sequence = gp.predictor().widened(self._coverage.step), self._sequence + 1
        if self._linear:
            predictor = replace(predictor, mean=self._linear.blended(predictor.mean, memory))
        gp.metadata["widening"] = self._coverage.saved()
        self._excitation = self._excitation or measure(memory, gp.samples(), predictor.mean)
        self.model = DynamicsModel(
            predictor,
            memory,
            self._excitation,
            self._sequence,
            self._stamp,
            gp.n_samples,
            self._coverage.far,
        )
