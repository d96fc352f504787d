"""The score of linear and quadratic discriminant analysis."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescov.data.fit import Fit
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.functionals.base import Coords, Functional, Regime, call, fingerprint
from bayescov.functionals.gradient import CoefficientGradient, Gradient, Linearization
from bayescov.numerics import Array, ArrayLike, pivots
from bayescov.numerics.matrices import SingularError
from bayescov.numerics.threads import blocks
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import Labels, listing
from bayescov.tables.table import read_rows


class discriminant(Functional):
    """Gao and Zhou's Δ, twice the log likelihood ratio of two classes at new rows.

    Δ = (z - μ_b)'Ω_b(z - μ_b) - (z - μ_a)'Ω_a(z - μ_a) + log det Ω_a - log det Ω_b.

    Parameters
    ----------
    z : (p,) or (rows, p) array, Series, dict or data frame
        One new row, or many along the dimension ``point``. Named columns are aligned by name.
    classes : (a, b), optional
        Positive values favour ``a``. With two classes, by default both in the model's order,
        which is sorted if it was given labels.
    """

    def __init__(self, z: ArrayLike, classes: Sequence[Hashable] | None = None) -> None:
        if classes is not None and (isinstance(classes, str) or len(classes) != 2):
            raise ValueError(f"classes must be a pair, not {classes!r}.")
        self.z, self.classes = z, classes
        keep_copies(self, "z", "classes")
        self._rows: dict[Labels, Array] = {}

    def rows(self, columns: Labels) -> Array:
        if columns not in self._rows:
            self._rows[columns] = np.array(read_rows(self.z, columns, "z"))
        return self._rows[columns]

    def pair(self, layout: Layout) -> tuple[int, int]:
        if layout.classes is None:
            raise ValueError("discriminant needs classes: fit lda_model or qda_model.")
        if layout.terms:
            raise ValueError(
                "discriminant has no one value with covariates or lags, since a new row's mean "
                "depends on its own. Use F.mean_difference, or fit without them."
            )
        if self.classes is None and len(layout.classes) > 2:
            raise ValueError(f"Choose two of {listing(layout.classes)} with classes=(a, b).")
        return layout.class_pair(*(layout.classes if self.classes is None else self.classes))

    def name(self, layout: Layout) -> str:
        pair = self.pair(layout)
        return call("discriminant", *(layout.coords["group"][k] for k in pair))

    def coords(self, layout: Layout) -> Coords:
        if isinstance(self.z, Mapping) or np.ndim(self.z) == 1:
            return {}
        indexed = isinstance(self.z, pd.DataFrame) and self.z.index.is_unique
        labels = self.z.index if indexed else range(len(self.rows(layout.columns)))
        return {"point": list(Labels.of(labels, "row"))}

    def hashes(self, columns: Labels) -> dict[str, str]:
        return {"rows": fingerprint(self.rows(columns))}

    def regime(self, layout: Layout) -> Regime:
        return Regime("p²" if layout.pooled else "p³", "p⁴")

    def value(self, at: Parameters) -> Array:
        rows, pair = self.rows(at.layout.columns), self.pair(at.layout)
        scores = np.empty((*at.means.shape[:-2], len(rows)))
        try:
            for block in blocks(len(rows), at.means[..., 0, :].size, at_least=16):
                scores[..., block] = self._score(at, rows[block], *pair)
        except SingularError:
            scores[:] = np.nan
        return scores

    @staticmethod
    def _score(at: Parameters, rows: Array, a: int, b: int) -> Array:
        first, second = at.means[..., a, None, :], at.means[..., b, None, :]
        if at.layout.pooled:
            # Linear in z; centring keeps the digits when the means are far from zero.
            slope, origin = 2 * (first - second) @ at.matrices[0].precision, rows[0]
            offset = (slope * (origin - (first + second) / 2)).sum(axis=-1)
            return slope[..., 0, :] @ (rows - origin).T + offset

        def deviance(k: int, mean: Array) -> Array:
            white = (rows - mean) @ at.matrices[k].factor
            return np.einsum("...p,...p->...", white, white) + at.matrices[k].log_det[..., None]

        return deviance(b, second) - deviance(a, first)

    def linearize(self, at: Parameters) -> list[Linearization]:
        rows, p = self.rows(at.layout.columns), len(at.layout.columns)
        signs = dict(zip(self.pair(at.layout), (-1.0, 1.0), strict=True))
        matrices = {k: at.matrices[at.layout.pool_of(k)] for k in signs}
        if any(matrix.rank < p for matrix in matrices.values()):
            return [Linearization(len(rows), {0: None})]
        offsets = {k: rows - at.means[k] for k in signs}
        means = [
            (k, np.empty(0), -2 * sign * offsets[k] @ matrices[k].precision)
            for k, sign in signs.items()
        ]
        slopes: dict[int, Gradient | None]
        if at.layout.pooled:
            core = np.tile(np.diag(list(signs.values())), (len(rows), 1, 1))
            slopes = {0: Gradient("precision", np.stack(list(offsets.values()), axis=1), core)}
        else:
            ones = np.ones((len(rows), 1, 1))
            slopes = {
                k: Gradient("precision", offsets[k][:, None], sign * ones, log_det=-sign)
                for k, sign in signs.items()
            }
        return [Linearization(len(rows), slopes, CoefficientGradient.of_means(at.layout, means))]

    def confidence(self, fit: Fit, z: Array) -> Array:
        """A normal interval about the unbiased estimate, with its exact variance estimated."""
        sample, layout = fit.sample, fit.sample.layout
        rows, p, center, variance, white = self.rows(layout.columns), len(layout.columns), 0, 0, []
        for k, sign in zip(self.pair(layout), (-1, 1), strict=True):
            estimate = fit.covariance_estimate(layout.pool_of(k))
            matrix, n = estimate.matrix, estimate.rows
            m: Any = np.where(estimate.dof > p + 3, estimate.dof, np.nan)
            white.append((rows - fit.estimate.means[k]) @ matrix.factor * np.sqrt((m - p - 1) / n))
            distance = (white[-1] ** 2).sum(axis=1, keepdims=True)
            noise = (sample.known_mean is None) / (sample.counts[k] * fit.share)
            center += sign * (distance - p * noise)
            variance += 4 * noise * np.maximum(distance - p * noise / 2, p * noise / 2)
            if not layout.pooled:
                bias, spread, _ = pivots.log_det_cumulants(m, p)
                center += sign * (matrix.log_det + p * np.log(n) - bias)
                variance += 2 * distance**2 / (m - p - 1) + spread - 4 * distance / (m - p - 1)
        if layout.pooled:
            a, b, cross = (
                np.vecdot(white[i], white[j])[:, None] for i, j in ((0, 0), (1, 1), (0, 1))
            )
            variance += 2 * (a**2 + b**2 - 2 * cross**2) / (m - p)
        return center + np.sqrt(variance) * z
