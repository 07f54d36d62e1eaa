"""A symmetric matrix that takes rank-one changes cheaply, and inverts itself in place.

The matrix is `tiles + Σ scales[k] · pending[k] pending[k]ᵀ`. Its cost is memory traffic, so only
the lower triangle is stored, in 8 by 8 tiles in reading order, and rank-one changes wait in
`pending` until one pass can apply many. Unlike LAPACK through SciPy, none of this holds the GIL
or starts threads.

`size` is the part in use, a multiple of eight. Rows beyond it are zero.
"""

from typing import NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array, Indices, helper, inner, jit
from ingp_ros.compiled.simd import (
    HAS_ROOM,
    LANES,
    Four,
    Vector,
    add_scaled,
    aligned_zeros,
    dot,
    load,
    padded,
    splat,
    store,
    total,
)

MAX_PENDING = 24
_AT_ONCE = LANES if HAS_ROOM else LANES // 2  # Rows of a tile.


class Symmetric(NamedTuple):
    tiles: Array  # (tiles, 8, 8)
    pending: Array  # (MAX_PENDING, rows)
    scales: Array  # (MAX_PENDING,)
    n_pending: Indices  # (1,)
    diagonal: Array  # (rows,), pending changes included
    scratch: Array  # (MAX_PENDING, 8)


def zeros(rows: int) -> Symmetric:
    rows = padded(rows)
    bands = rows // LANES
    return Symmetric(
        tiles=aligned_zeros(bands * (bands + 1) // 2, LANES, LANES),
        pending=aligned_zeros(MAX_PENDING, rows),
        scales=np.zeros(MAX_PENDING),
        n_pending=np.zeros(1, np.int64),
        diagonal=aligned_zeros(rows),
        scratch=aligned_zeros(MAX_PENDING, LANES),
    )


@helper
def _first_tile(row: int) -> int:
    band = row >> 3
    return band * (band + 1) >> 1


@helper
def _add_four(out: Array, row: int, sums: Four) -> None:
    for r in range(4):
        store(out, (row + r, 0), load(out, (row + r, 0)) + sums[r])


@helper
def _add_product(out: Array, left: Array, right: Array, first: int, count: int) -> None:
    """The 8 by 8 block out += leftᵀ · right[:, first : first + 8], over `count` rows."""
    for r in range(0, LANES, _AT_ONCE):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)  # Named sums stay in registers.
        for k in range(count):
            part = load(right, (k, first))
            s0, s1 = s0 + left[k, r] * part, s1 + left[k, r + 1] * part
            s2, s3 = s2 + left[k, r + 2] * part, s3 + left[k, r + 3] * part
            if HAS_ROOM:
                s4, s5 = s4 + left[k, 4] * part, s5 + left[k, 5] * part
                s6, s7 = s6 + left[k, 6] * part, s7 + left[k, 7] * part
        _add_four(out, r, (s0, s1, s2, s3))
        if HAS_ROOM:
            _add_four(out, 4, (s4, s5, s6, s7))


@inner
def flush(matrix: Symmetric, size: int) -> None:
    """Apply the pending changes to the tiles."""
    count = matrix.n_pending[0]
    if count == 0:
        return
    for i in range(0, size, LANES):
        for k in range(count):
            store(matrix.scratch, (k, 0), matrix.scales[k] * load(matrix.pending, (k, i)))
        for j in range(0, i + 1, LANES):
            tile = matrix.tiles[_first_tile(i) + (j >> 3)]
            _add_product(tile, matrix.scratch, matrix.pending, j, count)
    matrix.n_pending[0] = 0


@jit
def add_outer(matrix: Symmetric, scale: float, vector: Array, size: int) -> None:
    """matrix += scale · vector vectorᵀ"""
    if matrix.n_pending[0] == MAX_PENDING:
        flush(matrix, size)
    k = matrix.n_pending[0]
    for j in range(0, size, LANES):
        part = load(vector, j)
        store(matrix.pending, (k, j), part)
        store(matrix.diagonal, j, load(matrix.diagonal, j) + scale * part * part)
    matrix.scales[k] = scale
    matrix.n_pending[0] = k + 1


