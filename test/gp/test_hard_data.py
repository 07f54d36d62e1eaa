"""Bad and degenerate samples, other units, and limits."""

import subprocess
import sys

import numpy as np
import pytest
import toy
from toy import QUERIES

from ingp_ros import OnlineInGP
from ingp_ros.gp.kernels import NAMES


def assert_sane(model, points):
    for mean, std in (model.predict(points, return_std=True), model.predictor().assess(points)[:2]):
        assert np.isfinite(mean).all() and np.isfinite(std**2).all() and (std**2 > 0).all()
    assert np.isfinite(model.jacobian(points)).all()
    assert model.n_repairs == 0


@pytest.mark.parametrize(
    "sample",
    [
        ([np.nan, 0, 0], [0, 0]),
        ([0, 0, 0], [np.inf, 0]),
        ([0, 0], [0, 0]),
        ([0, 0, 0], [0, 0, 0]),
        ([0, 0, 0], 1.0),
        ([0, 0, 0], [0, 0], np.nan),
    ],
)
def test_a_bad_sample_is_refused_and_changes_nothing(sample):
    model, twin = toy.trained(30), toy.trained(30)
    with pytest.raises(ValueError, match=r"finite|shape"):
        model.update(*sample)
    for each in (model, twin):
        toy.feed(each, *toy.data(5, seed=1))
    np.testing.assert_array_equal(model.predict(QUERIES), twin.predict(QUERIES))


@pytest.mark.parametrize(
    "points", [[[0, 0]], [[np.nan, 0, 0]], [[np.inf, 0, 0]], np.zeros((1, 1, 3))]
)
def test_a_bad_query_is_refused(points):
    for return_std in (False, True):
        with pytest.raises(ValueError, match=r"finite|shape"):
            toy.trained(10).predict(points, return_std)


@pytest.mark.parametrize("rows", [0, 1, 2, 3])
def test_a_model_that_knows_nothing_says_so(rows):
    model = toy.trained(rows)
    assert_sane(model, QUERIES)
    assert model.predict(QUERIES, return_std=True)[1].min() > 10


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_one_input_5000_times(noise, random):
    model = OnlineInGP(3, 2, capacity=100)
    toy.feed(model, np.ones((5000, 3)), 2 + noise * random.normal(size=(5000, 2)))
    assert_sane(model, QUERIES)
    np.testing.assert_allclose(model.predict(np.ones(3)), 2, atol=0.05)


@pytest.mark.parametrize("kernel", NAMES)
def test_constant_and_duplicate_columns_without_noise(kernel):
    X = toy.data(200)[0]
    X[:, 1], X[:, 2] = X[:, 0], 7.0
    Y = np.column_stack([np.sin(X[:, 0]), np.full(200, 3.0)])
    model = OnlineInGP(3, 2, kernel=kernel)
    toy.feed(model, X, Y)
    assert_sane(model, QUERIES)
    np.testing.assert_allclose(model.predict(X), Y, atol=0.01)
    assert len(model._state.outputs) == 1  # The constant output costs nothing.


@pytest.mark.parametrize(("factor", "offset"), [(1000.0, 0.0), (1e-6, 0.0), (1.0, 1e6)])
def test_units_do_not_matter(factor, offset):
    X, Y = toy.data(250)
    Y[[60, 120]] += 2
    Y[170:] += 0.5
    models = OnlineInGP(3, 2), OnlineInGP(3, 2)
    plain = toy.feed(models[0], X, Y)
    other = toy.feed(models[1], factor * X + offset, factor * Y + offset)
    for a, b in zip(plain, other, strict=True):
        assert (a.outlier == b.outlier).all() and (a.changed == b.changed).all()
    mean, std = models[1].predict(factor * QUERIES + offset, return_std=True)
    expected = models[0].predict(QUERIES, return_std=True)
    np.testing.assert_allclose([(mean - offset) / factor, std / factor], expected, atol=1e-5)


@pytest.mark.parametrize("rows", [[0], [1, 2], [0, 1, 2], [3, 9], range(100, 106)])
@pytest.mark.parametrize("size", [100.0, 1e6, 1e300])
@pytest.mark.parametrize("in_inputs", [False, True])
def test_gross_values_do_not_set_the_scale_for_good(rows, size, in_inputs):
    X, Y = toy.data(260)
    Y[rows] = size * np.cos(1 + 2 * np.array(rows))[:, None]
    if in_inputs:
        X[rows, 0] = size
    model = OnlineInGP(3, 2)
    toy.feed(model, X, Y)
    assert toy.error(model) < 0.03


def test_a_numerical_failure_is_repaired_from_the_samples():
    for spoils_hyperparameters in (False, True):
        model = toy.trained()
        gp = model._state.outputs[0]
        gp.posterior.inverse.tiles[:] = np.nan
        gp.hyperparameters[:] = np.nan if spoils_hyperparameters else gp.hyperparameters
        toy.feed(model, *toy.data(1, seed=1))
        assert model.n_repairs == 1 and toy.error(model) < 0.03


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 1), "inputs"),
        ((10**6, 1), "inputs"),
        ((1, 65), "outputs"),
        ((1, 1, 10**9), "capacity"),
        ((1, 64, 10_000), "GiB"),
    ],
)
def test_sizes_past_the_limits_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        OnlineInGP(*arguments)


def test_a_predictor_does_not_change_with_the_model():
    model = toy.trained(60, capacity=50)
    predictor = model.predictor()
    before = predictor.assess(QUERIES)
    X, Y = toy.data(60, seed=1)
    toy.feed(model, 5 * X, Y)
    np.testing.assert_array_equal(predictor.assess(QUERIES), before)


def test_the_library_imports_no_ros_and_no_tools():
    program = "import sys; from ingp_ros import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"rclpy", "pandas", "rich", "sklearn", "rosbags"} & set(loaded)
