import errno
import json
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import toy
from toy import QUERIES

from ingp_ros import OnlineInGP
from ingp_ros.gp.kernels import NAMES
from ingp_ros.gp.online.saving import storage

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path):
    toy.trained(60).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("options", [*({"kernel": name} for name in NAMES), {"method": "paper"}])
@pytest.mark.parametrize("rows", [0, 2, 130])
def test_a_loaded_model_continues_bit_for_bit(options, rows, tmp_path):
    model, (X, Y) = toy.trained(rows, capacity=90, **options), toy.data(60, seed=1)
    model.save(tmp_path / "model")
    loaded = OnlineInGP.load(tmp_path / "model")
    for each in (model, loaded):
        toy.feed(each, X, Y + 0.5)
    np.testing.assert_array_equal(loaded.predict(QUERIES, True), model.predict(QUERIES, True))


@pytest.mark.parametrize("name", ["format1.npz", "format1_compact.npz"])
def test_a_model_of_the_first_format_opens_whole(name):
    model = OnlineInGP.load(FIXTURES / name)
    expected = model.metadata  # What it answered when it was saved.
    np.testing.assert_allclose(model.predict(expected["X"], True), expected["answer"], rtol=1e-6)
    np.testing.assert_allclose(model.samples().noise_std, expected["noise_std"], rtol=1e-6)
    toy.feed(model, *toy.data(5))
    assert model.n_repairs == 0


def test_damage_anywhere_is_found_or_harmless(path, random):
    whole, expected = path.read_bytes(), OnlineInGP.load(path).predict(QUERIES)
    refused = 0
    for position in random.integers(len(whole), size=60):
        flipped = whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :]
        for damaged in (flipped, whole[:position]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(OnlineInGP.load(path).predict(QUERIES), expected)
            except ValueError as error:
                assert str(path) in str(error)
                refused += 1
    assert refused > 110


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({"version": 99}, {}, "upgrade"),
        ({"n_inputs": 10**9}, {}, "inputs"),
        ({"count": 10**6}, {}, "order"),
        ({}, {"order": np.full(64, 10**6)}, "order"),
        ({}, {"output0.n_pending": np.array([99])}, "pending"),
        ({}, {"raw": np.array([{}], dtype=object)}, "pickle"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(path, header, arrays, cause):
    saved = dict(np.load(path))
    text = json.dumps(json.loads(saved["header"].tobytes()) | header)
    with open(path, "wb") as file:
        np.savez(file, **saved | arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
    with pytest.raises(ValueError, match=cause):
        OnlineInGP.load(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit"):
        OnlineInGP.load(path)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_200_kills_during_saving_leave_a_loadable_model(path, random):
    model, interrupted = OnlineInGP.load(path), 0
    for delay in random.uniform(0.002, 0.012, 200):
        child = os.fork()
        if child == 0:
            try:
                while True:
                    model.save(path)
            finally:
                os._exit(1)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        interrupted += any(str(child) in file.name for file in path.parent.iterdir())
        assert OnlineInGP.load(path).n_samples == 60
    assert interrupted > 10
    model.save(path)
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_runs_out_of_room_leaves_the_old_model(path):
    larger, limits = toy.trained(100), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            larger.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert OnlineInGP.load(path).n_samples == 60
    assert list(path.parent.iterdir()) == [path]
