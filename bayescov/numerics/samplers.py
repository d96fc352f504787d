"""Samplers of a precision matrix that need no gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import multigammaln

from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import log_det
from bayescov.numerics.matrices import Matrices

type LogWeight = Callable[[Matrices], Array]


@dataclass(frozen=True, eq=False)
class State:
    """A chain's latest block of draws. A sampler that needs more to go on subclasses this.

    ``extras`` holds whatever else it drew or measured, by its path in the trace.
    """

    matrices: Matrices
    extras: Mapping[str, Array] = field(default_factory=dict)

    @staticmethod
    def join(parts: Sequence[State]) -> State:
        """Successive blocks as one."""
        precision = np.concatenate([part.matrices.precision for part in parts])
        paths = parts[0].extras
        extras = {path: np.concatenate([part.extras[path] for part in parts]) for path in paths}
        return State(Matrices(precision=precision), extras)

    def last(self) -> State:
        """With only its last draw."""
        if self.matrices.shape[0] == 1:
            return self
        extras = {path: values[-1:] for path, values in self.extras.items()}
        return replace(
            self, matrices=Matrices(precision=self.matrices.precision[-1:]), extras=extras
        )

    def scaled(self, growth: float) -> State:
        """With the precision multiplied by exp(growth)."""
        return replace(self, matrices=Matrices(precision=np.exp(growth) * self.matrices.precision))

    def thinned(self, thin: int) -> State:
        """The last of every ``thin`` draws."""
        if thin == 1:
            return self
        kept = slice(thin - 1, None, thin)
        extras = {path: values[kept] for path, values in self.extras.items()}
        return State(Matrices(precision=self.matrices.precision[kept]), extras)


class Sampler(ABC):
    """A Markov chain of precision matrices."""

    name: ClassVar[str]
    independent: ClassVar[bool] = False
    compiled: ClassVar[bool] = False  # by numba
    warm_up: ClassVar[int] = 0  # draws that the caller must discard
    partial_mean: Array | None = None  # the mean precision, if draws are not whole matrices

    @abstractmethod
    def advance(self, rng: np.random.Generator, state: State | None, size: int) -> State:
        """The next ``size`` draws of a chain; without a ``state``, the first."""

    def retargeted(self, target: Target) -> Sampler:
        """The sampler of a similar target, tuned as this one is. It accepts this one's states."""
        return target.sampler

    def scaling_ratio(self, state: State, growth: float) -> float:
        """The log ratio of the target's densities at `State.scaled` and at one draw.

        It includes the Jacobian. By default no such move is accepted.
        """
        return -np.inf

    @property
    def has_kernel(self) -> bool:
        return False

    def kernel(self, prior: Sampler) -> Any:
        """One pool's part of a `PriorKernel`. ``prior`` is this sampler as it is without rows."""
        raise NotImplementedError

    def extras(self, records: Array) -> dict[str, Array]:
        """`State.extras`, from a kernel's (draws, ...) records."""
        return {}

    def tuned(self, rng: np.random.Generator) -> Sampler | None:
        """This sampler, set up to mix well; None if it cannot be."""
        return self

    @property
    def least_thinning(self) -> int:
        """How many draws to make for each that is kept, until a run shows that more are needed."""
        return 1

    def floats(self, p: int) -> int:
        """The size of one draw."""
        return p * p

    def chain(self, rng: np.random.Generator, sizes: Iterable[int]) -> Iterator[Matrices]:
        """Successive blocks of one chain."""
        state = None
        for size in sizes:
            state = self.advance(rng, state, size)
            yield state.matrices


class IndependentSampler(Sampler):
    """A sampler with exact, independent draws."""

    independent = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Matrices: ...

    def advance(self, rng: np.random.Generator, state: State | None, size: int) -> State:
        return State(self.draw(rng, size))


@dataclass(frozen=True)
class Target:
    """A posterior written as a sampler times some weights, which may be none."""

    sampler: Sampler
    log_weights: tuple[LogWeight, ...] = ()
    bounded: bool = True  # whether the weights have an upper limit


@dataclass(frozen=True, eq=False)
class WishartSampler(IndependentSampler):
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

    def scaling_ratio(self, state: State, growth: float) -> float:
        scale = self.inverse_scale
        return gamma_ratio(scale.p * self.dof, scale.covariance, state.matrices.precision, growth)

    @property
    def has_kernel(self) -> bool:
        return True

    def kernel(self, prior: Sampler) -> Any:
        from bayescov.numerics.wishart_steps import WishartKernel

        assert isinstance(prior, WishartSampler)
        dofs = np.array(prior.dof, float), np.array(self.dof, float)
        return WishartKernel(prior.inverse_scale.covariance, *dofs, np.empty(0))


def gamma_ratio(dof: float, inverse_scale: Array, precision: Array, growth: float) -> float:
    """The `Sampler.scaling_ratio` of a law under which tr(inverse_scale Ω) is χ² with this dof."""
    return float(dof * growth - np.expm1(growth) * np.vdot(inverse_scale, precision)) / 2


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
