"""Setting a posterior against its normal approximation and its confidence distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayescov.data.gaussians import Gaussians
from bayescov.diagnostics.confidence import Confidence
from bayescov.diagnostics.normal import Approximation, Normal
from bayescov.diagnostics.posterior import Posterior
from bayescov.functionals.base import Functional
from bayescov.numerics import Array, Mask
from bayescov.numerics.convergence import mixes_poorly

LEAST_MASS = 0.88  # that each of posterior and confidence must give the other's 95% interval


class Finding(Enum):
    NOT_FINITE = auto()
    FIXED = auto()
    UNCONVERGED = auto()
    TIED = auto()
    SINGULAR = auto()
    FLAT = auto()
    DEPARTS = auto()
    UNDERCOVERS = auto()
    AGREES = auto()

    @property
    def verdict(self) -> str:
        named = self in (Finding.UNCONVERGED, Finding.DEPARTS, Finding.UNDERCOVERS, Finding.AGREES)
        return self.name.lower() if named else "undefined"


@dataclass(frozen=True, eq=False)
class Assessment:
    """The three accounts of each scalar of some functionals."""

    posterior: Posterior
    normal: Normal
    confidence: Confidence
    tails_checked: bool
    independent: bool
    divergences: int

    @classmethod
    def of(
        cls,
        data: Approximation,
        functionals: Sequence[Functional],
        draws: Array,
        ci_prob: float,
        truth: Gaussians | None = None,
        independent: bool = False,
        divergences: int = 0,
    ) -> Self:
        """From the functionals' (chain, draw, scalars) values."""
        normal = data.normal(functionals)
        confidence = Confidence.of(data, functionals, normal, ci_prob)
        if truth is not None:
            normal = data.at_truth(truth).normal(functionals)
        posterior = Posterior.of(draws, normal.center, normal.sd, ci_prob)
        return cls(posterior, normal, confidence, bool(data.tails), independent, divergences)

    @cached_property
    def mass(self) -> Array:
        """The confidence in each 95% credible interval."""
        return self.confidence.mass(self.posterior.lower_95, self.posterior.upper_95)

    @cached_property
    def reverse_mass(self) -> Array:
        """The posterior probability of each 95% confidence interval, taking it to be normal.

        An estimate that the dimension inflates has a wide interval that still misses, because the
        interval moves further between samples than it is wide. Only this direction shows that.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            ends = ndtr((self.confidence.ends_95 - self.posterior.median) / self.posterior.sd)
        return ends[1] - ends[0]

    @cached_property
    def intervals_differ(self) -> Mask:
        """Whether either of the credible and confidence intervals has too little of the other."""
        return np.fmin(self.mass, self.reverse_mass) < LEAST_MASS

    @cached_property
    def findings(self) -> list[Finding]:
        """The first that applies to each scalar."""
        posterior, normal = self.posterior, self.normal
        poor = mixes_poorly(posterior.ess, posterior.r_hat, self.independent)
        rules = {
            Finding.NOT_FINITE: np.isnan(posterior.mean),
            Finding.FIXED: (posterior.sd == 0) & (normal.sd == 0),
            Finding.UNCONVERGED: poor | (self.divergences > 0),
            Finding.TIED: normal.tied,
            Finding.SINGULAR: np.isnan(normal.sd),
            Finding.FLAT: normal.sd == 0,
            # A real difference of 0.05, plus the 95% point of the Monte Carlo error.
            Finding.DEPARTS: posterior.ks > 0.05 + 1.36 / np.sqrt(posterior.ess),
            Finding.UNDERCOVERS: self.intervals_differ,
            Finding.AGREES: np.ones(len(poor), dtype=bool),
        }
        order = list(rules)
        return [order[first] for first in np.argmax(list(rules.values()), axis=0)]

    @property
    def verdicts(self) -> list[str]:
        return [finding.verdict for finding in self.findings]
