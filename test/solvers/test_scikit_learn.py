"""Our models in scikit-learn's own checks and tools."""

import copy

import numpy as np
import pytest
import toy

import ingp_ros
from ingp_ros import OnlineInGP

pytest.importorskip("sklearn")
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

BATCH = ["StandardGP", "HeteroscedasticGP", "InGP", "LocalSmoothnessGP", "DeepCovarianceGP"]
SMALL = {"LocalSmoothnessGP": {"n_support": 2}, "DeepCovarianceGP": {"n_hidden": 2}}
WEIGHTS = {"check_sample_weight_equivalence_on_dense_data": "a weight is no count of repeats"}
SETTINGS = {"check_do_not_raise_errors_in_init_or_set_params": "a bad option is refused at once"}


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore:Skipping check")
@pytest.mark.parametrize("name", [*BATCH, "OnlineInGP"])
def test_the_estimator_checks_pass(name):
    excused = WEIGHTS if name in BATCH else SETTINGS
    results = check_estimator(
        getattr(ingp_ros, name)(**SMALL.get(name, {})), expected_failed_checks=excused, on_fail=None
    )
    assert not {
        r["check_name"]: str(r["exception"])[:300] for r in results if r["status"] == "failed"
    }
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_online_model_works_in_pipelines_and_searches():
    X, Y = toy.data(120)
    assert cross_val_score(make_pipeline(StandardScaler(), OnlineInGP()), X, Y, cv=2).min() > 0.9
    search = GridSearchCV(OnlineInGP(3, 1), {"capacity": [4, 100]}, cv=2).fit(X, Y[:, 0])
    assert search.best_estimator_.capacity == 100 and search.predict(X).shape == (120,)


def test_fit_partial_fit_and_update_give_the_same_model():
    X, Y = toy.data(40)
    whole, updated = OnlineInGP().fit(X[::-1], Y).fit(X, Y), OnlineInGP()
    for x, y in zip(X, Y, strict=True):
        updated.update(x, y)
    for model in updated, OnlineInGP().partial_fit(X[:9], Y[:9]).partial_fit(X[9:], Y[9:]):
        np.testing.assert_array_equal(model.predict(X, True), whole.predict(X, True))


def test_bad_data_leave_the_model_as_it_was():
    X, Y = toy.data(20)
    model = OnlineInGP(n_inputs=3).fit(X, Y)
    for learn in model.fit, model.partial_fit:
        for bad in np.vstack([X[1:], np.full(3, np.nan)]), X[:, :2]:
            with pytest.raises(ValueError, match=r"finite|3"):
                learn(bad, Y)
    assert model.n_updates == 20


def test_parameters_survive_configuring_copying_and_saving(tmp_path):
    X, Y = toy.data(20)
    model = OnlineInGP(kernel="matern52").fit(X, Y[:, 0])
    model.configure(capacity=50)
    model.interrupt()
    model.save(tmp_path / "model.npz")
    for each in model, copy.deepcopy(model), OnlineInGP.load(tmp_path / "model.npz"):
        assert clone(each).fit(X, Y[:, 0]).options == model.options
    assert model.set_params(capacity=10).partial_fit(X, Y[:, 0]).n_samples == 10
