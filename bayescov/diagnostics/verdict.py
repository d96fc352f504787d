"""Setting a posterior against its normal approximation and its confidence distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from itertools import groupby
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayescov.data.parameters import Parameters
from bayescov.diagnostics.confidence import Confidence
from bayescov.diagnostics.copula import CopulaReference
from bayescov.diagnostics.draw_statistics import DrawStatistics
from bayescov.diagnostics.pairwise import PairwiseReference, needs_pairwise
from bayescov.diagnostics.reference import Normal, Reference
from bayescov.functionals.base import Functional
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.copula import CopulaRows
from bayescov.numerics import Array, Mask
from bayescov.numerics.convergence import mixes_poorly
from bayescov.numerics.graph import Graph

LEAST_MASS = 0.88  # that each of posterior and confidence must give the other's 95% interval
NOTABLE_INFLATION = 1.1


class Finding(Enum):
    """What was found of a scalar. Several findings share a verdict."""

    NOT_FINITE = "undefined", auto()
    WANDERS = "misfit", auto()
    OFF_GRAPH = "misfit", auto()
    FIXED = "undefined", auto()
    UNSEEN = "undefined", auto()
    UNBOUNDED = "undefined", auto()
    COLLINEAR = "undefined", auto()
    UNCONVERGED = "unconverged", auto()
    CHANGED = "undefined", auto()
    TIED = "undefined", auto()
    SINGULAR = "undefined", auto()
    FLAT = "undefined", auto()
    SERIAL = "undercovers", auto()
    DEPARTS = "departs", auto()
    UNDERCOVERS = "undercovers", auto()
    AGREES = "agrees", auto()

    @property
    def verdict(self) -> str:
        return self.value[0]


@dataclass(frozen=True, eq=False)
class Assessment:
    """The three accounts of each scalar of some functionals. A changed model has no reference."""

    posterior: DrawStatistics
    normal: Normal
    confidence: Confidence
    reference: Reference | None
    independent: bool
    divergences: int

    @classmethod
    def of(
        cls,
        reference: Reference | None,
        functionals: Sequence[Functional],
        draws: Array,
        ci_prob: float,
        truth: Parameters | None = None,
        independent: bool = False,
        divergences: int = 0,
    ) -> Self:
        """From the functionals' (chain, draw, scalars) values."""
        if reference is None:
            size = draws.shape[-1]
            normal, confidence = Normal.withheld(size), Confidence.withheld(size)
        else:
            normal, confidence = _accounts(reference, functionals, ci_prob, truth)
        posterior = DrawStatistics.of(draws, normal.center, normal.sd, ci_prob)
        return cls(posterior, normal, confidence, reference, independent, divergences)

    @cached_property
    def serial_inflation(self) -> Array:
        """The factor by which serial dependence raised the confidence distribution's variance."""
        simulated = self.normal.simulated_inflation != 1
        return self.normal.serial_inflation * np.where(simulated, self.confidence.stretch**2, 1)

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
        mainly_serial = self.serial_inflation > np.maximum(normal.tail_inflation, NOTABLE_INFLATION)
        rules = {
            Finding.NOT_FINITE: np.isnan(posterior.mean),
            Finding.WANDERS: normal.wanders,
            Finding.OFF_GRAPH: normal.off_graph,
            Finding.FIXED: (posterior.sd == 0) & (normal.sd == 0),
            Finding.UNSEEN: normal.unseen,
            Finding.UNBOUNDED: normal.unbounded,
            Finding.COLLINEAR: normal.collinear,
            Finding.UNCONVERGED: poor | (self.divergences > 0),
            Finding.CHANGED: np.full(len(poor), self.reference is None),
            Finding.TIED: normal.tied,
            Finding.SINGULAR: np.isnan(normal.sd),
            Finding.FLAT: normal.sd == 0,
            Finding.SERIAL: self.intervals_differ & mainly_serial,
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


def reference_of(likelihood: Likelihood, graph: Graph | None) -> Reference:
    if isinstance(likelihood, CopulaRows):
        return CopulaReference(likelihood, graph)
    return Reference(likelihood.estimable, graph)


def _accounts(
    reference: Reference,
    functionals: Sequence[Functional],
    ci_prob: float,
    truth: Parameters | None,
) -> tuple[Normal, Confidence]:
    """Each functional's from the reference that suits it."""
    pairwise, normals, confidences = PairwiseReference(reference.likelihood.gaussian), [], []
    for by_pairs, run in groupby(functionals, partial(needs_pairwise, reference)):
        own, listed = pairwise if by_pairs else reference, list(run)
        normal = own.normal(listed)
        confidences.append(Confidence.of(own, listed, normal, ci_prob))
        normal = normal if truth is None else own.at_truth(normal, listed, truth)
        center, sd = np.where(normal.unseen, np.nan, [normal.center, normal.sd])
        normals.append(replace(normal, center=center, sd=sd))
    return _joined(normals), _joined(confidences)


def _joined[T](parts: list[T]) -> T:
    """Records of arrays as one."""
    return type(parts[0])(
        *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
    )
