"""What the batch and the online regressors share. scikit-learn's checks fix some wordings."""

import sys
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array


class NotFittedError(ValueError, AttributeError):
    """Like scikit-learn's, which takes its place in a program that has imported that."""


def finite(values: ArrayLike, name: str) -> Array:
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, which is not supported; pass {name}.toarray()")
    given = np.asarray(values)
    if np.iscomplexobj(given):
        raise ValueError(f"Complex data not supported: {name} must be real")
    array = np.array(given, dtype=float, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds a value that is not finite (NaN or inf)")
    return array


def _matrix(X: ArrayLike) -> Array:
    points = finite(X, "X")
    if points.ndim != 2:
        raise ValueError(
            f"X must have shape (n, inputs), not {points.shape}. "
            "Reshape your data, as with X.reshape(-1, 1) for one input"
        )
    return points


def training_data(X: ArrayLike, y: ArrayLike | None) -> tuple[Array, Array]:
    """(n, inputs), and (n,) or (n, outputs)."""
    if y is None:
        raise ValueError("a regressor requires y to be passed, but the target y is None")
    points, targets = _matrix(X), finite(y, "y")
    if not points.size:
        missing = "feature" if len(points) else "sample"
        raise ValueError(
            f"X has 0 {missing}(s) (shape={points.shape}) while a minimum of 1 is required."
        )
    if targets.ndim not in (1, 2) or len(targets) != len(points) or not targets.size:
        raise ValueError(
            f"y must have {len(points)} rows and one or two axes, not shape {targets.shape}"
        )
    return points, targets


class Estimator:
    _is_flat = False  # Whether y had one axis, as predictions then have.

    def predict(self, X: ArrayLike, return_std: Any = False) -> Any:
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        raise NotImplementedError

    def _take_params(self, params: dict[str, Any]) -> None:
        vars(self).update(params)

    def set_params(self, **params: Any) -> Self:
        """The next fit checks them, and uses them."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
        self._take_params(params)
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the outputs. A constant output scores 1 if it is met, and else 0."""
        points, targets = training_data(X, y)
        predicted = self.predict(points).reshape(len(points), -1)
        truth = targets.reshape(predicted.shape)
        weights = None if sample_weight is None else finite(sample_weight, "sample_weight")
        error, spread = (
            np.average((truth - guess) ** 2, axis=0, weights=weights)
            for guess in (predicted, np.average(truth, axis=0, weights=weights))
        )
        return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags  # Only scikit-learn calls this.

        targets = TargetTags(required=True, multi_output=True)
        return Tags("regressor", targets, regressor_tags=RegressorTags())

    def _not_fitted(self) -> Exception:
        kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
        return kind(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _query(self, X: ArrayLike, width: int) -> Array:
        points = _matrix(X)
        if points.shape[1] != width:
            raise ValueError(
                f"X has {points.shape[1]} features, but {type(self).__name__} is expecting "
                f"{width} features as input"
            )
        return points

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self._is_flat else columns
