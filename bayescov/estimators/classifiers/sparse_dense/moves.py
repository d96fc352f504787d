"""Moves that lower the group lasso's objective on a working set, whose part of G is ``gram``.

Each updates the (k, columns) arrays ``coef`` and ``slope`` in place. Loops are written out, because
array expressions would more than double the time to compile.
"""

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.jit import compiled

HISTORY = 6  # sweeps that an extrapolation draws on
DAMPING = 1e-12  # keeps Newton's system regular when the columns in use are dependent

kernel = compiled(fastmath={"reassoc", "contract"}, error_model="numpy")


@kernel
def add(total: Array, factor: float, term: Array) -> None:
    for c in range(total.shape[0]):
        for j in range(total.shape[1]):
            total[c, j] += factor * term[c, j]


@kernel
def norm(matrix: Array, j: int) -> float:
    total = 0.0
    for c in range(len(matrix)):
        total += matrix[c, j] ** 2
    return np.sqrt(total)


@kernel
def sweep(gram: Array, coef: Array, slope: Array, penalty: float) -> None:
    """Minimise over each column in turn."""
    for j in range(len(gram)):
        total, curvature = 0.0, gram[j, j]
        for c in range(len(coef)):
            total += (slope[c, j] + curvature * coef[c, j]) ** 2
        size = np.sqrt(total)
        gain = (1 - penalty / size) / curvature if size > penalty and curvature > 0 else 0.0
        for c in range(len(coef)):
            new = gain * (slope[c, j] + curvature * coef[c, j])
            step, coef[c, j] = new - coef[c, j], new
            if step != 0:
                for i in range(len(gram)):
                    slope[c, i] -= step * gram[j, i]


@kernel
def extrapolate(gram: Array, coef: Array, slope: Array, penalty: float, history: Array) -> None:
    """Jump to the mixture of recent sweeps whose steps cancel best, if that is an improvement."""
    steps = np.zeros((HISTORY - 1, coef.size))
    flat = history.reshape(HISTORY, coef.size)
    add(steps, 1.0, flat[1:])
    add(steps, -1.0, flat[:-1])
    products, mixture = steps @ steps.T, np.ones(HISTORY - 1)
    for i in range(HISTORY - 1):  # Gauss-Jordan; if it breaks down, the change below is NaN
        for other in range(HISTORY - 1):
            ratio = products[other, i] / products[i, i] * (other != i)
            mixture[other] -= ratio * mixture[i]
            for j in range(HISTORY - 1):
                products[other, j] -= ratio * products[i, j]
    total = 0.0
    for i in range(HISTORY - 1):
        mixture[i] /= products[i, i]
        total += mixture[i]
    proposal = np.zeros(coef.shape)
    for i in range(HISTORY - 1):
        add(proposal, mixture[i] / total, history[i + 1])
    _accept_if_better(gram, coef, slope, penalty, proposal)


@kernel
def newton(gram: Array, coef: Array, slope: Array, penalty: float) -> bool:
    """Step on the columns in use, until one would pass through zero; return whether one did."""
    k, used, count = len(coef), np.zeros(len(gram), np.intp), 0
    for j in range(len(gram)):
        used[count] = j
        count += norm(coef, j) > 0
    if count == 0:
        return False
    hessian, pull = np.zeros((count * k, count * k)), np.zeros(count * k)
    for a in range(count):
        j, size = used[a], norm(coef, used[a])
        for c in range(k):
            pull[a * k + c] = slope[c, j] - penalty * coef[c, j] / size
            for b in range(count):
                hessian[a * k + c, b * k + c] = gram[j, used[b]] * (1 + DAMPING * (a == b))
            for d in range(k):
                across = (c == d) * (1 + DAMPING) - coef[c, j] * coef[d, j] / size**2
                hessian[a * k + c, a * k + d] += penalty / size * across
    step = np.linalg.solve(hessian, pull)

    length, blocker = 1.0, -1
    for a in range(count):
        inwards = 0.0
        for c in range(k):
            inwards -= step[a * k + c] * coef[c, used[a]] / norm(coef, used[a]) ** 2
        if length * inwards > 1:
            length, blocker = 1 / inwards, a
    for _ in range(20):
        proposal = np.zeros(coef.shape)
        for a in range(count):
            for c in range(k * (a != blocker)):
                proposal[c, used[a]] = coef[c, used[a]] + length * step[a * k + c]
        if _accept_if_better(gram, coef, slope, penalty, proposal):
            return blocker >= 0
        length, blocker = length / 2, -1
    return False


@kernel
def _accept_if_better(
    gram: Array, coef: Array, slope: Array, penalty: float, proposal: Array
) -> bool:
    move = np.zeros(coef.shape)
    add(move, 1.0, proposal)
    add(move, -1.0, coef)
    push, change = move @ gram, 0.0
    for j in range(len(gram)):
        sizes = norm(proposal, j) + norm(coef, j)
        for c in range(len(coef) * (sizes > 0)):
            # A difference of norms, in a form that keeps its digits when the move is tiny.
            growth = (proposal[c, j] + coef[c, j]) / sizes
            change += move[c, j] * (push[c, j] / 2 - slope[c, j] + penalty * growth)
    if change < 0:
        add(coef, 1.0, move)
        add(slope, -1.0, push)
    return change < 0
