"""Choosing and running the fastest correct sampler."""

from math import prod
from typing import Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayescov.data.arguments import require_integer
from bayescov.data.gaussians import Gaussians
from bayescov.functionals.derive import derive
from bayescov.functionals.naming import Wanted, name_all
from bayescov.models.assembly import original_problem
from bayescov.models.problem import Problem
from bayescov.numerics import Seed
from bayescov.numerics.memory import require_memory
from bayescov.sampling.checks import warn_about
from bayescov.sampling.direct import sample_directly
from bayescov.sampling.sampler import Sampler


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
        With 1,000 draws or more in all, a direct Markov chain that mixes poorly is run again with
        more steps between its draws.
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
    require_integer(1, draws=draws, chains=chains)
    shape, rng = (chains, draws), np.random.default_rng(random_seed)
    problem = original_problem(model)
    if problem is None or functionals is None:
        _require_room(model, shape)
    if problem is None:
        trace = _sample_with_nuts(model, None, shape, rng, functionals, progressbar)
    else:
        wanted = None if functionals is None else name_all(functionals, problem.sample.layout)
        only = None if wanted is None else wanted.values()
        if method == "auto" and (sampler := Sampler.of(problem, rng, only)):
            trace = sample_directly(sampler, shape, rng, wanted, progressbar)
        else:
            _require_room(model, shape)
            for functional in only or ():  # a faulty one should fail now, not after NUTS
                functional.value(Gaussians.estimate(problem.sample))
            trace = _sample_with_nuts(model, problem, shape, rng, wanted, progressbar)
        trace.attrs["prior"] = problem.label
    warn_about(trace)
    return trace


def _sample_with_nuts(
    model: pm.Model,
    problem: Problem | None,
    shape: tuple[int, int],
    rng: np.random.Generator,
    functionals: Wanted | None,
    progressbar: bool,
) -> xr.DataTree:
    from bayescov.sampling import nuts

    if problem is None:
        trace = nuts.sample_model(model, shape, rng, progressbar)
    else:
        trace = nuts.sample_problem(problem, shape, rng, progressbar)
    trace.attrs |= {"sampler": "nuts", "independent_draws": 0}
    return trace if functionals is None else derive(trace, functionals)


def _require_room(model: pm.Model, shape: tuple[int, int]) -> None:
    """For whole matrices."""
    dims = model.named_vars_to_dims.get("precision", ())
    remedy = "Pass functionals= to keep only what you need (NUTS cannot), or take fewer draws."
    require_memory(prod(shape) * prod(len(model.coords.get(dim) or [0]) for dim in dims), remedy)
