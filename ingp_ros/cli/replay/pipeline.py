"""Logs through the node's own pairing, review and learner."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ingp_ros.cli.replay.scores import Scores
from ingp_ros.dynamics.learner import Learner
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.review import check, review
from ingp_ros.logs.log import STATE, Event, Log
from ingp_ros.sampling.decoding import BadMessage
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing, Sample, State


class Mark(NamedTuple):
    time: float  # Seconds from the first state, with logs laid end to end.
    channel: str


@dataclass
class Skipped:
    count: int = 0
    first: str = ""


def states(pairing: Pairing, events: Iterable[Event], skipped: Skipped) -> Iterator[State]:
    """Feed the events to the pairing, and yield each usable state as it arrives."""
    for arrival, source, reading in events:
        try:
            if isinstance(reading, BadMessage):
                raise reading
            if source != STATE:
                pairing.add_signal(source, arrival, reading)
            elif state := pairing.add_state(arrival, reading):
                yield state
        except BadMessage as error:
            skipped.count += 1
            skipped.first = skipped.first or str(error)


@dataclass
class Replay:
    learner: Learner | None = None
    scores: Scores | None = None
    outliers: list[Mark] = field(default_factory=list)
    changes: list[Mark] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)
    duration: float = 0.0
    _model: DynamicsModel | None = None
    _origin: float = 0.0  # What to take from a state's time to put it on the marks' axis.

    def run(
        self, log: Log, settings: LearnerSettings, on_progress: Callable[[float], None]
    ) -> None:
        """Each log has a pairing of its own, so no sample spans two."""
        pairing, last, n_states, n_samples = Pairing(settings), None, 0, 0
        for state in states(pairing, log.events(settings), self.skipped):
            if last is None or state.time < last:
                self._origin = state.time - self.duration
            last, n_states, self.duration = state.time, n_states + 1, state.time - self._origin
            if pairing.channels and not (self._model and self._model.channels is pairing.channels):
                self._bind(pairing, log)
            result, sample = review(pairing, self._model, state)
            if result and state.flagged:
                pairs = zip(pairing.output_names, result.residual, strict=True)
                limit = settings.outlier_threshold
                self.outliers += [Mark(self.duration, name) for name, r in pairs if abs(r) > limit]
            if sample and self._model and self.scores:
                result = (
                    result if result and result.window is sample else check(self._model, sample)
                )
                self.scores.add(self.duration, result)
                self._learn(sample, settings)
                n_samples += 1
                on_progress(log.progress)
        if not n_samples:
            raise ValueError(f"{log.name} gives no sample: {self._why_none(pairing, n_states)}")

    def _bind(self, pairing: Pairing, log: Log) -> None:
        channels, gp = pairing.channels, None
        assert channels is not None
        if self.learner and (self.learner.gp.n_samples or (self.scores and self.scores.count)):
            if difference := channels.difference_from(self.learner.channels):
                raise ValueError(f"the model so far does not fit {log.name}: {difference}")
            gp = self.learner.gp
            gp.interrupt()
        self.learner = Learner(pairing.settings, channels, gp)
        self.scores = self.scores if gp and self.scores else Scores(channels.outputs)
        self._model = self.learner.model()

    def _learn(self, sample: Sample, settings: LearnerSettings) -> None:
        if not settings.learning or self.learner is None:
            return
        _, change = self.learner.learn(sample)
        self._model = self.learner.model()
        if change:
            start = change.time - self._origin
            self.changes += [Mark(start, name) for name in change.outputs]
            # As on the topic, a change withdraws the outlier flags since it began.
            while_changing = [m for m in self.outliers[-5000:] if m.time >= start]
            del self.outliers[len(self.outliers) - len(while_changing) :]
            self.outliers += [m for m in while_changing if m.channel not in change.outputs]

    def _why_none(self, pairing: Pairing, n_states: int) -> str:
        skipped = (
            f"; {self.skipped.count} messages were skipped, the first because {self.skipped.first}"
        )
        if not n_states:
            cause = "it has no usable state"
        elif pairing.channels is None:
            cause = "a command or an extra input never has a usable value"
        elif pairing.n_breaks + pairing.n_repeats > n_states / 2:
            cause = "its times repeat, go backwards or jump; check the order of its rows"
        else:
            cause = f"no {pairing.settings.dt:g} s of states have a known command"
        return cause + (skipped if self.skipped.count else "")
