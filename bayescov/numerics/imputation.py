"""The compiled steps of data augmentation and of EM for a regression with empty cells.

A stacked row a = [design | values] has the density exp(-a'Ha / 2), for a quadratic form H that
holds the coefficients and the precision. `complete` takes H to the rows' Gram matrix, and
`regress` takes that back to H. With noise they are a Gibbs sampler, and without it EM.

The value columns come in *tiers*, from the longest history to the shortest. A row's cells beyond
its last tier with a value are integrated out, not filled: each column is a regression on the
earlier ones, in the rows that reach its tier. This is monotone data augmentation (Liu 1993).

All compiled code is in this one file, since numba renews its cache only when the file of the
outermost function changes. Arrays are read flat, at unsigned offsets, so that loops vectorise.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numba import uintp
from numba.extending import register_jitable

from bayescov.numerics import Array, Indices
from bayescov.numerics.jit import compiled

_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_inner = register_jitable(forceinline=True, **_OPTIONS)
_compiled = compiled(**_OPTIONS)


class Holes(NamedTuple):
    """Where empty cells fall in the stacked rows. With lags, a cell makes a hole in several.

    A *block* is a run of rows whose cells depend on each other, and on no others. Its cells'
    precision matrix is banded.
    """

    rows: Array  # those with holes, flat, with each empty cell at zero
    weights: Array
    starts: Indices  # of each row's holes, and their end
    columns: Indices  # of each hole
    cells: Indices  # of each hole, numbered within its block
    # A block's first and end row, first cell, cells, bandwidth, tier, and whether it has the
    # holes of the block before.
    blocks: Indices
    cell_precisions: Array  # of the prior that only the initial rows' cells need
    base: Array  # (tiers, width, width) Gram matrices of the rows that end in each tier
    ends: Indices  # of each tier among the stacked columns


@_inner
def _dot(x: Array, i: int, y: Array, j: int, count: int) -> float:
    total = 0.0
    for t in range(count):
        total += x[uintp(i + t)] * y[uintp(j + t)]
    return total


@_inner
def _add(times: float, x: Array, i: int, y: Array, j: int, count: int) -> None:
    for t in range(count):
        y[uintp(j + t)] += times * x[uintp(i + t)]


@_compiled
def _cholesky(matrix: Array, size: int, band: int) -> None:
    """In place. A banded matrix has its entry (i, j), for j ≤ i, at ``(i + 1) * band + j``."""
    for i in range(size):
        first, row = max(i - band, 0), (i + 1) * band
        for j in range(first, i + 1):
            other = (j + 1) * band
            rest = matrix[row + j] - _dot(matrix, row + first, matrix, other + first, j - first)
            matrix[row + j] = sqrt(rest) if i == j else rest / matrix[other + j]


@_inner
def _solve_transposed(factor: Array, size: int, band: int, vector: Array) -> None:
    for i in range(size - 1, -1, -1):
        first, row = max(i - band, 0), (i + 1) * band
        vector[i] /= factor[row + i]
        _add(-vector[i], factor, row + first, vector, first, i - first)


@_inner
def _invert_in_band(factor: Array, size: int, band: int, inverse: Array, column: Array) -> None:
    """Takahashi's recursion. The inverse has its entry (i, j) at ``(2i + 1) * band + j``."""
    for i in range(size - 1, -1, -1):
        count, pivot = min(band, size - 1 - i), factor[(i + 1) * band + i]
        for t in range(count):
            column[t] = factor[(i + t + 2) * band + i]
        for j in range(i + count, i - 1, -1):
            rest = (i == j) / pivot - _dot(column, 0, inverse, (2 * j + 1) * band + i + 1, count)
            inverse[(2 * j + 1) * band + i] = inverse[(2 * i + 1) * band + j] = rest / pivot


