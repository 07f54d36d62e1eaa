"""Follows a pairing, and completes its states and samples with their memory."""

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.memory.history import History
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.sampling.pairing import Pairing, Sample, State


class Tracker:
    history_type = History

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
            self._history, is_new = self.history_type(memory), True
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
        layout = self._history.memory
        memory = self._history.recall(state.time, state.values, signals)
        linear = layout.differences(memory, np.array(signals), np.zeros(len(signals)))
        return layout.sampled.encode(state.values, signals) + linear.tolist()

    def with_memory(self, pairing: Pairing, window: Sample) -> Sample:
        history, start = self._history, window.start
        assert history is not None
        signals, slopes = pairing.signals_and_slopes(window)
        context = (
            history.recall(start.time, start.values, signals),
            np.array(signals),
            np.array(slopes),
        )
        x = window.x + history.memory.differences(*context).tolist()
        return Sample(start, window.end, x, window.y, max(0.0, start.time - history.began), context)
