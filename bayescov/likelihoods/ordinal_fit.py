"""The ordered probit's maximum likelihood estimate, by stochastic approximation EM.

Each step draws the latent cells once, moves a running average towards their Gram matrix, and
maximises for that average (Delyon, Lavielle and Moulines 1999). The seed is fixed.
"""

import numpy as np

from bayescov.data.design import Design
from bayescov.data.levels import EMPTY, Levels
from bayescov.likelihoods.anchors import Anchors
from bayescov.likelihoods.ordinal_cells import OrdinalCells
from bayescov.likelihoods.probit import Probit
from bayescov.numerics import Array, linalg
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import estimate_on_graph

GAIN = 0.25  # of the running average, after a first quarter of the steps in which it is one


@serial_blas()
def maximise(
    design: Design,
    levels: Levels,
    first: Probit,
    steps: int,
    ridge: Array,
    graph: Graph | None = None,
) -> Probit:
    """From the ``first`` values, with ``ridge`` added to the diagonal of each residual scatter.

    The result is scaled so that each column's residual variance averages one over the pools.
    """
    anchors, d = Anchors.of(levels, design.members, first), design.width
    latent = OrdinalCells(design, levels, anchors, first, keep=False)
    sizes, rng = latent.table.rows[:, None, None], np.random.default_rng(0)

    def best(grams: Array) -> tuple[Array, Array]:
        coefficients = np.linalg.solve(grams[:, :d, :d], grams[:, :d, d:])
        scatters = linalg.symmetrize(grams[:, d:, d:] - grams[:, d:, :d] @ coefficients)
        covariances = (scatters + linalg.diagonal_matrix(ridge)) / sizes
        if graph:
            covariances = np.array(
                [estimate_on_graph(graph, one).covariance for one in covariances]
            )
        return np.ascontiguousarray(coefficients), covariances

    coefficients, covariances, settled = first.coefficients, first.covariances, steps // 4
    running = total = bounds = np.zeros(())
    for step in range(steps):
        grams = latent.draw(rng, coefficients, np.linalg.inv(covariances), ())[0]
        running = grams if step < settled else running + GAIN * (grams - running)
        coefficients, covariances = best(running)
        if step >= settled:
            total, bounds = total + grams, bounds + latent.table.records
    coefficients, covariances = best(total / (steps - settled))
    bounds, cells = bounds / (steps - settled), latent.cells
    limits = levels.look_up(bounds), levels.look_up(np.roll(bounds, -1, axis=1))
    cells = np.where(levels.codes == EMPTY, cells, cells.clip(*limits))
    scale = np.sqrt(linalg.diagonal(covariances).mean(axis=0))
    covariances = covariances / linalg.outer(scale)
    return Probit(bounds / scale[:, None], coefficients / scale, covariances, cells / scale)
