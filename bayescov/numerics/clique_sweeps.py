"""The compiled inner loop of the G-Wishart's Gibbs sampler."""

import numpy as np

from bayescov.numerics import Array, Indices
from bayescov.numerics.jit import compiled


@compiled()
def sweep(
    precision: Array, covariance: Array, members: Indices, sizes: Indices, roots: Array, out: Array
) -> None:
    """Visit every clique once for each row of ``roots``, and keep evenly spaced states in ``out``.

    A visit sets the inverse of the covariance's block to RR', for the next lower-triangular R in
    the row, and updates both matrices in place.
    """
    p, widest, thin = len(precision), sizes.max(), len(roots) // len(out)
    block, old, new = np.empty((widest, widest)), np.empty((widest, p)), np.empty((widest, p))
    slopes = np.empty((widest, p))
    for step in range(len(roots)):
        first_member = first_entry = 0
        for k in sizes:
            clique = members[first_member : first_member + k]
            root = roots[step, first_entry : first_entry + k * k].reshape(k, k)
            first_member, first_entry = first_member + k, first_entry + k * k
            for a in range(k):
                for j in range(p):
                    old[a, j] = slopes[a, j] = covariance[clique[a], j]
                for b in range(k):
                    block[a, b] = covariance[clique[a], clique[b]]
            _invert_and_solve(block, slopes, k)
            # The regressions on the clique stay; its own covariance is swapped for the new one.
            for a in range(k):
                for j in range(p):
                    total = slopes[a, j]
                    for b in range(a):
                        total -= root[a, b] * new[b, j]
                    new[a, j] = total / root[a, a]
                for b in range(a + 1):
                    change = -block[a, b]
                    for c in range(b + 1):
                        change += root[a, c] * root[b, c]
                    precision[clique[a], clique[b]] += change
                    precision[clique[b], clique[a]] = precision[clique[a], clique[b]]
                for i in range(p):
                    gained, lost = new[a, i], old[a, i]
                    for j in range(p):
                        covariance[i, j] += gained * new[a, j] - lost * slopes[a, j]
            for a in range(k):  # rounding must not leave the rows that are read next asymmetric
                for j in range(p):
                    covariance[j, clique[a]] = covariance[clique[a], j]
        for i in range(p):
            for j in range(p):
                out[step // thin, i, j] = precision[i, j]


@compiled()
def _invert_and_solve(block: Array, right: Array, k: int) -> None:
    """Gauss-Jordan in place: the leading k × k block becomes its inverse, which is applied."""
    for a in range(k):
        pivot, block[a, a] = block[a, a], 1.0
        for j in range(k):
            block[a, j] /= pivot
        for j in range(right.shape[1]):
            right[a, j] /= pivot
        for b in range(k):
            if b != a:
                multiple, block[b, a] = block[b, a], 0.0
                for j in range(k):
                    block[b, j] -= multiple * block[a, j]
                for j in range(right.shape[1]):
                    right[b, j] -= multiple * right[a, j]
