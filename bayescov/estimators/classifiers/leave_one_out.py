"""What the posterior from all other rows says about each training row, in closed form.

The prior's mean and the pooled scatter depend on the data, so the row is taken out of those too.
With more columns than rows, any trace of it left behind would make it look easy.
"""

import numpy as np
from scipy.linalg import blas

from bayescov.data.sample import Sample
from bayescov.estimators.classifiers.conjugate import (
    Hyperparameters,
    NormalWishartPosterior,
    log_normaliser,
)
from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import diagonal, outer


def shrinking_prior(
    sample: Sample, count: float, strength: float, pooling: float
) -> Hyperparameters:
    """A prior with b = 0 that pulls the class means towards their average."""
    weights = _mean_weights(sample.counts, count)
    return Hyperparameters(0, weights @ sample.means / weights.sum(), count, strength, pooling)


def _mean_weights(counts: Array, count: float) -> Array:
    """The precision of each class's sample mean about the prior's, in units of Ω."""
    return counts * count / (counts + count)


class LeaveOneOut:
    """Predictive densities under a `shrinking_prior` with any b, as (classes, rows) arrays."""

    def __init__(
        self, sample: Sample, prior: Hyperparameters, rows: Array, codes: Indices, p: int
    ) -> None:
        posterior = NormalWishartPosterior.of(sample, prior, p)
        pools = posterior.pool_of
        self.p, self.codes, self.pooled = p, codes, sample.layout.pooled
        self.own = codes, np.arange(len(codes))
        # These two run over (class, class of the row left out).
        self.inflation = 1 + 1 / (posterior.counts[:, None] - np.eye(len(pools)))
        self.dof = posterior.dof[pools, None] - (pools[:, None] == pools)

        distances, self.factors = _downdate(sample, prior, posterior, rows, codes)
        self.log_dets = posterior.log_dets[pools, None] + np.log(self.factors)
        self.decay = np.log1p(distances / self.inflation[:, codes])

    def log_densities(self, b: float) -> Array:
        heights = log_normaliser(self.dof + b, self.inflation, self.p)[:, self.codes]
        return heights - (self.log_dets + (self.dof + b + 1)[:, self.codes] * self.decay) / 2

    def head_start(self, b: float) -> Array:
        """About what each row's class gains in log density merely by being a row short.

        A prior that misfits wide data can favour smaller classes. The class of a row left out is
        always one short, so such a prior would seem to classify pure noise perfectly.
        """
        power, decay = diagonal(self.dof)[self.codes] + b + 1, self.decay[self.own]
        misfit = -power * np.expm1(-decay) / self.p  # 1 if the prior expects such distances
        widening = np.log(diagonal(self.inflation) / self.inflation.min(axis=1))[self.codes]
        gain = self.p * (misfit - 1) * widening
        if not self.pooled:
            own = self.factors[self.own]
            other = (self.factors.sum(axis=0) - own) / (len(self.factors) - 1)
            gain += decay + np.log1p(-self.p / power) + np.log(other / own) - misfit * (other - own)
        return np.maximum(gain / 2, 0)

    @property
    def likeliest_b(self) -> float:
        """About the b, perhaps negative, that gives the rows most density in their own classes."""
        t_dof = self.p / np.expm1(max(self.decay[self.own].mean(), 1e-9))
        return float(t_dof - (diagonal(self.dof)[self.codes].mean() + 1 - self.p))


def _downdate(
    sample: Sample,
    prior: Hyperparameters,
    posterior: NormalWishartPosterior,
    rows: Array,
    codes: Indices,
) -> tuple[Array, Array]:
    """Each row's u'Ψ⁻¹u once it is left out, and the factor by which det Ψ then changes.

    Let e be the row less its own class's centre, and f a class's sample mean less ``loc``. The row
    lies at u = stretch · e + gap from that class's new centre, and Ψ gains [e f] C [e f]'.
    Pairs of letters name inner products under the old Ψ⁻¹.
    """
    size = len(sample.counts)
    errors = rows - posterior.centres[codes]
    e = np.empty_like(errors)
    ee, ef, eg = np.empty((3, size, len(codes)))
    ff, fg, gg = np.empty((3, size, size))
    for pool, whitener in enumerate(posterior.whiteners):
        members = posterior.pool_of == pool
        e[:] = errors
        e = blas.dtrmm(1, whitener, e.T, lower=True, overwrite_b=True).T
        f = (sample.means[members] - prior.loc) @ whitener.T
        centres = posterior.centres @ whitener.T
        gaps, along = centres - centres[members, None], centres @ e.T
        ee[members], ef[members] = np.vecdot(e, e), f @ e.T
        eg[members] = along[codes, np.arange(len(codes))] - along[members]
        ff[members], fg[members] = np.vecdot(f, f)[:, None], np.matvec(gaps, f)
        gg[members] = np.vecdot(gaps, gaps)

    stretch, change = _changes(sample, prior)
    tables = [ff, fg, gg, stretch, change[..., 0, 0], change[..., 0, 1], change[..., 1, 1]]
    ff, fg, gg, stretch, c_ee, c_ef, c_ff = np.take(tables, codes, axis=-1)
    ue, uf = stretch * ee + eg, stretch * ef + fg
    uu = stretch * (ue + eg) + gg
    # Woodbury's identity, with its 2 × 2 inverse written out.
    det = c_ee * c_ff - c_ef**2
    factor = 1 + c_ee * ee + 2 * c_ef * ef + c_ff * ff + det * (ee * ff - ef**2)
    factor = np.maximum(factor, np.finfo(float).eps)
    drop = (c_ee + det * ff) * ue**2 + 2 * (c_ef - det * ef) * ue * uf + (c_ff + det * ee) * uf**2
    return np.maximum(uu - drop / factor, 0), factor


def _changes(sample: Sample, prior: Hyperparameters) -> tuple[Array, Array]:
    """The stretch and the 2 × 2 matrix C, for each (class, class of the row left out)."""
    n, own = sample.counts, np.eye(len(sample.counts))
    pull, weights = prior.count / (n + prior.count), _mean_weights(n, prior.count)
    # The covariance of the centres in units of Σ, with loc estimated, as in a random-effects model.
    leverage = own / (n + prior.count) + outer(pull) / weights.sum()
    gain = 1 / (1 - diagonal(leverage))
    change = np.zeros((*own.shape, 2, 2))
    change[..., 0, 0] = -(prior.pooling + sample.layout.pooled) * gain
    if not sample.layout.pooled:
        # Vectors in the basis (e, f): the row less its class's sample mean, and the new f.
        residual = np.stack([np.ones_like(n), -pull], axis=-1)
        step = own * (n > 1) / np.maximum(n - 1, 1)
        offset = np.stack([gain * pull / weights.sum(), np.ones_like(n)], axis=-1)
        offset = offset - step[..., None] * residual
        change += _mean_weights(n[:, None] - own, prior.count)[..., None, None] * outer(offset)
        change -= (n * step)[..., None, None] * outer(residual)
        change[..., 1, 1] -= weights[:, None]
    return 1 + leverage * gain, change
