"""The compiled Gibbs steps for ordinal columns: latent cells, and the cut points between levels.

Given its cells, a cut point could only move within the gap between two of them. So the cells move
with it, each keeping its relative place in its level, and those beyond the last cut points their
distance. That is an ancillary augmentation, in the sense of Yu and Meng (2011).
"""

from math import copysign, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayescov.numerics import Array, Indices
from bayescov.numerics.jit import FAST, compiled, inlined
from bayescov.numerics.slicing import slice_sampler

SLICE_WIDTH = 6  # standard deviations


class OrdinalKernel(NamedTuple):
    """A `LatentKernel`. Pools are padded with zeros to the same rows."""

    stacked: Array  # (pools, design + latent columns, rows)
    records: Array  # (p, levels + 1): each column's cut points, between infinities
    codes: Array  # (pools, p, rows) levels; the last of `scores` is that of an empty cell
    rows: Indices  # in each pool
    cuts: Indices  # in each column
    counts: Array  # (p, levels)
    scores: Array  # (pools, p, levels + 1), and the next two as in `Anchors`
    targets: Array
    weights: Array
    middles: Indices
    priors: Array  # (p, 3): the middle cut point's mean and precision, and the gaps' rate
    moves: Array  # (p, cuts, cuts) directions for the cut points
    curvatures: Array  # (p, cuts): about what the levels' counts add to each one's precision

    def propose(self, rng: Generator, pool: int, coefficients: Array, precision: Array) -> float:
        return 0.0

    def accept(self, pool: int) -> None:
        pass

    def complete(
        self, rng: Generator, coefficients: Array, precisions: Array, grams: Array
    ) -> None:
        _sweep(rng, coefficients, precisions, grams, self)


@compiled(**FAST)
def _sweep(
    rng: Generator, coefficients: Array, precisions: Array, grams: Array, table: OrdinalKernel
) -> None:
    """Update each latent column and its cut points in turn, then write the ``grams``."""
    stacked, bounds = table.stacked, table.records
    (pools, width, rows), p = stacked.shape, len(bounds)
    d, slots = width - p, table.scores.shape[2]
    line, residuals = np.empty(width), np.empty(rows)
    places, sums, misses = np.empty((pools, rows)), np.empty((pools, slots, 5)), np.empty(pools)
    levels, work = np.empty((slots, 4)), np.empty((4 + pools, slots + 1))
    for j in range(p):
        _describe_levels(bounds[j], table.cuts[j], levels)
        for pool in range(pools):
            for k in range(p):
                line[d + k] = precisions[pool, j, k] / precisions[pool, j, j]
            for t in range(d):
                line[t] = 0.0
                for k in range(p):
                    line[t] -= coefficients[pool, t, k] * line[d + k]
            np.dot(line, stacked[pool], residuals)
            own = stacked[pool, d + j], residuals, levels, places[pool], sums[pool]
            misses[pool] = _draw_cells(rng, table, pool, j, precisions[pool, j, j], *own)
        shifts = _move_cuts(rng, table, j, precisions, bounds[j], sums, misses, work)
        for pool in range(pools):
            cells, codes = stacked[pool, d + j], table.codes[pool, j]
            for i in range(table.rows[pool]):
                lower = shifts[codes[i]]
                cells[i] += lower + places[pool, i] * (shifts[codes[i] + 1] - lower)
    for pool in range(pools):
        np.dot(stacked[pool], stacked[pool].T, grams[pool])


@inlined
def _describe_levels(bounds: Array, cuts: int, levels: Array) -> None:
    """Each level's limits, and the line that gives a cell's relative place between them."""
    for level in range(cuts + 1):
        low, high = bounds[level], bounds[level + 1]
        inner = 0 < level < cuts
        levels[level, 0], levels[level, 1] = low, high
        levels[level, 2] = -low / (high - low) if inner else 1.0 * (level == 0)
        levels[level, 3] = 1 / (high - low) if inner else 0.0
    levels[-1, 0], levels[-1, 1], levels[-1, 2], levels[-1, 3] = -inf, inf, 0.0, 0.0


