"""The default prior: the normal-Wishart with the least leave-one-out log loss."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtri

from bayescov.data.sample import Sample
from bayescov.estimators.classifiers.conjugate import Hyperparameters
from bayescov.estimators.classifiers.leave_one_out import LeaveOneOut, shrinking_prior
from bayescov.estimators.classifiers.training import Training
from bayescov.numerics import Array

MOST_ROWS = 4096  # are left out in turn; more would hardly change the choice
FEWER_ROWS_FROM = 8  # classes, since each row is scored in every class
DENSITY_WEIGHT = 0.1  # of a row's log density per column; it breaks ties if classes are separable
EVALUATIONS = 80

# The search runs over the common logarithms of b over its likeliest value, the strength over the
# scatter's size, the count and the pooling.
BOUNDS = [(-2, 3), (-6, 4), (-6, 6), (-5, 4)]
FIRST_STEPS = [0.3, 0.7, 0.7, 0.7]


def tuning_unit(data: Training) -> Array:
    """Each column's standard deviation, less any part between classes that is beyond chance.

    The spread within classes would favour columns that split the training rows by luck. Leaving a
    row out would not undo that, and wide tables of pure noise would get confident predictions.
    """
    n, classes = len(data.codes), len(data.counts)
    between = data.counts @ ((data.means - data.grand_mean) / data.spread) ** 2 / n
    by_chance = chdtri(classes - 1, 0.01) / (n - classes)
    return data.spread * np.sqrt(1 + np.minimum(between, by_chance))


def tune(sample: Sample, data: Training, p: int) -> Hyperparameters:
    """The best prior for centred rows that are measured in `tuning_unit`."""
    n, pools = len(data.codes), len(sample.layout.pools)
    most = MOST_ROWS * np.clip(FEWER_ROWS_FROM / len(data.counts), 0.25, 1)
    chosen = slice(None, None, math.ceil(n / most))
    codes = data.codes[chosen]
    rows = data.residuals[chosen] + data.means[codes]

    def trial(point: Array) -> tuple[Hyperparameters, LeaveOneOut]:
        sharpness, ridge, count, pooling = (10.0**point).tolist()
        prior = shrinking_prior(sample, count, ridge * n * (pooling + 1 / pools), pooling)
        study = LeaveOneOut(sample, prior, rows, codes, p)
        return replace(prior, b=sharpness * max(study.likeliest_b, 3)), study

    def loss(point: Array) -> float:
        prior, study = trial(point)
        return _loss(study, prior.b, data.counts)

    start = min(_starts(sample, p), key=loss)
    simplex = np.vstack([start, start + np.diag(FIRST_STEPS)])
    options = {"initial_simplex": simplex, "maxfev": EVALUATIONS, "xatol": 9, "fatol": 0.05}
    return trial(minimize(loss, start, method="Nelder-Mead", bounds=BOUNDS, options=options).x)[0]


def _starts(sample: Sample, p: int) -> list[Array]:
    """A coarse grid, around the count that matches the spread of the class means."""
    count = -np.log10(np.clip((sample.means**2).sum(axis=1).mean() / p, 1e-3, 1e5))
    return [
        np.array([0, ridge, count + extra, pooling])
        for ridge in (-3, -1.5, 0, 1)
        for extra in (0, 1.5)
        for pooling in ((-1,) if sample.layout.pooled else (-2, 0, 2))
    ]


def _loss(study: LeaveOneOut, b: float, counts: Array) -> float:
    densities = study.log_densities(b)
    joint = densities + np.log(counts)[:, None]
    joint[study.own] -= study.head_start(b)
    joint -= joint.max(axis=0)
    of_classes = np.log(np.exp(joint).sum(axis=0)) - joint[study.own]
    return float((of_classes - DENSITY_WEIGHT / study.p * densities[study.own]).sum())
