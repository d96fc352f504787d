"""The likelihood that some data call for."""

from dataclasses import replace

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.complete import CompleteRows
from bayescov.likelihoods.copula import Copula, CopulaRows
from bayescov.likelihoods.student import StudentRows, StudentT
from bayescov.tables.labels import listing

type Family = StudentT | Copula | None  # a user's ``likelihood=``


def likelihood_of(
    layout: Layout, data: Rows | tuple[Moments, ...], family: Family = None
) -> Likelihood:
    """Of rows, or of each class's statistics. Ordered categories call for the copula."""
    if isinstance(data, Rows) and data.categories and family is None:
        family = Copula()
    if family is not None:
        if not isinstance(family, StudentT | Copula):
            raise TypeError(
                f"likelihood must be bayescov.StudentT() or bayescov.Copula(), not {family!r}."
            )
        if not isinstance(data, Rows):
            raise TypeError("likelihood= needs the table's rows, not its Moments.")
        if isinstance(family, Copula):
            return CopulaRows(replace(layout, is_latent=True), data, family=family)
        if data.categories:
            raise TypeError(
                f"Column {listing(data.categories)} holds ordered categories, which StudentT() "
                "cannot model. Use likelihood=Copula(), or convert it to numbers."
            )
        return StudentRows(layout, data, family=family, unweighted=likelihood_of(layout, data))
    if not isinstance(data, Rows):
        return CompleteRows(layout, None, moments=data)
    if not data.has_gaps:
        return CompleteRows(layout, data)
    from bayescov.likelihoods.incomplete import IncompleteRows  # which loads numba

    return IncompleteRows(layout, data)
