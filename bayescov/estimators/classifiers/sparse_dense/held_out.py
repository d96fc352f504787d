"""Projections of held-out rows, over a grid of penalties."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from joblib import Parallel, delayed

from bayescov.estimators.classifiers.sparse_dense.folds import Split
from bayescov.estimators.classifiers.sparse_dense.objective import Objective, Settings
from bayescov.estimators.classifiers.training import Training
from bayescov.numerics import Array, Indices


@dataclass(frozen=True)
class Grid:
    """Penalties in terms that carry over from one training set to another.

    Attributes
    ----------
    fractions
        Of the way from the least safe λ₁ to the one at which δ is zero, in descending order.
    multiples
        Of `Objective.unit_lambda2`.
    """

    fractions: Array
    multiples: Array

    def penalties(self, objective: Objective) -> list[tuple[Array, float]]:
        """The path of λ₁ that goes with each λ₂."""
        lambda2s = (self.multiples * objective.unit_lambda2).tolist()
        return [(objective.lambda1_at(self.fractions, lambda2), lambda2) for lambda2 in lambda2s]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The held-out rows of all splits in turn, with their (grid points, rows, k) projections."""

    rows: Indices
    codes: Indices
    folds: list[slice]
    projections: Array
    converged: bool

    @classmethod
    def project(
        cls,
        rows: Array,
        codes: Indices,
        splits: list[Split],
        grid: Grid,
        settings: Settings,
        n_jobs: int | None = None,
    ) -> Self:
        def project_fold(train: Indices, test: Indices) -> tuple[Array, bool]:
            objective = Objective.of(Training.of(rows[train], codes[train]), settings)
            scaled, parts, converged = objective.scale(rows[test]), [], True
            for lambda1s, lambda2 in grid.penalties(objective):
                path = objective.solve(lambda1s, lambda2)
                parts.append(objective.project(scaled, path.sparse + path.dense))
                converged &= path.converged
            return np.concatenate(parts), converged

        jobs = (delayed(project_fold)(*split) for split in splits)
        parts, converged = zip(*Parallel(n_jobs, prefer="threads")(jobs), strict=True)
        held = np.concatenate([test for _, test in splits])
        ends = np.cumsum([0, *(len(test) for _, test in splits)])
        folds = list(map(slice, ends[:-1], ends[1:], strict=True))
        return cls(held, codes[held], folds, np.concatenate(parts, axis=1), all(converged))

    @cached_property
    def distinct(self) -> int:
        """The number of rows, counting once those that several splits hold out."""
        return int(np.count_nonzero(np.bincount(self.rows)))

    @cached_property
    def members(self) -> Array:
        """The (classes, rows) indicators."""
        return np.equal.outer(np.arange(self.codes.max() + 1), self.codes).astype(np.float64)

    @property
    def noise(self) -> Array:
        """The size of each grid point's projections within classes, or 1 if that is zero."""
        residuals = self.centre(self.projections)[1]
        sizes = np.sqrt(np.einsum("gnk,gnk->g", residuals, residuals))
        return np.where(sizes > 0, sizes, 1)

    def centre(self, projections: Array) -> tuple[Array, Array]:
        """The class means of (..., rows, k) projections, and the residuals from them."""
        means = self.members @ projections / self.members.sum(axis=1, keepdims=True)
        return means, projections - self.members.T @ means
