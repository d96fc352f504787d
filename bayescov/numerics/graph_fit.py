"""Maximum likelihood for a precision matrix with a graph's zeros."""

import numpy as np

from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.graph import Graph, blocks_of
from bayescov.numerics.matrices import Matrices, SingularError

NEWTON_STEPS = 200


def column_roots(matrix: Array, families: Indices) -> Array:
    """For each family, the lower Cholesky factor of the inverse of its block.

    Its first column is that vertex's column of the fitted precision's Cholesky factor.
    """
    return linalg.inverse_factor(blocks_of(matrix, families))


def fit_graph(graph: Graph, covariance: Array, start: Array | None = None) -> Matrices:
    """The estimates whose covariances equal (..., p, p) ``covariance`` on the graph."""
    if not graph.decomposable:
        return Matrices(precision=_newton(graph, covariance, start))
    root = np.zeros(covariance.shape)
    for families in graph.family_stacks:
        root[..., families, families[:, :1]] = column_roots(covariance, families)[..., 0]
    return from_root(graph, root)


def from_root(graph: Graph, root: Array) -> Matrices:
    """From roots of the precision that are triangular in the graph's order."""
    in_order = (graph.order == np.arange(graph.p)).all()
    return Matrices(factor=root) if in_order else Matrices(precision=root @ root.mT)


def estimate_on_graph(graph: Graph, covariance: Array) -> Matrices:
    """One fit, or where the data are too few for that, a matrix that answers nothing."""
    try:
        if all(linalg.is_definite(blocks_of(covariance, sets)) for sets, _ in graph.regions):
            return fit_graph(graph, covariance)
    except np.linalg.LinAlgError:
        pass
    return Matrices(covariance=covariance, rank=0)


def information(covariance: Array, rows: Indices, cols: Indices) -> Array:
    """One row's Fisher information for the precision's entries at (rows, cols)."""
    half = np.where(rows == cols, 0.5, 1)
    left, right = covariance[..., rows, :], covariance[..., cols, :]
    products = left[..., rows] * right[..., cols] + left[..., cols] * right[..., rows]
    return products * linalg.outer(half)


def _newton(graph: Graph, covariance: Array, start: Array | None) -> Array:
    (rows, cols), units = graph.free, linalg.outer(np.sqrt(linalg.diagonal(covariance)))
    target, half = covariance / units, np.where(rows == cols, 0.5, 1)
    precision = np.zeros(covariance.shape) + (np.eye(graph.p) if start is None else start * units)
    for _ in range(NEWTON_STEPS):
        fitted = linalg.invert(precision)
        slope = half * (fitted - target)[..., rows, cols]
        step = np.linalg.solve(information(fitted, rows, cols), slope[..., None])[..., 0]
        # Damping by the Newton decrement stays in the cone, with no line search.
        decrement = np.sqrt(2 * abs(step * slope).sum(axis=-1, keepdims=True))
        precision[..., rows, cols] += step / (1 + decrement)
        precision[..., cols, rows] = precision[..., rows, cols]
        if decrement.max() < 1e-5:
            return precision / units
    raise SingularError("The graph's maximum likelihood estimate does not exist.")
