"""Laws of a precision matrix that can be drawn from without gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from scipy.special import multigammaln

from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import log_det
from bayescov.numerics.matrices import Matrices

type LogWeight = Callable[[Matrices], Array]


class Law(ABC):
    """A Markov chain of precision matrices."""

    name: ClassVar[str]
    independent: ClassVar[bool] = False

    @abstractmethod
    def chain(self, rng: np.random.Generator, sizes: Iterable[int]) -> Iterator[Matrices]:
        """Successive blocks of one chain."""

    @abstractmethod
    def follow(self, rng: np.random.Generator, target: "Target", current: Matrices) -> Matrices:
        """One step from a single draw, tuned as this law is, that leaves a similar target fixed."""

    def tuned(self, rng: np.random.Generator) -> "Law | None":
        """This law, set up to mix well; None if it cannot be."""
        return self


class IndependentLaw(Law):
    """A law with exact, independent draws."""

    independent = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Matrices: ...

    def chain(self, rng: np.random.Generator, sizes: Iterable[int]) -> Iterator[Matrices]:
        return (self.draw(rng, size) for size in sizes)

    def follow(self, rng: np.random.Generator, target: "Target", current: Matrices) -> Matrices:
        return next(target.law.chain(rng, [1]))


@dataclass(frozen=True)
class Target:
    """A posterior written as a law times some weights, which may be none."""

    law: Law
    log_weights: tuple[LogWeight, ...] = ()
    bounded: bool = True  # whether the weights have an upper limit


@dataclass(frozen=True, eq=False)
class WishartLaw(IndependentLaw):
    """W(inverse_scale⁻¹, dof), by Bartlett's triangular factors."""

    inverse_scale: Matrices  # held as its covariance
    dof: float
    name = "wishart"

    @property
    def root(self) -> Array:
        return self.inverse_scale.factor

    @property
    def mean(self) -> Array:
        return self.dof * self.inverse_scale.precision

    def draw(self, rng: np.random.Generator, size: int) -> Matrices:
        return Matrices(factor=self.root @ bartlett(rng, self.dof, len(self.root), size))


def wishart_log_normalizer(inverse_scale: Array, delta: float) -> Array:
    """log ∫ det(Ω)^((δ-2)/2) exp(-tr(inverse_scale Ω)/2) dΩ."""
    p = inverse_scale.shape[-1]
    half_dof = (delta + p - 1) / 2
    return multigammaln(half_dof, p) - half_dof * log_det(np.linalg.cholesky(inverse_scale / 2))


def bartlett(rng: np.random.Generator, dof: float, p: int, size: int) -> Array:
    """Lower Cholesky factors of ``size`` draws from W(I, dof)."""
    normals = rng.standard_normal((size, p * (p - 1) // 2 + 1))
    normals[:, 0] = 0
    factor = normals.take(_triangle_places(p), axis=1)
    factor[:, :: p + 1] = np.sqrt(rng.chisquare(dof - np.arange(p), (size, p)))
    return factor.reshape(size, p, p)


def scatter_root(rng: np.random.Generator, dof: int, p: int, size: int) -> Array:
    """Roots R with RR' distributed as the scatter of ``dof`` standard normal rows, even if few."""
    return bartlett(rng, dof, p, size) if dof >= p else rng.standard_normal((size, p, dof))


@lru_cache(maxsize=4)
def _triangle_places(p: int) -> Indices:
    """1, 2, ... below the diagonal of a flattened matrix, and 0 elsewhere."""
    below = np.tri(p, k=-1, dtype=bool).ravel()
    return below.cumsum() * below
