"""Whether posterior and normal approximation agree, and in plain words why not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayescov.data.record import Record
from bayescov.diagnostics.normal import Normal
from bayescov.diagnostics.posterior import Posterior
from bayescov.functionals.base import Regime
from bayescov.numerics import Array
from bayescov.numerics.convergence import mixes_poorly

SMALL_SAMPLE_SHIFT = 2.6  # over √n: how many deviations a variance's median moves even at p = 1


def ks_limit(ess: Array | float) -> Array:
    """A real difference of 0.05, plus the 95% point of the Monte Carlo error."""
    return 0.05 + 1.36 / np.sqrt(ess)


@dataclass(frozen=True)
class Fit:
    """What holds for every functional of a trace."""

    record: Record
    independent: bool
    divergences: int
    pressed: bool

    @property
    def p(self) -> int:
        return len(self.record.columns)


@dataclass(frozen=True, eq=False)
class Case:
    """One functional of a fit. ``pull`` is how far the prior moves each scalar, in its units."""

    fit: Fit
    regime: Regime
    posterior: Posterior
    normal: Normal
    pull: Array

    def judge(self) -> tuple[list[str], list[str]]:
        """The verdict and the reason for each scalar."""
        posterior, normal = self.posterior, self.normal
        fixed = (posterior.sd == 0) & (normal.sd == 0)
        poor = mixes_poorly(posterior.ess, posterior.r_hat, self.fit.independent)
        rules: list[tuple[str, Any, Callable[[int], str]]] = [
            ("undefined", fixed, self._fixed),
            ("unconverged", poor | (self.fit.divergences > 0), self._unconverged),
            ("undefined", normal.tied, self._tied),
            ("undefined", np.isnan(normal.sd), self._singular),
            ("undefined", normal.sd == 0, self._flat),
            ("departs", posterior.ks > ks_limit(posterior.ess), self._departure),
        ]
        verdicts, reasons = ["agrees"] * len(fixed), [""] * len(fixed)
        pending = np.ones(len(fixed), dtype=bool)
        for verdict, applies, explain in rules:
            for i in np.flatnonzero(applies & pending):
                verdicts[i], reasons[i] = verdict, explain(int(i))
            pending &= ~applies
        return verdicts, reasons

    def _fixed(self, i: int) -> str:
        return "fixed by the graph or by definition, so there is nothing to approximate"

    def _unconverged(self, i: int) -> str:
        if self.fit.divergences:
            return f"NUTS diverged {self.fit.divergences} times; raise target_accept"
        if np.isnan(self.posterior.ess[i]):
            return "too few distinct, finite draws to judge"
        ess, r_hat = self.posterior.ess[i], self.posterior.r_hat[i]
        return f"ESS is {ess:.0f} and R-hat {r_hat:.3f}; take more draws"

    def _tied(self, i: int) -> str:
        return (
            "eigengap: the eigenvalue is tied with its neighbour, or too close to tell "
            f"(ratio {np.exp(self.normal.gap[i]):.2f}), so the approximation does not apply"
        )

    def _singular(self, i: int) -> str:
        n, p = self.normal.rows[i], self.fit.p
        cause = f"n = {n:.0f} is too few rows for p = {p}" if n <= p else "columns are dependent"
        if self.fit.record.edges is not None:
            return "the graph has no estimate: a clique has dependent columns, or too few rows"
        return f"the sample covariance is singular ({cause}), and this needs its inverse"

    def _flat(self, i: int) -> str:
        return "the gradient is zero at the estimate, so the limit is not normal"

    def _departure(self, i: int) -> str:
        """Split the departure, in deviations, among its causes, and name the largest."""
        n, sd, gap = self.normal.rows[i], self.normal.sd[i], self.normal.gap[i]
        shift, pull = (self.posterior.median[i] - self.normal.center[i]) / sd, self.pull[i] / sd
        as_shift = 2 * ndtri((1 + min(self.posterior.ks[i], 0.999)) / 2)
        small = SMALL_SAMPLE_SHIFT / np.sqrt(n)
        repulsion = 1 / (2 * np.sinh(gap / 2) * np.sqrt(2 * n))
        rest = max(abs(shift - pull), as_shift - abs(pull)) - small - repulsion
        causes = [
            (abs(pull), self._pull(pull)),
            (
                repulsion,
                f"small eigengap: the nearest eigenvalue is a factor {np.exp(gap):.2f} away",
            ),
            (small, f"small sample: with n = {n:.0f} the posterior is still skewed"),
            (rest * (self.fit.p > 1), self._dimension(n)),
        ]
        return max(causes)[1]

    def _pull(self, pull: float) -> str:
        if self.fit.pressed:
            return (
                f"bound: the data press against the prior's bound, which moves this {pull:+.1f} sd"
            )
        return f"prior's pull: {self.fit.record.label} moves this by {pull:+.1f} sd"

    def _dimension(self, n: float) -> str:
        family, edges = self.fit.record.family, self.fit.record.edges
        if edges is not None:
            return f"dimension: {self.fit.p + len(edges)} free entries for n = {n:.0f}"
        needs = self.regime.gaussian if family == "gaussian" else self.regime.conjugate
        prior = "the Gaussian prior" if family == "gaussian" else "a conjugate prior"
        return (
            f"dimension: p = {self.fit.p}, n = {n:.0f}; under {prior} the theory needs {needs} ≪ n"
        )
