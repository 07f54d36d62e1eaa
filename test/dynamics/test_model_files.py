"""Saving and loading without ROS."""

from pathlib import Path

import numpy as np
import pytest
import rotor
import toy
from rotor import NAMES

from ingp_ros import DynamicsLearner, DynamicsModel, OnlineInGP

PLAN = np.tile([0.5, 0.3], (5, 1))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rotor.npz"


def test_a_loaded_learner_has_the_same_model_and_settings_and_learns_on(path):
    learner = rotor.trained(200, kernel="matern52", capacity=2000, command_delay=0.02)
    learner.save(path)
    loaded, expected = DynamicsLearner.load(path), learner.model.rollout(learner.state, PLAN)
    for model in loaded.model, DynamicsModel.load(path):
        np.testing.assert_allclose(model.rollout(learner.state, PLAN), expected, atol=1e-6)
        assert model.memory == learner.model.memory
    assert loaded.settings.command_delay == 0.02
    assert loaded.settings.model_options == learner.settings.model_options
    for row in rotor.rows(41, start=100):
        loaded.observe(*row)
    assert loaded.model.n_samples > learner.model.n_samples + 5

    assert DynamicsLearner.load(path, capacity=10).model.n_samples == 10
    for parameters, cause in [({"dt": 1}, "learned for dt"), ({"angles": []}, "other channels")]:
        with pytest.raises(ValueError, match=cause):
            DynamicsLearner.load(path, **parameters)


def test_a_model_saved_in_an_emergency_stop_is_not_sure_of_it_on_the_next_day(path):
    learner = rotor.trained(800)
    for time, _, command in rotor.rows(240, start=40, seed=1):
        learner.observe(time, [0.5, 0] + 1e-3 * np.sin([1e3 * time, 2e3 * time]), command)
    learner.save(path)
    frozen = DynamicsLearner.load(path, learning=False)
    residuals = [frozen.observe(*row).residual[1] for row in rotor.rows(400, seed=2)]
    assert np.mean(np.abs(residuals) < 1.96) > 0.85


def test_model_path_is_loaded_saved_and_copied_before_a_reset(path):
    learner = rotor.trained(40, model_path=str(path), save_period=0.01)
    learner.save(path)
    again, before = DynamicsLearner(*NAMES, model_path=str(path)), path.read_bytes()
    assert (again.model.dt, again.model.n_samples) == (rotor.DT, learner.model.n_samples)
    with pytest.raises(ValueError, match="other channels"):
        DynamicsLearner(["angle", "rate"], ["push"], model_path=str(path))
    again.reset()
    assert path.with_name("rotor.npz.before-reset-1").read_bytes() == before


@pytest.mark.parametrize("make", [toy.trained, rotor.trained])
def test_saving_replaces_only_a_model(path, make):
    model = make(20)
    path.touch()
    model.save(path)
    model.save(path)
    truncated = path.read_bytes()[:-100]
    np.savez(path, flight=np.arange(3))
    for precious in path.read_bytes(), truncated, b"time,vx\n0,1\n":
        path.write_bytes(precious)
        with pytest.raises(FileExistsError, match="not be overwritten"):
            model.save(path)
        assert path.read_bytes() == precious


@pytest.mark.parametrize(
    "edit",
    [
        {"inputs": ["speed"]},
        {"outputs": ["speed"]},
        {"angles": []},
        {"state": ["speed"]},
        {"signals": ["push", "trim", 3]},
        {"state": None},
        {"more": []},
    ],
)
@pytest.mark.parametrize("kind", [DynamicsLearner, DynamicsModel])
def test_a_file_whose_channels_disagree_with_its_size_is_refused(path, edit, kind):
    rotor.trained(20).save(path)
    gp = OnlineInGP.load(path)
    gp.metadata["channels"] |= edit
    gp.save(path)
    with pytest.raises(ValueError, match=r"rotor\.npz is damaged"):
        kind.load(path)


def test_a_file_that_the_first_release_saved_opens_whole_and_gains_a_memory():
    path = Path(__file__).parents[1] / "fixtures" / "format1_rotor.npz"
    saved, learner = OnlineInGP.load(path), DynamicsLearner.load(path)
    answers = saved.metadata["answers"]  # Those that it gave when it was saved.
    assert (learner.settings.dt, learner.settings.kernel) == (rotor.DT, "matern52")
    assert learner.model.n_samples == saved.n_samples == 99
    mean = learner.model.predict(answers["states"], answers["commands"])
    np.testing.assert_allclose(mean, answers["mean"], atol=1e-7)

    for row in rotor.rows(1200, start=100, late=6):
        learner.observe(*row)
    assert learner.model.memory.delays[0] == pytest.approx(0.3, abs=0.05)
    assert learner.gains(0.2).mean[1, 0] < 0.1 and learner.gains().mean[1, 0] > 0.85


def test_a_file_of_the_second_format_opens_whole():
    path = Path(__file__).parents[1] / "fixtures" / "format2_rotor.npz"
    answers = OnlineInGP.load(path).metadata["answers"]
    states = DynamicsModel.load(path).rollout(answers["state"], answers["plan"])
    np.testing.assert_allclose(states, answers["states"], atol=1e-7)
