"""A few rows that carry a column's variance: marks for empty cells, totals, or typing errors."""

import numpy as np
from scipy.special import stdtr

from bayescov.numerics import Array, Mask
from bayescov.tables.input_warnings import FEWEST_ROWS, warn
from bayescov.tables.labels import Labels, listing

LEAST_GAP, LEAST_SHARE, TAIL_INDEX, FALSE_ALARMS = 2.5, 0.25, 4, 1e-3


def warn_of_outliers(table: Array, ends: Array, columns: Labels, kept: Mask) -> None:
    """``ends`` are the columns' extremes. With 256 rows, they rule out most columns cheaply."""
    if len(table) < FEWEST_ROWS:
        return
    some = table if len(table) < 512 else np.vstack([table[:: len(table) // 256], ends])
    suspects = np.flatnonzero(_widest_gap(some)[0] > LEAST_GAP)
    found = {j: _outliers(table[:, j]) for j in suspects}
    # The same rows in most columns, as totals are, need less evidence from each.
    votes = sum(rows for rows, chance in found.values() if chance < 20 * FALSE_ALARMS)
    most, level = votes > max(len(columns) / 2, 1), FALSE_ALARMS / len(columns)
    if named := [j for j, (rows, chance) in found.items() if chance < level or (rows & most).any()]:
        rows, names = found[named[0]][0], [columns.names[j] for j in named]
        values = ", ".join(f"{value:g}" for value in np.unique(table[rows, named[0]])[:3])
        warn(
            f"A few rows dominate the variance of column {listing(names)}: {names[0]!r} holds "
            f"{values} at position {listing(np.flatnonzero(kept)[rows].tolist())}. "
            "Replace marks for empty cells with NaN, and drop rows of totals."
        )


def _widest_gap(values: Array) -> tuple[Array, Mask]:
    """The greatest ratio among a column's largest distances from its median; the rows past it."""
    seen = np.count_nonzero(values == values, axis=0)
    far = np.fmax(abs(values - np.take_along_axis(np.sort(values, 0), seen[None] // 2, 0)), 0)
    far += far.min(0, where=far > 0, initial=1e150)  # the step between levels, which is no gap
    top = np.sort(far, 0)[-1 - len(values) // 4 :]
    ratios = top[1:] / top[:-1] * np.less_equal.outer(np.arange(len(top) - 1, 0, -1), seen / 4)
    return ratios.max(0), far > np.take_along_axis(top, ratios.argmax(0)[None], 0)


def _outliers(column: Array) -> tuple[Mask, float]:
    """The rows past the widest gap, and its chance under a Pareto tail or a lognormal one."""
    gap, rows = _widest_gap(column)
    past, rest = column[rows], column[~rows & ~np.isnan(column)]
    if gap <= LEAST_GAP or np.nanvar(column) < np.var(rest) / (1 - LEAST_SHARE):
        return rows & False, 1
    # Marks repeat, and subtotals are many.
    chance = gap ** -max(TAIL_INDEX * int(np.unique_counts(past).counts.max()), len(past))
    if past.min() > rest.max() > 0 <= rest.min():
        logs = np.log(rest[rest > 0])
        z = (np.log(past.min()) - logs.mean()) / max(logs.std(), 0.2)
        chance = max(chance, len(logs) * stdtr(len(logs), -z * len(logs) / (len(logs) + 1)))
    return rows, float(chance)
