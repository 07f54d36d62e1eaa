"""Outliers, changes and drift, told apart."""

import numpy as np
import pytest
import toy
from toy import QUERIES

from benchmarks.learning import accuracy
from benchmarks.learning.scenarios import CHANGE_ROW, fly
from ingp_ros import OnlineInGP


def test_an_outlier_is_flagged_and_does_not_move_the_model():
    model = toy.trained()
    before = model.predict(QUERIES)
    verdict = model.update(QUERIES[0], toy.truth(QUERIES)[0] + [2.0, 0.0])
    assert verdict.outlier.tolist() == [True, False] and not verdict.changed.any()
    assert verdict.noise_std[0] > 20 * verdict.noise_std[1]
    assert np.abs(model.predict(QUERIES) - before).max() < 0.01


def test_a_change_is_reported_once_and_old_samples_still_teach():
    model, (X, Y) = toy.trained(), toy.data(15, seed=1)
    verdicts = toy.feed(model, X, Y + [0.4, 0.0])
    (row,) = [row for row, verdict in enumerate(verdicts) if verdict.changed.any()]
    assert row < 5 and verdicts[row].change_age == row + 1
    assert verdicts[row].changed.tolist() == [True, False]
    assert toy.error(model, [0.4, 0.0]) < 0.03
    assert model.samples().noise_std[-15:].max() < 0.1  # The first were outliers until then.


def test_a_glitch_just_after_a_change_stays_a_glitch():
    model, (X, Y) = toy.trained(250, capacity=200), toy.data(12, seed=1)
    Y += [0.4, 0.0]
    Y[2] += 1.5
    for x, y in zip(X, Y, strict=True):
        if model.update(x, y).changed.any():
            break
    assert toy.error(model, [0.4, 0.0]) < 0.06 and model.samples().noise_std.max() > 0.5


def test_a_burst_of_glitches_is_no_change(random):
    model, (X, Y) = toy.trained(), toy.data(30, seed=1)
    Y[:7] += random.uniform(1, 3, (7, 2)) * random.choice([-1, 1], (7, 2))
    verdicts = toy.feed(model, X, Y)
    assert all(verdict.outlier.all() for verdict in verdicts[:7])
    assert not any(verdict.changed.any() for verdict in verdicts)
    assert toy.error(model) < 0.02


def test_slow_drift_is_followed():
    X, Y = toy.data(600)
    model = OnlineInGP(3, 2)
    toy.feed(model, X, Y + np.linspace(0, 0.6, 600)[:, None])
    assert toy.error(model, 0.6) < 0.025


def test_variances_follow_noise_that_depends_on_the_input(random):
    X, Y = toy.data(600, noise=0)
    model = OnlineInGP(3, 2)
    toy.feed(model, X, Y + 0.06 * np.exp(X[:, :1]) * random.normal(size=Y.shape))
    _, std = model.predict([[-1, 0, 0], [1, 0, 0]], return_std=True)
    np.testing.assert_allclose(std, 0.06 * np.exp([[-1, -1], [1, 1]]), rtol=0.5)


def test_a_long_hover_does_not_erase_the_manoeuvres(random):
    model = toy.trained(400, capacity=300)
    before, X = toy.error(model), 0.01 * random.normal(size=(5000, 3))
    toy.feed(model, X, toy.truth(X) + 0.03 * random.normal(size=(5000, 2)))
    assert toy.error(model) < 1.2 * before


def test_samples_of_outdated_regimes_are_evicted_first():
    model = toy.trained(400, capacity=200)
    for regime, (gain, offset) in enumerate([(1.5, 0.5), (0.7, -0.4), (1.2, 0.2)], start=1):
        X, Y = toy.data(1200, seed=regime)
        toy.feed(model, X, gain * Y + offset)
    assert np.isin(model.samples().X[:, 0], X[:, 0]).mean() > 0.7


@pytest.mark.parametrize("jitter", [0.0, 1e-4])
def test_a_robot_may_start_at_rest(jitter, random):
    model = OnlineInGP(3, 2)
    toy.feed(model, jitter * random.normal(size=(150, 3)), jitter * random.normal(size=(150, 2)))
    assert model.predict([[1, 1, 1]], return_std=True)[1].min() > 100 * max(jitter, 1e-3) / 10
    toy.feed(model, *toy.data(120))
    assert toy.error(model) < 0.05


def test_a_break_in_time_widens_the_uncertainty():
    X, Y = toy.data(301)
    Y += np.linspace(0, 1, 301)[:, None]
    spreads = []
    for last_time in (300.0, 5000.0, 7.0):
        model = OnlineInGP(3, 2)
        for row in range(300):
            model.update(X[row], Y[row], float(row))
        spreads.append(abs(model.update(X[-1], Y[-1] + 1, last_time).residual[0]))
    assert max(spreads[1:]) < 0.8 * spreads[0]


