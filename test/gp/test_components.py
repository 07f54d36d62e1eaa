"""Scaling, change evidence and eviction, each on its own."""

import numpy as np
import pytest
import toy

from ingp_ros import OnlineInGP
from ingp_ros.gp.online import learning
from ingp_ros.gp.online.change import evidence
from ingp_ros.gp.online.data import faults, scaling
from ingp_ros.gp.online.exact.eviction import evict


def test_the_scaling_is_the_mean_and_the_spread(random):
    centre, scale = scaling.estimate(random.normal([5, -1], [2, 1e-3], (2000, 2)), 1)
    np.testing.assert_allclose([centre, scale], [[5, -1], [2, 1e-3]], rtol=0.06)


def test_the_scaling_ignores_glitches_and_follows_motion(random):
    columns = random.normal(0, 1e-3, (300, 2))
    columns[[50, 51, 200]] = 1e6
    assert scaling.estimate(columns, 1).scale.max() < 3e-3
    columns[-3:] = 1.0
    assert scaling.estimate(columns, 1).scale.min() > 0.3


def test_a_brief_response_to_a_command_sets_the_scale_but_a_reset_does_not(random):
    command, position, output = np.repeat([0.0, 1.0], 50), *random.normal(0, 1e-3, (2, 100))
    output[50] = 1.0
    assert scaling.estimate(np.column_stack([command, output]), 1).scale[1] > 0.1
    position += command  # Its change is the output of the sample before.
    reset = np.column_stack([position, np.roll(output, -1)])
    assert scaling.estimate(reset, 1).scale[1] < 0.01


def test_a_fault_is_found_only_once_it_is_over(random):
    columns = random.normal(size=(200, 3))
    columns[:, 2] += columns[:, 0]
    columns[100:120, 0] = 9999
    assert not faults.find(columns[:120], 2).any()
    assert np.flatnonzero(faults.find(columns, 2)).tolist() == list(range(95, 125))


def test_a_commands_rare_level_is_no_fault(random):
    columns = random.normal(size=(200, 3))
    columns[:, 0] = np.repeat([0.53, 0.2, 0.54], [100, 20, 80]) + 1e-6 * columns[:, 0]
    assert not faults.find(columns, 2).any()


def test_bursts_in_an_input_that_is_otherwise_rounding_noise_are_no_fault(random):
    columns = random.normal(size=(200, 3))
    columns[:, 0] *= np.repeat([1e-17, 1, 1e-17], [100, 20, 80])
    assert not faults.find(columns, 2).any()


def log_factors(monkeypatch, edit, X=None):
    """Of the last 48 samples, of which the last twelve are edited: (hypotheses, starts)."""
    model, (usual, Y) = toy.trained(), toy.data(12, seed=1)
    X, Y = (usual, Y) if X is None else (X, toy.truth(X))
    monkeypatch.setattr(learning.regimes, "respond", lambda *_: 0)
    monkeypatch.setattr(learning.newton, "is_due", lambda _: False)
    toy.feed(model, X, edit(Y))
    gp, samples = model._state.outputs[0], model._state.samples
    return evidence.weigh(gp.posterior, samples.design, samples.window, np.ones(48)).log_factors


@pytest.mark.parametrize(
    ("edit", "hypothesis"),
    [
        (lambda Y: Y + 0.4, 0),
        (lambda Y: 1.6 * Y, 1),
        (lambda Y: Y + 0.5 * (-1) ** np.arange(12)[:, None], evidence.BURST),
    ],
    ids=["offset", "gain", "burst"],
)
def test_the_evidence_names_what_happened_and_when(monkeypatch, edit, hypothesis):
    factors = log_factors(monkeypatch, edit)
    best, start = np.unravel_index(factors.argmax(), factors.shape)
    assert best == hypothesis and abs(start - 36) <= 1 and factors.max() > 5


def test_a_miss_is_put_down_to_novelty_only_at_novel_inputs(monkeypatch):
    def for_novelty(X):
        with monkeypatch.context() as patch:
            return log_factors(patch, lambda Y: Y + 1.0, X)[evidence.NOVELTY].max()

    known = toy.data(12, seed=1)[0]
    assert for_novelty(known) < 3 and for_novelty(known + [3.2, 0, 0]) > 5


def test_there_is_no_evidence_where_nothing_happened(monkeypatch):
    assert log_factors(monkeypatch, lambda Y: Y).max() < 3


def test_eviction_takes_outliers_and_duplicates_and_spares_the_newest(random):
    (X, Y), model = toy.data(260), OnlineInGP(3, 2)
    X[100:160] = X[100]
    Y[100:160] = toy.truth(X[100:160]) + 0.03 * random.normal(size=(60, 2))
    Y[80] += 5
    toy.feed(model, X, Y)
    for turn in range(40):
        evict(model._state.samples, model._state.stack, model._state.row, turn)
    is_held = np.isin(Y[:, 0], model.samples().Y[:, 0])
    assert (
        not is_held[80]
        and is_held[-48:].all()
        and is_held[100:160].mean() < 0.9 * is_held[:100].mean()
    )
