"""Follows a pairing, and completes its states and samples with their memory."""

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.history import History
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.sampling.pairing import Pairing, Sample, State


class Tracker:
    def __init__(self) -> None:
        self.newest: State | None = None
        self._history: History | None = None

    @property
    def has_state(self) -> bool:
        return self._history is not None

    def add(self, pairing: Pairing, memory: Memory | None, state: State) -> None:
        """Each of the pairing's states, once or more. `memory` may be for other channels."""
        is_new, self.newest = state is not self.newest, state
        if memory is None or memory.sampled != pairing.channels:
            self._history = None
            return
        if self._history is None or self._history.memory is not memory:
            self._history, is_new = History(memory), True
        if is_new and pairing.is_newest(state):
            self._history.add(state.time, state.values, pairing.signals_since_last())

    def signals(self, pairing: Pairing, state: State) -> list[float]:
        """The latest, or zeros while they are unknown."""
        assert self._history is not None
        return pairing.signals_ahead(state) or [0.0] * len(self._history.memory.sampled.signals)

    def whole_state(self, pairing: Pairing, state: State) -> Array:
        if self._history is None:
            raise ValueError("the state has no memory until all channels are known")
        memory = self._history.recall(state.time, state.values, self.signals(pairing, state))
        return np.concatenate([state.values, memory])

    def inputs_ahead(self, state: State, signals: list[float]) -> list[float]:
        """Those that a sample from this state would have, if the signals are held."""
        assert self._history is not None
        present = self._history.memory.sampled.encode(state.values, signals)
        return present + self._linear_inputs(state, signals, [0.0] * len(signals))

    def with_memory(self, pairing: Pairing, window: Sample) -> Sample:
        linear = self._linear_inputs(window.start, *pairing.signals_and_slopes(window))
        assert self._history is not None
        known_past = max(0.0, window.start.time - self._history.began)
        return window._replace(x=window.x + linear, known_past=known_past)

    def _linear_inputs(
        self, state: State, signals: list[float], slopes: list[float]
    ) -> list[float]:
        assert self._history is not None
        memory = self._history.recall(state.time, state.values, signals)
        return self._history.memory.differences(
            memory, np.array(signals), np.array(slopes)
        ).tolist()
