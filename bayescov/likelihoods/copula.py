"""Ordinal, count or skewed columns, as monotone images of Gaussian ones."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescov.data.design import Design
from bayescov.data.fit import Fit
from bayescov.data.levels import EMPTY, Levels
from bayescov.data.sample import Missingness, Sample
from bayescov.likelihoods.anchors import Anchors
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.identification import (
    refuse_redundant,
    refuse_unidentified,
    refuse_unvaried,
)
from bayescov.likelihoods.probit import Probit
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph

if TYPE_CHECKING:
    from bayescov.likelihoods.ordinal_cells import OrdinalCells

# Steps of EM. Each takes a random number for every cell; the estimate takes a budget of those.
ROUGH_STEPS, FEWEST_STEPS, MOST_STEPS, BUDGET = 60, 400, 3000, 5e7
RIDGE = 0.2  # rows of residuals given the other columns, which keep an estimate from singular


@dataclass(frozen=True)
class Copula:
    """Each column is an increasing function of a latent Gaussian one, whose correlation is Σ.

    A cell is at level l if its latent value lies between the column's cut points l - 1 and l: the
    multivariate ordered probit (Chib and Greenberg 1998; Hoff 2007). Only the order of a column's
    values matters, so binary, ordinal, count and continuous columns can be mixed. A column with
    over 32 distinct values is grouped by rank into at most that many levels. Classes share their
    cut points. The trace's ``cut_points``, ``mu`` and ``precision`` are on an arbitrary scale, near
    that of a standard normal; the usual thresholds are (cut point - mu) / sd.

    Parameters
    ----------
    keep_latent : bool
        Store the latent cells too, as the trace's ``latent``.
    """

    keep_latent: bool = False


class LatentDesign(Design):
    @cached_property
    def origins(self) -> Array:
        return np.zeros((self.layout.n_classes, len(self.layout.columns)))


@dataclass(frozen=True, eq=False)
class CopulaRows(Likelihood):
    family: Copula = field(kw_only=True)

    def __post_init__(self) -> None:
        assert self.rows is not None
        if self.layout.lags or self.rows.weights is not None:
            raise ValueError(
                "The copula cannot be combined with lags= or weights=. Leave those out, or give "
                "the columns as plain numbers, with no Copula()."
            )

    @cached_property
    def levels(self) -> Levels:
        assert self.rows is not None
        return Levels.of(self.rows.values)

    @cached_property
    def design(self) -> Design:
        """The regression of the latent columns, with normal scores standing in for them."""
        assert self.rows is not None
        scores = replace(self.rows, values=self.levels.normal_scores)
        return LatentDesign(self.layout, scores, None, self.centres)

    @property
    def is_plain(self) -> bool:
        return False

    @property
    def record_fields(self) -> dict[str, Any]:
        assert self.rows is not None
        return {"likelihood": {"name": "Copula", "categories": self.rows.categories}}

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        """A cut point is named for the greatest value below it."""
        assert self.rows is not None
        names, labels = self.layout.columns.names, []
        for j, k in np.argwhere(self.levels.is_cut):
            top, categories = self.levels.tops[j, k], self.rows.categories.get(str(names[j]))
            text = categories[int(top)] if categories else str(top).removesuffix(".0")
            labels.append(f"{names[j]} <= {text}")
        return super().coords | {"cut": labels}

    @property
    def shared_dims(self) -> dict[str, tuple[str, ...]]:
        return {"posterior/cut_points": ("cut",), "posterior/latent": ("row", "feature")}

    @cached_property
    def start(self) -> Probit:
        """A rough estimate, with 1 + √p rows of uncorrelated residuals added."""
        from bayescov.likelihoods.ordinal_fit import maximise  # which loads numba

        assert self.rows is not None
        refuse_unidentified(self.design)
        refuse_unvaried(self.design)
        refuse_redundant(self.rows.values, self.layout.columns)
        fit, p = Probit.start(self.design, self.levels), len(self.layout.columns)
        ridge = np.full(p, 1 + np.sqrt(p))
        for _ in range(2):  # the first pass finds the residuals' scale
            fit = maximise(self.design, self.levels, fit, ROUGH_STEPS // 2, ridge)
        return fit

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.of(self.levels, self.design.members, self.start)

    @cached_property
    def sample(self) -> Sample:
        return self._summarise(self.start)

    def _summarise(self, at: Probit) -> Sample:
        seen, missingness = 1.0 * (self.levels.codes != EMPTY), None
        if not seen.all():
            pairs = np.array([seen[rows].T @ seen[rows] for rows in self.design.members])
            complete = np.array([seen[rows].all(axis=1).sum() for rows in self.design.members])
            missingness = Missingness(pairs, complete, int((1 - seen).sum()), True)
        reliabilities = np.nanmean(self.design.rows.values**2, axis=0)
        return replace(at.sample(self.design), missingness=missingness, reliabilities=reliabilities)

    def estimate(self, graph: Graph | None) -> Probit | None:
        """Within Monte Carlo error, the maximum likelihood estimate; None if rows are too few."""
        from bayescov.likelihoods.ordinal_fit import maximise

        fit, needed = self.start, 0 if graph else len(self.layout.columns)
        if self.sample.scatter.dof.min() <= needed:
            return None
        steps = int(np.clip(BUDGET / self.levels.codes.size, FEWEST_STEPS, MOST_STEPS))
        try:
            for own in (steps // 8, steps // 8, steps):  # the ridge follows the estimate
                ridge = RIDGE / linalg.diagonal(linalg.invert(fit.covariances))
                fit = maximise(self.design, self.levels, fit, own, ridge, graph)
        except np.linalg.LinAlgError:
            return None
        return fit

    def standardised(self, at: Probit | None) -> Fit:
        """With every latent variance one."""
        if at is None:
            return Fit.failed(self.sample)
        unit = replace(
            at,
            coefficients=at.coefficients / at.sds[:, None],
            covariances=linalg.to_correlation(at.covariances),
        )
        return Fit.of(self._summarise(unit))

    def fit(self, graph: Graph | None = None) -> Fit:
        return self.standardised(self.estimate(graph))

    def turn_work(self, conjugate: bool) -> tuple[float, int]:
        cells = self.levels.codes.size
        return cells * (100 + self.design.width + len(self.layout.columns)), cells

    @property
    def has_kernel(self) -> bool:
        return not self.family.keep_latent

    def latent(self) -> OrdinalCells:
        from bayescov.likelihoods.ordinal_cells import OrdinalCells  # which loads numba

        keep = self.family.keep_latent
        return OrdinalCells(self.design, self.levels, self.anchors, self.start, keep)
