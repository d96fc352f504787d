"""The shape of a model, and the dimensions of its variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.numerics import Array
from bayescov.tables.labels import Labels


@dataclass(frozen=True)
class Layout:
    """Which parameters a model has. A *pool* is the classes that share a matrix and slopes."""

    columns: Labels
    classes: Labels | None = None
    pooled: bool = True
    covariates: tuple[str, ...] = ()
    lags: int = 0
    is_latent: bool = False  # whether Σ is that of a copula's latent columns, which have no units

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The names of the regressors: the covariates, then each lag of every column."""
        lags = (f"{name} (lag {lag + 1})" for lag in range(self.lags) for name in self.columns)
        return (*self.covariates, *lags)

    @property
    def n_classes(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def pools(self) -> list[list[int]]:
        members = range(self.n_classes)
        return [list(members)] if self.pooled else [[k] for k in members]

    def pool_of(self, k: int) -> int:
        return 0 if self.pooled else k

    def class_pair(self, a: object, b: object) -> tuple[int, int]:
        assert self.classes is not None
        first, second = self.classes.index(a), self.classes.index(b)
        if first == second:
            raise ValueError(f"Name two different classes, not {a!r} twice.")
        return first, second

    @property
    def coords(self) -> dict[str, list[int | str]]:
        coords: dict[str, list[int | str]] = {
            "feature": list(self.columns),
            "feature_bis": list(self.columns),
            "group": list(self.classes or ()),
            "term": list(self.terms),
            "covariate": list(self.covariates),
        }
        return {dim: labels for dim, labels in coords.items() if labels}

    @property
    def class_dims(self) -> tuple[str, ...]:
        return ("group",) if self.classes else ()

    @property
    def mean_dims(self) -> tuple[str, ...]:
        return (*self.class_dims, "feature")

    @property
    def pool_dims(self) -> tuple[str, ...]:
        return () if self.pooled else self.class_dims

    @property
    def precision_dims(self) -> tuple[str, ...]:
        return (*self.pool_dims, "feature", "feature_bis")

    @property
    def slope_dims(self) -> tuple[str, ...]:
        return (*self.pool_dims, "term", "feature")

    def by_class(self, stack: Array) -> Array:
        """Drop the leading class axis where the model has none."""
        return stack if self.classes else stack[0]

    def by_pool(self, stack: Array) -> Array:
        """Drop the leading pool axis where the model has one matrix."""
        return stack[0] if self.pooled else stack

    def sum_in_pools(self, stack: Array) -> Array:
        """Add up a quantity of each class within pools."""
        return stack.sum(axis=0, keepdims=True) if self.pooled and len(stack) > 1 else stack

    def split(self, coefficients: Array, origins: Array) -> tuple[Array, Array]:
        """The means and slopes of (..., pools, d, p) coefficients.

        A pool's coefficients are any unknown means less their ``origins``, and then the slopes.
        """
        first, shape = (
            coefficients.shape[-2] - len(self.terms),
            (*coefficients.shape[:-3], *origins.shape),
        )
        offsets = coefficients[..., :first, :].reshape(shape) if first else np.zeros(shape)
        return origins + offsets, coefficients[..., first:, :]
