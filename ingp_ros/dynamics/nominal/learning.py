"""The learner's tracker and trainer, for samples of what the physics leaves over."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.history import History
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.memory.tracker import Tracker
from ingp_ros.dynamics.nominal.model import ResidualModel
from ingp_ros.dynamics.nominal.physics import Nominal, Physics, physics_of
from ingp_ros.dynamics.saving.saved import HAS_NOMINAL
from ingp_ros.dynamics.training.trainer import Trainer
from ingp_ros.sampling.geometry import wrap
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing, Sample, State

_SLACK = 0.1  # Of dt, by which a step may end outside the times for which the physics has spoken.


class ResidualTrainer(Trainer):
    physics: Physics  # From the first `configure` with channels.

    def __init__(self, nominal: Nominal) -> None:
        super().__init__()
        self._nominal = nominal

    def configure(self, settings: LearnerSettings, memory: Memory | None) -> None:
        if memory:
            self.physics = physics_of(self._nominal, memory.sampled)
        super().configure(settings, memory)

    def _renew_model(self) -> None:
        super()._renew_model()
        assert self.gp is not None and self.model is not None
        self.gp.metadata[HAS_NOMINAL] = True
        self.model = ResidualModel.of(self.model, self.physics)


class _ResidualHistory(History):
    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self._ends: deque[float] = deque()
        self._expected: deque[Array] = deque()

    def expect(self, time: float, change: Array) -> None:
        """The physics' change over the step that ends at this time."""
        ends, oldest = self._ends, max(self.began, time - (self.memory.depth + 2) * self.memory.dt)
        while ends and not (oldest <= ends[0] and ends[-1] <= time):
            ends.popleft()
            self._expected.popleft()
        ends.append(time)
        self._expected.append(change)

    def recall(self, time: float, state: Sequence[float], signals: Sequence[float]) -> Array:
        """In a step that is not wholly known, the physics is taken to have been right."""
        memory, recalled = self.memory, super().recall(time, state, signals)
        changes = recalled[: memory.n_changes].reshape(memory.depth, -1)
        moments, ends = time - memory.dt * np.arange(memory.depth), np.array(self._ends)
        is_known = np.zeros(memory.depth, bool)
        if len(ends) and ends[0] >= self.began:
            is_known = np.abs(moments - moments.clip(ends[0], ends[-1])) < _SLACK * memory.dt
            for column, expected in zip(changes.T, np.transpose(self._expected), strict=True):
                column -= np.interp(moments, ends, expected)
        changes[~is_known] = 0.0
        return recalled


class ResidualTracker(Tracker):
    history_type = _ResidualHistory

    def __init__(self, trainer: ResidualTrainer) -> None:
        super().__init__()
        self._trainer = trainer

    def add(self, pairing: Pairing, memory: Memory | None, state: State) -> None:
        super().add(pairing, memory, state)
        if isinstance(self._history, _ResidualHistory) and (window := pairing.window(state)):
            self._history.expect(state.time, self._expected(pairing, window))

    def with_memory(self, pairing: Pairing, window: Sample) -> Sample:
        assert pairing.channels is not None
        left_over = window.y - self._expected(pairing, window)
        is_angle = [is_angle for _, is_angle in pairing.channels.targets]
        y = np.where(is_angle, wrap(left_over), left_over).tolist()
        return super().with_memory(pairing, window)._replace(y=y)

    def _expected(self, pairing: Pairing, window: Sample) -> Array:
        assert pairing.channels is not None
        state, command = window.start.values, pairing.signals_and_slopes(window)[0]
        change = self._trainer.physics.change(np.array([state]), np.array([command]))[0]
        if not all(map(math.isfinite, change)):
            raise ValueError(f"nominal is not finite at the state {state} and command {command}")
        return change[[index for index, _ in pairing.channels.targets]]
