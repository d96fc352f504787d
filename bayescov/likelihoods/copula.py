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
from bayescov.likelihoods.identification import refuse_unidentified, refuse_unvaried
from bayescov.likelihoods.probit import MOST_COUPLED, Probit
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph

if TYPE_CHECKING:
    from bayescov.likelihoods.ordinal_cells import OrdinalCells

ROUGH_STEPS, MOST_STEPS = 20, 400  # of EM
ROUGH_TOLERANCE, TOLERANCE = 0.1, 0.002  # over √n
LEAST_STRENGTH = 0.2  # rows of uncorrelated columns, in the estimate


@dataclass(frozen=True)
class Copula:
    """Each column is an increasing function of a latent Gaussian one, whose correlation is Σ.

    A cell is at level l if its latent value lies between the column's cut points l - 1 and l: the
    multivariate ordered probit (Chib and Greenberg 1998; Hoff 2007). Only the order of a column's
    values matters, so binary, ordinal, count and continuous columns can be mixed. A column with
    over 32 distinct values is grouped by rank into at most that many levels. Classes share the
    trace's ``cut_points``.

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
                "Copula() cannot be combined with lags= or weights=. Leave those out, or model the "
                "columns as numbers, without likelihood=."
            )

    @cached_property
    def levels(self) -> Levels:
        assert self.rows is not None
        return Levels.of(self.rows.values)

    @cached_property
    def design(self) -> Design:
        """Its rows are the normal scores."""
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
        """A rough, shrunk estimate."""
        refuse_unidentified(self.design)
        refuse_unvaried(self.design)
        strength = 1 + np.sqrt(len(self.layout.columns))
        first = Probit.start(self.design, self.levels)
        return self._improved(first, strength, ROUGH_TOLERANCE, ROUGH_STEPS)

    def _improved(
        self,
        first: Probit,
        strength: float,
        tolerance: float,
        steps: int,
        graph: Graph | None = None,
    ) -> Probit:
        tolerance /= np.sqrt(len(self.design.rows))
        return first.improved(self.design, self.levels, strength, tolerance, steps, graph)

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
        """The maximum likelihood estimate, unless the table is too wide for one."""
        p = len(self.layout.columns)
        if p > MOST_COUPLED or (self.sample.scatter.dof.min() <= p and not graph):
            return None
        return self._improved(self.start, LEAST_STRENGTH, TOLERANCE, MOST_STEPS, graph)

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
