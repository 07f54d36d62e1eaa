"""A user's step function, on batches and with derivatives."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.geometry import wrap

# The measured state and the command -> the state after dt.
type Nominal = Callable[[Array, Array], Any]
_NUDGE = 1e-6


class Physics:
    """States and commands are rows."""

    def __init__(self, step: Nominal, channels: Channels) -> None:
        self.step, self._names = step, channels.state
        self._angles = np.flatnonzero(np.isin(channels.state, channels.angles))

    def change(self, states: Array, commands: Array) -> Array:
        """Of every measured channel over dt. An angle goes the short way round."""
        change = self._after(states, commands) - states
        change[:, self._angles] = wrap(change[:, self._angles])
        return change

    def slopes(self, states: Array, commands: Array) -> Array:
        """The change's derivatives by the state and the command, joined."""
        points, n = np.hstack([states, commands]), states.shape[1]
        sizes = _NUDGE * np.maximum(1.0, np.abs(points))[:, :, None]
        moved = points[:, None] + np.multiply.outer([1, -1], sizes * np.eye(points.shape[1]))
        rows = moved.reshape(-1, points.shape[1])
        above, below = self.change(rows[:, :n], rows[:, n:]).reshape(*moved.shape[:3], n)
        return ((above - below) / (2 * sizes)).swapaxes(1, 2)

    def _after(self, states: Array, commands: Array) -> Array:
        after = np.empty_like(states)
        for row, state, command in zip(after, states.copy(), commands.copy(), strict=True):
            given = np.asarray(self.step(state, command), dtype=float)
            if given.size != len(row):
                raise ValueError(
                    f"nominal must return the next {', '.join(self._names)}, "
                    f"not an array of shape {given.shape}"
                )
            row[:] = given.ravel()
        return after


class SymbolicPhysics(Physics):
    """A `casadi.Function` takes a whole batch at once, and has exact derivatives."""

    def __init__(self, step: Any, channels: Channels) -> None:
        import casadi  # The caller has it.

        super().__init__(step, channels)
        n, m = len(channels.state), len(channels.signals)
        inputs = [step.size_in(index) for index in range(step.n_in())]
        if inputs != [(n, 1), (m, 1)] or step.n_out() != 1 or step.size_out(0) != (n, 1):
            raise ValueError(
                f"nominal must take a state of {n} values and a command of {m}, "
                f"and return the next state, unlike {step}"
            )
        symbols = step.sx_in() if step.is_a("SXFunction") else step.mx_in()
        after = casadi.densify(step(*symbols))
        both = casadi.densify(casadi.jacobian(after, casadi.vertcat(*symbols)))
        self._next, self._jacobian = (
            casadi.Function("f", symbols, [y], {"cse": True}) for y in (after, both.T)
        )

    def slopes(self, states: Array, commands: Array) -> Array:
        out = np.empty((*states.shape, states.shape[1] + commands.shape[1]))
        return _fill(self._jacobian, states, commands, out) - np.eye(*out.shape[1:])

    def _after(self, states: Array, commands: Array) -> Array:
        return _fill(self._next, states, commands, np.empty(states.shape))


@lru_cache(maxsize=16)
def _mapped(function: Any, count: int) -> Any:
    return function.map(count)


def _fill(function: Any, states: Array, commands: Array, out: Array) -> Array:
    """Through buffers, as CasADi's own matrices cost more to convert than to compute."""
    if len(out):
        buffer, evaluate = _mapped(function, len(out)).buffer()
        arguments = [np.array(each, order="C").ravel() for each in (states, commands)]
        for index, argument in enumerate(arguments):
            buffer.set_arg(index, argument.data)
        buffer.set_res(0, out.ravel().data)
        evaluate()
    return out


def physics_of(step: Nominal, channels: Channels) -> Physics:
    if not callable(step):
        raise ValueError(f"nominal must be a function of the state and the command, not {step!r}")
    is_symbolic = type(step).__module__.partition(".")[0] == "casadi"
    return (SymbolicPhysics if is_symbolic else Physics)(step, channels)
