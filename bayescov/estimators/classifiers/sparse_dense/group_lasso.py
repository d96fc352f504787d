"""Minimise tr(δGδ')/2 - tr(Lδ') + λ Σ_j ‖δ_·j‖ over (k, p) matrices δ, where G = V' diag(w) V.

Block coordinate descent runs on a working set of columns, whose part of G is small enough to form.
Anderson's extrapolation speeds it up, and Newton's method takes over where that part is so nearly
singular that sweeps stall. The *slope* is L - δG.
"""

import numpy as np

from bayescov.estimators.classifiers.sparse_dense.moves import (
    HISTORY,
    add,
    extrapolate,
    kernel,
    newton,
    norm,
    sweep,
)
from bayescov.numerics import Array, Indices

LEAST_GROWTH = 20  # columns that may join the working set at once
NEARLY = 0.9  # a column whose slope is this share of the penalty may be needed soon


@kernel
def solve_path(
    basis: Array, weights: Array, linear: Array, penalties: Array, tolerance: float, max_sweeps: int
) -> tuple[Array, Array, int, bool]:
    """Solve for each penalty in turn, starting from the last solution.

    Returns the (penalties, k, p) solutions, their slopes, the most sweeps that one took, and
    whether all meet the optimality conditions to within ``tolerance``.
    """
    k, p = linear.shape
    solutions, slopes = np.zeros((len(penalties), k, p)), np.zeros((len(penalties), k, p))
    chosen, most, converged = np.zeros(0, np.intp), 0, True
    for step in range(len(penalties)):
        delta, slope, penalty, sweeps = solutions[step], slopes[step], penalties[step], 0
        add(slope, 1.0, slopes[step - 1] if step else linear)
        if step:
            add(delta, 1.0, solutions[step - 1])
        while True:
            chosen, worst, complete = _working_set(delta, slope, chosen, penalty)
            if worst <= tolerance or sweeps >= max_sweeps:
                break
            target = tolerance / 2 if complete else max(worst / 10, tolerance / 2)
            left = max_sweeps - sweeps
            sweeps += _improve(basis, weights, delta, slope, chosen, penalty, target, left)
        most, converged = max(most, sweeps), converged and worst <= tolerance
    return solutions, slopes, most, converged


@kernel
def _violation(coef: Array, slope: Array, j: int, penalty: float) -> float:
    """The distance of column j's slope from the penalty's subdifferential."""
    size, total = norm(coef, j), 0.0
    if size == 0:
        return norm(slope, j) - penalty
    for c in range(len(coef)):
        total += (slope[c, j] - penalty * coef[c, j] / size) ** 2
    return np.sqrt(total)


@kernel
def _working_set(
    delta: Array, slope: Array, last: Indices, penalty: float
) -> tuple[Indices, float, bool]:
    """The columns in use and the steepest others, the worst violation, and whether all fit in."""
    squares, chosen = np.zeros(slope.shape[1]), np.zeros(slope.shape[1], np.intp)
    for c in range(len(slope)):
        for j in range(len(squares)):
            squares[j] += slope[c, j] ** 2
    used, worst = 0, 0.0
    for j in last:
        if norm(delta, j) > 0:
            worst = max(worst, _violation(delta, slope, j, penalty))
            chosen[used], squares[j], used = j, 0, used + 1
    found, floor = used, (NEARLY * penalty) ** 2
    for j in range(len(squares)):
        if squares[j] > floor:
            chosen[found], found = j, found + 1
    size = min(found, 2 * used + LEAST_GROWTH)
    for place in range(used, size):  # a selection sort, since few are wanted
        best = place
        for other in range(place + 1, found):
            if squares[chosen[other]] > squares[chosen[best]]:
                best = other
        chosen[place], chosen[best] = chosen[best], chosen[place]
        worst = max(worst, np.sqrt(squares[chosen[place]]) - penalty)
    return chosen[:size], worst, size == found or squares[chosen[size - 1]] < penalty**2


@kernel
def _improve(
    basis: Array,
    weights: Array,
    delta: Array,
    slope: Array,
    chosen: Indices,
    penalty: float,
    target: float,
    max_sweeps: int,
) -> int:
    """Descend until no chosen column's violation exceeds the target; return the sweeps used."""
    part, weighted = _columns(basis, chosen), _columns(basis, chosen)
    for i in range(len(weights)):
        for j in range(len(chosen)):
            weighted[i, j] *= weights[i]
    gram, coef, local = part.T @ weighted, _columns(delta, chosen), _columns(slope, chosen)
    history, sweeps, worst = np.zeros((HISTORY, len(coef), len(chosen))), 0, np.inf
    # About as many sweeps as cost the same as a few Newton steps.
    patience = HISTORY * (4 + len(chosen) * len(coef) ** 2 // 60)
    while worst > target and sweeps < max_sweeps:
        if sweeps and sweeps % HISTORY == 0:
            extrapolate(gram, coef, local, penalty, history)
            history.fill(0)
        if sweeps and sweeps % patience == 0:
            while newton(gram, coef, local, penalty):
                pass
        sweep(gram, coef, local, penalty)
        add(history[sweeps % HISTORY], 1.0, coef)
        sweeps, worst = sweeps + 1, 0.0
        for j in range(len(chosen)):
            worst = max(worst, _violation(coef, local, j, penalty))

    move = _columns(delta, chosen)
    add(move, -1.0, coef)
    along = move @ weighted.T
    for c in range(len(coef)):
        for j in range(len(chosen)):
            delta[c, chosen[j]] = coef[c, j]
    for i in range(len(basis)):
        for c in range(len(coef)):
            for j in range(basis.shape[1]):
                slope[c, j] += along[c, i] * basis[i, j]
    return sweeps


@kernel
def _columns(matrix: Array, chosen: Indices) -> Array:
    part = np.zeros((len(matrix), len(chosen)))
    for c in range(len(matrix)):
        for j in range(len(chosen)):
            part[c, j] = matrix[c, chosen[j]]
    return part
