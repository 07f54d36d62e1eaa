import dense
import numpy as np
import pytest
import toy
from toy import QUERIES

from benchmarks.learning.paper_tasks import FUNCTIONS, benchmark_set
from ingp_ros import (
    DeepCovarianceGP,
    HeteroscedasticGP,
    InGP,
    LocalSmoothnessGP,
    StandardGP,
    step_weights,
)
from ingp_ros.gp.batch import gram
from ingp_ros.gp.batch.criteria import Criterion
from ingp_ros.gp.batch.fitting import Family
from ingp_ros.gp.batch.individual import IndividualNoise
from ingp_ros.gp.batch.nonstationary import LatentLengths, NetworkLengths

MODELS = [
    StandardGP(),
    StandardGP("matern52"),
    HeteroscedasticGP(),
    *(InGP(criterion=name) for name in ("cv", "gpe", "gpp")),
    InGP("heteroscedastic"),
    LocalSmoothnessGP(8),
    DeepCovarianceGP(4),
]


def random_units(random, count, n_inputs):
    weights = random.uniform(0.2, 2, (count, n_inputs))
    centres = random.normal(size=(count, n_inputs))
    return np.column_stack([np.zeros(count), weights, centres])


@pytest.mark.parametrize("criterion", ["likelihood", "cv", "gpe", "gpp"])
@pytest.mark.parametrize("kind", ["plain", "matern", "individual", "latent", "network"])
def test_gradients_equal_finite_differences(kind, criterion, random):
    (X, Y), weights, units = toy.data(21), random.uniform(0.1, 1, 21), random_units(random, 4, 3)
    family, own = {
        "plain": (Family(0, X, weights), 0),
        "matern": (Family(1, X, weights), 0),
        "individual": (IndividualNoise(0, X, weights), 22),
        "latent": (LatentLengths(2, X, weights, units), 12),
        "network": (NetworkLengths(3, X, weights, units), 32),
    }[kind]
    parameters, loss = 0.3 * random.normal(size=5 + own), Criterion(criterion, weights)
    expected = toy.differences(lambda p: family.objective(p, Y[:, 0], loss)[0], parameters)
    np.testing.assert_allclose(family.objective(parameters, Y[:, 0], loss)[1], expected, atol=1e-5)


