"""Choosing and running the fastest correct sampler."""

from collections import deque
from functools import reduce
from numbers import Integral
from operator import add
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayescov.data.gaussians import Gaussians
from bayescov.data.trace import write_trace
from bayescov.functionals.derive import FunctionalStore, Wanted, derive, name_all
from bayescov.models.assembly import original_problem
from bayescov.models.problem import Problem
from bayescov.numerics import Seed
from bayescov.numerics.laws import Law
from bayescov.sampling import direct, nuts
from bayescov.sampling.checks import warn_about


def sample(
    model: pm.Model,
    draws: int = 1000,
    chains: int = 4,
    random_seed: Seed = None,
    method: Literal["auto", "nuts"] = "auto",
    functionals: Wanted | None = None,
    progressbar: bool = True,
) -> xr.DataTree:
    """Draw from a model's posterior.

    Parameters
    ----------
    model : pymc.Model
        One that was extended or given new data after it was built gets NUTS.
    draws, chains : int
    random_seed : int or Generator, optional
        A seed gives the same draws on any number of threads.
    method : "auto" or "nuts"
        ``"auto"`` takes a direct sampler where one is exact and mixes well.
    functionals : Functional, list or dict, optional
        Keep only these, as `derive` would, rather than the matrices.
    progressbar : bool

    Returns
    -------
    DataTree
        Its ``sampler`` attribute names the method that ran.
    """
    if not isinstance(model, pm.Model):
        raise TypeError(f"Expected a model from covariance_model, not a {type(model).__name__}.")
    if method not in ("auto", "nuts"):
        raise ValueError(f"method must be 'auto' or 'nuts', not {method!r}.")
    for name, number in (("draws", draws), ("chains", chains)):
        if not isinstance(number, Integral) or number < 1:
            raise ValueError(f"{name} must be a positive integer, not {number!r}.")
    problem, shape, rng = (
        original_problem(model),
        (chains, draws),
        np.random.default_rng(random_seed),
    )

    laws = direct.direct_laws(problem, rng) if problem and method == "auto" else None
    if problem and functionals is not None:
        functionals = name_all(functionals, problem.sample.layout)
    if problem and laws:
        trace = _sample_directly(problem, laws, shape, rng, functionals, progressbar)
    else:
        if problem is None:
            trace = nuts.sample_model(model, shape, rng, progressbar)
        else:
            _rehearse(problem, functionals)
            trace = nuts.sample_problem(problem, shape, rng, progressbar)
        if functionals is not None:
            trace = derive(trace, functionals)
    trace.attrs["sampler"] = laws[0].name if laws else "nuts"
    trace.attrs["independent_draws"] = int(
        bool(laws) and all(law.independent for law in laws or [])
    )
    if problem:
        trace.attrs["prior"] = problem.label
    warn_about(trace)
    return trace


def _sample_directly(
    problem: Problem,
    laws: list[Law],
    shape: tuple[int, int],
    rng: np.random.Generator,
    functionals: Wanted | None,
    progressbar: bool,
) -> xr.DataTree:
    layout, record, (chains, draws) = problem.sample.layout, problem.record, shape
    if functionals is None:
        whole = direct.MatrixStore(layout, chains * draws, problem.mean.free)
        deque(direct.run(problem, laws, shape, rng, whole.put, progressbar), maxlen=0)
        return write_trace(problem.sample, record, posterior=whole.posterior(chains))
    store = FunctionalStore(name_all(functionals, layout), layout, record.box, chains * draws)
    total = reduce(add, direct.run(problem, laws, shape, rng, store.put, progressbar))
    return write_trace(problem.sample, record, **store.groups(total, chains))


def _rehearse(problem: Problem, functionals: Wanted | None) -> None:
    """Let a faulty functional fail now, and not after NUTS has run."""
    if functionals is not None:
        for functional in name_all(functionals, problem.sample.layout).values():
            functional.value(Gaussians.estimate(problem.sample))
