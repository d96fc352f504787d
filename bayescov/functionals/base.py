"""What a functional must state: its value and its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from hashlib import sha256
from math import prod
from typing import NamedTuple

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.data.labels import Labels
from bayescov.data.layout import Layout
from bayescov.data.sample import Sample
from bayescov.functionals.gradient import Gradient, Linearization
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices, Side, SingularError
from bayescov.numerics.pivots import Estimate

type Coords = dict[str, list[int | str]]
type Reads = dict[Side, Array]


class Regime(NamedTuple):
    """What must be far below n for the theorem to apply, under the paper's two kinds of prior."""

    conjugate: str
    gaussian: str


LINEAR_REGIME = {"covariance": Regime("p", "p²"), "precision": Regime("p²", "p³")}


class Functional(ABC):
    """A scalar, or a labelled array of scalars, that depends on a model's parameters."""

    @abstractmethod
    def name(self, layout: Layout) -> str: ...

    @abstractmethod
    def coords(self, layout: Layout) -> Coords: ...

    @abstractmethod
    def value(self, at: Gaussians) -> Array:
        """Shape (..., scalars), flattened in the order of `coords`; NaN where undefined."""

    @abstractmethod
    def linearize(self, at: Gaussians) -> list[Linearization]:
        """The gradients at a single point, for consecutive runs of the scalars."""

    def regime(self, layout: Layout) -> Regime:
        """By default the paper's general condition, in which r is the gradient's rank."""
        return Regime("r·p²", "r·p³")

    def confidence(self, sample: Sample, estimate: Gaussians, z: Array) -> Array | None:
        """Confidence limits at (scalars, q) normal scores; None leaves them to the bootstrap."""
        return None

    def reads(self, columns: Labels) -> Reads | None:
        """The (k, p) directions along which Σ and Ω are read, if only those and det Σ are."""
        return None

    def marks(self, columns: Labels) -> dict[str, str]:
        """A `fingerprint` of each argument that the name leaves out, which a trace stores."""
        return {}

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
        return len(layout.groups) * self.width(layout.columns)

    def value_in(self, at: Gaussians, group: int) -> Array:
        matrices, columns = at.matrices[group], at.layout.columns
        try:
            return np.reshape(self.evaluate(matrices, columns), (*matrices.shape[:-2], -1))
        except SingularError:
            return np.full((*matrices.shape[:-2], self.width(columns)), np.nan)

    def gradient_in(self, at: Gaussians, group: int) -> Gradient | None:
        try:
            return self.gradient(at.matrices[group], at.layout.columns)
        except SingularError:
            return None

    def limits_in(self, sample: Sample, at: Gaussians, group: int, z: Array) -> Array | None:
        estimate = Estimate(at.matrices[group], sample.group_rows[group], sample.scatter.dof[group])
        try:
            with np.errstate(invalid="ignore", divide="ignore"):
                return self.limits(estimate, sample.layout.columns, z)
        except SingularError:
            return np.full(z.shape, np.nan)

    def confidence(self, sample: Sample, estimate: Gaussians, z: Array) -> Array | None:
        parts = enumerate(np.split(z, len(estimate.matrices)))
        limits = [self.limits_in(sample, estimate, group, own) for group, own in parts]
        found = [own for own in limits if own is not None]
        return np.concatenate(found) if found else None

    def value(self, at: Gaussians) -> Array:
        return np.concatenate([self.value_in(at, g) for g in range(len(at.matrices))], axis=-1)

    def linearize(self, at: Gaussians) -> list[Linearization]:
        width = self.width(at.layout.columns)
        return [Linearization(width, {g: self.gradient_in(at, g)}) for g in range(len(at.matrices))]


def values_of(functionals: Iterable[Functional], at: Gaussians) -> Array:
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
