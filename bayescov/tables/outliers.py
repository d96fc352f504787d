"""A few rows that carry a column's variance: marks for empty cells, totals, or typing errors."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from bayescov.numerics import Array, Mask
from bayescov.tables.input_warnings import FEWEST_ROWS

LEAST_GAP, LEAST_SHARE, TAIL_INDEX, FALSE_ALARMS = 2.5, 0.25, 4, 1e-3


def find_outliers(table: Array, ends: Array) -> dict[int, Mask]:
    """The rows that dominate some columns. The columns' extremes and 256 rows rule out most."""
    if len(table) < FEWEST_ROWS:
        return {}
    some = table if len(table) < 512 else np.vstack([table[:: len(table) // 256], ends])
    suspects = np.flatnonzero(_widest_gap(some)[0] > LEAST_GAP).tolist()
    found = {j: _outliers(table[:, j]) for j in suspects}
    # The same rows in most columns, as totals are, need less evidence from each.
    votes = sum(rows for rows, chance in found.values() if chance < 20 * FALSE_ALARMS)
    most, level = votes > max(table.shape[1] / 2, 1), FALSE_ALARMS / table.shape[1]
    return {j: rows for j, (rows, chance) in found.items() if chance < level or (rows & most).any()}


def explained_by(rows: Mask, groups: Sequence[Array]) -> bool:
    """Whether the rows are whole classes, or whole levels of a covariate, and more than two."""
    mixed = (np.isin(own[~rows], own[rows]).any() for own in groups if 2 * len(set(own)) < len(own))
    return int(rows.sum()) > 2 and not all(mixed)


def are_marks(values: Array) -> bool:
    """Whether these are the customary marks for empty cells, such as -1, 9, 98 or -999."""
    return all(re.fullmatch(r"-[1-9]|-?[7-9]+", f"{value:g}") for value in np.unique(values))


def _widest_gap(values: Array) -> tuple[Array, Mask]:
    """The greatest ratio among a column's largest distances from its median; the rows past it."""
    seen = np.count_nonzero(values == values, axis=0)
    far = np.fmax(abs(values - np.take_along_axis(np.sort(values, 0), seen[None] // 2, 0)), 0)
    far += far.min(0, where=far > 0, initial=1e150)  # the step between levels, which is no gap
    top = np.sort(far, 0)[-1 - len(values) // 2 :]
    few = np.less_equal.outer(np.arange(len(top) - 1, 0, -1), seen / 4)
    ratios = top[1:] / top[:-1] * (few | (top[1:] == top[-1]))  # one mark may fill half the rows
    return ratios.max(0), far > np.take_along_axis(top, ratios.argmax(0)[None], 0)


def _outliers(column: Array) -> tuple[Mask, float]:
    """The rows past the widest gap, and its chance under a Pareto tail or a lognormal one."""
    gap, rows = _widest_gap(column)
    past, rest = column[rows], column[~rows & ~np.isnan(column)]
    if gap <= LEAST_GAP or np.nanvar(column) < np.var(rest) / (1 - LEAST_SHARE):
        return rows & False, 1
    # Marks repeat, subtotals are many, and a scale with a few levels has hardly any tail.
    index = TAIL_INDEX * (1 + (8 * len(np.unique(rest)) < len(rest)))
    chance = gap ** -max(index * int(np.unique_counts(past).counts.max()), len(past))
    if past.min() > rest.max() > 0 <= rest.min():
        logs = np.log(rest[rest > 0])
        z = (np.log(past.min()) - logs.mean()) / max(logs.std(), 0.2)
        chance = max(chance, len(logs) * stdtr(len(logs), -z * len(logs) / (len(logs) + 1)))
    return rows, float(chance)