@inlined
def _draw_cells(
    rng: Generator,
    table: OrdinalKernel,
    pool: int,
    j: int,
    precision: float,
    cells: Array,
    residuals: Array,
    levels: Array,
    places: Array,
    sums: Array,
) -> float:
    """Move one pool's cells of column j, and return by how much they then miss their anchor.

    Each takes a slice step for its truncated normal (Damien and Walker 2001), which needs no
    rejections. It lands in the other half of the slice, which makes successive draws antithetic.
    A cell z has the place u = (z - low) / (high - low) in its level, and the residual r given the
    other columns. The miss is Σ score z - target. Each level's ``sums`` get those of 1, u, u², r
    and ur.
    """
    codes, scores, rows = table.codes[pool, j], table.scores[pool, j], table.rows[pool]
    miss, spread, steps = -table.targets[pool, j], 2 / precision, np.empty(rows)
    for i in range(rows):
        steps[i], places[i] = spread * rng.standard_exponential(), rng.random()
        miss += scores[codes[i]] * cells[i]
    for i in range(rows):
        mean, reach = cells[i] - residuals[i], sqrt(residuals[i] ** 2 + steps[i])
        low, high = max(levels[codes[i], 0], mean - reach), min(levels[codes[i], 1], mean + reach)
        to_middle = (low + high) / 2 - cells[i]
        steps[i] = to_middle + copysign((high - low) / 2 * places[i], to_middle)
    # The anchor has one slice for all the cells, and hardly ever refuses a step.
    greatest_miss = sqrt(miss * miss + 2 * rng.standard_exponential() / table.weights[pool, j])
    sums[:] = 0.0
    for i in range(rows):
        level, step = codes[i], steps[i]
        if abs(miss + scores[level] * step) > greatest_miss:
            step = 0.0
        miss += scores[level] * step
        cells[i] += step
        place, residual = levels[level, 2] + levels[level, 3] * cells[i], residuals[i] + step
        places[i] = place
        sums[level, 0] += 1
        sums[level, 1] += place
        sums[level, 2] += place * place
        sums[level, 3] += residual
        sums[level, 4] += place * residual
    return miss


@slice_sampler
def _draw_step(
    t: float, slope: float, curvature: float, move: Array, bounds: Array, counts: Array, cuts: int
) -> float:
    total = -t * (slope + t * curvature / 2)
    for level in range(1, cuts):
        if move[level] != move[level - 1]:
            stretch = 1 + t * (move[level] - move[level - 1]) / (bounds[level + 1] - bounds[level])
            if stretch <= 0:
                return -inf
            total += counts[level] * log(stretch)
    return total


@inlined
def _move_cuts(
    rng: Generator,
    table: OrdinalKernel,
    j: int,
    precisions: Array,
    bounds: Array,
    sums: Array,
    misses: Array,
    work: Array,
) -> Array:
    """Move column j's ``bounds``, and return their shifts.

    But for the Jacobian, minus the log density is quadratic in the shifts. It has these ``slopes``,
    a tridiagonal part (``own`` and ``next_``), and a square for each pool's anchor (``pulls``).
    """
    work[:] = 0.0
    shifts, slopes, own, next_, pulls = work[0], work[1], work[2], work[3], work[4:]
    cuts, middle = table.cuts[j], table.middles[j] + 1
    for pool in range(len(sums)):
        w = precisions[pool, j, j]
        for level in range(cuts + 1):
            n, u, uu, r, ur = sums[pool, level]
            slopes[level] += w * (r - ur)
            slopes[level + 1] += w * ur
            own[level] += w * (n - 2 * u + uu)
            own[level + 1] += w * uu
            next_[level] += w * (u - uu)
            pulls[pool, level] += table.scores[pool, j, level] * (n - u)
            pulls[pool, level + 1] += table.scores[pool, j, level] * u
    own[middle] += table.priors[j, 1]
    slopes[middle] += table.priors[j, 1] * (bounds[middle] - table.priors[j, 0])
    slopes[1] -= table.priors[j, 2]
    slopes[cuts] += table.priors[j, 2]
    for m in range(cuts):
        move, slope, curvature = table.moves[j, m], 0.0, 0.0
        for k in range(1, cuts + 1):
            now = own[k] * shifts[k] + next_[k - 1] * shifts[k - 1] + next_[k] * shifts[k + 1]
            slope += move[k - 1] * (slopes[k] + now)
            curvature += own[k] * move[k - 1] ** 2
            curvature += 2 * next_[k] * move[k - 1] * move[k] if k < cuts else 0.0
        for pool in range(len(sums)):
            miss, along = misses[pool], 0.0
            for k in range(1, cuts + 1):
                miss += pulls[pool, k] * shifts[k]
                along += pulls[pool, k] * move[k - 1]
            slope += table.weights[pool, j] * miss * along
            curvature += table.weights[pool, j] * along * along
        width = SLICE_WIDTH / sqrt(curvature + table.curvatures[j, m])
        t = _draw_step(rng, width, (slope, curvature, move, bounds, table.counts[j], cuts))
        for k in range(1, cuts + 1):
            shifts[k] += t * move[k - 1]
            bounds[k] += t * move[k - 1]
    return shifts
