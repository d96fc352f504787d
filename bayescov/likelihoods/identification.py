"""Refusing a design, or a pattern of empty cells, that leaves some parameter undetermined."""

import numpy as np
import pandas as pd

from bayescov.data.design import Design
from bayescov.numerics import Array, linalg
from bayescov.tables.labels import Labels, listing

DEPENDENT = 1e-11  # the share of a column's sum of squares that others leave unexplained
LEAST_VARIED = 10  # cells


def refuse_unidentified(design: Design) -> None:
    layout, rows = design.layout, design.rows
    places = [f" in class {name!r}" for name in layout.classes] if layout.classes else [""]
    seen = ~np.isnan(rows.values) * rows.counts[:, None]
    for k, place in enumerate(places):
        if blank := layout.columns.where(seen[rows.members([k])].sum(axis=0) == 0):
            raise ValueError(f"Column {listing(blank)} has no values{place}. Drop it.")
    if not layout.terms:
        return
    for pool, place in enumerate([""] if layout.pooled else places):
        own, stacked = design.members[pool], design.stack(rows, pool)
        weights = rows.counts[own]
        _refuse_collinear(design, stacked, weights, list(range(len(layout.columns))), place)
        for j in np.flatnonzero((seen[own] != weights[:, None]).any(axis=0)).tolist():
            where = f"{place} where column {layout.columns.names[j]!r} has values"
            _refuse_collinear(design, stacked, seen[own, j], [j], where)


def _refuse_collinear(
    design: Design, stacked: Array, weights: Array, columns: list[int], place: str
) -> None:
    """Among the design's columns, and between them and some of the value columns."""
    layout, d = design.layout, design.width
    if weights.sum() <= d:
        raise ValueError(
            f"The mean has {d} coefficients for each column, but there are only "
            f"{weights.sum():.3g} rows{place}. Use fewer covariates or lags."
        )
    terms = stacked[:, :d]
    values = stacked[:, d + np.array(columns)]
    gram = terms.T * weights @ terms
    if not linalg.is_definite(gram):
        eigenvalues, vectors = np.linalg.eigh(linalg.to_correlation(gram))
        null = vectors[-len(layout.terms) :, eigenvalues <= max(DEPENDENT * d, eigenvalues[0])]
        names = [layout.terms[i] for i in np.flatnonzero((null**2).sum(axis=1) > 1e-8)]
        constant = "constant within each class" if len(layout.pools[0]) > 1 else "constant"
        if len(names) == 1 and names[0] not in layout.covariates:
            raise ValueError(
                f"The lag {names[0]!r} is constant or empty{place}, so its slope cannot be "
                "estimated. Drop that column, or use fewer lags."
            )
        if len(names) == 1:
            raise ValueError(f"The covariate {names[0]!r} is {constant}{place}. Drop it.")
        raise ValueError(
            f"The covariates or lags {listing(names)} are collinear{place}: a combination of them "
            f"is {constant}. Drop one of them."
        )
    totals = weights @ values**2
    explained = (linalg.solve_lower(linalg.cholesky(gram), terms.T * weights @ values) ** 2).sum(0)
    if exact := np.flatnonzero((totals > 0) & (totals - explained < DEPENDENT * totals)).tolist():
        names = [str(layout.columns.names[columns[i]]) for i in exact]
        raise ValueError(
            f"The covariates and lags explain column {listing(names)} exactly{place}, so it has no "
            "variance to model. Drop it from the data. If it is a covariate, name it in "
            "covariates=[...]."
        )


def refuse_unvaried(design: Design) -> None:
    """A column with one level in each of a pool's classes says nothing of its correlations."""
    layout, rows = design.layout, design.rows
    for pool, classes in enumerate(layout.pools):
        parts = [rows.values[rows.members([k])] for k in classes]
        ranges = sum(np.nanmax(own, axis=0) - np.nanmin(own, axis=0) for own in parts)
        if names := layout.columns.where(ranges == 0):
            place = " within each class" * (len(classes) > 1)
            place = place if layout.pooled else f" in class {layout.coords['group'][pool]!r}"
            raise ValueError(
                f"Column {listing(names)} is constant{place}, so it has no correlations to model. "
                "Drop it."
            )


def refuse_redundant(values: Array, columns: Labels) -> None:
    """Repeated, reversed and total columns, whose latent correlations would be singular.

    Columns with few values off their commonest can match by chance, and are not looked at.
    """
    seen, ranks = ~np.isnan(values), pd.DataFrame(values).rank(method="dense")
    commonest = ranks.apply(lambda own: own.value_counts().max()).to_numpy()
    varied = np.flatnonzero(seen.sum(axis=0) - commonest >= LEAST_VARIED)
    complete = values[seen.all(axis=1)][:, varied]
    ranks, involved = ranks.iloc[:, varied], np.zeros(len(columns), dtype=bool)
    involved[varied] = (abs(ranks.corr(min_periods=2 * LEAST_VARIED)) > 1 - DEPENDENT).sum() > 1
    if len(complete) > 2 * (len(varied) + LEAST_VARIED) and len(varied):
        offsets = complete - complete.mean(axis=0)
        offsets /= np.maximum(abs(offsets).max(axis=0), 1e-300)
        scatter = offsets.T @ offsets + np.diag(np.ptp(complete, axis=0) == 0)
        eigenvalues, vectors = np.linalg.eigh(linalg.to_correlation(scatter))
        involved[varied] |= (vectors[:, eigenvalues < DEPENDENT] ** 2).sum(axis=1) > 1e-8
    if names := columns.where(involved):
        raise ValueError(
            f"Among the columns {listing(names)}, one repeats or reverses another, or is a total "
            "of others. That leaves the copula no correlation to estimate. Drop it."
        )


def refuse_flat_rows(design: Design, nu: float) -> None:
    """A t's likelihood is unbounded if all but one in ν + p rows lie on a plane (Kent, Tyler 1991).

    The planes looked for are those of dependent columns, and of one column's tied values.
    """
    rows, layout, d = design.rows, design.layout, design.width
    p, counted = len(layout.columns), rows.counts > 0
    for pool, (classes, own) in enumerate(zip(layout.pools, design.members, strict=True)):
        ties = sum(_ties_at_median(rows.values[rows.members([k])]) for k in classes)
        seen = ~np.isnan(rows.values[own])
        if names := layout.columns.where(ties >= seen.sum(axis=0) * (1 - 1 / (nu + p))):
            raise ValueError(
                f"Column {listing(names)} has the same value in nearly every row, so StudentT() "
                "would take the other rows for outliers and find no variance. Drop it, or leave "
                "out likelihood=."
            )
        complete = design.stack(rows, pool)[seen.all(axis=1) & counted[own]]
        gram = complete.T @ complete
        used = linalg.rank(gram[:d, :d]) if d else 0
        if 2 * len(complete) > len(own) and linalg.rank(gram) < min(len(complete), used + p):
            raise ValueError(
                "StudentT() needs columns, and rows, that are not exact combinations of the "
                "others. Drop any total or repeated column, and repeated rows."
            )


def _ties_at_median(values: Array) -> Array:
    ordered, middle = np.sort(values, axis=0), np.count_nonzero(values == values, axis=0) // 2
    ties = (values == np.take_along_axis(ordered, middle[None], axis=0)).sum(axis=0)
    return ties * (ties > 1)
