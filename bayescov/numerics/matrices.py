"""A stack of covariance matrices that computes each of its factorisations at most once."""

from contextlib import suppress
from functools import cached_property
from typing import Literal, Self

import numpy as np

from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.spectrum import graded_spectrum, nth_smallest

type Side = Literal["covariance", "precision"]

BISECTION_FROM = 24  # columns; below that, NumPy's whole spectrum costs less than a Python loop
TRUSTED_RATIO = 1e-8  # an eigenvalue this far below the trace keeps about eight digits


class SingularError(np.linalg.LinAlgError):
    """The inverse of a singular covariance was needed."""


class Matrices:
    """Matrices of shape (..., p, p), given by ``covariance``, ``precision`` or ``factor``.

    ``factor`` is the lower Cholesky factor of the precision. A covariance of deficient ``rank``
    answers whatever does not need its inverse.
    """

    def __init__(self, rank: int | None = None, **given: Array) -> None:
        self.shape = next(iter(given.values())).shape
        self.p = self.shape[-1]
        self.rank = self.p if rank is None else rank
        vars(self).update(given)
        self._spectra: dict[Side, Array | None] = {}

    @classmethod
    def estimate(cls, covariance: Array) -> Self:
        """A covariance that may be singular."""
        whole = cls(covariance=covariance)
        return whole if whole.is_definite else cls(linalg.rank(covariance), covariance=covariance)

    @cached_property
    def is_definite(self) -> bool:
        """Of a single covariance, judged on the correlation scale."""
        with suppress(np.linalg.LinAlgError):
            # The trace of the correlations' inverse bounds their condition, at no further cost.
            trace = np.einsum("ij,ij->i", self.factor, self.factor) @ linalg.diagonal(
                self.covariance
            )
            if trace * self.p * linalg.RANK_TOLERANCE < 1:
                return True
        return linalg.is_definite(self.covariance)

    @cached_property
    def factor(self) -> Array:
        if self.rank < self.p:
            raise SingularError
        if "precision" in vars(self):
            return linalg.cholesky(self.precision)
        return linalg.inverse_factor(self.covariance)

    @cached_property
    def precision(self) -> Array:
        return self.factor @ self.factor.mT

    @cached_property
    def covariance(self) -> Array:
        root = linalg.invert_lower(self.factor)
        return root.mT @ root

    @cached_property
    def covariance_root(self) -> Array:
        """Any (..., p, rank) matrix R with RR' equal to the covariance."""
        if self.rank == self.p:
            return linalg.invert_lower(self.factor).mT
        values, vectors = np.linalg.eigh(linalg.to_correlation(self.covariance))
        root = (vectors * np.sqrt(values.clip(0)))[:, -self.rank :]
        return np.sqrt(linalg.diagonal(self.covariance))[:, None] * root

    @cached_property
    def log_det(self) -> Array:
        """Of the covariance."""
        return -linalg.log_det(self.factor)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Descending eigenvalues of a single covariance, and its eigenvectors as columns."""
        if self.rank < self.p:
            values, vectors = np.linalg.eigh(self.get("covariance"))
            return values[::-1] * (np.arange(self.p) < self.rank), vectors[:, ::-1]
        values, vectors = graded_spectrum(self.factor, vectors=True)
        return 1 / values, vectors

    def scaled(self, times: float) -> Matrices:
        """With the covariance multiplied, and no new factorisation."""
        return Matrices(factor=self.factor / np.sqrt(times))

    def write_precision(self, out: Array) -> None:
        """Form the precision in place, which spares a large trace one copy of each draw."""
        if "precision" in vars(self):
            out[:] = self.precision
        else:
            np.matmul(self.factor, self.factor.mT, out=out)

    def get(self, of: Side) -> Array:
        if not self.rank:
            raise SingularError
        return self.covariance if of == "covariance" else self.precision

    def form(self, of: Side, directions: Array) -> Array:
        """``directions @ matrix @ directions.T``, for directions of shape (k, p)."""
        if of == "covariance" and "covariance" not in vars(self):
            half = linalg.solve_lower(self.factor, directions.T)
            return half.mT @ half
        if of == "precision" and "precision" not in vars(self):
            half = directions @ self.factor
            return half @ half.mT
        return directions @ self.get(of) @ directions.T

    def marginal(self, positions: Indices) -> Matrices:
        """The covariance of some columns alone."""
        block = self.form("covariance", np.eye(self.p)[positions])
        return Matrices(linalg.rank(block) if self.rank < self.p else None, covariance=block)

    def ascending(self, of: Side) -> Array:
        """All eigenvalues, accurate relative to the largest."""
        if (spectrum := self._spectra.get(of)) is None:
            spectrum = self._spectra[of] = np.linalg.eigvalsh(self.get(of))
        return spectrum

    def _nth_smallest(self, of: Side, position: int) -> Array:
        """One eigenvalue costs half as much as all, so only the first is found alone."""
        if of in self._spectra or self.p < BISECTION_FROM:
            return self.ascending(of)[..., position]
        self._spectra[of] = None
        return nth_smallest(self.get(of), position)

    def eigenvalue(self, m: int, of: Side) -> Array:
        """The mth largest, with full relative accuracy even if the columns' units differ widely."""
        if of == "precision":
            return 1 / self.eigenvalue(self.p + 1 - m, "covariance")
        if m > self.rank:
            raise SingularError
        values = np.empty(self.shape[:-2])
        doubtful = np.ones(self.shape[:-2], dtype=bool)
        routes: list[tuple[Side, int, int]] = [("precision", m - 1, -1), ("covariance", -m, 1)]
        for side, position, power in routes if "precision" in vars(self) else routes[::-1]:
            matrix = self.get(side)
            found = self._nth_smallest(side, position % self.p)
            trusted = (found > TRUSTED_RATIO * linalg.diagonal(matrix).sum(-1)) | (
                self.rank < self.p
            )
            np.power(found, power, out=values, where=trusted & doubtful)
            doubtful &= ~trusted
            if not doubtful.any():
                return values
        values[doubtful] = [1 / graded_spectrum(one)[0][m - 1] for one in self.factor[doubtful]]
        return values
