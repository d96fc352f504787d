"""A functional compared between two classes."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayescov.data.gaussians import Gaussians
from bayescov.data.labels import Labels
from bayescov.data.layout import Layout
from bayescov.data.sample import Sample
from bayescov.functionals.base import Coords, Functional, MatrixFunctional, Reads, Regime, joined
from bayescov.functionals.gradient import Linearization
from bayescov.numerics import Array, pivots


@dataclass(frozen=True)
class difference(Functional):
    """A function of the matrix in class ``a``, minus the same in class ``b``, of a QDA model."""

    functional: MatrixFunctional
    a: Hashable
    b: Hashable

    def __post_init__(self) -> None:
        if not isinstance(self.functional, MatrixFunctional):
            raise TypeError("difference needs a function of one matrix, such as F.log_det().")

    def groups(self, layout: Layout) -> tuple[int, int]:
        if layout.pooled:
            raise ValueError("difference needs a matrix for each class: fit qda_model.")
        return layout.class_pair(self.a, self.b)

    def name(self, layout: Layout) -> str:
        classes = (layout.coords["group"][k] for k in self.groups(layout))
        return f"difference({self.functional.name(layout)}, {joined(*classes)})"

    def coords(self, layout: Layout) -> Coords:
        return self.functional.labels(layout.columns)

    def marks(self, columns: Labels) -> dict[str, str]:
        return self.functional.marks(columns)

    def regime(self, layout: Layout) -> Regime:
        return self.functional.regime(layout)

    def value(self, at: Gaussians) -> Array:
        a, b = self.groups(at.layout)
        return self.functional.value_in(at, a) - self.functional.value_in(at, b)

    def linearize(self, at: Gaussians) -> list[Linearization]:
        a, b = self.groups(at.layout)
        first, second = (self.functional.gradient_in(at, group) for group in (a, b))
        return [
            Linearization(self.size(at.layout), {a: first, b: None if second is None else -second})
        ]

    def reads(self, columns: Labels) -> Reads | None:
        return self.functional.reads(columns)

    def confidence(self, sample: Sample, estimate: Gaussians, z: Array) -> Array | None:
        limits: Any = partial(self.functional.limits_in, sample, estimate)
        first, second = (partial(limits, group) for group in self.groups(sample.layout))
        return None if first(z) is None else pivots.subtract(first, second, z)
