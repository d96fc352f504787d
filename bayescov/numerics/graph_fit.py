"""Maximum likelihood for a precision matrix with a graph's zeros."""

from math import prod

import numpy as np

from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.graph import Graph, blocks_of
from bayescov.numerics.matrices import Matrices, SingularError

NEWTON_STEPS = 200
SPARSE_COST = 300  # of one product placed by index, in those of a dense multiplication


def column_roots(matrix: Array, families: Indices) -> Array:
    """For each family, the lower Cholesky factor of the inverse of its block.

    Its first column is that vertex's column of the fitted precision's Cholesky factor.
    """
    return linalg.inverse_factor(blocks_of(matrix, families))


def fit_graph(graph: Graph, covariance: Array, start: Array | None = None) -> Matrices:
    """The estimates whose covariances equal (..., p, p) ``covariance`` on the graph."""
    if not graph.decomposable:
        return Matrices(precision=_newton(graph, covariance, start))
    columns = [column_roots(covariance, families)[..., 0] for families in graph.family_stacks]
    return from_columns(graph, columns)


def from_columns(graph: Graph, columns: list[Array]) -> Matrices:
    """From the non-zeros of a root of the precision that is triangular in the graph's order.

    They are (..., families, members) for each size of family.
    """
    p, stacks = graph.p, graph.family_stacks
    root = np.zeros((*columns[0].shape[:-2], p, p))
    for families, values in zip(stacks, columns, strict=True):
        root[..., families, families[:, :1]] = values
    known = {"factor": root} if (graph.order == np.arange(p)).all() else {}
    if SPARSE_COST * sum(families.size * families.shape[1] for families in stacks) < p**3:
        return Matrices(None, precision=_sparse_square(graph, columns), **known)
    return Matrices(None, **(known or {"precision": root @ root.mT}))


def _sparse_square(graph: Graph, columns: list[Array]) -> Array:
    """The sum of the columns' outer products."""
    p, batch = graph.p, columns[0].shape[:-2]
    products = np.hstack([linalg.outer(values).reshape(prod(batch), -1) for values in columns])
    places = [(sets[:, :, None] * p + sets[:, None]).ravel() for sets in graph.family_stacks]
    targets = np.concatenate(places) + p * p * np.arange(len(products))[:, None]
    return np.bincount(targets.ravel(), products.ravel()).reshape(*batch, p, p)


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
