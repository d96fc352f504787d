"""The rows that a model explains, and what is known of each."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayescov.numerics import Array, Indices

if TYPE_CHECKING:
    from bayescov.data.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in the table's order. With lags, each class is a time series of its own.

    Attributes
    ----------
    values : (n, p) array
        NaN where a cell is empty.
    has_gaps : bool
        Whether any cell of ``values`` or ``initial`` is.
    codes : (n,) integers, optional
        Each row's class.
    covariates : (n, covariates) array, optional
    initial : (classes, lags, p) array, optional
        The first rows of each series, oldest first. They serve only as lags of ``values``.
    weights : (n,) array, optional
        Scaled so that each class's sum is its effective number of rows.
    categories : dict
        For each column that held ordered categories: their labels, if ``values`` has only their
        positions.
    """

    values: Array
    has_gaps: bool
    codes: Indices | None = None
    covariates: Array | None = None
    initial: Array | None = None
    weights: Array | None = None
    categories: dict[str, list[str] | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_plain(self) -> bool:
        """Whether each class's mean and scatter say all that the rows do."""
        given = (self.covariates, self.initial, self.weights)
        return not self.has_gaps and all(part is None for part in given)

    @cached_property
    def classes(self) -> Indices:
        return np.zeros(len(self), dtype=np.intp) if self.codes is None else self.codes

    @cached_property
    def counts(self) -> Array:
        """How many rows each one counts as."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def members(self, classes: list[int]) -> Indices:
        """The positions of some classes' rows, class after class."""
        if self.codes is None:
            return np.arange(len(self))
        return np.concatenate([np.flatnonzero(self.codes == k) for k in classes])

    @cached_property
    def history(self) -> Array:
        """All the initial rows, followed by ``values``."""
        if self.initial is None:
            return self.values
        return np.concatenate([*self.initial, self.values])

    @cached_property
    def previous(self) -> Indices:
        """(n, lags) positions in `history` of the rows before each row, the latest first."""
        classes, lags = (0, 0) if self.initial is None else self.initial.shape[:2]
        previous = np.empty((len(self), lags), dtype=np.intp)
        for k in range(classes):
            own = self.members([k])
            series = np.append(k * lags + np.arange(lags), classes * lags + own)
            previous[own] = series[np.arange(len(own))[:, None] + np.arange(lags)[::-1]]
        return previous

    def regressors(self, chosen: Indices, history: Array | None = None) -> Array:
        """Some rows' covariates, followed by their lags, which may come from another history."""
        history = self.history if history is None else history
        lags = history[self.previous[chosen]].reshape(len(chosen), -1)
        return lags if self.covariates is None else np.hstack([self.covariates[chosen], lags])

    def residuals(self, at: Parameters, chosen: Indices) -> Array:
        """Some rows of one pool less their means; NaN where a cell, or any lag, is empty."""
        codes = 0 if self.codes is None else self.codes[chosen]
        residuals = self.values[chosen] - at.means[codes]
        if at.layout.terms:
            slopes = at.slopes[at.layout.pool_of(self.classes[chosen[0]])]
            residuals -= (self.regressors(chosen) - at.centres[codes]) @ slopes
        return residuals

    def simulate(self, at: Parameters, errors: Array) -> Array:
        """New (tables, n, p) values, from their errors. ``at`` is one truth, or one a table."""
        layout, values = at.layout, errors.copy()
        fixed, p = len(layout.covariates), len(layout.columns)
        for k in range(layout.n_classes):
            own, slopes = self.members([k]), at.slopes[..., layout.pool_of(k), :, :]
            offsets = np.tile(-at.centres[k], (len(own), 1))
            if self.covariates is not None:
                offsets[:, :fixed] += self.covariates[own]
            values[:, own] += at.means[..., k, None, :] + offsets @ slopes
            if self.initial is None:
                continue
            start = self.initial[k, ::-1].ravel()
            start = np.where(np.isnan(start), at.centres[k, fixed:], start)
            lags = np.tile(start, (len(values), 1))
            for row in own:
                values[:, row] += np.vecmat(lags, slopes[..., fixed:, :])
                lags = np.hstack([values[:, row], lags[:, :-p]])
        return values
