"""The scale matrix of a conjugate prior: as a user gives it, or adapted to the data."""

from collections.abc import Sequence

import numpy as np
import scipy  # loads scipy.optimize only if it is used

from bayescov.data.scatter import Scatter
from bayescov.numerics import Array, ArrayLike, Indices, linalg
from bayescov.numerics.graph import blocks_of
from bayescov.tables.labels import Labels, in_memory

LEAST_STRENGTH = 1e-9  # of the largest eigenvalue, so that draws can be inverted to seven digits


def read_scale(scale: ArrayLike, columns: Labels) -> Array:
    """A user's scale as a positive diagonal or a positive definite matrix, in column order."""
    if np.isscalar(scale):
        scale = np.full(len(columns), scale)
    scale = in_memory(scale)
    aligned = (columns.vector if np.ndim(scale) < 2 else columns.matrix)(scale, "scale")
    if not ((aligned > 0).all() if aligned.ndim == 1 else linalg.is_definite(aligned)):
        raise ValueError("scale must be positive definite.")
    return aligned


def invert_scale(scale: Array) -> Array:
    return np.diag(1 / scale) if scale.ndim == 1 else linalg.invert(scale)


def adapted_scale(data: Scatter, b: float, regions: Sequence[tuple[Indices, Array]]) -> Array:
    """The diagonal scale 1 / (c variances) under which a graph gives the data most evidence."""
    standardised = data.standardised
    terms = [
        (np.linalg.eigvalsh(blocks_of(standardised, sets)), weight) for sets, weight in regions
    ]
    return 1 / (_maximise_evidence(terms, data.dof, b) * data.variances)


def best_strength(spectra: Array, dof: Array, b: float) -> float:
    """The c at which W(I/c, p + b - 1) gives scatters with these eigenvalues most evidence."""
    return _maximise_evidence([(spectra[:, None], np.ones(1))], dof, b)


def _maximise_evidence(terms: Sequence[tuple[Array, Array]], dof: Array, b: float) -> float:
    """For a weighted sum of Wishart log evidences, from (pools, sets, k) eigenvalues."""

    def slope(log_c: float) -> float:
        total = 0.0
        for spectra, weights in terms:
            k = spectra.shape[-1]
            shares = (1 / (1 + spectra.clip(0) * np.exp(-log_c))).sum(axis=-1)
            total += (((k + b - 1) * (k - shares) - dof[:, None] * shares) @ weights).sum()
        return total

    top = max(1.0, *(spectra.max() for spectra, _ in terms))
    low, high = np.log(LEAST_STRENGTH * top), np.log(top * (1 + b) / LEAST_STRENGTH)
    best = low if slope(low) <= 0 else scipy.optimize.brentq(slope, low, high, xtol=1e-13)
    return float(np.exp(best))
