"""The likelihood that some data call for."""

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.complete import CompleteRows


def likelihood_of(layout: Layout, data: Rows | tuple[Moments, ...]) -> Likelihood:
    """Of rows, or of each class's statistics."""
    if not isinstance(data, Rows):
        return CompleteRows(layout, None, moments=data)
    if not data.has_gaps:
        return CompleteRows(layout, data)
    from bayescov.likelihoods.incomplete import IncompleteRows  # which loads numba

    return IncompleteRows(layout, data)
