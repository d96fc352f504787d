"""What a functional must state: its value and its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from hashlib import sha256
from math import prod
from typing import NamedTuple

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.functionals.gradient import Gradient, Linearization
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices, Side, SingularError
from bayescov.numerics.pivots import Estimate
from bayescov.tables.labels import Labels

type Coords = dict[str, list[int | str]]
type Directions = dict[Side, Array]


class Regime(NamedTuple):
    """What must be far below n for the theorem to apply, under the paper's two kinds of prior."""

    conjugate: str
    gaussian: str


LINEAR_REGIME = {"covariance": Regime("p", "p²"), "precision": Regime("p²", "p³")}


class Functional(ABC):
    """A scalar, or a labelled array of scalars, that depends on a model's parameters."""

    is_smooth = True  # whether it is known to have no kink
    is_pairwise = False  # whether each scalar reads only one 2 × 2 block of Σ

    @abstractmethod
    def name(self, layout: Layout) -> str: ...

    @abstractmethod
    def coords(self, layout: Layout) -> Coords: ...

    @abstractmethod
    def value(self, at: Parameters) -> Array:
        """Shape (..., scalars), flattened in the order of `coords`; NaN where undefined."""

    @abstractmethod
    def linearize(self, at: Parameters) -> list[Linearization]:
        """The gradients at a single point, for consecutive runs of the scalars."""

    def regime(self, layout: Layout) -> Regime:
        """By default the paper's general condition, in which r is the gradient's rank."""
        return Regime("r·p²", "r·p³")

    def confidence(self, fit: Fit, z: Array) -> Array | None:
        """Confidence limits at (scalars, q) normal scores; None leaves them to the bootstrap."""
        return None

    def directions(self, columns: Labels) -> Directions | None:
        """The (k, p) directions along which Σ and Ω are read, if only those and det Σ are."""
        return None

    def hashes(self, columns: Labels) -> dict[str, str]:
        """A `fingerprint` of each argument that the name leaves out, which a trace stores."""
        return {}

    def needs_units(self, layout: Layout) -> bool:
        """Whether its value changes with the columns' scales."""
        probe = Parameters.probe(layout)
        with np.errstate(all="ignore"):
            values = self.value(probe), self.value(probe.standardised())
        return not np.allclose(*values, rtol=1e-7, atol=1e-12, equal_nan=True)

    def size(self, layout: Layout) -> int:
        return prod(map(len, self.coords(layout).values()))


class MatrixFunctional(Functional):
    """A function of one matrix. A subclass states `name`, `evaluate` and `gradient`."""

    @abstractmethod
    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        """Shape (...,), or (..., m) if there are `labels`."""

    @abstractmethod
    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient: ...

    def labels(self, columns: Labels) -> Coords:
        """The labelled dimension of a functional with several values."""
        return {}

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array | None:
        """Confidence limits for one matrix, from a pivot; None if there is none."""
        return None

    def width(self, columns: Labels) -> int:
        """How many values one matrix gives."""
        return prod(map(len, self.labels(columns).values()))

    def coords(self, layout: Layout) -> Coords:
        classes = {} if layout.pooled else {"group": layout.coords["group"]}
        return classes | self.labels(layout.columns)

    def size(self, layout: Layout) -> int:
        return len(layout.pools) * self.width(layout.columns)

    def value_in(self, at: Parameters, pool: int) -> Array:
        matrices, columns = at.matrices[pool], at.layout.columns
        try:
            return np.reshape(self.evaluate(matrices, columns), (*matrices.shape[:-2], -1))
        except SingularError:
            return np.full((*matrices.shape[:-2], self.width(columns)), np.nan)

    def gradient_in(self, at: Parameters, pool: int) -> Gradient | None:
        try:
            return self.gradient(at.matrices[pool], at.layout.columns)
        except SingularError:
            return None

    def limits_in(self, fit: Fit, pool: int, z: Array) -> Array | None:
        estimate = fit.covariance_estimate(pool)
        try:
            with np.errstate(invalid="ignore", divide="ignore"):
                return self.limits(estimate, fit.sample.layout.columns, z)
        except SingularError:
            return np.full(z.shape, np.nan)

    def confidence(self, fit: Fit, z: Array) -> Array | None:
        width = len(z) // len(fit.estimate.matrices)
        parts = enumerate(slice(first, first + width) for first in range(0, len(z), width))
        limits = [self.limits_in(fit.for_scalars(own), pool, z[own]) for pool, own in parts]
        found = [own for own in limits if own is not None]
        return np.concatenate(found) if found else None

    def value(self, at: Parameters) -> Array:
        return np.concatenate([self.value_in(at, g) for g in range(len(at.matrices))], axis=-1)

    def linearize(self, at: Parameters) -> list[Linearization]:
        width = self.width(at.layout.columns)
        return [Linearization(width, {g: self.gradient_in(at, g)}) for g in range(len(at.matrices))]


def values_of(functionals: Iterable[Functional], at: Parameters) -> Array:
    return np.concatenate([functional.value(at) for functional in functionals], axis=-1)


def fingerprint(*arrays: Array, text: str = "") -> str:
    """A hash of numbers to ten digits. Saved traces depend on it, so it must never change."""
    hashed = sha256(text.encode())
    for array in arrays:
        fraction, exponent = np.frexp(np.asarray(array, dtype=np.float64))
        rounded = np.ldexp(np.round(fraction * 2**32), exponent - 32) + 0.0  # and no -0
        hashed.update(rounded.astype("<f8").tobytes())
    return hashed.hexdigest()[:16]


def check_side(of: str) -> None:
    if of not in ("covariance", "precision"):
        raise ValueError(f"of must be 'covariance' or 'precision', not {of!r}.")


def joined(*parts: object) -> str:
    """Names separated by commas; one that holds a comma or quote is quoted, to keep it distinct."""
    texts = map(str, parts)
    return ", ".join(repr(text) if set(text) & set(",'") else text for text in texts)


def call(name: str, *arguments: object, of: str = "covariance") -> str:
    """A functional's name, written like the call that made it."""
    shown = (*arguments, *([] if of == "covariance" else [of]))
    return f"{name}({joined(*shown)})" if shown else name
