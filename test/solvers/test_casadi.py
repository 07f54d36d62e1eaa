"""The model inside CasADi's own solvers."""

import gc
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import toy

from ingp_ros import DynamicsLearner

casadi = pytest.importorskip("casadi")
from ingp_ros.casadi import step_function  # noqa: E402

NAMES, QUIET = (["x", "v"], ["u"]), {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}}


def cart(state, command, gain=2.0):
    return [state[0] + 0.25 * state[1], 0.8 * state[1] + 0.25 * gain * casadi.tanh(command[0])]


def drive(learner, rows, gain=2.0):
    random, state = np.random.default_rng(0), np.zeros(2)
    for row in rows:
        command = random.uniform(-1.5, 1.5, 1) - 0.3 * state[0]
        learner.observe(row / 4, state + random.normal(0, 1e-3, 2), command)
        state = np.array(cart(state, command, gain))
    return learner


@pytest.fixture(scope="module")
def learner():
    return drive(DynamicsLearner(*NAMES), range(120))


def planner(step, stages=4):
    """Multiple shooting, with IPOPT's default of a full Hessian."""
    opti = casadi.Opti()
    start = opti.parameter(step.size1_in(0))
    states, plan = opti.variable(start.numel(), stages), opti.variable(1, stages)
    opti.subject_to(states == step(casadi.horzcat(start, states[:, :-1]), plan))
    opti.minimize(casadi.sumsqr(states[0, -1] - 0.3) + 1e-3 * casadi.sumsqr(plan))
    opti.solver("ipopt", QUIET)

    def solve(state):
        opti.set_value(start, state)
        solution = opti.solve()
        return solution.value(states).T, solution.value(plan)[:, None]

    return solve


@pytest.mark.parametrize("symbol", [casadi.MX, casadi.SX])
def test_the_step_and_its_derivatives_are_the_models(learner, symbol, random):
    model, point = learner.model, np.append(learner.state, 0.7)
    z, weights = symbol.sym("z", len(point)), random.normal(size=len(point) - 1)
    after = step_function(model)(z[:-1], z[-1])
    results = [after, casadi.jacobian(after, z), *casadi.hessian(casadi.dot(weights, after), z)]
    value, jacobian, hessian, gradient = casadi.Function("f", [z], results)(point)

    def slopes(p):
        return np.hstack(model.linearize(p[:-1], p[-1:]))

    np.testing.assert_array_equal(value.full()[:, 0], model.rollout(point[:-1], [[0.7]])[1])
    np.testing.assert_allclose(jacobian.full(), slopes(point), atol=1e-12)
    np.testing.assert_allclose(gradient.full()[:, 0], weights @ slopes(point), atol=1e-12)
    expected = toy.differences(lambda p: weights @ slopes(p), point, 1e-5)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(hessian.full(), expected, atol=1e-5)


def test_a_problem_follows_the_learner_without_being_rebuilt():
    learner = DynamicsLearner(*NAMES)
    solve = planner(step_function(learner))
    step_function(learner.model)  # This drops what is no longer in use.
    gc.collect()
    for gain, rows in (2.0, range(80)), (-2.0, range(100, 180)):
        learner.reset()
        state = 0 * drive(learner, rows, gain).state
        for command in solve(state)[1]:
            state = cart(state, command, gain)
        assert abs(state[0] - 0.3) < 0.03


def test_one_solve_sees_one_model(learner):
    models = [learner.model, drive(DynamicsLearner(*NAMES), range(60), gain=1.0).model]

    class Restless:
        @property
        def model(self):
            models.reverse()
            return models[0]

    solve, start, seen = planner(step_function(Restless())), 0 * learner.state, set()
    for _ in range(2):
        states, plan = solve(start)
        np.testing.assert_allclose(states, models[0].rollout(start, plan)[1:], atol=1e-6)
        seen.add(models[0])
    assert len(seen) == 2


def test_a_step_that_is_dropped_frees_its_model(learner):
    model = replace(learner.model)
    step_function(model)(learner.state, 0.0)
    alive = weakref.ref(model)
    del model
    step_function(learner)
    gc.collect()
    assert alive() is None


def test_a_source_without_a_fitting_model_is_refused(learner):
    client = SimpleNamespace(model=None)
    with pytest.raises(RuntimeError, match="is_ready"):
        step_function(client)
    client.model = learner.model
    step = step_function(client)
    assert np.isnan(step(learner.state, np.inf).full()).all()
    client.model = DynamicsLearner(["v", "x"], ["u"]).model
    with pytest.raises(RuntimeError):
        step(learner.state, 0.0)


@pytest.mark.parametrize("symbol", [casadi.MX, casadi.SX])
def test_a_casadi_function_serves_as_the_physics(symbol):
    x, u = symbol.sym("x", 2), symbol.sym("u")
    physics = casadi.Function("cart", [x, u], [casadi.vertcat(*cart(x, u))])
    ours, plain = (
        DynamicsLearner(*NAMES, nominal=each).model.affine([[0.1, 0.2], [0.5, -1]], [[0.3], [1]])
        for each in (physics, cart)
    )
    for own, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-8)
    with pytest.raises(ValueError, match="nominal must take a state of 1"):
        DynamicsLearner(["x"], ["u"], nominal=physics)
