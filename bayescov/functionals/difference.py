"""A functional compared between two classes."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayescov.data.fit import Fit
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.functionals.base import (
    Coords,
    Directions,
    Functional,
    MatrixFunctional,
    Regime,
    joined,
)
from bayescov.functionals.gradient import Linearization
from bayescov.numerics import Array, pivots
from bayescov.tables.labels import Labels


@dataclass(frozen=True)
class difference(Functional):
    """A function of the matrix in class ``a``, minus the same in class ``b``, of a QDA model."""

    functional: MatrixFunctional
    a: Hashable
    b: Hashable

    def __post_init__(self) -> None:
        if not isinstance(self.functional, MatrixFunctional):
            raise TypeError("difference needs a function of one matrix, such as F.log_det().")
        for trait in ("is_smooth", "is_pairwise"):
            object.__setattr__(self, trait, getattr(self.functional, trait))

    def pools(self, layout: Layout) -> tuple[int, int]:
        if layout.pooled:
            raise ValueError("difference needs a matrix for each class: fit qda_model.")
        return layout.class_pair(self.a, self.b)

    def name(self, layout: Layout) -> str:
        classes = (layout.coords["group"][k] for k in self.pools(layout))
        return f"difference({self.functional.name(layout)}, {joined(*classes)})"

    def coords(self, layout: Layout) -> Coords:
        return self.functional.labels(layout.columns)

    def hashes(self, columns: Labels) -> dict[str, str]:
        return self.functional.hashes(columns)

    def regime(self, layout: Layout) -> Regime:
        return self.functional.regime(layout)

    def value(self, at: Parameters) -> Array:
        a, b = self.pools(at.layout)
        return self.functional.value_in(at, a) - self.functional.value_in(at, b)

    def linearize(self, at: Parameters) -> list[Linearization]:
        a, b = self.pools(at.layout)
        first, second = (self.functional.gradient_in(at, pool) for pool in (a, b))
        return [
            Linearization(self.size(at.layout), {a: first, b: None if second is None else -second})
        ]

    def directions(self, columns: Labels) -> Directions | None:
        return self.functional.directions(columns)

    def confidence(self, fit: Fit, z: Array) -> Array | None:
        limits: Any = partial(self.functional.limits_in, fit)
        first, second = (partial(limits, pool) for pool in self.pools(fit.sample.layout))
        return None if first(z) is None else pivots.subtract(first, second, z)
