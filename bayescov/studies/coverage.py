"""How often each interval covers the truth, by simulation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd

from bayescov.data.intake import is_by_class
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.diagnostics.truth import read_truth
from bayescov.functionals.base import values_of
from bayescov.functionals.naming import Wanted, name_all, scalar_names
from bayescov.likelihoods.choice import Family
from bayescov.likelihoods.copula import Copula
from bayescov.models.priors.base import Prior
from bayescov.numerics import Array, ArrayLike, Mask, Seed
from bayescov.progress import progress
from bayescov.studies.replicates import INTERVALS, Cell
from bayescov.tables.arguments import read_ci_prob, require_above, require_integer
from bayescov.tables.labels import Labels, column_names, in_memory

BATCH = 25  # replicates a task

type Job = tuple[Cell, list[np.random.SeedSequence]]


def coverage(
    functionals: Wanted | Callable[[int], Wanted],
    *,
    covariance: ArrayLike,
    n: int | Sequence[int],
    p: int | Sequence[int] | None = None,
    means: ArrayLike = None,
    prior: Prior | None = None,
    mean: ArrayLike = None,
    likelihood: Family = None,
    tail_dof: float | None = None,
    missing: Callable[[Array, np.random.Generator], Mask] | None = None,
    replicates: int = 1000,
    draws: int = 1000,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
    n_jobs: int = -1,
    client: Any = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Simulate tables from a known truth, and count how often each interval covers it.

    Parameters
    ----------
    functionals : Functional, list or dict
    covariance : (p, p) array or data frame
        The truth. With ``means``, one matrix gives LDA; one for each class, stacked or in a dict,
        gives QDA.
    n : int or list of int
        Rows, in each class if there are classes.
    p : int or list of int, optional
        If given, ``covariance`` is a function of p, and ``functionals`` and ``means`` may be.
    means : (classes, p) array or dict, optional
        The true class means. Without them there is one sample, with mean zero.
    prior, mean, likelihood
        As for `covariance_model`.
    tail_dof : float, optional
        Simulate multivariate t rows with these degrees of freedom and the same covariance.
    missing : callable, optional
        Takes the simulated rows and a random generator, and returns a mask of cells to empty.
    replicates, draws : int
        Tables for each (n, p), and posterior draws for each table.
    ci_prob : float
    random_seed : int or Generator, optional
        A seed gives the same result however the work is spread.
    n_jobs : int
        Local processes; -1 for all cores.
    client : dask.distributed.Client, optional
        Run there instead.
    progressbar : bool

    Returns
    -------
    DataFrame
        A row for each (p, n, functional, interval), where the interval is ``credible``, ``normal``
        or ``confidence``. ``defined`` is the share of tables in which it existed; ``coverage``, its
        binomial error ``coverage_se`` and the mean ``width`` are over those. ``ks`` is the mean
        sup-distance, and ``agrees`` the share of tables with that verdict.
    """
    ci_prob, sizes = read_ci_prob(ci_prob), np.atleast_1d(n).tolist()
    for size in sizes:
        require_integer(1, n=size, replicates=replicates, draws=draws)
    require_above(2, tail_dof=tail_dof)
    if callable(covariance) != (p is not None):
        raise TypeError("Pass p= if, and only if, covariance is a function of p.")

    cells = []
    for width, size in product(np.atleast_1d(np.array(p)).tolist(), sizes):
        wanted, matrix, centres = (
            x(width) if callable(x) else x for x in (functionals, covariance, means)
        )
        truth = _truth(matrix, centres)
        if isinstance(likelihood, Copula):
            truth = replace(truth, layout=replace(truth.layout, is_latent=True)).standardised()
        named = name_all(wanted, truth.layout)
        options = prior, mean, tail_dof, missing, draws, ci_prob, likelihood
        cells.append(Cell(truth, size, named, *options))
    entropy = np.random.default_rng(random_seed).integers(2**63)
    seeds = [own.spawn(replicates) for own in np.random.SeedSequence(entropy).spawn(len(cells))]
    starts = range(0, replicates, BATCH)
    jobs = [
        (cell, own[i : i + BATCH]) for cell, own in zip(cells, seeds, strict=True) for i in starts
    ]

    batches = []
    with progress("Simulating", len(cells) * replicates, progressbar) as advance:
        for batch in _run(jobs, n_jobs, client):
            batches.append(batch)
            advance(len(batch))
    results = (
        np.concatenate(batches[i : i + len(starts)]) for i in range(0, len(jobs), len(starts))
    )
    return pd.concat(map(_tally, cells, results, strict=True), ignore_index=True)


def _truth(covariance: ArrayLike, means: ArrayLike) -> Parameters:
    covariance, means = in_memory(covariance), in_memory(means)
    pooled = not isinstance(covariance, Mapping) and np.ndim(covariance) == 2
    first = (
        covariance
        if pooled
        else next(iter(covariance.values() if isinstance(covariance, Mapping) else covariance))
    )
    columns = Labels.of(column_names(first) or range(len(first)))
    if means is None:
        if not pooled:
            raise TypeError("A covariance for each class needs the classes' means=.")
        return read_truth((covariance, 0), Layout(columns))
    if not is_by_class(means) and np.ndim(means) != 2:
        raise ValueError("means needs a row for each class. For one sample, leave it out.")
    named = means.index if isinstance(means, pd.DataFrame) else means
    classes = Labels.of(
        named if isinstance(named, Mapping | pd.Index) else range(len(means)), "class"
    )
    return read_truth((covariance, means), Layout(columns, classes, pooled))


def _run(jobs: list[Job], n_jobs: int, client: Any) -> Iterator[Array]:
    if client is None:
        workers = min(joblib.effective_n_jobs(n_jobs), len(jobs))
        # The multiprocessing backend can only return all results at once.
        streams = joblib.parallel.get_active_backend()[0].supports_return_generator
        parallel = joblib.Parallel(workers, return_as="generator" if streams else "list")
        yield from parallel(joblib.delayed(Cell.run)(*job) for job in jobs)
    else:
        futures = [client.submit(Cell.run, *job, pure=False) for job in jobs]
        yield from (future.result() for future in futures)


def _tally(cell: Cell, results: Array) -> pd.DataFrame:
    layout, truth = cell.truth.layout, values_of(cell.wanted.values(), cell.truth)
    lower, upper = results[:, 0:6:2], results[:, 1:6:2]
    defined = np.isfinite(upper - lower)

    def average(values: Array) -> Array:
        """Over the replicates in which it is finite, as a row for each (scalar, interval)."""
        means = np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
        return np.broadcast_to(means, lower.shape[1:]).T.ravel()

    covered = average(np.where(defined, (lower <= truth) & (truth <= upper), np.nan))
    share = average(defined.astype(float))
    return pd.DataFrame(
        {
            "p": len(layout.columns),
            "n": cell.n,
            "functional": np.repeat(scalar_names(cell.wanted, layout), len(INTERVALS)),
            "interval": INTERVALS * len(truth),
            "truth": np.repeat(truth, len(INTERVALS)),
            "coverage": covered,
            "coverage_se": np.sqrt(covered * (1 - covered) / np.maximum(share * len(results), 1)),
            "width": average(upper - lower),
            "defined": share,
            "ks": average(results[:, 6]),
            "agrees": average(results[:, 7]),
        }
    )
