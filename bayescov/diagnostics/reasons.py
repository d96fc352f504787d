"""In plain words, why a scalar got its verdict, and what to do about it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayescov.data.record import Record
from bayescov.diagnostics.verdict import Assessment, Finding
from bayescov.functionals.base import Regime
from bayescov.numerics import Array

SMALL_SAMPLE_SHIFT = 2.6  # over √n: how many deviations a variance's median moves even at p = 1
NARROWING_AS_SHIFT = 0.6  # the shift that gives the same ks as a unit change in log sd
NOTABLE_INFLATION = 1.1
FEWEST_TO_SHRINK = 5  # rows; with no more, there is no spectrum to learn


@dataclass(frozen=True, eq=False)
class Reasons:
    """``pull`` is how far the prior moves each scalar, in the scalar's own units."""

    case: Assessment
    record: Record
    regimes: Sequence[Regime]
    pull: Array
    pressed: bool

    def __iter__(self) -> Iterator[str]:
        explain: dict[Finding, Callable[[int], str]] = {
            Finding.NOT_FINITE: lambda i: "its value is NaN or infinite in some draws",
            Finding.FIXED: self._fixed,
            Finding.UNCONVERGED: self._unconverged,
            Finding.TIED: self._tied,
            Finding.SINGULAR: self._singular,
            Finding.FLAT: self._flat,
            Finding.DEPARTS: self._departure,
            Finding.UNDERCOVERS: self._undercoverage,
            Finding.AGREES: lambda i: "",
        }
        for i, finding in enumerate(self.case.findings):
            facts = [*filter(None, [explain[finding](i), self._interval(i, finding)])]
            yield "; ".join([*facts, self._advice(i, finding)]) if facts else ""

    @property
    def p(self) -> int:
        return len(self.record.columns)

    def _interval(self, i: int, finding: Finding) -> str:
        """What else to know of the confidence interval."""
        confidence = self.case.confidence
        if confidence.unreliable[i]:
            return "no confidence interval, as the bootstrap cannot be trusted or afforded here"
        if np.isnan(confidence.lower[i]):
            told = finding.verdict == "undefined"
            return "" if told else "no confidence interval: too few rows, or too small an eigengap"
        if not self.case.tails_checked:
            return "heavy tails were not checked, which needs complete rows"
        if confidence.inflation[i] > NOTABLE_INFLATION:
            widening = np.sqrt(confidence.inflation[i])
            return f"heavy tails widen the confidence interval {widening:.2f} times"
        return ""

    def _advice(self, i: int, finding: Finding) -> str:
        case = self.case
        if finding is Finding.NOT_FINITE:
            return "rewrite it so that every covariance gives a number"
        if finding is Finding.FIXED:
            return "report its value, with no interval"
        if finding is Finding.UNCONVERGED:
            return "raise target_accept" if case.divergences else "take more draws"
        family, rows = self.record.family, case.normal.rows[i]
        alternative = family != "shrinkage" and rows > FEWEST_TO_SHRINK
        if np.isnan(case.confidence.lower[i]):
            if finding is Finding.SINGULAR and self._columns_are_dependent(i):
                return "drop one of the dependent columns, and fit again"
            if family == "matched":
                return "fit again with prior=Shrinkage(), as this prior does not suit it"
            check = ", and see if it holds under prior=Shrinkage()"
            return "report the credible interval" + (check if alternative else ", with its prior")
        if not case.intervals_differ[i]:
            return "report either interval, as the two agree"
        if self.pressed:
            return "raise bound=, or report the confidence interval"
        # No Gaussian model's posterior allows for heavy tails.
        alternative &= case.confidence.inflation[i] <= NOTABLE_INFLATION
        return "report the confidence interval" + ", or try prior=Shrinkage()" * bool(alternative)

    def _columns_are_dependent(self, i: int) -> bool:
        """Whether that, and not empty cells, a graph or few rows, left no estimate."""
        normal = self.case.normal
        plain = self.record.edges is None and not np.isnan(normal.missing_inflation[i])
        return plain and normal.rows[i] > self.p

    def _undercoverage(self, i: int) -> str:
        found = f"the 95% credible interval has {self.case.mass[i]:.0%} confidence"
        if (reverse := self.case.reverse_mass[i]) < self.case.mass[i]:
            found = f"the 95% confidence interval has {reverse:.0%} posterior probability"
        elif self.case.confidence.inflation[i] > NOTABLE_INFLATION:
            return found
        return f"{found}, as the estimate itself is off; {self._dimension(i)}"

    def _fixed(self, i: int) -> str:
        return "fixed by the graph or by definition, so there is nothing to approximate"

    def _unconverged(self, i: int) -> str:
        if self.case.divergences:
            return f"NUTS diverged {self.case.divergences} times"
        if np.isnan(self.case.posterior.ess[i]):
            return "too few distinct draws to judge"
        ess, r_hat = self.case.posterior.ess[i], self.case.posterior.r_hat[i]
        return f"ESS is {ess:.0f} and R-hat {r_hat:.3f}"

    def _tied(self, i: int) -> str:
        return (
            "eigengap: the eigenvalue is tied with its neighbour, or too close to tell "
            f"(ratio {np.exp(self.case.normal.gap[i]):.2f}), so the approximation does not apply"
        )

    def _singular(self, i: int) -> str:
        n, p = self.case.normal.rows[i], self.p
        cause = f"n = {n:.0f} is too few rows for p = {p}" if n <= p else "columns are dependent"
        if np.isnan(self.case.normal.missing_inflation[i]):
            return "the cells that are not empty are too few, or too dependent, for an estimate"
        if self.record.edges is not None:
            return "the graph has no estimate: a clique has dependent columns, or too few rows"
        return f"the sample covariance is singular ({cause}), and this needs its inverse"

    def _flat(self, i: int) -> str:
        return "the gradient is zero at the estimate, so the limit is not normal"

    def _departure(self, i: int) -> str:
        """Split the departure, in deviations, among its causes, and name the largest."""
        n, sd, gap = self.case.normal.rows[i], self.case.normal.sd[i], self.case.normal.gap[i]
        shift = (self.case.posterior.median[i] - self.case.normal.center[i]) / sd
        pull = self.pull[i] / sd
        as_shift = 2 * ndtri((1 + min(self.case.posterior.ks[i], 0.999)) / 2)
        small = SMALL_SAMPLE_SHIFT / np.sqrt(n)
        repulsion = 1 / (2 * np.sinh(gap / 2) * np.sqrt(2 * n))
        # Uninformative priors make no posterior narrower than the normal.
        narrowing = max(sd / self.case.posterior.sd[i], 1)
        squeeze = NARROWING_AS_SHIFT * np.log(narrowing)
        if narrowing > NOTABLE_INFLATION:  # then skewness explains only what the pull leaves
            small = min(small, abs(shift - pull))
        rest = max(abs(shift - pull), as_shift - abs(pull) - squeeze) - small - repulsion
        causes = [
            (abs(pull), self._pull(pull)),
            (
                squeeze,
                f"prior's pull: {self.record.label} makes this {narrowing:.1f} times narrower",
            ),
            (
                repulsion,
                f"small eigengap: the nearest eigenvalue is a factor {np.exp(gap):.2f} away",
            ),
            (small, f"small sample: with n = {n:.0f} the posterior is still skewed"),
            (rest * (self.p > 1), self._dimension(i)),
        ]
        return max(causes)[1]

    def _pull(self, pull: float) -> str:
        if self.pressed:
            return (
                f"bound: the data press against the prior's bound, which moves this {pull:+.1f} sd"
            )
        return f"prior's pull: {self.record.label} moves this by {pull:+.1f} sd"

    def _dimension(self, i: int) -> str:
        n, regime = self.case.normal.rows[i], self.regimes[i]
        family, edges = self.record.family, self.record.edges
        if edges is not None:
            return f"dimension: {self.p + len(edges)} free entries for n = {n:.0f}"
        needs = f"the theory needs at least {regime.conjugate}"
        if family in ("conjugate", "matched"):
            needs = f"under a conjugate prior the theory needs {regime.conjugate}"
        elif family == "gaussian":
            needs = f"under the Gaussian prior the theory needs {regime.gaussian}"
        elif family == "jeffreys":  # it lacks the p degrees of freedom that centre Σ's posterior
            power = "p²" if regime.conjugate == "p" else regime.conjugate
            needs = f"under Jeffreys' prior the theory needs {power}"
        return f"dimension: p = {self.p}, n = {n:.0f}; {needs} ≪ n"
