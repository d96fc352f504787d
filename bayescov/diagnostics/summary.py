"""The summary table."""

from html import escape
from typing import Any

import pandas as pd
import xarray as xr
from pandas.api.types import is_string_dtype

from bayescov.diagnostics.comparison import Comparison
from bayescov.functionals.naming import Wanted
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
        A row for each scalar, unrounded. ``estimate`` is the point that goes with the confidence
        interval, and ``reason`` ends with what to do. ``attrs["prior"]`` names the prior.
    """
    comparison = Comparison.of(idata, functionals, ci_prob, truth)
    table = Summary(comparison.table)
    table.attrs["prior"] = comparison.prior
    return table


class Summary(pd.DataFrame):
    """A data frame that prints its prior, whole reasons, and five digits at any magnitude."""

    @property
    def _constructor(self) -> type[Summary]:
        return Summary

    def __repr__(self) -> str:
        plain, notes = self._with_notes()
        lines = [f"{who}: {reason}" for who, reason in notes]
        with _display():
            return "\n".join([repr(plain), *([""] if lines else []), *lines])

    def _repr_html_(self) -> str | None:
        plain, notes = self._with_notes()
        if judged := list(plain.columns).count("verdict") == 1:
            plain.insert(0, "verdict", plain.pop("verdict"))  # a narrow page hides the last columns
        with _display():
            table = plain._repr_html_()
        if table is None or not (judged or notes):
            return table
        table = table.replace("<td>", '<td style="white-space: nowrap">')
        items = "".join(f"<li><b>{escape(who)}</b>: {escape(why)}</li>" for who, why in notes)
        listed = f'<ul class="tex2jax_ignore mathjax_ignore">{items}</ul>' if notes else ""
        return f'<div style="overflow-x: auto">{table}</div>{listed}'

    def _with_notes(self) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
        """The table without the reasons, which would make it too wide, and who has each reason."""
        plain = self._captioned()
        reasons = plain.get("reason")
        if len(plain) > 60 or plain.shape[1] == 1 or not is_string_dtype(reasons):
            return plain, []
        return plain.drop(columns="reason"), [
            ("all" if len(names) == len(plain) > 1 else ", ".join(map(str, names)), reason)
            for reason, names in reasons.groupby(reasons, sort=False).groups.items()
            if reason
        ]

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
