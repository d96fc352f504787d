"""In plain words, why a scalar got its verdict, and what to do about it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayescov.data.collinearity import describe_collinearity
from bayescov.data.wandering import WANDERING_MEND
from bayescov.diagnostics.reference import Reference
from bayescov.diagnostics.verdict import NOTABLE_INFLATION, Assessment, Finding
from bayescov.functionals.base import Regime
from bayescov.numerics import Array
from bayescov.tables.labels import listing
from bayescov.traces.record import Record

SMALL_SAMPLE_SHIFT = 2.6  # over √n: how many deviations a variance's median moves even at p = 1
NARROWING_AS_SHIFT = 0.6  # the shift that gives the same ks as a unit change in log sd
FEWEST_TO_SHRINK = 5  # rows; with no more, there is no spectrum to learn
FEW_LEVELS = "its columns have few levels, which weakens correlations: try likelihood=Copula()"
WIDEST = 60  # columns, with which the copula's information has `MOST_PARAMETERS`
FIXED_ADVICE = {
    Finding.NOT_FINITE: "rewrite it so that every covariance gives a number",
    Finding.FIXED: "report its value, with no interval",
    Finding.WANDERS: WANDERING_MEND,
    Finding.OFF_GRAPH: "add that edge, or fit without a graph",
    Finding.UNBOUNDED: "report correlations, or give nu=, or transform any skewed column",
    Finding.COLLINEAR: "drop one of those columns, and fit again",
    Finding.CHANGED: "report the credible interval",
    Finding.UNSEEN: "drop one of those columns, or report the credible interval with its prior",
}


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
            Finding.WANDERS: self._wanders,
            Finding.OFF_GRAPH: self._off_graph,
            Finding.CHANGED: self._changed,
            Finding.UNBOUNDED: lambda i: (
                "the tails cannot be told from those of nu = 2, whose variance is infinite"
            ),
            Finding.COLLINEAR: self._collinear,
            Finding.UNSEEN: self._unseen,
            Finding.SERIAL: self._undercoverage,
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
            found = [*filter(None, [explain[finding](i), *self._interval(i, finding)])]
            found += [self._advice(i, finding)] if found else []
            yield "; ".join(found + [FEW_LEVELS] * bool(self.case.normal.coarse[i]))

    @property
    def p(self) -> int:
        return len(self.record.columns)

    @property
    def is_latent(self) -> bool:
        return self.reference.likelihood.layout.is_latent

    @property
    def reference(self) -> Reference:
        assert self.case.reference is not None
        return self.case.reference

    def _interval(self, i: int, finding: Finding) -> Iterator[str]:
        """What else to know of the confidence interval."""
        confidence, normal = self.case.confidence, self.case.normal
        if confidence.kinked[i]:
            yield "no confidence interval, as the bootstrap cannot be trusted near a kink"
        elif confidence.unreliable[i]:
            yield "no confidence interval, as the bootstrap cannot be trusted or afforded here"
        elif np.isnan(confidence.lower[i]):
            if finding.verdict not in ("undefined", "misfit") and self.case.reference:
                wide = self.is_latent and np.isnan(normal.sd[i])
                cause = self._singular(i) if wide else "too few rows, or too small an eigengap"
                yield f"no confidence interval: {cause}"
        elif self.reference.likelihood.rows is None:
            yield "heavy tails were not checked, which needs the rows"
        else:
            if normal.pairwise[i]:
                yield "the estimate uses only the rows that have its columns"
            serial = "serial dependence" if self.reference.is_correlated else "clustered volatility"
            tails = "misfit to the copula widens" if self.is_latent else "heavy tails widen"
            causes = {
                tails: normal.tail_inflation,
                f"{serial} widens": self.case.serial_inflation,
            }
            for cause, inflation in causes.items():
                if inflation[i] > NOTABLE_INFLATION:
                    yield f"{cause} the confidence interval {np.sqrt(inflation[i]):.2f} times"

    def _advice(self, i: int, finding: Finding) -> str:
        case = self.case
        if finding in FIXED_ADVICE:
            return FIXED_ADVICE[finding]
        if finding is Finding.UNCONVERGED:
            return "raise target_accept" if case.divergences else "take more draws"
        family, rows = self.record.family, case.normal.rows[i]
        alternative = family != "shrinkage" and rows > FEWEST_TO_SHRINK
        if np.isnan(case.confidence.lower[i]):
            if finding is Finding.SINGULAR and self._columns_are_dependent(i):
                return "drop one of the dependent columns, and fit again"
            if self.is_latent and np.isnan(case.normal.center[i]):
                return "report the credible interval, and check it by a fit of fewer columns"
            if family == "matched":
                return "fit again with prior=Shrinkage(), as this prior does not suit it"
            check = ", and see if it holds under prior=Shrinkage()"
            return "report the credible interval" + (check if alternative else ", with its prior")
        if finding is Finding.SERIAL and self.reference.is_correlated:
            lags = f", or fit again with lags={self.record.lags + 1}" * (not self.is_latent)
            return (
                f"report the confidence interval{lags} "
                "(if the rows are not in order of time, model their groups, or shuffle them)"
            )
        if not case.intervals_differ[i]:
            return "report either interval, as the two agree"
        if self.pressed:
            return "raise bound=, or report the confidence interval"
        if case.normal.tail_inflation[i] > NOTABLE_INFLATION and not self.record.likelihood:
            return "report the confidence interval, or try likelihood=StudentT()"
        alternative &= not self._is_inflated(i)
        return "report the confidence interval" + ", or try prior=Shrinkage()" * bool(alternative)

    def _is_inflated(self, i: int) -> bool:
        normal = self.case.normal
        return max(normal.tail_inflation[i], self.case.serial_inflation[i]) > NOTABLE_INFLATION

    def _changed(self, i: int) -> str:
        what = "the model was changed after it was built"
        if not self.record.changed:
            what = "the trace's data were changed after the fit"
        return (
            f"{what}, so the rows' own estimate and confidence interval would not be for the same "
            "question"
        )

    def _collinear(self, i: int) -> str:
        found = describe_collinearity(self.reference.likelihood.sample, self.reference.rounding)
        return f"{found}, and this reflects the rounding"

    def _wanders(self, i: int) -> str:
        names = self.reference.likelihood.layout.columns.where(self.reference.wandering)
        return f"column {listing(names)} cannot be told from a random walk or a trend"

    def _off_graph(self, i: int) -> str:
        edge = max(filter(None, self.reference.missing_edges), key=lambda e: abs(e.correlation))
        a, b = self.record.columns[edge.i], self.record.columns[edge.j]
        return (
            f"the graph lacks an edge between {a!r} and {b!r}, which still have a correlation of "
            f"{edge.correlation:.2f} given their neighbours"
        )

    @cached_property
    def _unseen_pairs(self) -> str:
        missing, names = self.reference.likelihood.sample.missingness, self.record.columns
        assert missing is not None
        pairs = np.argwhere(np.triu(missing.unseen_pairs.any(axis=0)))
        return listing([(names[a], names[b]) for a, b in pairs], 3)

    def _unseen(self, i: int) -> str:
        return f"it depends on columns that are never observed together: {self._unseen_pairs}"

    def _columns_are_dependent(self, i: int) -> bool:
        """Whether that, and not empty cells, a graph or few rows, left no estimate."""
        normal = self.case.normal
        sample = self.reference.likelihood.sample
        plain = self.record.edges is None and not sample.scatter.is_expected
        return plain and normal.rows[i] > self.p + len(sample.layout.terms)

    def _undercoverage(self, i: int) -> str:
        found = f"the 95% credible interval has {self.case.mass[i]:.0%} confidence"
        if (reverse := self.case.reverse_mass[i]) < self.case.mass[i]:
            found = f"the 95% confidence interval has {reverse:.0%} posterior probability"
        if self._is_inflated(i):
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
        cause = f"n = {n:.0f} is too few rows for p = {p}"
        cause = "columns are dependent" if self._columns_are_dependent(i) else cause
        if self.is_latent and self.reference.fit.estimate.matrices[0].rank:
            return "the likelihood is nearly flat in this, as when two items' levels never meet"
        if self.is_latent:
            return f"the estimate needs many more rows than columns, and under {WIDEST} columns"
        if self.reference.likelihood.sample.missingness:
            return "the cells that are not empty are too few, or too dependent, for an estimate"
        if self.record.edges is not None:
            return "the graph has no estimate: a clique has dependent columns, or too few rows"
        return f"the sample covariance is singular ({cause}), and this needs its inverse"

    def _flat(self, i: int) -> str:
        return "the gradient is zero at the estimate, so the limit is not normal"

    def _departure(self, i: int) -> str:
        """Split the departure, in deviations, among its causes, and name the largest."""
        if self.case.normal.pairwise[i]:
            return "the posterior also learns from the other columns"
        n, sd, gap = self.case.normal.rows[i], self.case.normal.sd[i], self.case.normal.gap[i]
        shift = (self.case.posterior.median[i] - self.case.normal.center[i]) / sd
        pull, missing = self.pull[i] / sd, self.reference.likelihood.sample.missingness
        if missing and missing.unseen_pairs.any():  # which leave the mean precision meaningless
            pull = 0.0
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
