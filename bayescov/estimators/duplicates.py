"""Tell copies of a row, which are no new evidence, from rows that are equal by chance.

A bootstrap sample, a join or a file read twice holds copies. Counted as observations, they make a
posterior too sure, and a held-out row too easy to predict. But in a table of a few discrete
columns equal rows are independent, and their frequencies are the data.

A *pattern* is a distinct row, whatever its class.
"""

import numpy as np
import pandas as pd

from bayescov.numerics import Array, Indices, Mask
from bayescov.numerics.threads import blocks

FEWEST_PATTERNS = 20  # with fewer, their counts may have a common divisor by chance or design
FEWEST_EXAMINED, MOST_EXAMINED = 8, 128  # repeated patterns; each costs a pass over the table
EXAMINED_CELLS = 2**22
MOST_BY_CHANCE = 0.25  # the share of repeated patterns above which the table has no copies
TALL = 10  # rows a column
HARMLESS = 0.02  # the share of a tall table's rows that may repeat unexamined


def without_copies(rows: Array, codes: Indices) -> tuple[Array, Indices]:
    """The `independent_rows` and their classes."""
    kept = independent_rows(rows, codes)
    return (rows, codes) if len(kept) == len(rows) else (rows[kept], codes[kept])


def independent_rows(rows: Array, codes: Indices | None = None) -> Indices:
    """The positions of the rows to learn from: all but the copies, in order of first appearance."""
    everything = np.arange(len(rows))
    if _patterns(_rounded(rows[:, :2])).max() + 1 == len(rows):  # which settles most tables
        return everything
    rows = _rounded(rows)
    if (patterns := _patterns(rows)).max() + 1 == len(rows):
        return everything
    # Numbered by first appearance, so that the classes' names do not matter.
    codes = np.zeros_like(everything) if codes is None else pd.factorize(codes)[0]
    order = np.argsort(labelled := patterns * (codes.max() + 1) + codes, kind="stable")
    owners, counts = patterns[order], np.bincount(patterns)
    starts = np.cumsum(counts) - counts
    firsts, lasts = order[starts], order[starts + counts - 1]

    entered = np.gcd.reduce(np.unique_counts(labelled).counts)  # 2 if the whole table is doubled
    wanted = counts // entered if len(counts) >= FEWEST_PATTERNS else counts
    wanted = _observations(_cells(rows[firsts]), wanted, codes[firsts] != codes[lasts])
    if (wanted == counts).all():
        return everything

    # Take evenly spaced copies. Always starting at the first would leave empty the later folds of
    # a table stacked on itself, so each pattern of a class starts one further on.
    turns = pd.Series(firsts).groupby(codes[firsts]).cumcount().to_numpy()
    places = everything - starts[owners] + turns[owners]
    kept = order[places * wanted[owners] % counts[owners] < wanted[owners]]
    sizes = np.bincount(codes[kept], minlength=codes.max() + 1)
    return kept if sizes.min() > 0 and sizes.max() > 1 else everything  # else nothing can be fitted


def _rounded(rows: Array) -> Array:
    """To eight digits of each column's range, since a pipeline's arithmetic can part two copies."""
    least = np.fmin.reduce(rows)
    step = np.ldexp(1.0, np.frexp(np.fmax.reduce(rows) - least)[1] - 27)
    return np.round((rows - least) / step)


def _cells(rows: Array) -> Array:
    """A copy in which equal cells have equal bits, and empty cells equal each other."""
    return np.where(np.isnan(rows), np.inf, rows + 0.0)  # -0.0 + 0.0 is 0.0


def _patterns(rows: Array) -> Indices:
    """Number the patterns by first appearance, through a 64-bit linear hash of each row."""
    multipliers = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64) | 1
    # Round numbers end in zero bits, which would waste most of a product.
    parts = (_cells(rows[block]).view(np.uint64).byteswap() for block in blocks(*rows.shape))
    return pd.factorize(np.concatenate([part @ multipliers for part in parts]))[0]


def _observations(cells: Array, counts: Indices, mixed: Mask) -> Indices:
    """How many observations each pattern's rows amount to. A ``mixed`` one has several classes."""
    n, repeated = int(counts.sum()), np.count_nonzero(counts > 1)
    tall = n >= TALL * cells.shape[1]
    if n - len(counts) <= tall * HARMLESS * n:
        return counts
    most = np.clip(EXAMINED_CELLS // cells.size, FEWEST_EXAMINED, MOST_EXAMINED)
    examined = np.argsort(-counts, kind="stable")[: min(most, repeated)]
    # Chance explains a repeat if it predicts at least as many as the table has.
    by_chance = _expected_ties(cells, examined) >= min(repeated / len(counts), 0.5)
    by_chance |= (cells[examined] == cells.min(axis=0)).all(axis=1)  # a floor, such as all zeros
    if tall:
        by_chance |= mixed[examined]  # replicates with their own outcomes, as at each of some doses
    if by_chance.mean() > MOST_BY_CHANCE or _is_small_grid(cells, n):
        return counts
    # Among copies, a pattern that also recurs by chance keeps its share.
    common, observations = examined[by_chance], np.ones_like(counts)
    observations[common] = np.ceil(counts[common] / np.delete(counts, common).mean())
    return observations


def _expected_ties(cells: Array, examined: Indices) -> Array:
    """A generous estimate of how many other patterns would equal each examined one by chance.

    Each other pattern redraws, from their columns, the cells in which it differs. Keeping the cells
    in which it agrees allows for dependence: where rows tie by chance, more still nearly tie.
    """
    ties = np.empty(len(examined))
    for position, row in enumerate(cells[examined]):
        differs = (cells != row).astype(np.float64)
        shares = 1 - np.ones(len(cells)) @ differs / len(cells)
        ties[position] = np.exp(differs @ np.log(shares)).sum() - 1  # less the pattern itself
    return ties


def _is_small_grid(cells: Array, n: int) -> bool:
    """Whether a few discrete columns determine the rest, and allow so few patterns that rows tie.

    With derived columns, such as totals and products, no rows nearly tie, however many do tie.
    """
    limit = max(n, len(cells) ** 2 / 20)  # ties are certain, or ten pairs are expected
    ordered = np.sort(cells, axis=0)
    levels = 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)
    discrete = np.flatnonzero((levels > 1) & (levels <= len(cells) / 2))
    groups, possible = np.zeros(len(cells), dtype=np.intp), 1
    for column in discrete[np.argsort(levels[discrete], kind="stable")]:
        finer = pd.factorize(groups * levels[column] + pd.factorize(cells[:, column])[0])[0]
        if finer.max() > groups.max():
            groups, possible = finer, possible * levels[column]
        if possible >= limit:
            return False
    return groups.max() + 1 == len(cells)
