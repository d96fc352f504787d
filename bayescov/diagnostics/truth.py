"""The true parameters of simulated data, as a user gives them."""

from collections.abc import Mapping

import numpy as np

from bayescov.data.intake import read_means
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters, fixed_means
from bayescov.numerics import ArrayLike
from bayescov.numerics.linalg import is_definite
from bayescov.numerics.matrices import Matrices
from bayescov.tables.labels import in_memory


def read_truth(truth: ArrayLike, layout: Layout, known_mean: object = None) -> Parameters:
    """From a covariance, one for each class (stacked or in a dict), or (those, class means)."""
    means = None
    if isinstance(truth, tuple) and _has_means(truth, layout):
        truth, means = truth[0], read_means(truth[1], layout, "the true means")
    truth, pools = in_memory(truth), len(layout.pools)
    if isinstance(truth, Mapping) and layout.classes:
        order = layout.classes.order(truth, "truth")
        given = [list(truth.values())[position] for position in order]
    else:
        given = list(truth) if np.ndim(truth) == 3 else [truth] * pools
    if len(given) != pools:
        raise ValueError(f"truth has {len(given)} matrices, but the model has {pools}.")
    covariances = [layout.columns.matrix(one, "truth") for one in given]
    if not all(map(is_definite, covariances)):
        raise ValueError("truth must be a positive definite covariance.")
    matrices = [Matrices(covariance=one) for one in covariances]
    return Parameters.without_slopes(layout, matrices, fixed_means(layout, means, known_mean))


def _has_means(truth: tuple[ArrayLike, ...], layout: Layout) -> bool:
    """Whether a tuple is (covariance, means), rather than a matrix's rows or several matrices."""
    if len(truth) != 2 or not (isinstance(truth[0], Mapping) or np.ndim(truth[0]) > 1):
        return False
    first, second = map(np.asarray, truth)
    if len(layout.pools) != 2 or first.ndim != 2 or first.shape != second.shape:
        return True
    if len(first) != 2:
        return False
    if np.allclose(second, second.T) and is_definite(second.astype(np.float64)):
        raise ValueError(
            "truth could be two covariances, or a covariance and the means. Pass a list of each "
            "class's covariance, or the tuple (that list, means)."
        )
    return True
