"""The likelihood that some data call for."""

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.complete import CompleteRows
from bayescov.likelihoods.student import StudentRows, StudentT


def likelihood_of(
    layout: Layout, data: Rows | tuple[Moments, ...], family: StudentT | None = None
) -> Likelihood:
    """Of rows, or of each class's statistics. ``family`` is the user's ``likelihood=``."""
    if family is not None:
        if not isinstance(family, StudentT):
            raise TypeError(f"likelihood must be None or bayescov.StudentT(), not {family!r}.")
        if not isinstance(data, Rows):
            raise TypeError("likelihood= needs the table's rows, not its Moments.")
        return StudentRows(layout, data, family=family, unweighted=likelihood_of(layout, data))
    if not isinstance(data, Rows):
        return CompleteRows(layout, None, moments=data)
    if not data.has_gaps:
        return CompleteRows(layout, data)
    from bayescov.likelihoods.incomplete import IncompleteRows  # which loads numba

    return IncompleteRows(layout, data)
