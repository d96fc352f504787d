"""Posterior draws of a new row's class densities, without drawing any precision matrix.

A row meets Ω only along its offsets from the class centres. The Wishart is rotation invariant, so
a Bartlett factor with one dimension for each class gives the densities' exact joint law.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescov.estimators.classifiers.conjugate import NormalWishartPosterior
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.samplers import bartlett
from bayescov.numerics.threads import blocks


@dataclass(frozen=True, eq=False)
class PoolDraws:
    """The random numbers for the classes of one precision matrix. All rows share them."""

    posterior: NormalWishartPosterior
    pool: int
    members: Indices
    factors: Array  # (draws, k, k)
    mean_errors: Array  # (draws, members, k)
    heights: Array  # (draws, members): what the row does not affect

    @classmethod
    def draw(
        cls, rng: np.random.Generator, posterior: NormalWishartPosterior, pool: int, size: int
    ) -> Self:
        members = np.flatnonzero(posterior.pool_of == pool)
        p, dof, counts = posterior.p, posterior.dof[pool], posterior.counts[members]
        k = min(len(members), p)
        factors = bartlett(rng, dof, k, size)
        mean_errors = rng.standard_normal((size, len(members), k)) / np.sqrt(counts)[:, None]
        heights = -rng.gamma((p - k) / 2, 2, (size, len(members))) / counts
        if len(posterior.dof) > 1:  # a shared determinant cancels
            log_det = linalg.log_det(factors) - posterior.log_dets[pool]
            for block in blocks(p - k, size):
                others = dof - k - np.arange(block.start, block.stop)
                log_det += np.log(rng.chisquare(others, (size, len(others)))).sum(axis=1)
            heights += log_det[:, None]
        return cls(posterior, pool, members, factors, mean_errors, heights)

    def log_densities(self, inside: Array, outside: Array) -> Array:
        """(rows, draws, members) normal log densities, up to a term that all classes share."""
        whitener = self.posterior.whiteners[self.pool]
        offsets = (inside @ whitener.T)[..., None] - whitener @ self.posterior.centres[
            self.members
        ].T
        beyond = np.sqrt(self.posterior.outside * outside)[:, None, None]
        offsets = np.concatenate([offsets, beyond.repeat(len(self.members), axis=2)], axis=1)
        rotated = np.linalg.qr(offsets, mode="r")[:, : self.factors.shape[-1]]
        rotated *= np.where(linalg.diagonal(rotated) < 0, -1, 1)[..., None]
        # Axes: row, member, draw, dimension.
        errors = np.tensordot(rotated, self.factors, axes=(1, 1)) - self.mean_errors.swapaxes(0, 1)
        return (self.heights - np.einsum("imdk,imdk->idm", errors, errors)) / 2
