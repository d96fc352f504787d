"""Wishart draws seen only along a few directions and through their determinant.

With Ω = CWC' and W ~ W(I, ν), rotate the k wanted directions into the first coordinates. Then
(W⁻¹)₁₁ = G⁻¹ and W₁₁ = G + B, for independent G ~ W(I, ν - p + k) and B ~ W(I, p - k), and
det W is det G times independent χ² variables. A draw costs O(k³ + p), and the joint law is exact.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices, Side
from bayescov.numerics.samplers import IndependentSampler, WishartSampler, bartlett, scatter_root


@dataclass(frozen=True, eq=False)
class ProjectedWishart(IndependentSampler):
    whole: WishartSampler
    directions: dict[Side, Array]
    _known: dict[tuple[Side, bytes], Array] = field(default_factory=dict)
    name = "wishart"

    @property
    def p(self) -> int:
        return len(self.whole.root)

    @property
    def partial_mean(self) -> Array:  # type: ignore[override]
        return self.whole.mean

    def floats(self, p: int) -> int:
        return self.basis.shape[1] ** 2 + p

    @cached_property
    def basis(self) -> Array:
        white = [self._whiten(*read) for read in self.directions.items()] or [np.eye(self.p, 1)]
        return np.linalg.qr(np.hstack(white)).Q

    def _whiten(self, of: Side, directions: Array) -> Array:
        if (key := (of, directions.tobytes())) not in self._known:
            if of == "covariance":
                self._known[key] = linalg.solve_lower(self.whole.root, directions.T)
            else:
                self._known[key] = self.whole.root.T @ directions.T
        return self._known[key]

    def coordinates(self, of: Side, directions: Array) -> Array:
        return self.basis.T @ self._whiten(of, directions)

    def draw(self, rng: np.random.Generator, size: int) -> Matrices:
        (p, k), dof = self.basis.shape, self.whole.dof
        inner, rest = bartlett(rng, dof - p + k, k, size), scatter_root(rng, p - k, k, size)
        log_det = np.log(rng.chisquare(dof - np.arange(p - k), (size, p - k))).sum(axis=1)
        log_det += linalg.log_det(inner) + linalg.log_det(self.whole.root)
        return Projected(self, inner, rest, -log_det)


class Projected(Matrices):
    """Draws that answer only `log_det`, and `form` along the directions they were drawn for."""

    def __init__(
        self, sampler: ProjectedWishart, inner: Array, rest: Array, log_det: Array
    ) -> None:
        self.sampler, self.log_det, self._roots = sampler, log_det, (inner, rest)
        self.shape, self.p, self.rank = (len(inner), sampler.p, sampler.p), sampler.p, sampler.p

    @cached_property
    def _white_covariance(self) -> Array:
        inverse = linalg.invert_lower(self._roots[0])
        return inverse.mT @ inverse

    @cached_property
    def _white_precision(self) -> Array:
        root = np.concatenate(self._roots, axis=-1)
        return root @ root.mT

    def form(self, of: Side, directions: Array) -> Array:
        along = self.sampler.coordinates(of, directions)
        white = self._white_covariance if of == "covariance" else self._white_precision
        return np.tensordot(np.tensordot(white, along, axes=1), along, axes=(1, 0))
