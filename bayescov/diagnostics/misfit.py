"""Whether the rows contradict a graph."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from bayescov.data.fit import Fit
from bayescov.diagnostics.scores import Scores
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import linalg
from bayescov.numerics.graph import Graph

FALSE_ALARMS = 0.01  # under a true graph, over all its missing edges


class MissingEdge(NamedTuple):
    i: int
    j: int
    correlation: float  # of the two columns' residuals, each given its neighbours


def missing_edge(fit: Fit, graph: Graph, pool: int, scores: Scores | None) -> MissingEdge | None:
    """The edge that the rows most clearly call for, if one does so beyond chance.

    Entry i of Ω̂x is column i's residual given its neighbours. Under the graph, two residuals with
    no edge between them are uncorrelated. This score test has Bonferroni's correction, and allows
    for heavy tails and serial dependence.
    """
    matrix, data, absent = fit.estimate.matrices[pool], fit.sample.scatter, ~graph.pattern
    if not matrix.rank or not absent.any():
        return None
    precision, neighbours = matrix.precision, graph.pattern.sum(axis=0) - 1
    correlations = linalg.to_correlation(precision @ data.matrices[pool] @ precision) * absent
    dof = np.maximum(data.dof[pool] - 1 - np.maximum.outer(neighbours, neighbours), 1)
    squares = dof * correlations**2 / np.maximum(1 - correlations**2, 1e-300)
    i, j = np.unravel_index(squares.argmax(), squares.shape)
    square, level = squares[i, j], FALSE_ALARMS / absent.sum()
    if square < ndtri(level) ** 2:
        return None
    if scores:
        gradient = Gradient("covariance", precision[None, [i, j]], (1 - np.eye(2))[None] / 2)
        square /= scores.robust_inflation(gradient)
    if stdtr(dof[i, j], -np.sqrt(square)) > level:
        return None
    return MissingEdge(int(min(i, j)), int(max(i, j)), float(correlations[i, j]))