def test_the_cv_criterion_is_the_weighted_error_of_real_refits(random):
    (X, Y), weights = toy.data(15), random.uniform(0.1, 1, 15)
    y, matrix = Y[:, 0], np.exp(-((X[:, None] - X) ** 2).sum(axis=2)) + np.diag(weights)
    others = [np.arange(15) != i for i in range(15)]
    refits = [
        matrix[i, o] @ np.linalg.solve(matrix[np.ix_(o, o)], y[o]) for i, o in enumerate(others)
    ]
    loss, by_matrix = Criterion("cv", weights)(matrix, y)
    assert np.exp(2 * loss / weights.sum()) == pytest.approx(
        np.average((y - refits) ** 2, weights=weights)
    )
    np.testing.assert_allclose(Criterion("cv", weights)(matrix, y, True)[1], np.diag(by_matrix))


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("n_inputs", range(1, 11))
def test_kernel_matrices_follow_their_formulas_and_are_positive(kind, n_inputs, random):
    count, points = 6 * (kind > 1), 0.5 * random.normal(size=(60, n_inputs))
    units, readout = random_units(random, count, n_inputs), random.normal(size=(count, n_inputs))
    kernel = gram.Kernel(kind, 1.0, random.uniform(0.05, 1, n_inputs), units, readout)
    matrix = gram.covariance(kernel, points, points)
    np.testing.assert_allclose(matrix, dense.kernel_matrix(kernel, points, points), atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > -1e-10


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_one_or_many_outputs(model):
    X, Y = toy.data(70)
    mean, std = model.fit(X, Y).predict(QUERIES, return_std=True)
    assert model.score(QUERIES, toy.truth(QUERIES)) > 0.99
    assert model.noise_levels_.shape == Y.shape and 0.015 < np.median(std) < 0.08
    np.testing.assert_allclose(model.fit(X, Y[:, 0]).predict(QUERIES), mean[:, 0], atol=0.01)
    np.testing.assert_array_equal(X, toy.data(70)[0])


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("case", ["one sample", "two samples", "one input", "constant", "no noise"])
def test_degenerate_data_give_finite_answers(model, case):
    X, Y = toy.data({"one sample": 1, "two samples": 2}.get(case, 25), noise=0)
    X, y = X * (case != "one input"), Y[:, 0] * (case != "constant")
    mean, std = model.fit(X, y).predict(QUERIES, return_std=True)
    assert np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()


@pytest.mark.parametrize(
    "arguments",
    [([1, 2], [1, 2]), ([[1], [2]], [1]), ([[1], [np.nan]], [1, 2]), ([[1], [2]], [1, 2], [1, -1])],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match=r"shape|finite|negative"):
        StandardGP().fit(*arguments)


def test_it_matches_scikit_learn_and_works_in_its_tools():
    selection = pytest.importorskip("sklearn.model_selection")
    from benchmarks.speed.rivals import sklearn_gp

    X, y = benchmark_set("A", 0)
    y = (y - y.mean()) / y.std()
    ours = StandardGP().fit(X, y)
    theirs = sklearn_gp(1, n_restarts_optimizer=3, random_state=0).fit(X, y)
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-4
    np.testing.assert_allclose(ours.predict(X, True), theirs.predict(X, True), atol=1e-3)
    assert selection.cross_val_score(InGP(), *toy.data(60), cv=2).min() > 0.9


def test_weights_shift_the_mean_to_the_recent_samples():
    X, Y = toy.data(150)
    y, expected = Y[:, 0] + 0.5 * (np.arange(150) >= 60), toy.truth(QUERIES)[:, 0] + 0.5
    model = InGP().fit(X, y, step_weights(150, 80))
    errors = [
        np.abs(each.predict(QUERIES) - expected).mean() for each in (model, StandardGP().fit(X, y))
    ]
    assert errors[0] < 0.25 * errors[1]
    assert np.median(model.noise_levels_[:60]) > 3 * np.median(model.noise_levels_[70:])


def test_xi_marks_and_removes_an_outlier():
    X, Y = toy.data(100)
    y, expected = Y[:, 0] + 2 * (np.arange(100) == 17), toy.truth(X)[17, 0]
    model = InGP(xi=2.0).fit(X, y)
    assert model.outliers(2.0)[17] and model.outliers(2.0).sum() < 5
    assert abs(model.predict(X[17:18])[0] - expected) < 0.05


@pytest.mark.parametrize(
    "model", [HeteroscedasticGP(), InGP("heteroscedastic"), DeepCovarianceGP()], ids=str
)
def test_noise_that_depends_on_the_input_is_learned(model):
    _, std = model.fit(*benchmark_set("B", 0)).predict([[0.25], [0.75]], return_std=True)
    np.testing.assert_allclose(std, np.exp([1, -1]), rtol=0.35)


@pytest.mark.parametrize("model", [LocalSmoothnessGP(), DeepCovarianceGP()], ids=str)
@pytest.mark.parametrize(("name", "most"), [("jump", 0.7), ("chirp", 0.7), ("smooth", 1.1)])
def test_local_length_scales_help_and_do_no_harm(model, name, most, random):
    x = np.linspace(0, 1, 200)[:, None]
    grid = np.linspace(0, 1, 2000)[:, None]
    function = FUNCTIONS[name]
    y = function(x) + 0.05 * random.normal(size=x.shape)
    errors = [
        np.linalg.norm(each.fit(x, y).predict(grid) - function(grid))
        for each in (model, StandardGP())
    ]
    assert errors[0] <= most * errors[1]
