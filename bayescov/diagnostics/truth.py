"""The true parameters of simulated data, as a user gives them."""

from collections.abc import Mapping

import numpy as np

from bayescov.data.gaussians import Gaussians, fixed_means
from bayescov.data.intake import read_means
from bayescov.data.layout import Layout
from bayescov.numerics import ArrayLike
from bayescov.numerics.linalg import is_definite
from bayescov.numerics.matrices import Matrices


def read_truth(truth: ArrayLike, layout: Layout, known_mean: object = None) -> Gaussians:
    """From a covariance, one for each class (stacked or in a dict), or (those, class means)."""
    means = None
    if isinstance(truth, tuple) and (isinstance(truth[0], Mapping) or np.ndim(truth[0]) > 1):
        truth, means = truth[0], read_means(truth[1], layout, "the true means")
    groups = len(layout.groups)
    if isinstance(truth, Mapping) and layout.classes:
        order = np.argsort(layout.classes.positions(truth, "truth"))
        given = [list(truth.values())[position] for position in order]
    else:
        given = list(truth) if np.ndim(truth) == 3 else [truth] * groups
    if len(given) != groups:
        raise ValueError(f"truth has {len(given)} matrices, but the model has {groups}.")
    covariances = [layout.columns.matrix(one, "truth") for one in given]
    if not all(map(is_definite, covariances)):
        raise ValueError("truth must be a positive definite covariance.")
    matrices = [Matrices(covariance=one) for one in covariances]
    return Gaussians(layout, matrices, fixed_means(layout, means, known_mean))
