"""Sampling a model by the fastest correct route."""

from math import prod
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import dict_to_dataset

from bayescov.functionals.naming import Wanted, name_all
from bayescov.models.model import current_record, model_data, original_problem
from bayescov.numerics import Seed
from bayescov.numerics.memory import require_memory
from bayescov.sampling.chains import Chains
from bayescov.sampling.checks import Mixing, warn_about
from bayescov.sampling.routes import finish_nuts, sample_problem
from bayescov.tables.arguments import require_integer
from bayescov.traces.checksum import ATTRIBUTE

NUTS_COPIES = 3.4  # of the draws, at the peak of nutpie's memory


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
    mixing: Mixing | None
    if problem is None:
        _require_room(model, shape, NUTS_COPIES)
        from bayescov.sampling.nuts import sample_model

        trace, mixing = finish_nuts(sample_model(model, shape, rng, progressbar), functionals)
    else:
        if functionals is None:
            _require_room(model, shape, 1)
        wanted = None if functionals is None else name_all(functionals, problem.sample.layout)
        only = None if wanted is None else wanted.values()
        if (direct := Chains.of(problem, rng, only) if method == "auto" else None) is None:
            _require_room(model, shape, NUTS_COPIES)
        trace, mixing = sample_problem(problem, direct, shape, rng, wanted, progressbar)
        _add_priors_data(trace, model)
    warn_about(trace, mixing)
    return trace


def _add_priors_data(trace: xr.DataTree, model: pm.Model) -> None:
    """Put any ``pm.Data`` of a user's own prior in ``constant_data``, as ``pm.sample`` does."""
    held = {*trace["constant_data"], *trace["observed_data"]}
    if not (own := {name: one for name, one in model_data(model).items() if name not in held}):
        return
    dims: Any = {name: list(model.named_vars_to_dims.get(name, ())) for name in own}
    coords: Any = {dim: list(labels) for dim, labels in model.coords.items() if labels is not None}
    more = dict_to_dataset(own, dims=dims, coords=coords, sample_dims=[])
    trace["constant_data"] = trace["constant_data"].to_dataset().merge(more)
    trace.attrs[ATTRIBUTE] = current_record(model).checksum  # which one named "y" would enter


def _require_room(model: pm.Model, shape: tuple[int, int], copies: float) -> None:
    """Refuse if so many copies of the p × p draws would not fit in memory."""
    dims = model.named_vars_to_dims.get("precision", ())
    remedy = "Pass functionals= to keep only what you need (NUTS cannot), or take fewer draws."
    floats = prod(shape) * prod(len(model.coords.get(dim) or [0]) for dim in dims)
    require_memory(round(copies * floats), remedy)
