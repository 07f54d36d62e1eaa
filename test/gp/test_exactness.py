"""Every fast path of the online model against the dense solution."""

import tempfile
from pathlib import Path

import dense
import numpy as np
import pytest
import toy
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from toy import QUERIES

from ingp_ros import OnlineInGP
from ingp_ros.gp.kernels import NAMES
from ingp_ros.gp.online.predictor.exact_variance import exact_variances
from ingp_ros.gp.online.tuning import newton
from ingp_ros.gp.online.tuning.gradient import derivatives

KINDS = [*((name, ()) for name in NAMES), (NAMES[0], (0,))]


def eventful(kernel, memory=()):
    """A model with evictions, an outlier, a change and any local lengths."""
    X, Y = toy.data(170)
    Y[60] += 3
    Y[110:, 0] += 0.6
    model = OnlineInGP(3, 2, capacity=100, kernel=kernel, memory=memory)
    if memory:
        Y[:, 1] += 0.5 * X[:, 2] - X[:, 1] * X[:, 2]
    assert any(verdict.changed.any() for verdict in toy.feed(model, X, Y))
    random = np.random.default_rng(1)
    for gp in model._state.outputs:
        shape = gp.covariance.expansion
        shape.units[:, 1:] = random.uniform(0.1, 1, shape.units[:, 1:].shape)
        shape.readout[:] = 0.1 * random.normal(size=shape.readout.shape)
        gp.rebuild()
    toy.feed(model, X[-1:], Y[-1:])
    return model


@pytest.fixture(scope="module", params=KINDS, ids=str)
def model(request):
    return eventful(*request.param)


def test_the_mean_is_exact(model):
    assert dense.mean_error(model, QUERIES) < 1e-7


@pytest.mark.parametrize("count", [1, 3, 40])
def test_the_variance_is_exact(model, count):
    points, state = QUERIES[:count], model._state
    _, std = model.predict(points, return_std=True)
    predictor, variance = model.predictor(), dense.solve(model, points)[1]
    for gp in state.outputs:
        o, unit = gp.output, state.samples.scaling.scale[3 + gp.output]
        latent = unit**2 * exact_variances(state, predictor.variance.prior, points)[o]
        noise = predictor.assess(points)[2][:, o] ** 2
        np.testing.assert_allclose(latent, variance[:, o], atol=1e-8 * unit**2)
        np.testing.assert_allclose(
            std[:, o] ** 2, (latent + noise) * predictor.variance.widening[o]
        )


def test_the_predictors_variance_is_close_to_the_exact_one(model):
    ratio = model.predictor().assess(QUERIES)[1] / model.predict(QUERIES, return_std=True)[1]
    assert abs(np.median(ratio) - 1) < 0.05


def test_the_predictors_variance_stays_close_where_the_anchors_are_too_few(random):
    X = random.normal(size=(700, 8))
    y = np.sin(X @ random.normal(size=8) / 2) + 0.1 * random.normal(size=700)
    model, ratios = OnlineInGP(8, 1), []
    toy.feed(model, X[:600], y[:600])
    for x, value in zip(X[600:], y[600:], strict=True):
        points = np.array([x, 3 * x])
        ratios.append(model.predictor().assess(points)[1] / model.predict(points, True)[1])
        model.update(x, value)
    near, far = np.median(ratios, axis=0)[:, 0]
    assert model.predictor().variance.correction[0, 1] > 0.1
    assert 0.9 < near < 1.1 and 0.8 < far < 1.5


def test_the_jacobian_equals_finite_differences(model):
    for point, jacobian in zip(QUERIES[:5], model.jacobian(QUERIES[:5]), strict=True):
        expected = toy.differences(lambda x: model.predict(x)[0], point, 1e-5)
        np.testing.assert_allclose(jacobian, expected, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_the_likelihoods_gradient_equals_finite_differences(kind):
    model = eventful(*kind)
    gp = model._state.outputs[0]
    gp.rebuild()
    gradient, start = derivatives(gp)[0], gp.hyperparameters.copy()

    def likelihood(theta):
        gp.hyperparameters[:] = theta
        gp.rebuild()
        return dense.solve(model, QUERIES[:1])[2][0]

    np.testing.assert_allclose(gradient, toy.differences(likelihood, start, 1e-4), atol=1e-4)


@pytest.mark.parametrize("noise", [0.03, 0.0])
def test_10000_mixed_updates_stay_exact_without_any_fresh_solve(noise, monkeypatch, random):
    X, Y = toy.data(10_300, noise=noise)
    Y += (random.random(Y.shape) < 0.03) * random.normal(size=Y.shape) * 2
    model = OnlineInGP(3, 2, capacity=200)
    toy.feed(model, X[:300], Y[:300])
    monkeypatch.setattr(newton, "is_due", lambda gp: False)
    monkeypatch.setattr("ingp_ros.gp.online.learning._needs_scaling", lambda _: False)
    monkeypatch.setattr("ingp_ros.gp.online.change.regimes.respond", lambda *_: 0)
    rebuilds = [gp.n_rebuilds for gp in model._state.outputs]
    toy.feed(model, X[300:], Y[300:])
    assert [gp.n_rebuilds for gp in model._state.outputs] == rebuilds
    assert dense.mean_error(model, QUERIES) < 1e-6


def test_10000_updates_with_changes_stay_exact(random):
    X, Y = toy.data(10_000)
    Y += (random.random(Y.shape) < 0.03) * 3 + np.repeat(random.normal(size=(10, 2)), 1000, axis=0)
    model = OnlineInGP(3, 2, capacity=200)
    assert sum(verdict.changed.any() for verdict in toy.feed(model, X, Y)) >= 8
    assert dense.mean_error(model, QUERIES) < 1e-6
    assert model.n_repairs == 0


class AnyUse(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model, self.offset = OnlineInGP(3, 2, capacity=40), 0.0

    @rule(rows=st.integers(1, 40), seed=st.integers(0, 99), shift=st.sampled_from([0, 0, 1]))
    def learn(self, rows, seed, shift):
        self.offset += shift
        X, Y = toy.data(rows, seed)
        toy.feed(self.model, X, Y + self.offset)

    @rule(
        size=st.sampled_from([5.0, -1e3, 1e300]),
        in_input=st.booleans(),
        t=st.none() | st.floats(0, 1e9),
    )
    def glitch(self, size, in_input, t):
        self.model.update([size * in_input, 0, 0], [size, 0], t)

    @rule(
        capacity=st.integers(4, 70),
        kernel=st.sampled_from(NAMES),
        method=st.sampled_from(["adaptive", "paper"]),
    )
    def configure(self, capacity, kernel, method):
        held = self.model.n_samples
        self.model.configure(capacity=capacity, kernel=kernel, method=method)
        assert self.model.n_samples == min(held, capacity)

    @rule(compact=st.booleans())
    def reload(self, compact):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder) / "model", compact)
            self.model = OnlineInGP.load(Path(folder) / "model")

    @rule()
    def interrupt(self):
        self.model.interrupt()

    @invariant()
    def equals_the_dense_solution(self):
        mean, std = self.model.predict(QUERIES, return_std=True)
        assert np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()
        assert dense.mean_error(self.model, QUERIES) < 1e-6


TestAnyUse = AnyUse.TestCase
TestAnyUse.settings = settings(max_examples=30, stateful_step_count=20)
