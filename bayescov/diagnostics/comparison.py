"""Everything that the summary and the plots report about one trace."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from arviz_base import rcParams

from bayescov.data.sample import Layout, Sample
from bayescov.data.trace import count_divergences, read_record, read_sample
from bayescov.diagnostics.normal import Approximation
from bayescov.diagnostics.posterior import Posterior
from bayescov.diagnostics.truth import read_truth
from bayescov.diagnostics.verdict import Case, Fit
from bayescov.functionals import digest
from bayescov.functionals.base import Functional
from bayescov.functionals.derive import Wanted, derive, name_all, variable_name
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.threads import serial_blas


@dataclass(frozen=True, eq=False)
class Comparison:
    """A table with a row for each scalar, and each row's draws."""

    table: pd.DataFrame
    draws: list[Array]
    prior: str

    @classmethod
    def of(
        cls, idata: xr.DataTree, functionals: Wanted, ci_prob: float | None, truth: ArrayLike
    ) -> Self:
        ci_prob = read_ci_prob(ci_prob)
        sample, record = read_sample(idata), read_record(idata)
        layout = sample.layout
        wanted = name_all(functionals, layout)
        true = None if truth is None else read_truth(truth, layout, sample.known_mean)
        derived = derive(idata, wanted)
        kept, approximation = (
            derived[digest.GROUP].to_dataset(),
            Approximation(sample, record.graph, true),
        )
        independent = bool(idata.attrs.get("independent_draws"))
        fit = Fit(record, independent, count_divergences(idata), bool(kept["bound_pressed"]))

        tables: list[pd.DataFrame] = []
        all_draws: list[Array] = []
        for name, functional in wanted.items():
            draws = np.asarray(derived["posterior"][variable_name(name)])
            draws = draws.reshape(*draws.shape[:2], -1)
            with serial_blas():
                normal = approximation.normal(functional)
            posterior = Posterior.of(draws, normal.center, normal.sd, ci_prob)
            pull = _pull(functional, kept, sample, normal.center)
            verdicts, reasons = Case(
                fit, functional.regime(layout), posterior, normal, pull
            ).judge()
            percent = f"{100 * ci_prob:g}"
            columns = {
                **({} if true is None else {"truth": functional.value(true)}),
                "mean": posterior.mean,
                "sd": posterior.sd,
                f"eti{percent}_lb": posterior.lower,
                f"eti{percent}_ub": posterior.upper,
                "bvm_center": normal.center,
                "bvm_sd": normal.sd,
                "ks": posterior.ks,
                "ess_bulk": posterior.ess,
                "r_hat": posterior.r_hat,
                "verdict": verdicts,
                "reason": reasons,
            }
            tables.append(pd.DataFrame(columns, index=scalar_names(name, functional, layout)))
            all_draws.extend(draws.reshape(-1, draws.shape[-1]).T)
        return cls(pd.concat(tables), all_draws, record.label)


def read_ci_prob(ci_prob: float | None) -> float:
    ci_prob = rcParams["stats.ci_prob"] if ci_prob is None else ci_prob
    if not 0 < ci_prob < 1:
        raise ValueError(f"ci_prob must lie between 0 and 1, not {ci_prob!r}.")
    return ci_prob


def scalar_names(name: str, functional: Functional, layout: Layout) -> list[str]:
    if not (coords := functional.coords(layout)):
        return [name]
    return [f"{name}[{', '.join(map(str, labels))}]" for labels in product(*coords.values())]


def _pull(functional: Functional, kept: xr.Dataset, sample: Sample, center: Array) -> Array:
    """How far the prior moves each scalar beyond what any uninformative prior would.

    Those differ by up to p + 2 degrees of freedom, which only rescale the mean precision.
    """
    n = sample.group_rows
    factors = np.maximum(sample.scatter.dof, 1) / n, 1 + (sample.scatter.p + 2) / n
    ends = [digest.posterior_mean(kept, sample.layout, factor) for factor in factors]
    offsets = np.sort([functional.value(end) - center for end in ends], axis=0)
    return np.clip(0, *offsets)
