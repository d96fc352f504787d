"""Everything that the summary and the plots report about one trace."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from bayescov.data.fit import Fit
from bayescov.diagnostics.reasons import Reasons
from bayescov.diagnostics.truth import read_truth
from bayescov.diagnostics.verdict import Assessment, reference_of
from bayescov.functionals import digest
from bayescov.functionals.base import Functional, values_of
from bayescov.functionals.derive import derive, stacked
from bayescov.functionals.naming import Wanted, name_all, scalar_names
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.matrices import Matrices
from bayescov.tables.arguments import read_ci_prob
from bayescov.traces.groups import count_divergences, read_layout, read_likelihood, read_record


@dataclass(frozen=True, eq=False)
class Comparison:
    """A table with a row for each scalar, and each row's draws."""

    table: pd.DataFrame
    draws: Array  # (scalars, draws)
    prior: str
    percent: str

    @classmethod
    def of(
        cls, idata: xr.DataTree, functionals: Wanted, ci_prob: float | None, truth: ArrayLike
    ) -> Self:
        ci_prob, record = read_ci_prob(ci_prob), read_record(idata)
        layout, percent = read_layout(idata), f"{100 * ci_prob:g}"
        wanted = name_all(functionals, layout)
        listed = list(wanted.values())
        true = None if truth is None else read_truth(truth, layout, record.known_mean)
        derived = derive(idata, wanted)
        draws = stacked(derived, wanted)

        sampler = bool(idata.attrs.get("independent_draws")), count_divergences(idata)
        likelihood = None if record.changed else read_likelihood(idata)
        reference = None if likelihood is None else reference_of(likelihood, record.graph)
        case = Assessment.of(reference, listed, draws, ci_prob, true, *sampler)
        posterior, normal, kept = case.posterior, case.normal, derived[digest.GROUP].to_dataset()
        regimes = [regime for one in listed for regime in [one.regime(layout)] * one.size(layout)]
        pull = _pull(listed, kept, reference.fit, normal.center) if reference else normal.center
        columns = {
            **({} if true is None else {"truth": values_of(listed, true)}),
            "mean": posterior.mean,
            "sd": posterior.sd,
            f"eti{percent}_lb": posterior.lower,
            f"eti{percent}_ub": posterior.upper,
            "bvm_center": normal.center,
            "bvm_sd": normal.sd,
            "ks": posterior.ks,
            "estimate": case.confidence.estimate,
            f"conf{percent}_lb": case.confidence.lower,
            f"conf{percent}_ub": case.confidence.upper,
            "ess_bulk": posterior.ess,
            "r_hat": posterior.r_hat,
            "verdict": case.verdicts,
            "reason": list(Reasons(case, record, regimes, pull, bool(kept["bound_pressed"]))),
        }
        table = pd.DataFrame(columns, index=scalar_names(wanted, layout))
        return cls(table, draws.reshape(-1, draws.shape[-1]).T, record.label, percent)


def _pull(functionals: list[Functional], kept: xr.Dataset, fit: Fit, center: Array) -> Array:
    """How far the prior moves each scalar beyond what any uninformative prior would.

    Those differ by up to p + 2 degrees of freedom, which only rescale the mean precision.
    """
    sample, n = fit.sample, fit.sample.pool_rows
    factors = np.maximum(sample.scatter.dof, 1) / n, 1 + (sample.scatter.p + 2) / n
    mean = digest.posterior_mean(kept, fit.estimate)
    ends = [
        replace(mean, matrices=[*map(Matrices.scaled, mean.matrices, own, strict=True)])
        for own in factors
    ]
    offsets = np.sort([values_of(functionals, end) - center for end in ends], axis=0)
    return np.clip(0, *offsets)
