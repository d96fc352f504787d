"""The slopes on covariates and lags, whose prior is flat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescov.data.sample import Sample
from bayescov.models.means.conjugate import FLAT_REACH
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices


def _gram_factors(sample: Sample) -> Array:
    """Each pool's Cholesky factor of Z'Z, for regressors Z that are centred within classes."""
    terms = len(sample.layout.terms)
    return np.linalg.cholesky(sample.regression.grams[:, -terms:, -terms:])


def draw_slopes(rng: np.random.Generator, sample: Sample, given: Sequence[Matrices]) -> Array:
    """(draws, pools, terms, p) draws of B ~ MN(B̂, (Z'Z)⁻¹, Σ), given each pool's draws of Σ."""
    estimates = sample.regression.slopes
    if not sample.layout.terms:
        return np.empty((given[0].shape[0], *estimates.shape))
    roots, draws = linalg.invert_lower(_gram_factors(sample)), []
    for estimate, root, matrices in zip(estimates, roots, given, strict=True):
        noise = rng.standard_normal((*matrices.shape[:-1], len(root)))
        spread = linalg.solve_lower(matrices.factor, noise, transpose=True)
        draws.append(estimate + root.T @ spread.mT)
    return np.stack(draws, axis=1)


def add_slopes(sample: Sample, guess: Array) -> Any:
    """Add ``slopes`` to the current model. As in `UniformMean`, far limits make it proper."""
    import pymc as pm

    from bayescov.models.initial_points import add_with_initial_point
    from bayescov.models.transforms import MatrixAffine

    layout, roots = sample.layout, linalg.invert_lower(_gram_factors(sample))
    errors = np.sqrt((roots**2).sum(axis=-2)[..., None] * sample.variances)
    reach = layout.by_pool(FLAT_REACH * np.sqrt(sample.pool_rows)[:, None, None] * errors)
    centre = layout.by_pool(sample.regression.slopes)
    across = linalg.invert_lower(linalg.cholesky(guess))
    transform = MatrixAffine(centre, layout.by_pool(roots).mT, layout.by_pool(across))
    prior = pm.Uniform.dist(centre - reach, centre + reach)
    return add_with_initial_point("slopes", prior, centre, transform, layout.slope_dims)
