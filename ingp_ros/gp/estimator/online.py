"""`OnlineInGP` as a regressor: its parameters, sizes that come from the data, and fitting."""

import operator
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.estimator.protocol import Estimator, training_data
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.predictor.evaluation import as_points
from ingp_ros.gp.online.state import ModelState


class OnlineEstimator(Estimator):
    _was_fitted = False  # Through `fit` or `partial_fit`, after which X needs both of its axes.

    def __init__(
        self,
        n_inputs: int | None = None,
        n_outputs: int | None = None,
        capacity: int = 800,
        *,
        memory: Sequence[int] = (),
        **options: Any,
    ) -> None:
        sizes = {"n_inputs": n_inputs, "n_outputs": n_outputs, "memory": memory}
        ModelOptions().changed(options := {"capacity": capacity, **options})
        self._params: dict[str, Any] = sizes | asdict(ModelOptions()) | options
        if n_inputs is not None and n_outputs is not None:
            self._start(n_inputs, n_outputs)

    def update(self, x: ArrayLike, y: ArrayLike, t: float | None = None) -> Any:
        raise NotImplementedError

    def configure(self, **options: Any) -> None:
        raise NotImplementedError

    def _forget_snapshots(self) -> None:
        raise NotImplementedError

    @cached_property
    def _state(self) -> ModelState:
        """`_start` sets it."""
        raise self._not_fitted()

    @property
    def _has_sizes(self) -> bool:
        return "_state" in vars(self)

    @property
    def n_inputs(self) -> int:
        return self._state.samples.width

    @property
    def n_outputs(self) -> int:
        return self._state.samples.n_outputs

    n_features_in_ = n_inputs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget what was learned, and learn these rows, oldest first."""
        return self._learn(X, y, anew=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn these rows too, oldest first."""
        return self._learn(X, y, anew=not self.__sklearn_is_fitted__())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._params)

    def __sklearn_is_fitted__(self) -> bool:
        return self._has_sizes and self._state.n_updates > 0

    def __repr__(self) -> str:
        usual = OnlineEstimator().get_params()
        own = [f"{k}={v!r}" for k, v in self._params.items() if repr(v) != repr(usual[k])]
        return f"{type(self).__name__}({', '.join(own)})"

    def _take_params(self, params: dict[str, Any]) -> None:
        self._params = self._params | params

    def _chosen_options(self) -> ModelOptions:
        return ModelOptions().changed({name: self._params[name] for name in ModelOptions.rules()})

    def _start(self, n_inputs: int, n_outputs: int) -> None:
        for name, found in ("n_inputs", n_inputs), ("n_outputs", n_outputs):
            if self._params[name] not in (None, found):
                raise ValueError(f"{name} is {self._params[name]}, but the data have {found}")
        likes = tuple(map(operator.index, self._params["memory"]))
        sizes = operator.index(n_inputs) - len(likes), operator.index(n_outputs)
        self._state = ModelState(*sizes, self._chosen_options(), likes)
        self._forget_snapshots()

    def _learn(self, X: ArrayLike, y: ArrayLike, anew: bool) -> Self:
        points, targets = training_data(X, y)
        columns = targets.reshape(len(points), -1)
        if anew:
            self._start(points.shape[1], columns.shape[1])
            self._is_flat, self._was_fitted = targets.ndim == 1, True
        self._query(points, self.n_inputs)
        if (options := self._chosen_options()) != self._state.options:
            self.configure(**asdict(options))
        for point, row in zip(points, columns, strict=True):
            self.update(point, row)
        self.predict(points[:1])  # Takes the snapshot now, as scikit-learn lets no query do.
        return self

    def _points(self, X: ArrayLike) -> Array:
        width = self.n_inputs
        return self._query(X, width) if self._was_fitted else as_points(X, width)
