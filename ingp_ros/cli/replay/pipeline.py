"""Logs through the learner that the node runs on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ingp_ros.cli.replay.scoring.forecasts import Forecasts
from ingp_ros.cli.replay.scoring.scores import Scores
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.review import Verdict, check
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.dynamics.training.trainer import Trainer
from ingp_ros.logs.log import STATE, Event, Log
from ingp_ros.sampling.decoding import BadMessage
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing, State


class Mark(NamedTuple):
    time: float  # Seconds from the first state, with logs laid end to end.
    channel: str


@dataclass
class Skipped:
    count: int = 0
    reasons: dict[int, str] = field(default_factory=dict)  # The first, by source.
    used: set[int] = field(default_factory=set)  # The sources that gave anything.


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
            skipped.used.add(source)
        except BadMessage as error:
            skipped.count += 1
            skipped.reasons.setdefault(source, str(error))


class Replay:
    def __init__(self, start: SavedModel | None = None) -> None:
        self.trainer = Trainer()
        self.learner = DynamicsLearner.for_messages(self.trainer, {})
        if start:
            self.learner.resume(start, start.settings)
        self.scores: Scores | None = None
        self._forecasts = Forecasts()
        self.outliers: list[Mark] = []
        self.changes: list[Mark] = []
        self.n_skipped, self.first_skipped = 0, ""
        self.notes: list[str] = []
        self.duration = 0.0
        self._origin = 0.0  # What to take from a state's time to put it on the marks' axis.

    def run(
        self, log: Log, settings: LearnerSettings, on_progress: Callable[[float], None]
    ) -> None:
        """Each log has a pairing of its own, so no sample spans two."""
        learner, last, n_states, n_samples = self.learner, None, 0, 0
        learner.start_over(settings)
        learner.interrupt()
        skipped = Skipped()
        for state in states(learner.pairing, log.events(settings), skipped):
            if last is None or state.time < last:
                self._origin = state.time - self.duration
            last, n_states, self.duration = state.time, n_states + 1, state.time - self._origin
            model = learner.fitting_model()  # From before it learns this state.
            try:
                verdict = learner.accept(state)
            except ValueError as error:
                raise ValueError(f"the model so far does not fit {log.name}: {error}") from None
            self._mark(verdict)
            self._forecasts.follow(learner.pairing, state, verdict.checked)
            if verdict.sample and verdict.check and model:
                result = verdict.check
                if result.window is not verdict.sample:
                    result = check(model, verdict.sample, settings)
                self.scores = self.scores or Scores(model.memory, self._forecasts)
                self.scores.add(self.duration, result)
                self._forecasts.begin(self.scores.count, self.duration, learner)
                n_samples += 1
                on_progress(log.progress)
        if not n_samples:
            cause = _why_none(log, learner.pairing, skipped, n_states)
            raise ValueError("; ".join([f"{log.name} gives no sample: {cause}", *log.notes[:1]]))
        self.n_skipped += skipped.count
        for source, reason in skipped.reasons.items():
            self.first_skipped = self.first_skipped or f"on {log.label(source)}, {reason}"
        notes = log.notes + [f"on {log.label(STATE)}, {note}" for note in learner.pairing.notes]
        self.notes += [note for note in notes if note not in self.notes]

    def _mark(self, verdict: Verdict) -> None:
        if verdict.check and not verdict.is_trusted:
            flags = zip(verdict.names, verdict.check.outlier, strict=True)
            self.outliers += [Mark(self.duration, name) for name, is_outlier in flags if is_outlier]
        if change := verdict.change:
            start = change.time - self._origin
            self.changes += [Mark(start, name) for name in change.outputs]
            # As on the topic, a change withdraws the outlier flags since it began.
            while_changing = [m for m in self.outliers[-5000:] if m.time >= start]
            del self.outliers[len(self.outliers) - len(while_changing) :]
            self.outliers += [m for m in while_changing if m.channel not in change.outputs]


def _why_none(log: Log, pairing: Pairing, skipped: Skipped, n_states: int) -> str:
    for source in (STATE, *range(len(pairing.signals))):
        if source not in skipped.used:
            reason = skipped.reasons.get(source, "it is empty")
            return f"nothing on {log.label(source)} is usable: {reason}"
    state = log.label(STATE)
    if fault := pairing.rate_fault:
        return f"on {state}, {fault}"
    if pairing.n_breaks + pairing.n_repeats > n_states / 2:
        return f"the times of {state} repeat, go backwards or jump; check the order of the rows"
    for source, reason in skipped.reasons.items():
        if skipped.count > n_states / 2:
            return f"on {log.label(source)}, {reason}"
    return f"no {pairing.settings.dt:g} s of {state} have a known command on {log.label(0)}"
