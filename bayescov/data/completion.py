"""From rows to a `Sample`. Rows with empty cells get their expected statistics at the estimate."""

from dataclasses import replace

import numpy as np

from bayescov.data.gaps import Gaps
from bayescov.data.labels import listing
from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.sample import Sample
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import fit_graph

MOST_INCOMPLETE_COLUMNS = 150  # the observed information has p⁴/4 entries
EM_STEPS, EM_TOLERANCE = 2000, 1e-8  # on the correlation scale
RIDGE, DEPENDENT = 1e-9, 1e-6  # as shares of the variances


def summarise(
    layout: Layout,
    rows: Array,
    codes: Indices | None = None,
    known_mean: Array | None = None,
    graph: Graph | None = None,
) -> Sample:
    parts = [rows[codes == k] for k in range(layout.n_classes)] if layout.classes else [rows]
    moments = tuple(Moments.from_rows(part, layout.columns) for part in parts)
    sample = Sample(layout, moments, known_mean, rows, codes)
    if not np.isnan(sample.means).any():
        return sample
    _refuse_unseen(layout, parts)
    # Filling with each class's mean is where EM starts.
    filled = [np.where(np.isnan(part), np.nanmean(part, axis=0), part) for part in parts]
    moments = tuple(Moments.from_rows(part, layout.columns) for part in filled)
    gaps = tuple(Gaps.of(part, layout.columns) for part in parts)
    return maximise_likelihood(replace(sample, moments=moments, gaps=gaps), graph)


def maximise_likelihood(sample: Sample, graph: Graph | None = None) -> Sample:
    """EM. The result's statistics give the observed-data estimate as if they were complete."""
    if not sample.gaps or sample.constant.any():
        return sample
    layout, gaps, units = sample.layout, sample.gaps, linalg.outer(np.sqrt(sample.variances))
    ridge, last = RIDGE * np.diag(sample.variances), np.array([np.inf])
    for _ in range(EM_STEPS):
        covariances = sample.scatter.matrices / sample.group_rows[:, None, None] + ridge
        precision = fit_graph(graph, covariances).precision if graph else linalg.invert(covariances)
        # The determinant keeps EM going while it heads for a singular matrix.
        state = np.append(covariances / units, np.linalg.slogdet(precision)[1] / 1000)
        if abs(state - last).max() < EM_TOLERANCE:
            break
        means, last = sample.means if sample.known_mean is None else sample.known_mean, state
        moments = (
            own.moments(means[k], precision[layout.group_of(k)]) for k, own in enumerate(gaps)
        )
        sample = replace(sample, moments=tuple(moments))
    return replace(sample, moments=tuple(_without_ridge(part, units) for part in sample.moments))


def _without_ridge(moments: Moments, units: Array) -> Moments:
    """Let dependent columns show as dependent, which EM approaches but does not reach."""
    values, vectors = np.linalg.eigh(moments.scatter / units)
    if (kept := values > DEPENDENT * moments.n).all():
        return moments
    return replace(
        moments, scatter=linalg.symmetrize(vectors * (values * kept) @ vectors.T) * units
    )


def _refuse_unseen(layout: Layout, parts: list[Array]) -> None:
    columns = layout.columns
    if len(columns) > MOST_INCOMPLETE_COLUMNS:
        raise ValueError(
            f"Empty cells can be modelled in up to {MOST_INCOMPLETE_COLUMNS} columns, and this "
            f"table has {len(columns)}. Select fewer columns, or fill the cells."
        )
    seen = [(~np.isnan(part)).astype(np.float64) for part in parts]
    together = np.array([own.T @ own for own in seen])
    places = [f" in class {name!r}" for name in layout.classes] if layout.classes else [""]
    for counts, place in zip(together, places, strict=True):
        if blank := columns.where(np.diag(counts) == 0):
            raise ValueError(f"Column {listing(blank)} has no values{place}. Drop it.")
    for counts, place in zip(layout.pool(together), [""] if layout.pooled else places, strict=True):
        if pairs := [
            (columns.names[i], columns.names[j]) for i, j in np.argwhere(np.triu(counts == 0))
        ]:
            raise ValueError(
                f"The columns {listing(pairs)} are never observed together{place}, so the data say "
                "nothing of their covariance. Drop one of each pair."
            )
