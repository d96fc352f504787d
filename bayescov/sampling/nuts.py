"""The route that is always valid."""

from dataclasses import replace

import numpy as np
import pymc as pm
import xarray as xr

from bayescov.data.trace import write_trace
from bayescov.models.assembly import assemble
from bayescov.models.problem import Problem


def sample_model(
    model: pm.Model, shape: tuple[int, int], rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    """PyMC's own sampling, of any model."""
    chains, draws = shape
    trace = pm.sample(
        draws,
        chains=chains,
        model=model,
        random_seed=rng,
        target_accept=0.9,  # at PyMC's 0.8, a binding bound gives the odd divergence
        progressbar=progressbar,
        quiet=not progressbar,
        compute_convergence_checks=False,  # ArviZ would visit all p² entries, one at a time
    )
    sizes = trace["posterior"].sizes if "posterior" in trace.children else {}
    cut_short = (sizes.get("chain"), sizes.get("draw")) != shape
    if cut_short or any(last.isnull().all() for last in _last_draws(trace)):
        raise KeyboardInterrupt  # PyMC swallows it, and returns what it has
    return trace


def sample_problem(
    problem: Problem, shape: tuple[int, int], rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    """NUTS on the same posterior written with sufficient statistics, whose cost is free of n."""
    twin = problem
    if not problem.sample.gaps:  # incomplete rows have no such statistics
        twin = replace(problem, sample=replace(problem.sample, rows=None, codes=None))
    trace = sample_model(assemble(twin), shape, rng, progressbar)
    groups = {name: trace[name].to_dataset() for name in ("posterior", "sample_stats")}
    return write_trace(problem.sample, problem.record, **groups)


def _last_draws(trace: xr.DataTree) -> xr.DataArray:
    return next(iter(trace["posterior"].data_vars.values())).isel(draw=-1)
