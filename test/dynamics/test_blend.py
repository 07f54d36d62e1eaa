"""The linear model that is averaged with the GP."""

import numpy as np
import pytest
import rotor

from ingp_ros import DynamicsLearner, DynamicsModel
from ingp_ros.dynamics.saving.blend import Blend
from ingp_ros.dynamics.training import linear
from ingp_ros.gp.online.predictor.evaluation import means


def blend_of(learner):
    return learner.trainer._linear.blend


def fly(learner, count, random, commands=1.0, gain=1.0, glitches=0.0, start=0):
    """A speed that follows its command. There is one row per step."""
    speed = 0.0
    for row in range(start, start + count):
        command = commands * random.uniform(-1, 1)
        seen = speed + 0.01 * random.normal() + 5 * (random.random() < glitches)
        learner.observe(0.1 * row, [seen], [command])
        speed += 0.2 * (gain * np.sin(2 * command) - speed)
    return learner


def cart(**parameters):
    return DynamicsLearner(["speed"], ["push"], 0.1, **parameters)


def test_the_linear_model_is_the_dense_ridge_solution(random, monkeypatch):
    monkeypatch.setattr(linear, "_EVERY", 1)
    learner = fly(cart(), 150, random)
    held, mean = learner.trainer.gp.samples(), learner.model.predictor.mean
    scaled = (np.hstack([held.X, held.Y]) - mean.centre) / mean.scale
    inputs, targets = np.column_stack([np.ones(len(scaled)), scaled[:, :-1]]), scaled[:, -1]
    ridges = np.diag(np.sqrt(learner.trainer._linear._ridge))
    weights = np.linalg.lstsq(np.vstack([inputs, ridges]), np.append(targets, 0 * ridges[0]))[0]
    np.testing.assert_allclose(blend_of(learner).weights[0], weights, atol=1e-8)
    assert blend_of(learner).misfit[0] == pytest.approx(np.mean((targets - inputs @ weights) ** 2))


def test_the_served_mean_is_the_weighted_average_of_both():
    learner = rotor.trained()
    gp, blend, mean = learner.trainer.gp, blend_of(learner), learner.model.predictor.mean
    X, n = gp.samples().X[::7].copy(), gp.n_inputs
    scaled = (X - mean.centre[:n]) / np.where(mean.scale[:n] > 0, mean.scale[:n], np.inf)
    line = mean.centre[n:] + mean.scale[n:] * (
        blend.weights[:, 0] + scaled @ blend.weights[:, 1:].T
    )
    assert blend.shares.max() > 0
    expected = gp.predict(X) + blend.shares * (line - gp.predict(X))
    np.testing.assert_allclose(means(mean, X), expected, atol=1e-9)


@pytest.mark.parametrize("glitches", [0.0, 0.02])
def test_a_long_hover_does_not_hand_a_curved_response_to_the_line(random, glitches):
    learner = fly(cart(capacity=150), 300, random, glitches=glitches)
    fly(learner, 700, random, commands=0.01, start=300)
    pushes = np.linspace(-0.9, 0.9, 7)[:, None]
    state = np.zeros(len(learner.state))
    errors = learner.model.predict(state, pushes) - 0.2 * np.sin(2 * pushes)
    assert np.abs(errors).max() < 0.02


def test_the_line_has_no_share_just_after_a_change(random):
    learner = fly(cart(), 300, random)
    for start in range(300, 330):
        verdict = learner.observe(0.1 * start, [0.5 * (start - 299)], [0.0])
        if verdict.change:
            break
    assert verdict.change and not blend_of(learner).shares.any()


def test_the_papers_method_serves_the_gp_alone(random):
    learner = fly(cart(), 100, random)
    learner.configure(method="paper")
    X = learner.trainer.gp.samples().X.copy()
    np.testing.assert_array_equal(learner.model.assess(X)[0], learner.trainer.gp.predict(X))


def test_a_file_whose_line_is_damaged_is_refused(tmp_path, monkeypatch):
    learner, whole = rotor.trained(100), Blend.metadata
    monkeypatch.setattr(Blend, "metadata", lambda b, gp: whole(b._replace(misfit=np.ones(9)), gp))
    learner.save(tmp_path / "rotor.npz")
    with pytest.raises(ValueError, match="damaged: its linear model"):
        DynamicsModel.load(tmp_path / "rotor.npz")
