"""Test pushes that show what each motor does, and leave the blimp about where it was.

Each command follows another row of a Hadamard matrix. The rows sum to zero and are orthogonal, so
the motors' effects can be told apart after one round, although all of them run at once.
"""

import numpy as np
from scipy.linalg import hadamard

from ingp_ros.compiled.jit import Array, Indices

_BEATS = (0.25, 0.5)  # s, by turns: a motor that lags shows better in slow pushes.
_GENTLE = np.array([0.06, 0.04, 0.06, 0.12])  # m/s² along each axis, and rad/s² of yaw.


class Probes:
    def __init__(self, n_commands: int, pairs: Indices, random: np.random.Generator) -> None:
        self._random, self._n_commands, self._pairs = random, n_commands, pairs
        self._rows = hadamard(2 ** max(3, n_commands.bit_length()))
        self._round = np.zeros((0, n_commands))
        self._n_rounds = 0

    def next(self, period: float, gains: Array, stds: Array, largest: float) -> Array:
        """`gains` and `stds` are the accelerations per unit of effort, (4, m)."""
        if not len(self._round):
            rows = self._rows[self._choose_rows()]
            # Sizes vary, or the model could not tell a slope from a step.
            sizes = self._random.choice([-1, 1], len(rows)) * self._random.uniform(
                0.7, 1.2, len(rows)
            )
            beat = _BEATS[self._n_rounds % len(_BEATS)]
            self._round = np.repeat(sizes * rows.T, max(1, round(beat / period)), axis=0)
            self._n_rounds += 1
        pushes, self._round = self._round[0], self._round[1:]
        strengths = (np.hypot(gains, stds) / _GENTLE[:, None]).max(axis=0)
        return np.clip(pushes / strengths, -largest, largest)

    def _choose_rows(self) -> Indices:
        """A pair's two rows agree for one half of the round and are opposed for the other. Its
        thrust then swings while its servo stands, which a model learns from far sooner."""
        half, chosen = len(self._rows) // 2, np.zeros(self._n_commands, np.int64)
        thrusts = self._random.permutation(np.arange(1, half))[: len(self._pairs)]
        chosen[self._pairs] = np.column_stack([thrusts, thrusts + half])
        free = self._random.permutation(np.setdiff1d(np.arange(1, 2 * half), chosen))
        chosen[chosen == 0] = free[: np.count_nonzero(chosen == 0)]
        return chosen
