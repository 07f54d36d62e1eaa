import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingp_ros.compiled import simd, stacks, symmetric
from ingp_ros.compiled.jit import jit


@jit
def exponentials(values, out):
    for j in range(0, len(values), simd.LANES):
        simd.store(out, j, simd.exp_minus(simd.load(values, j)))


def test_the_exponential_is_accurate_and_never_subnormal():
    values = np.append(np.linspace(0, 140, 7992), np.geomspace(200, 1e300, 8))
    out = np.empty(len(values))
    exponentials(values, out)
    np.testing.assert_allclose(out[:-8], np.exp(-values[:-8]), rtol=3e-14)
    assert np.all((out[-8:] > 1e-70) & (out[-8:] < 1e-60))


@settings(max_examples=25)
@given(bands=st.integers(1, 6), changes=st.integers(1, 70), seed=st.integers(0, 100))
def test_deferred_changes_equal_the_dense_matrix(bands, changes, seed):
    size, random = 8 * bands, np.random.default_rng(seed)
    matrix, dense, out = symmetric.zeros(size + 16), np.zeros((size, size)), np.zeros(size)
    for scale, vector in zip(
        random.normal(size=changes), random.normal(size=(changes, size)), strict=True
    ):
        symmetric.add_outer(matrix, scale, vector, size)
        dense += scale * np.outer(vector, vector)
        if random.random() < 0.2:
            row = int(random.integers(size))
            symmetric.clear(matrix, row, size)
            dense[row] = dense[:, row] = 0
    vectors = random.normal(size=(11, size))
    symmetric.multiply(matrix, vectors[0], size, out)
    np.testing.assert_allclose(out, dense @ vectors[0], atol=1e-10)
    symmetric.get_row(matrix, size // 3, size, out)
    np.testing.assert_allclose(out, dense[size // 3], atol=1e-10)
    np.testing.assert_allclose(matrix.diagonal[:size], np.diag(dense), atol=1e-10)
    form = vectors @ dense @ vectors.T
    np.testing.assert_allclose(symmetric.quadratic_form(matrix, vectors), form, atol=1e-9)
    np.testing.assert_allclose(
        symmetric.quadratic_form(matrix, vectors, True), np.diag(form), atol=1e-9
    )


@pytest.mark.parametrize("size", [1, 7, 8, 61])
def test_the_inverse_equals_lapacks(size, random):
    root = random.normal(size=(size, size))
    dense = root @ root.T + 1e-3 * np.eye(size)
    inverse, log_determinant = symmetric.inverse_and_log_determinant(dense)
    np.testing.assert_allclose(inverse, np.linalg.inv(dense), rtol=1e-7, atol=1e-9)
    assert log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])


def test_an_indefinite_matrix_is_reported():
    assert np.isnan(symmetric.inverse_and_log_determinant(np.array([[1.0, 2.0], [2.0, 1.0]]))[1])


class Pair(NamedTuple):
    own: np.ndarray
    shared: np.ndarray
    number: int


class Nested(NamedTuple):
    pair: Pair
    counts: np.ndarray


def test_a_stacks_layers_are_the_same_views_in_python_and_in_compiled_code():
    @numba.njit
    def mark(stack, output):
        one = stacks.layer(stack, output)
        one.pair.own[1] = one.pair.shared[0] + one.pair.number
        one.counts[0] = output

    counts = stacks.zeros_like(np.zeros(1, np.int64), 3)
    stack = Nested(Pair(np.zeros((3, 2)), np.array([[5.0]]), 7), counts)
    mark(stack, 2)
    one = stacks.layer(stack, 2)
    assert (one.pair.own.tolist(), one.pair.shared.tolist(), one.counts.tolist()) == (
        [0, 12],
        [5],
        [2],
    )
    assert not stack.pair.own[:2].any()


OTHER_PROCESSOR = """
import numpy as np
from ingp_ros.compiled import jit, simd
simd.HAS_ROOM = not simd.HAS_ROOM
from ingp_ros.compiled import symmetric

random = np.random.default_rng(0)
matrix, vectors, out = symmetric.zeros(40), random.normal(size=(30, 40)), np.zeros(40)
for vector in vectors:
    symmetric.add_outer(matrix, 1.0, vector, 40)
symmetric.multiply(matrix, vectors[0], 40, out)
np.testing.assert_allclose(out, vectors.T @ vectors @ vectors[0], atol=1e-10)

@jit.jit
def product(left, right, out):
    for r, row in enumerate(simd.four_rows(left, right, (0, 0), 9, simd.splat_singles(0.0))):
        simd.store(out, (r, 0), row)

left, right, out = (random.random(shape, np.float32) for shape in ((4, 9), (9, 32), (4, 32)))
product(left, right, out)
np.testing.assert_allclose(out, left @ right, rtol=1e-5)
"""


def test_the_loops_for_the_other_kind_of_processor_are_right_too(tmp_path):
    (tmp_path / "other.py").write_text(OTHER_PROCESSOR)
    own_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, tmp_path / "other.py"], env=own_cache)
    assert result.returncode == 0
