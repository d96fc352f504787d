"""From a few projections to class probabilities."""

import numpy as np

from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import diagonal


def linear_rule(projections: Array, codes: Indices, rows: int) -> tuple[Array, Array]:
    """LDA on (..., n, k) projections: (..., k, classes) slopes and (..., 1, classes) intercepts.

    Repeated cross-validation projects a row several times; ``rows`` counts each once.
    """
    members = codes == np.arange(codes.max() + 1)[:, None]
    means = members @ projections / members.sum(axis=1, keepdims=True)
    residuals, k = projections - means[..., codes, :], projections.shape[-1]
    # This divisor makes the inverse unbiased, which keeps small samples from overconfidence.
    covariance = residuals.mT @ residuals / len(codes) * rows / max(rows - len(members) - k - 1, 1)
    size = (diagonal(covariance) + means.var(axis=-2)).mean(axis=-1)[..., None, None]
    slopes = np.linalg.solve(covariance + np.eye(k) * (1e-9 * size + (size == 0)), means.mT)
    return slopes, -np.vecdot(means, slopes.mT)[..., None, :] / 2


def brier(probabilities: Array, codes: Indices) -> Array:
    """Each row's squared error, summed over the classes."""
    errors = probabilities - (codes[:, None] == np.arange(probabilities.shape[-1]))
    return np.vecdot(errors, errors)
