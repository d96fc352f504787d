"""The λ₁ below which the objective has no minimum.

Along a direction in which no class varies, the objective is linear. The penalty outweighs it only
if λ₁ ≥ min_W max_j ‖(M - VW)_j‖, with M the mean differences and V a basis of the residuals' span.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from bayescov.numerics import Array


def critical_bounds(basis: Array, outside: Array) -> Iterator[tuple[float, float]]:
    """Ever closer lower and upper bounds, by Lawson's reweighted least squares.

    ``basis`` is (r, p), and ``outside`` the (k, p) part of M' that is orthogonal to it.
    """
    residuals, weights = outside, np.ones(basis.shape[1])
    heavy, least = np.arange(len(weights)), min(2 * len(basis), len(weights))
    lower, upper = 0.0, np.inf
    while True:
        squares = (residuals**2).sum(axis=0)
        lower = max(lower, float(squares[heavy] @ weights[heavy] / weights[heavy].sum()))
        upper = min(upper, squares.max())
        yield float(np.sqrt(lower)), float(np.sqrt(upper))
        weights *= squares**0.75  # Lawson's power is 0.5; from 1 on, the weights can cycle
        weights = np.maximum(weights / weights.max(), 1e-8)
        # Any W gives an upper bound and any weights a lower one, so light columns can be skipped.
        heavy = np.flatnonzero(weights >= min(1e-4, np.partition(weights, -least)[-least]))
        root = np.sqrt(weights[heavy])
        part = basis.take(heavy, axis=1)
        part *= root
        gram = part @ part.T
        gram.flat[:: len(gram) + 1] += 1e-12
        change = lapack.dposv(gram, part @ (residuals[:, heavy] * root).T)[1]
        residuals = residuals - change.T @ basis
