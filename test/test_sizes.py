"""Compiled code does not check its indices, so every public way into it must."""

import numpy as np
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

import ingp_ros
from ingp_ros import DynamicsLearner, DynamicsModel, OnlineInGP
from ingp_ros.sim.blimp import Blimp

BATCH = ["StandardGP", "HeteroscedasticGP", "InGP", "LocalSmoothnessGP", "DeepCovarianceGP"]


@pytest.fixture(scope="module")
def doors():
    """Calls that each take one array, whose last axis must have three elements."""
    gp, (X, Y), right = toy.trained(30), toy.data(30), np.zeros(3)
    learner, blimp = DynamicsLearner([*"abc"], [*"uvw"]), Blimp()
    for row in range(30):
        learner.observe(row / 4, X[row], X[-row])
    model, state = learner.model, learner.state
    calls = [gp.predict, gp.jacobian, gp.linearize, gp.predictor().assess]
    calls += [lambda a: gp.predict(a, return_std=True), lambda a: gp.update(a, Y[0])]
    calls += [getattr(ingp_ros, name)().fit(X, Y[:, 0]).predict for name in BATCH]
    for method in (model.predict, model.linearize, model.doubt, model.rollout):
        calls += [lambda a, m=method: m(state, a), lambda a, m=method: m(a, [right])]
    calls += [lambda a: learner.observe(9, a, right), lambda a: learner.observe(9, right, a)]
    calls += [lambda a: learner.forecast([0, 1], a), lambda a: blimp.step(a, 0.1)]
    return [*calls, lambda a: blimp.foresee(a, right, 0.1)]


@given(shape=st.lists(st.sampled_from([0, 1, 2, 4, 9, 70]), min_size=1, max_size=3))
def test_an_array_of_the_wrong_size_is_refused(doors, shape):
    for door in doors:
        with pytest.raises(ValueError):
            door(np.ones(shape))


def test_a_model_refuses_channels_of_another_size():
    model = DynamicsLearner(["a", "b"], ["u"]).model
    with pytest.raises(ValueError, match="do not match"):
        DynamicsModel(OnlineInGP(2, 2).predictor(), model.memory, model.excitation)


@pytest.mark.parametrize("memory", [[-1], [4], [0, 0, 0]])
def test_memory_must_name_a_channel(memory):
    with pytest.raises(ValueError, match=r"memory|inputs"):
        OnlineInGP(3, 2, memory=memory)
