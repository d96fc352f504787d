"""The compiled Gibbs steps of the shrinkage posterior.

The covariance is DΓΛΓ'D. Given a scatter S = RR' with m degrees of freedom, the likelihood is
det(D)^(-m) ∏ λ_i^(-m/2) exp(-T_ii / 2λ_i), where T = BB' and B = Γ'D⁻¹R. The moves that turn Γ
act on the rows of one array, [B | Γ'], which keeps the two in step. In the code, the 1/λ_i are
``weights``, and the T_ii, the data's sums of squares along the eigenvectors, are ``energies``.

Plain loops compile several times faster than array expressions.
"""

from math import copysign, exp, expm1, log, pi, sin, sqrt

import numpy as np
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.jit import FAST, compiled, inlined
from bayescov.numerics.slicing import slice_sampler

# The prior of each log eigenvalue; see `_log_value_prior`.
UPPER_STRETCH, CEILING, OUTLIER_SD = 3.0, 12.0, 4.0
# The spread is half-normal. Each log scale is the sum of a shared normal and its own.
SPREAD_SD, SCALE_SD = 2.0, 2.0

ROTATED_TOGETHER = 4  # pairs: enough to overlap their square roots, and few enough for the L1 cache
SHEARED_COLUMNS = 16  # a step; each costs as much as rotating 2p pairs
POWER_ITERATIONS = 6  # the top eigenvalue serves only to judge convergence
STRAIGHTEN_EVERY = 16  # steps; shears amplify rounding errors in Γ'Γ = I


@compiled(**FAST)
def run(
    rng: Generator,
    scatter: Array,
    root: Array,
    dof: float,
    outlier_prob: float,
    vectors: Array,
    log_values: Array,
    log_scales: Array,
    spread: float,
    age: int,
    rows: Array,
    precisions: Array,
    records: Array,
) -> None:
    """Take a step for each of ``precisions``, and update Γ', log λ and log D in place.

    ``age`` counts the chain's earlier steps, and ``rows`` is room for [B | Γ']. A row of
    ``records``, which start at zero, gets the spread, log det Σ, Σ's top eigenvalue, and log D.
    """
    p, rank = root.shape
    weights, energies = np.empty(p), np.empty(p)
    work, inner, projected = np.empty((p, p)), np.empty((p, p)), np.empty((p, rank))
    for step in range(len(precisions)):
        if (age + step) % STRAIGHTEN_EVERY == 0:
            _straighten(vectors, weights, work, inner)
        _project(vectors, log_scales, root, work, projected, rows, energies)
        for i in range(p):
            weights[i] = exp(-log_values[i])
        _rotate_pairs(rng, rows, rank, weights, energies)
        spread = _update_spectrum(rng, energies, dof, log_values, spread, outlier_prob)
        for i in range(p):
            weights[i] = exp(-log_values[i])
        first = (age + step) * SHEARED_COLUMNS
        _shear_columns(rng, rows, rank, weights, energies, dof, log_scales, first)
        for i in range(p):
            for j in range(p):
                vectors[i, j] = rows[i, rank + j]
        _weighted_gram(vectors, weights, work, inner)
        _update_scales(rng, scatter, inner, dof, log_scales)
        _write_precision(inner, log_scales, precisions[step])
        records[step, 2] = _top_eigenvalue(vectors, weights, log_scales)
        # Only the priors tell a common factor of D from one of Λ.
        given = (log_values, spread, outlier_prob, log_scales)
        shift = _draw_shift(rng, min(2.0, 12 * spread / sqrt(p)), given)
        for j in range(p):
            log_values[j] += shift
            log_scales[j] -= shift / 2
            records[step, 1] += log_values[j] + 2 * log_scales[j]
            records[step, 3 + j] = log_scales[j]
        records[step, 0] = spread


# The eigenvectors


@inlined
def _weighted_gram(vectors: Array, weights: Array, work: Array, out: Array) -> None:
    """Γ diag(weights) Γ'."""
    for j in range(len(vectors)):
        for i in range(len(vectors)):
            work[j, i] = weights[i] * vectors[i, j]
    np.dot(work, vectors, out)


@inlined
def _straighten(vectors: Array, ones: Array, work: Array, gram: Array) -> None:
    """One Newton-Schulz step towards the nearest orthogonal matrix; the rest is scratch space."""
    for i in range(len(ones)):
        ones[i] = 1.0
    _weighted_gram(vectors, ones, work, gram)
    np.dot(vectors, gram, work)
    for i in range(len(vectors)):
        for j in range(len(vectors)):
            vectors[i, j] = 1.5 * vectors[i, j] - 0.5 * work[i, j]