def test_a_calm_before_an_interruption_does_not_narrow_the_intervals_after_it(random):
    X, Y = toy.data(400, noise=0)
    Y[:300] += 0.1 * random.normal(size=(300, 2))
    model = OnlineInGP(3, 2)
    toy.feed(model, X, Y)
    assert model.predict(QUERIES, return_std=True)[1].mean() < 0.05
    model.interrupt()
    assert model.predict(QUERIES, return_std=True)[1].mean() == pytest.approx(0.1, rel=0.4)


def test_the_papers_method_removes_outdated_samples():
    X, Y = toy.data(160)
    Y[40:] += 0.5
    errors = []
    for xi in (2.0, 1e6):
        model = OnlineInGP(3, 2, method="paper", xi=xi)
        toy.feed(model, X, Y)
        errors.append(toy.error(model, 0.5))
    assert errors[0] < 0.75 * errors[1]


@pytest.mark.parametrize("kernel", ["local_smoothness", "deep_covariance"])
def test_a_non_stationary_kernel_learns_a_dead_band_better(kernel):
    def motor(u):
        return np.where(np.abs(u) > 0.5, u, 0.0)

    def error(name, seed):
        random, grid = np.random.default_rng(seed), np.linspace(-2, 2, 500)[:, None]
        commands, model = random.uniform(-2, 2, (400, 1)), OnlineInGP(1, 1, kernel=name)
        toy.feed(model, commands, motor(commands) + 0.02 * random.normal(size=(400, 1)))
        return np.abs(model.predict(grid) - motor(grid)).mean()

    # The search for length scales is local, and misses the edges on some seeds.
    ratios = [error(kernel, seed) / error("squared_exponential", seed) for seed in range(5)]
    assert np.median(ratios) < 0.5


def test_a_weak_motor_is_found_on_the_simulated_blimp():
    run = accuracy.run(fly("weak motor", seed=20, rows=450))
    assert CHANGE_ROW <= run.changes[0] < CHANGE_ROW + 20
    assert run.score(slice(380, None)) < 0.25


def test_it_beats_the_best_rival_on_every_stream(shared):
    streams, best = accuracy.read_streams(shared / "streams")
    runs = {name: accuracy.run(each) for name, each in streams.items()}
    most = {"sim_payload": 0.8, "sim_weak_motor": 0.8, "sim_spikes": 0.25}
    for name, run in runs.items():
        assert run.score() / best[name] <= most.get(name, 1.0 if "sim" in name else 0.9), name
        assert 0.92 <= run.coverage <= 0.98, name
    assert runs["sim_spikes"].spikes_flagged >= 0.98
    assert runs["sim_steady"].flags.mean(axis=0).max() <= 0.005 and not runs["sim_steady"].changes
    assert accuracy.rows_to_report(runs["sim_payload"]) <= 5


@pytest.mark.parametrize("jitter", [1e-14, 1e-4])
def test_a_fast_excursion_is_followed_whatever_the_rounding(jitter, shared, random):
    streams, best = accuracy.read_streams(shared / "streams")
    stream = streams["real_rgblimp"]
    stream.X += jitter * stream.X.std(axis=0) * random.normal(size=stream.X.shape)
    assert accuracy.run(stream).score() < 0.9 * best["real_rgblimp"]


def test_a_full_model_spreads_the_work_of_changes_and_reports_each_once():
    (X, Y), model = toy.data(1100), OnlineInGP(3, 2)
    Y[850:] += 0.4
    Y[950:] *= 0.6
    toy.feed(model, X[:800], Y[:800])
    outputs, n_changes, n_solves = model._state.outputs, 0, []
    for x, y in zip(X[800:], Y[800:], strict=True):
        before = [gp.hyperparameters[gp.prior.places.amplitudes[:3]] for gp in outputs]
        has_changed = model.update(x, y).changed.any()
        after = [gp.hyperparameters[gp.prior.places.amplitudes[:3]] for gp in outputs]
        n_changes += has_changed
        n_solves.append(0 if has_changed else np.not_equal(before, after).any(axis=(1, 2)).sum())
    assert n_changes == 2 and max(n_solves) == 1 and sum(n_solves) <= 16
    assert np.abs(model.predict(QUERIES) - 0.6 * (toy.truth(QUERIES) + 0.4)).mean() < 0.02


def test_a_full_model_solves_nothing_more_in_the_update_that_finds_a_change(random):
    X = random.normal(size=(1300, 2))
    Y = np.sin(X) + 0.05 * random.normal(size=X.shape)
    Y[900:] += 1.0
    Y[1100:] += X[1100:, ::-1]  # Another kind of change, for which the regimes must widen.
    model, solves = OnlineInGP(2, 2), []
    for x, y in zip(X, Y, strict=True):
        before = sum(gp.n_rebuilds for gp in model._state.outputs)
        if model.update(x, y).changed.any():
            solves.append(sum(gp.n_rebuilds for gp in model._state.outputs) - before)
    assert solves == [2, 2]  # One new regime for each output.
