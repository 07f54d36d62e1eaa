"""A learned model as a `casadi.Function`. It needs the extra `casadi`."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics.model import DynamicsModel

try:
    import casadi
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install ingp_ros[casadi]", name=error.name) from None

_NUDGE = 1e-4
# CasADi does not keep a Python callback alive, so each stays here while a problem uses its step.
_IN_USE: list[tuple[casadi.WeakRef, "_Step"]] = []


class HasModel(Protocol):
    @property
    def model(self) -> DynamicsModel | None: ...


def step_function(source: DynamicsModel | HasModel) -> casadi.Function:
    """(state, command) -> the next state, for a model, or for a learner's or a client's newest.

    The state is the whole of `channels.state`. Each call into CasADi, such as one solve, sees one
    model throughout. First derivatives are exact, and second ones are their central differences.
    """
    step = _Step(source)
    state, command = casadi.MX.sym("state", step.n), casadi.MX.sym("command", step.m)
    function = casadi.Function(
        "step",
        [state, command],
        [step(casadi.vertcat(state, command))],
        ["state", "command"],
        ["next"],
        {"never_inline": True},
    )
    _IN_USE[:] = [each for each in _IN_USE if each[0].alive()]
    _IN_USE.append((casadi.WeakRef(function), step))
    return function


def _model_of(source: DynamicsModel | HasModel) -> DynamicsModel:
    if isinstance(source, DynamicsModel):
        return source
    try:
        model = source.model
    except AttributeError:
        raise TypeError(f"expected a model, a learner or a client, not {source!r}") from None
    if model is None:
        raise RuntimeError("the client has no model; wait for is_ready")
    return model


def _model_of_this_solve(source: DynamicsModel | HasModel) -> DynamicsModel:
    """CasADi does not say when a solve begins, and another thread may renew the model during one.

    But a solve is one call of CasADi's Python wrapper, so the model is kept with that call's frame.
    """
    frame = sys._getframe().f_back
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    if frame is None or not frame.f_globals.get("__name__", "").startswith("casadi"):
        return _model_of(source)
    kept, key = frame.f_locals, f"model of {id(source)}"
    if key not in kept:
        kept[key] = _model_of(source)
    return kept[key]


class _Callback(casadi.Callback):
    """`evaluate` takes the inputs as vectors, and returns each output's nonzeros."""

    def __init__(
        self,
        inputs: Sequence[casadi.Sparsity],
        outputs: Sequence[casadi.Sparsity],
        evaluate: Callable[..., Sequence[Array]],
        jacobian: "_Callback | None" = None,
    ) -> None:
        super().__init__()
        self._inputs, self._outputs = inputs, outputs
        self._evaluate, self._jacobian = evaluate, jacobian
        self.construct("learned", {})

    def get_n_in(self) -> int:
        return len(self._inputs)

    def get_n_out(self) -> int:
        return len(self._outputs)

    def get_sparsity_in(self, index: int) -> casadi.Sparsity:
        return self._inputs[index]

    def get_sparsity_out(self, index: int) -> casadi.Sparsity:
        return self._outputs[index]

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, arguments: Any, results: Any) -> int:
        vectors = [
            np.frombuffer(given) if given else np.zeros(sparsity.nnz())
            for given, sparsity in zip(arguments, self._inputs, strict=True)
        ]
        # A line search may try such a point, and steps back from a result that is not a number.
        is_finite = all(np.isfinite(vector).all() for vector in vectors)
        values: Any = self._evaluate(*vectors) if is_finite else [np.nan] * len(results)
        for result, value in zip(results, values, strict=True):
            if result:
                np.frombuffer(result)[:] = value
        return 0

    def has_jacobian(self) -> bool:
        return self._jacobian is not None

    def get_jacobian(self, name: str, ins: Any, outs: Any, options: Any) -> casadi.Function:
        assert self._jacobian is not None
        symbols = self._jacobian.mx_in()
        return casadi.Function(name, symbols, self._jacobian.call(symbols), ins, outs, options)

    def has_jac_sparsity(self, output: int, index: int) -> bool:
        return self._jacobian is not None

    def get_jac_sparsity(self, output: int, index: int, symmetric: bool) -> casadi.Sparsity:
        assert self._jacobian is not None
        return self._jacobian.sparsity_out(index)


class _Step(_Callback):
    """Of a point, which is the state and the command joined."""

    def __init__(self, source: DynamicsModel | HasModel) -> None:
        self._source, model = source, _model_of(source)
        self._layout = model.channels, model.dt
        n, m = self.n, self.m = len(model.channels.state), len(model.channels.signals)
        pattern = np.ones((n, n + m))
        moved = len(model.channels.measured) + len(model.channels.outputs)
        pattern[moved:] = model.memory.transition[len(model.channels.outputs) :, : n + m] != 0
        self._nonzero = pattern.T != 0  # CasADi stores by column.
        sparse = casadi.sparsify(casadi.DM(pattern)).sparsity()

        dense, unused = casadi.Sparsity.dense, casadi.Sparsity
        point, weights = dense(n + m), dense(n)
        curvature = _Callback(
            [point, weights, unused(n + m, 1)], [dense(n + m, n + m), sparse.T], self._curvature
        )
        self._pull_back = _Callback([point, weights], [point], self._gradient, curvature)
        jacobian = _Callback([point, unused(n, 1)], [sparse], self._slopes)
        super().__init__([point], [dense(n)], self._next, jacobian)

    def has_reverse(self, count: int) -> bool:
        return count == 1  # A Hessian needs no more, and a Jacobian is cheaper whole.

    def get_reverse(self, count: int, name: str, ins: Any, outs: Any, options: Any) -> Any:
        point, weights = self._pull_back.mx_in()
        symbols = [point, casadi.MX.sym("next", casadi.Sparsity(self.n, 1)), weights]
        return casadi.Function(name, symbols, [self._pull_back(point, weights)], ins, outs, options)

    def _model(self) -> DynamicsModel:
        model = _model_of_this_solve(self._source)
        if (model.channels, model.dt) != self._layout:
            raise ValueError("the model's channels or dt have changed; call step_function again")
        return model

    def _jacobians(self, points: Array) -> Array:
        both = self._model().linearize(points[..., : self.n], points[..., self.n :])
        return np.concatenate(both, axis=-1)

    def _next(self, point: Array) -> list[Array]:
        return [self._model().advance(point[: self.n], point[self.n :])]

    def _slopes(self, point: Array, _: Array) -> list[Array]:
        return [self._jacobians(point).T[self._nonzero]]

    def _gradient(self, point: Array, weights: Array) -> list[Array]:
        return [weights @ self._jacobians(point)]

    def _curvature(self, point: Array, weights: Array, _: Array) -> list[Array]:
        nudges = _NUDGE * np.eye(len(point))
        jacobians = self._jacobians(np.vstack([point, point + nudges, point - nudges]))
        hessian = np.subtract(*np.split(weights @ jacobians[1:], 2)) / (2 * _NUDGE)
        return [(hessian + hessian.T).ravel() / 2, jacobians[0][self._nonzero.T]]
