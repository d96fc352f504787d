"""Cross-validation splits in which every class is trained on."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from bayescov.numerics import ArrayLike, Indices
from bayescov.tables.labels import Labels, listing

FOLDS = 5

type Split = tuple[Indices, Indices]


def make_splits(
    cv: Any,
    codes: Indices,
    kept: Indices,
    classes: Labels,
    groups: ArrayLike = None,
    random_state: ArrayLike = None,
) -> list[Split]:
    """Training and held-out rows, as positions among the ``kept`` ones.

    A class's only row is never left out of training.
    """
    if isinstance(cv, Integral | None):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
        splits = _deal(FOLDS if cv is None else int(cv), codes[kept], random_state)
    else:
        given = check_cv(cv, codes, classifier=True).split(codes[:, None], codes, groups)
        splits = _among_kept(given, kept, len(codes))
    codes = codes[kept]
    alone = np.bincount(codes)[codes] == 1
    splits = [
        (np.flatnonzero(alone | np.isin(np.arange(len(codes)), train)), test)
        for train, test in splits
    ]
    held_out = np.concatenate([test for _, test in splits])
    for part in [held_out, *(train for train, _ in splits)]:
        if absent := classes.where(np.bincount(codes[part], minlength=len(classes)) == 0):
            raise ValueError(
                f"cv must train on every class in every split, and hold out each in some, but "
                f"misses class {listing(absent)}. Use stratified splits."
            )
    return splits


def _among_kept(given: Iterable[Split], kept: Indices, n: int) -> list[Split]:
    """Renumber splits of all n rows, given as indices or boolean masks."""
    positions = np.full(n, -1)
    positions[kept] = np.arange(len(kept))
    splits = [(positions[train], positions[test]) for train, test in given]
    return [(train[train >= 0], test[test >= 0]) for train, test in splits if (test >= 0).any()]


def _deal(folds: int, codes: Indices, random_state: ArrayLike) -> list[Split]:
    """Stratified folds that allow tiny classes, and do not depend on the classes' names."""
    if folds < 2:
        raise ValueError(f"cv must be at least 2, not {folds}.")
    order = np.arange(len(codes))
    if random_state is not None:
        check_random_state(random_state).shuffle(order)
    first_seen = np.unique(codes, return_index=True)[1]
    order = order[np.argsort(first_seen[codes[order]], kind="stable")]
    hands = [order[start::folds] for start in range(min(folds, len(codes)))]
    return [(np.setdiff1d(order, hand, assume_unique=True), hand) for hand in hands]