@helper
def _four_of(vector: Array, first: int) -> tuple[float, ...]:
    return vector[first], vector[first + 1], vector[first + 2], vector[first + 3]


@helper
def _both_ways(
    tile: Array, row: int, part: Vector, x: tuple[float, ...], sums: Four, mirrored: Vector
) -> tuple[Four, Vector]:
    """Add four rows times `part` to their sums, and their mirror image times x to `mirrored`."""
    a, b = load(tile, (row, 0)), load(tile, (row + 1, 0))
    c, d = load(tile, (row + 2, 0)), load(tile, (row + 3, 0))
    sums = sums[0] + a * part, sums[1] + b * part, sums[2] + c * part, sums[3] + d * part
    return sums, mirrored + x[0] * a + x[1] * b + x[2] * c + x[3] * d


@jit
def multiply(matrix: Symmetric, vector: Array, size: int, out: Array) -> None:
    """out = matrix · vector, reading each tile once for itself and its mirror image."""
    tiles, four = matrix.tiles, (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for i in range(0, size, LANES):
        first, own = _first_tile(i), load(vector, i)
        for top in range(0, LANES, _AT_ONCE):
            x, sums = _four_of(vector, i + top), four
            y, more = _four_of(vector, i + 4), four
            for b in range(i >> 3):
                part, mirrored = load(vector, b * LANES), load(out, b * LANES)
                sums, mirrored = _both_ways(tiles[first + b], top, part, x, sums, mirrored)
                if HAS_ROOM:
                    more, mirrored = _both_ways(tiles[first + b], 4, part, y, more, mirrored)
                store(out, b * LANES, mirrored)
            for r, summed in enumerate(sums + more):
                if r < _AT_ONCE:
                    diagonal = load(tiles, (first + (i >> 3), top + r, 0))
                    out[i + top + r] = total(summed + diagonal * own)
    for k in range(matrix.n_pending[0]):
        change = matrix.pending[k]
        add_scaled(out, matrix.scales[k] * dot(change, vector, size), change, size)


@jit
def _half_forms(
    matrix: Symmetric, vectors: Array, band: Array, product: Array, out: Array, across: bool
) -> None:
    """out = Vᵀ L V in 8 by 8 blocks, or only those on its diagonal, where L + Lᵀ is the matrix."""
    size = len(band)
    for i in range(0, size, LANES):
        # The band of L's rows i to i + 8, transposed, is read once for all the vectors.
        for j in range(0, i + 1, LANES):
            tile, share = matrix.tiles[_first_tile(i) + (j >> 3)], 0.5 if i == j else 1.0
            for r in range(LANES):
                for c in range(LANES):
                    band[j + c, r] = share * tile[r, c]
        for group in range(len(vectors)):
            for r in range(LANES):
                store(product, (r, 0), splat(0.0))
            _add_product(product, band, vectors[group], 0, i + LANES)
            for other in range(len(vectors)) if across else range(group, group + 1):
                block = out[group, other if across else 0]
                _add_product(block, product, vectors[other, i : i + LANES], 0, LANES)


def quadratic_form(matrix: Symmetric, vectors: Array, diagonal_only: bool = False) -> Array:
    """V · matrix · Vᵀ for the rows of V, or its diagonal. The matrix is left untouched."""
    count, size = vectors.shape
    groups = padded(count) // LANES
    rows = np.zeros((groups * LANES, size))
    rows[:count] = vectors
    grouped = aligned_zeros(groups, size, LANES)
    grouped[:] = rows.reshape(groups, LANES, size).transpose(0, 2, 1)
    blocks = aligned_zeros(groups, 1 if diagonal_only else groups, LANES, LANES)
    band, product = aligned_zeros(size, LANES), aligned_zeros(LANES, LANES)
    _half_forms(matrix, grouped, band, product, blocks, not diagonal_only)
    # einsum, not `@`: it starts no BLAS threads.
    waiting = matrix.n_pending[0]
    overlaps = np.einsum("kj,pj->kp", matrix.pending[:waiting, :size], vectors)
    scaled = overlaps * matrix.scales[:waiting, None]
    if diagonal_only:
        return 2 * np.einsum("gii->gi", blocks[:, 0]).ravel()[:count] + (scaled * overlaps).sum(0)
    half = blocks.transpose(0, 2, 1, 3).reshape(groups * LANES, -1)[:count, :count]
    return half + half.T + np.einsum("kp,kq->pq", scaled, overlaps)


@jit
def get_row(matrix: Symmetric, row: int, size: int, out: Array) -> None:
    band, lane = row >> 3, row & 7
    first = _first_tile(row)
    for b in range(band + 1):
        store(out, b * LANES, load(matrix.tiles, (first + b, lane, 0)))
    for i in range((band + 1) * LANES, size, LANES):
        tile = _first_tile(i) + band
        for r in range(LANES):
            out[i + r] = matrix.tiles[tile, r, lane]
    for k in range(matrix.n_pending[0]):
        add_scaled(out, matrix.scales[k] * matrix.pending[k, row], matrix.pending[k], size)


@helper
def get(matrix: Symmetric, row: int, column: int) -> float:
    row, column = max(row, column), min(row, column)
    value = matrix.tiles[_first_tile(row) + (column >> 3), row & 7, column & 7]
    for k in range(matrix.n_pending[0]):
        value += matrix.scales[k] * matrix.pending[k, row] * matrix.pending[k, column]
    return value


@jit
def get_block(matrix: Symmetric, rows: Indices, out: Array) -> None:
    """out = matrix[rows][:, rows]"""
    for i in range(len(rows)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = get(matrix, rows[i], rows[j])


@helper
def set_lower_row(matrix: Symmetric, row: int, values: Array) -> None:
    """Set a row as far as the end of its diagonal tile. Nothing may be pending."""
    first = _first_tile(row)
    for b in range((row >> 3) + 1):
        store(matrix.tiles, (first + b, row & 7, 0), load(values, b * LANES))
    matrix.diagonal[row] = values[row]


@jit
def clear(matrix: Symmetric, row: int, size: int) -> None:
    """Set a row and its column to exactly zero."""
    band, lane = row >> 3, row & 7
    first = _first_tile(row)
    for b in range(band + 1):
        store(matrix.tiles, (first + b, lane, 0), splat(0.0))
    for i in range(band * LANES, size, LANES):
        tile = _first_tile(i) + band
        for r in range(LANES):
            matrix.tiles[tile, r, lane] = 0.0
    for k in range(matrix.n_pending[0]):
        matrix.pending[k, row] = 0.0
    matrix.diagonal[row] = 0.0


@inner
def invert(matrix: Symmetric, size: int, column: Array) -> float:
    """Invert a positive definite matrix by Gauss-Jordan sweeps; rows of zeros stay zero.

    Returns the log determinant it had, or NaN if it was not positive definite.
    """
    log_determinant = 0.0
    for row in range(size):
        get_row(matrix, row, size, column)
        pivot = column[row]
        if pivot != 0.0:
            log_determinant += np.log(pivot)
            clear(matrix, row, size)
            column[row] = -1.0
            add_outer(matrix, -1.0 / pivot, column, size)
    flush(matrix, size)
    for tile in range(_first_tile(size)):
        for r in range(LANES):
            store(matrix.tiles, (tile, r, 0), 0.0 - load(matrix.tiles, (tile, r, 0)))
    for row in range(size):
        matrix.diagonal[row] = get(matrix, row, row)
    return log_determinant


@jit
def _invert_dense(dense: Array, matrix: Symmetric, column: Array) -> float:
    size = len(dense)
    for row in range(size):
        set_lower_row(matrix, row, dense[row])
    log_determinant = invert(matrix, size, column)
    for row in range(size):
        get_row(matrix, row, size, dense[row])
    return log_determinant


def inverse_and_log_determinant(positive_definite: Array) -> tuple[Array, float]:
    """`invert`, for an ordinary array."""
    rows = len(positive_definite)
    dense = aligned_zeros(padded(rows), padded(rows))
    dense[:rows, :rows] = positive_definite
    log_determinant = _invert_dense(dense, zeros(rows), aligned_zeros(len(dense)))
    return dense[:rows, :rows], log_determinant


def dense_inverse(positive_definite: Array) -> Array:
    return inverse_and_log_determinant(positive_definite)[0]
