"""Which rows of a tall table the checks of tails and of serial dependence read."""

import numpy as np

from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.threads import blocks, thread_map

MOST_ROWS, MOST_CELLS = 20_000, 1_000_000
RUN = 100  # consecutive rows
EXTREME_SHARE = 0.1  # rows that are added to the runs
DIRECTIONS = 16  # in which a row's Mahalanobis distance is measured, to keep the cost linear in p


def evenly_spaced_runs(members: Indices, p: int) -> Indices:
    step = 1 + len(members) // min(MOST_ROWS, MOST_CELLS // p)
    return members if step == 1 else members[np.arange(len(members)) // RUN % step == 0]


def with_extremes(
    runs: Indices, members: Indices, rows: Rows, at: Parameters, pool: int
) -> tuple[Indices, Array]:
    """A stratified sample: the most extreme of all rows, and the runs for the others.

    Each row comes with the number of rows that it stands for, over that of a row in a run.
    """
    matrix = at.matrices[pool]
    scales = np.sqrt(linalg.diagonal(matrix.covariance))
    scales = np.where(scales > 0, scales, np.inf)
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(matrix.p, DIRECTIONS)))[0]
    whiten = matrix.factor @ mixing if matrix.rank == matrix.p else 0 * mixing

    def sizes(block: slice) -> Array:
        residuals = rows.residuals(at, members[block])
        if rows.has_gaps:
            residuals = np.nan_to_num(residuals, copy=False)
        white = residuals @ whiten
        residuals /= scales
        size = np.vecdot(white, white) + np.square(residuals, out=residuals).max(axis=1)
        return size * rows.counts[members[block]]

    size = np.concatenate(list(thread_map(sizes, blocks(len(members), matrix.p))))
    count = int(EXTREME_SHARE * len(runs))
    extremes = members[np.argpartition(size, -count)[-count:]]
    others = np.setdiff1d(runs, extremes)
    frequencies = np.repeat([len(others) / (len(members) - count), 1], [count, len(others)])
    return np.append(extremes, others), frequencies
