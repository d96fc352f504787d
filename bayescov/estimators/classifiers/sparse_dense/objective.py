"""The objective for one training set, solved without any matrix larger than the data.

With θ = β + δ, it is tr(θ'Σ̂θ)/2 - tr(M'θ) + λ₂‖β‖² + λ₁ Σ_j ‖δ_j‖. Put γ = 2λ₂ and Q = γI + Σ̂.
Minimising over β leaves a group lasso in δ with G = γΣ̂Q⁻¹ and L = γQ⁻¹M, and β = (L - Gδ)/γ.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from scipy import linalg

from bayescov.estimators.classifiers.sparse_dense.critical import critical_bounds
from bayescov.estimators.classifiers.sparse_dense.group_lasso import solve_path
from bayescov.estimators.classifiers.training import Training
from bayescov.numerics import Array, ArrayLike

ROUGH_STEPS = 12  # towards the critical λ₁: enough for the lower end of a grid
EXACT_STEPS = 5000


@dataclass(frozen=True, eq=False)
class Settings:
    """What all the training sets of one fit share.

    ``contrasts`` turns the class means into the k columns of M, and ``rotation`` turns those into
    the directions that the user sees.
    """

    contrasts: Array
    rotation: Array
    standardize: bool
    tol: float
    max_iter: int


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions for some penalties, as (penalties, k, p) arrays on the penalised scale."""

    sparse: Array
    dense: Array
    sweeps: int
    converged: bool

    @classmethod
    def join(cls, paths: Iterable[Self]) -> Self:
        sparse, dense, sweeps, converged = zip(
            *(vars(path).values() for path in paths), strict=True
        )
        return cls(np.concatenate(sparse), np.concatenate(dense), max(sweeps), all(converged))


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ̂ = basis' diag(spectrum) basis, and M', for rows measured as (x - centre) · gain."""

    settings: Settings
    centre: Array
    gain: Array
    basis: Array
    spectrum: Array
    differences: Array

    @classmethod
    def of(cls, data: Training, settings: Settings) -> Self:
        varies = data.spread > 0
        gain = varies / np.where(varies & settings.standardize, data.spread, 1)
        dof = max(len(data.codes) - len(data.counts), 1)
        basis, spectrum = _thin_svd(data.residuals * (gain / dof**0.5), min(dof, int(varies.sum())))
        differences = settings.contrasts.T @ ((data.means - data.grand_mean) * gain)
        return cls(settings, data.grand_mean, gain, basis, spectrum, differences)

    @cached_property
    def _inside(self) -> Array:
        return self.differences @ self.basis.T

    @cached_property
    def _outside(self) -> Array:
        outside = self.differences - self._inside @ self.basis
        return outside * (abs(outside).max() > 1e-10 * abs(self.differences).max())

    @property
    def unit_lambda2(self) -> float:
        """The λ₂ whose ridge equals the mean non-zero eigenvalue of Σ̂."""
        return float(self.spectrum.mean() / 2) if len(self.spectrum) else 1.0

    @cached_property
    def safe_lambda1(self) -> float:
        """A little above the least λ₁ at which a minimum exists."""
        return self.critical_lambda1(steps=ROUGH_STEPS)

    def critical_lambda1(self, enough: float = 0, steps: int = EXACT_STEPS) -> float:
        """An upper bound on the least valid λ₁, within 0.1% of it unless it is below ``enough``."""
        if not (self._outside.any() and len(self.spectrum)):
            return _largest_column(self._outside)
        for lower, upper in islice(critical_bounds(self.basis, self._outside), steps):
            if upper <= enough or upper < 1.001 * lower:
                break
        return upper

    def lambda1_range(self, lambda2: float) -> tuple[float, float]:
        """From a safe λ₁ to the least at which δ is zero."""
        top = _largest_column(self.group_lasso(lambda2)[1])
        return min(self.safe_lambda1, top), top

    def lambda1_at(self, fractions: ArrayLike, lambda2: float) -> Array:
        low, top = self.lambda1_range(lambda2)
        return top - (1 - np.asarray(fractions)) * (top - low)

    def fraction_of(self, lambda1: float, lambda2: float) -> float:
        low, top = self.lambda1_range(lambda2)
        return 1.0 if lambda1 >= top else 0.0 if lambda1 <= low else (lambda1 - low) / (top - low)

    def group_lasso(self, lambda2: float) -> tuple[Array, Array]:
        """G's eigenvalues along the basis, and L."""
        kept = 2 * lambda2 / (2 * lambda2 + self.spectrum)
        return self.spectrum * kept, self._outside + (kept * self._inside) @ self.basis

    def solve(self, lambda1s: Array, lambda2: float) -> Path:
        """Each solution starts from the last, so ``lambda1s`` should descend."""
        weights, linear = self.group_lasso(lambda2)
        limits = self.settings.tol * _largest_column(linear), self.settings.max_iter
        sparse, slopes, sweeps, done = solve_path(self.basis, weights, linear, lambda1s, *limits)
        return Path(sparse, slopes / (2 * lambda2), sweeps, done)

    def separation(self, directions: Array) -> Array:
        """tr(M'θ), by which θ is divided so that it has the same size on any training set."""
        separation = np.tensordot(directions, self.differences, axes=2)
        return np.where(separation > 0, separation, 1)

    def scale(self, rows: Array) -> Array:
        return (rows - self.centre) * self.gain

    def project(self, scaled: Array, directions: Array) -> Array:
        """(..., rows, k) projections on (..., k, p) directions, divided by their `separation`."""
        along = np.tensordot(directions, scaled, axes=(-1, 1)).mT
        return along / self.separation(directions)[..., None, None]


def _largest_column(matrix: Array) -> float:
    return float(np.sqrt((matrix**2).sum(axis=0).max()))


def _thin_svd(rows: Array, most: int) -> tuple[Array, Array]:
    """The eigenvectors and non-zero eigenvalues of rows'rows, whose rank is ``most`` or less."""
    wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    values, vectors = values[::-1][:most], vectors[:, ::-1][:, :most]
    if most and values[-1] > 1e-6 * values[0]:
        return (vectors / np.sqrt(values)).T @ rows if wide else vectors.T.copy(), values.copy()
    # Squaring the rows is several times faster, but cannot tell small eigenvalues from zero.
    _, singular, right = linalg.svd(rows, full_matrices=False, check_finite=False)
    rank = min(most, (singular > 1e-12 * singular[0]).sum())
    return right[:rank].copy(), singular[:rank] ** 2