@_compiled
def complete(holes: Holes, forms: Array, noise: Array, expect: bool, grams: Array) -> None:
    """Write the Gram matrix of the rows that reach each tier, given each tier's form H.

    Empty cells get their conditional mean plus scaled standard normal ``noise``, and are written
    over it. To ``expect`` is instead to add their conditional covariance.
    """
    rows, weights, starts, columns, cells, blocks, cell_precisions, base, ends = holes
    width, room, most = base.shape[1], 0, 0
    for b in range(len(blocks)):
        room, most = max(room, blocks[b, 3] * (blocks[b, 4] + 1)), max(most, blocks[b, 3])
    factor, inverse = np.empty(room), np.empty(2 * room * expect)
    values, midway = np.empty(most), np.empty(width)
    form, half = forms.reshape(-1), grams.reshape(-1)
    for i in range(len(half)):
        half[i] = 0
    for b in range(len(blocks)):
        own, first_cell = range(blocks[b, 0], blocks[b, 1]), blocks[b, 2]
        size, band, tier = blocks[b, 3], blocks[b, 4], blocks[b, 5]
        top, end = tier * width, ends[tier]
        if not blocks[b, 6]:
            for i in range(size * (band + 1)):
                factor[i] = 0
            for i in range(size):
                factor[(i + 1) * band + i] = cell_precisions[first_cell + i]
            for r in own:
                for h in range(starts[r], starts[r + 1]):
                    for g in range(starts[r], starts[r + 1]):
                        if cells[g] <= cells[h]:
                            entry = forms[tier, columns[h], columns[g]]
                            factor[(cells[h] + 1) * band + cells[g]] += entry
            _cholesky(factor, size, band)
            if expect:
                _invert_in_band(factor, size, band, inverse, values)
        for i in range(size):
            values[i] = 0
        for r in own:
            for h in range(starts[r], starts[r + 1]):
                values[cells[h]] -= _dot(form, (top + columns[h]) * width, rows, r * width, end)
        for i in range(size):
            first, row = max(i - band, 0), (i + 1) * band
            values[i] -= _dot(factor, row + first, values, first, i - first)
            values[i] /= factor[row + i]
        _add(1.0, noise, first_cell, values, 0, size)
        _solve_transposed(factor, size, band, values)
        for i in range(0 if expect else size):
            noise[first_cell + i] = values[i]
        # A row a + v adds v(a + v/2)' and its transpose to the Gram matrix of a.
        for r in own:
            for j in range(end):
                midway[j] = rows[uintp(r * width + j)]
            for h in range(starts[r], starts[r + 1]):
                midway[columns[h]] += values[cells[h]] / 2
            for h in range(starts[r], starts[r + 1]):
                line = (top + columns[h]) * width
                _add(weights[r] * values[cells[h]], midway, 0, half, line, end)
                for g in range(starts[r], starts[r + 1] * expect):
                    covariance = inverse[(2 * cells[h] + 1) * band + cells[g]]
                    half[line + columns[g]] += weights[r] * covariance / 2
    for tier in range(len(ends) - 1, -1, -1):
        for i in range(ends[tier]):
            for j in range(i + 1):
                total = base[tier, i, j] + grams[tier, i, j] + grams[tier, j, i]
                if tier + 1 < len(ends):
                    total += grams[tier + 1, i, j]
                grams[tier, i, j] = grams[tier, j, i] = total


@_inner
def _regress(
    grams: Array, prior: Array, ends: Indices, noise: Array, forms: Array, lines: Array
) -> None:
    """Write the ``lines`` T with H = T'T, one for each value column, and each tier's form.

    If LL' is the Gram matrix up to a column, its line is z'L⁻¹, as in Bartlett's decomposition:
    z is normal ``noise``, but for a χ variable in the last place.
    """
    p, width = lines.shape
    factor, form, column, used = np.empty(width * width), forms.reshape(-1), width - p, 0
    for tier in range(len(ends)):
        end = ends[tier]
        for i in range(end):
            for j in range(i + 1):
                factor[(i + 1) * (end - 1) + j] = grams[tier, i, j] + prior[i, j]
                forms[tier, i, j] = forms[tier - 1, i, j] if tier and i < column else 0
        _cholesky(factor, end, end - 1)
        while column < end:
            line, column = lines[column - width + p], column + 1
            for j in range(column):
                line[j] = noise[uintp(used + j)]
            used += column
            _solve_transposed(factor, column, end - 1, line)
            for i in range(column):
                _add(line[i], line, 0, form, (tier * width + i) * width, i + 1)
        for i in range(end):
            for j in range(i):
                forms[tier, j, i] = forms[tier, i, j]


@_inner
def _keep(form: Array, lines: Array, precision: Array, coefficients: Array) -> None:
    """Write the precision and the coefficients that a form and its lines hold."""
    d, p = coefficients.shape
    for j in range(p):
        for i in range(p):
            precision[j, i] = form[d + j, d + i]
        for a in range(d):
            rest = lines[j, a] + _dot(lines[j], d, coefficients[a], 0, j)
            coefficients[a, j] = -rest / lines[j, d + j]


@_compiled
def iterate(
    holes: Holes,
    prior: Array,
    cell_noise: Array,
    line_noise: Array,
    expect: bool,
    forms: Array,
    grams: Array,
    precisions: Array,
    coefficients: Array,
) -> None:
    """Take a step for each row of noise, and keep evenly spaced results in the last two arrays.

    ``prior`` is added to every Gram matrix. ``forms`` holds the state, and is updated.
    """
    kept, d, p = coefficients.shape
    lines, thin = np.zeros((p, d + p)), len(cell_noise) // kept
    for draw in range(kept):
        for step in range(draw * thin, (draw + 1) * thin):
            complete(holes, forms, cell_noise[step], expect, grams)
            _regress(grams, prior, holes.ends, line_noise[step], forms, lines)
        _keep(forms[-1], lines, precisions[draw], coefficients[draw])
