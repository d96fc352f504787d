"""The summary table."""

from typing import Any

import pandas as pd
import xarray as xr

from bayescov.diagnostics.comparison import Comparison
from bayescov.functionals.derive import Wanted
from bayescov.numerics import ArrayLike


def summary(
    idata: xr.DataTree, functionals: Wanted, ci_prob: float | None = None, truth: ArrayLike = None
) -> pd.DataFrame:
    """The posterior of each functional beside its normal approximation, with a verdict.

    Parameters
    ----------
    idata : DataTree
    functionals : Functional, list or dict
    ci_prob : float, optional
        The intervals' probability; by default ArviZ's.
    truth : (p, p) array, optional
        The true covariance of simulated data: the normal's variance is then taken there, as in
        the paper, and a ``truth`` column is added. With classes it may be one matrix for each,
        or a tuple ``(covariance, means)``.

    Returns
    -------
    DataFrame
        A row for each scalar, unrounded. ``attrs["prior"]`` names the prior.
    """
    comparison = Comparison.of(idata, functionals, ci_prob, truth)
    table = Summary(comparison.table)
    table.attrs["prior"] = comparison.prior
    return table


class Summary(pd.DataFrame):
    """A data frame that prints its prior, whole reasons, and five digits at any magnitude."""

    @property
    def _constructor(self) -> type["Summary"]:
        return Summary

    def __repr__(self) -> str:
        """Reasons follow the table, which they would make too wide for a terminal."""
        plain, notes = self._captioned(), []
        if "reason" in plain.columns and len(plain) <= 60:
            reasons = plain.pop("reason")
            for reason, names in reasons.groupby(reasons, sort=False).groups.items():
                who = "all" if len(names) == len(plain) > 1 else ", ".join(map(str, names))
                notes += [f"{who}: {reason}"] if reason else []
        with _display():
            return "\n".join([repr(plain), *([""] if notes else []), *notes])

    def _repr_html_(self) -> str | None:
        with _display():
            return self._captioned()._repr_html_()

    def _captioned(self) -> pd.DataFrame:
        plain, prior = pd.DataFrame(self, copy=True), self.attrs.get("prior")
        unnamed = prior and plain.columns.names == [None]
        return plain.rename_axis(columns=f"prior: {prior}") if unnamed else plain


def _display() -> Any:
    options = {
        "display.float_format": "{:.5g}".format,
        "display.max_colwidth": None,
        "display.max_columns": 20,
        "display.expand_frame_repr": False,
        "display.html.use_mathjax": False,  # a $ in a column's name stays a $
    }
    return pd.option_context(*(item for option in options.items() for item in option))
