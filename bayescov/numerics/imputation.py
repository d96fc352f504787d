"""The compiled inner loop of filling empty cells from their conditional normal law."""

import numba
import numpy as np

from bayescov.numerics import Array, Indices, Mask


@numba.njit(cache=True, nogil=True)
def fill(residuals: Array, patterns: Mask, starts: Indices, precision: Array, noise: Array) -> None:
    """Set the empty cells, which must be zero, to their conditional means plus scaled ``noise``.

    The rows from ``starts[i]`` to ``starts[i + 1]`` share ``patterns[i]``, and one factorisation.
    """
    p, cell = len(precision), 0
    factor, work, empty = np.empty((p, p)), np.empty(p), np.empty(p, dtype=np.intp)
    for pattern in range(len(patterns)):
        k = 0
        for j in range(p):
            if patterns[pattern, j]:
                empty[k] = j
                k += 1
        for a in range(k):
            for b in range(a + 1):
                total = precision[empty[a], empty[b]]
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                factor[a, b] = np.sqrt(total) if a == b else total / factor[b, b]
        for row in range(starts[pattern], starts[pattern + 1]):
            for a in range(k):
                total = 0.0
                for j in range(p):
                    total -= precision[empty[a], j] * residuals[row, j]
                for c in range(a):
                    total -= factor[a, c] * work[c]
                work[a] = total / factor[a, a]
            for a in range(k - 1, -1, -1):
                total = work[a] + noise[cell]
                for c in range(a + 1, k):
                    total -= factor[c, a] * residuals[row, empty[c]]
                residuals[row, empty[a]] = total / factor[a, a]
                cell += 1