@inlined
def _project(
    vectors: Array,
    log_scales: Array,
    root: Array,
    work: Array,
    projected: Array,
    rows: Array,
    energies: Array,
) -> None:
    """Set ``rows`` to [B | Γ'], and ``energies`` to the diagonal of T."""
    p, rank = root.shape
    for j in range(p):
        energies[j] = exp(-log_scales[j])
    for i in range(p):
        for j in range(p):
            work[i, j] = vectors[i, j] * energies[j]
            rows[i, rank + j] = vectors[i, j]
    np.dot(work, root, projected)
    for i in range(p):
        total = 0.0
        for k in range(rank):
            rows[i, k] = projected[i, k]
            total += projected[i, k] * projected[i, k]
        energies[i] = total


@inlined
def _rotate_pairs(rng: Generator, rows: Array, rank: int, weights: Array, energies: Array) -> None:
    """Turn every pair of eigenvectors within its plane. ``weights`` are the 1/λ_i.

    A few rows at a time meet all later rows, one place apart, so that their pairs are disjoint.
    """
    p, turns = len(rows), np.empty((ROTATED_TOGETHER, 3))
    for first in range(0, p, ROTATED_TOGETHER):
        last = min(first + ROTATED_TOGETHER, p)
        for both in range(2 * first + 1, last + p - 1):
            ready = range(max(first, both - p + 1), min(last, (both + 1) // 2))
            for i in ready:
                cross = 0.0
                for k in range(rank):
                    cross += rows[i, k] * rows[both - i, k]
                turns[i - first, 0] = cross
            for i in ready:
                j, cross = both - i, turns[i - first, 0]
                half_gap = (energies[i] - energies[j]) / 2
                cos, sine = _draw_angle(rng, half_gap, cross, (weights[j] - weights[i]) / 2)
                moved = 2 * sine * (cross * cos - half_gap * sine)
                energies[i] += moved
                energies[j] -= moved
                turns[i - first, 1], turns[i - first, 2] = cos, sine
            for i in ready:
                _turn(rows[i], rows[both - i], turns[i - first, 1], turns[i - first, 2])


@inlined
def _draw_angle(rng: Generator, a: float, b: float, pull: float) -> tuple[float, float]:
    """A Metropolis step from θ = 0 for the density exp(pull (a cos 2θ + b sin 2θ)): cos θ, sin θ.

    About its mode that is exp(-2κ sin²φ), so sin φ is nearly normal unless κ is small.
    """
    a += 1e-150  # for a pair of directions in which the rows do not vary
    radius = sqrt(a * a + b * b)
    kappa, unit = abs(pull) * radius, copysign(1 / radius, pull)
    larger = sqrt((1 + abs(a * unit)) / 2)
    smaller = b * unit / (2 * larger)
    mode_cos, mode_sin = (larger, smaller) if a * unit > 0 else (smaller, larger)
    if kappa > 0.7:
        sine = rng.standard_normal() / sqrt(4 * kappa)
        accepted = abs(sine) < 1 and rng.random() ** 2 * (1 - sine * sine) < mode_cos * mode_cos
    else:
        sine = sin(pi * (rng.random() - 0.5))
        accepted = rng.random() < exp(2 * kappa * (mode_sin * mode_sin - sine * sine))
    if not accepted:
        return 1.0, 0.0
    cos = sqrt(1 - sine * sine)
    return mode_cos * cos - mode_sin * sine, mode_sin * cos + mode_cos * sine


@inlined
def _turn(x: Array, y: Array, cos: float, sine: float) -> None:
    for k in range(len(x)):
        x[k], y[k] = cos * x[k] + sine * y[k], cos * y[k] - sine * x[k]


# The eigenvalues


@inlined
def _log_value_prior(x: float, spread: float, outlier_prob: float) -> float:
    """The log prior density of x = log λ.

    Below zero it is normal with sd ``spread``. Above, it is a stretched t with 2 degrees of
    freedom, cut at `CEILING`. A rare, wide normal takes any outlier.
    """
    upper = UPPER_STRETCH * spread
    area = sqrt(pi / 2) * spread + CEILING / sqrt(1 + (CEILING / upper) ** 2 / 2)
    if x < 0:
        bulk = exp(-((x / spread) ** 2) / 2)
    else:
        base = 1 + (x / upper) ** 2 / 2
        bulk = (x < CEILING) / (base * sqrt(base))
    outlier = exp(-((x / OUTLIER_SD) ** 2) / 2) / (sqrt(2 * pi) * OUTLIER_SD)
    return log((1 - outlier_prob) * bulk / area + outlier_prob * outlier)


@slice_sampler
def _draw_log_value(
    t: float, x: float, energy: float, dof: float, spread: float, outlier_prob: float
) -> float:
    return _log_value_prior(x + t, spread, outlier_prob) - (dof * t + energy * exp(-x - t)) / 2


@slice_sampler
def _draw_log_spread(
    t: float,
    log_values: Array,
    energies: Array,
    dof: float,
    spread: float,
    outlier_prob: float,
    jointly: float,
) -> float:
    """The spread grows by a factor eᵗ, and so do the log eigenvalues if ``jointly`` is 1."""
    spread, stretch = spread * exp(t), exp(jointly * t)
    total = t - (spread / SPREAD_SD) ** 2 / 2
    for i in range(len(log_values)):
        x = log_values[i] * stretch
        total += _log_value_prior(x, spread, outlier_prob)
        if jointly:
            total += t - (dof * x + energies[i] * exp(-x)) / 2
    return total


@inlined
def _update_spectrum(
    rng: Generator,
    energies: Array,
    dof: float,
    log_values: Array,
    spread: float,
    outlier_prob: float,
) -> float:
    """Update each log λ, then the spread alone, then both together; return the spread.

    The joint move mixes where the eigenvalues are too close for the rows to tell apart.
    """
    p, width = len(log_values), 12 / sqrt(dof + 1)
    for i in range(p):
        own = (log_values[i], energies[i], dof, spread, outlier_prob)
        log_values[i] += _draw_log_value(rng, width, own)
    alone = (log_values, energies, dof, spread, outlier_prob, 0.0)
    spread *= exp(_draw_log_spread(rng, 6 / sqrt(p), alone))
    together = (log_values, energies, dof, spread, outlier_prob, 1.0)
    stretch = exp(_draw_log_spread(rng, 1.0, together))
    for i in range(p):
        log_values[i] *= stretch
    return spread * stretch


# The scales


@inlined
def _log_scale_prior(log_scales: Array, t: float, first: int, last: int) -> float:
    """The log prior density, up to a constant, once t is added to a run of the log scales."""
    total = squares = 0.0
    for j in range(len(log_scales)):
        value = log_scales[j] + t * (first <= j < last)
        total += value
        squares += value * value
    return (total * total / (len(log_scales) + 1) - squares) / (2 * SCALE_SD**2)


@inlined
def scaled_prior_ratio(log_scales: Array, growth: float) -> float:
    """The log ratio of their prior if Ω grows by exp(growth), which lowers each by half of that."""
    p = len(log_scales)
    return _log_scale_prior(log_scales, -growth / 2, 0, p) - _log_scale_prior(log_scales, 0.0, 0, p)


@slice_sampler
def _draw_shift(
    t: float, log_values: Array, spread: float, outlier_prob: float, log_scales: Array
) -> float:
    total = _log_scale_prior(log_scales, -t / 2, 0, len(log_scales))
    for i in range(len(log_values)):
        total += _log_value_prior(log_values[i] + t, spread, outlier_prob)
    return total


@slice_sampler
def _draw_log_scale(
    t: float, own: float, cross: float, dof: float, log_scales: Array, first: int, last: int
) -> float:
    shrink = exp(-t)
    prior = _log_scale_prior(log_scales, t, first, last)
    return prior - dof * (last - first) * t - (own * shrink / 2 + cross) * shrink


@inlined
def _update_scales(
    rng: Generator, scatter: Array, inner: Array, dof: float, log_scales: Array
) -> None:
    """Update each scale, then all together, given ``inner`` = ΓΛ⁻¹Γ'.

    With e = 1/diag D, the likelihood is ∏ e_j^m exp(-e'(S ∘ inner)e / 2).
    """
    p, whole = len(scatter), 0.0
    e = np.empty(p)
    for j in range(p):
        e[j] = exp(-log_scales[j])
    for j in range(p):
        earlier = later = 0.0
        for k in range(j):
            earlier += scatter[j, k] * inner[j, k] * e[k]
        for k in range(j + 1, p):
            later += scatter[j, k] * inner[j, k] * e[k]
        own, cross = scatter[j, j] * inner[j, j], (earlier + later) * e[j]
        given = (own * e[j] ** 2, cross, dof, log_scales, j, j + 1)
        log_scales[j] += _draw_log_scale(rng, 6 / sqrt(dof + 1), given)
        e[j] = exp(-log_scales[j])
        whole += (own * e[j] + 2 * earlier) * e[j]
    t = _draw_log_scale(rng, 6 / sqrt(p * dof + 1), (whole, 0.0, dof, log_scales, 0, p))
    for j in range(p):
        log_scales[j] += t


@inlined
def _sheared_energy(k: float, terms: Array, place: int) -> float:
    """T_ii / λ_i after a shear, for the row at this place in the order of the eigenvalues.

    With s the v-weighted sum of B's earlier rows, the rows of ``terms`` are: the earlier rows' sum
    of v², then v_i², T_ii / λ_i, 2 v_i B_i·s / λ_i and v_i² |s|² / λ_i.
    """
    before = 1 + k * terms[0, place]
    after = before + k * terms[1, place]
    change = k * (k * terms[4, place] - terms[3, place] * before)
    return (terms[2, place] * before * before + change) / (before * after)


@slice_sampler
def _draw_shear(t: float, terms: Array, dof: float, log_scales: Array, j: int) -> float:
    k, shrink, energy, volume = expm1(2 * t), exp(-t), 0.0, 1.0
    for place in range(terms.shape[1]):
        energy += _sheared_energy(k, terms, place)
        volume *= (1 + k * terms[0, place]) * shrink
    if volume == 0:  # by underflow, far from any likely value
        return -np.inf
    return _log_scale_prior(log_scales, t, j, j + 1) - (dof + 1) * t - energy / 2 - log(volume)


@inlined
def _shear_columns(
    rng: Generator,
    rows: Array,
    rank: int,
    weights: Array,
    energies: Array,
    dof: float,
    log_scales: Array,
    first: int,
) -> None:
    """Change some scales, one at a time, while Γ follows so that Σ changes little.

    Given Γ, a column that the others predict well has almost no freedom in its scale. So as d_j
    grows by eᵗ, column j of Γ' does too, and Gram-Schmidt makes the rows orthonormal again, from
    the smallest eigenvalue up. That keeps the directions which the data fix most tightly.

    With v the column, k = e²ᵗ - 1 and q_i = 1 + k (v_1² + ... + v_i²), row i loses k v_i / q_(i-1)
    times the v-weighted sum of the rows before it, and is divided by √(q_i / q_(i-1)). The map's
    Jacobian on the rotations is e^((p-1)t) / (q_1 ... q_(p-1)). These maps form a pool, so t has
    a conditional density, as in Liu and Sabatti's (2000) generalised Gibbs sampler.
    """
    p = len(rows)
    order, terms, running = np.empty(p, np.intp), np.empty((5, p)), np.empty(rows.shape[1])
    for i in range(p):  # np.argsort takes over a second to compile
        place = 0
        for other in range(p):
            place += weights[other] > weights[i] or (weights[other] == weights[i] and other < i)
        order[place] = i
    for count in range(min(p, SHEARED_COLUMNS)):
        j = (first + count) % p
        running[:] = 0.0
        length = share = 0.0  # the running sum's squared length in B, and the sum of v²
        for place in range(p):
            i = order[place]
            v, cross = rows[i, rank + j], 0.0
            for k in range(rank):
                cross += rows[i, k] * running[k]
                running[k] += v * rows[i, k]
            terms[0, place], terms[1, place] = share, v * v
            terms[2, place] = weights[i] * energies[i]
            terms[3, place] = weights[i] * 2 * v * cross
            terms[4, place] = weights[i] * v * v * length
            length += 2 * v * cross + v * v * energies[i]
            share += v * v
        t = _draw_shear(rng, min(2.0, 8 / sqrt(dof + 1)), (terms, dof, log_scales, j))
        log_scales[j] += t
        growth, factor = expm1(2 * t), exp(t)
        running[:] = 0.0
        for place in range(p):
            i = order[place]
            v, before = rows[i, rank + j], 1 + growth * terms[0, place]
            rows[i, rank + j] = v * factor
            loss, size = growth * v / before, sqrt(before / (before + growth * v * v))
            for k in range(len(running)):
                value = rows[i, k]
                rows[i, k] = (value - loss * running[k]) * size
                running[k] += v * value
            energies[i] = _sheared_energy(growth, terms, place) / weights[i]


# What is kept


@inlined
def _write_precision(inner: Array, log_scales: Array, out: Array) -> None:
    """Ω = D⁻¹ inner D⁻¹, exactly symmetric."""
    e = np.empty(len(inner))
    for i in range(len(inner)):
        e[i] = exp(-log_scales[i])
        for j in range(i + 1):
            out[i, j] = out[j, i] = inner[i, j] * e[i] * e[j]


@inlined
def _top_eigenvalue(vectors: Array, weights: Array, log_scales: Array) -> float:
    """Nearly that of Σ, by a few power iterations from DΓ's column with the largest λ."""
    p, top, size = len(vectors), 0, 1.0
    squares, direction, image = np.empty(p), np.empty(p), np.empty(p)
    for i in range(p):
        squares[i] = exp(2 * log_scales[i])
        top = i if weights[i] < weights[top] else top
    for j in range(p):
        image[j] = vectors[top, j]
    for _ in range(POWER_ITERATIONS):  # on ΓΛΓ'D², which is similar to Σ
        length = 0.0
        for j in range(p):
            length += squares[j] * image[j] * image[j]
        for j in range(p):
            direction[j], image[j] = squares[j] * image[j] / sqrt(length), 0.0
        size = 0.0
        for i in range(p):
            along = 0.0
            for j in range(p):
                along += vectors[i, j] * direction[j]
            size += along * along / weights[i]
            for j in range(p):
                image[j] += along / weights[i] * vectors[i, j]
    return size
