"""The route that is always valid."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import xarray as xr
from arviz_base import rc_context

from bayescov.likelihoods.complete import CompleteRows
from bayescov.models.assembly import assemble
from bayescov.models.model import current_record
from bayescov.models.problem import Problem
from bayescov.numerics.blas import allowed_threads
from bayescov.progress import progress
from bayescov.sampling.compiled import compile_model, reported
from bayescov.traces.checksum import ATTRIBUTE
from bayescov.traces.groups import labelled, write_trace
from bayescov.traces.record import RECORD_DIM

TUNING_DRAWS = 400
TARGET_ACCEPT = 0.9  # at PyMC's 0.8, a binding bound gives the odd divergence


@contextmanager
def _default_settings() -> Iterator[None]:
    """Those of PyTensor and ArviZ under which PyMC and nutpie can sample a float64 model."""
    with (
        pytensor.config.change_flags(floatX="float64"),
        rc_context({"data.sample_dims": ("chain", "draw")}),
    ):
        yield


@_default_settings()
def sample_model(
    model: pm.Model, shape: tuple[int, int], rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    """PyMC's own sampling, of any model."""
    chains, draws = shape
    trace = pm.sample(
        draws,
        chains=chains,
        cores=min(chains, allowed_threads()),
        model=model,
        random_seed=rng,
        target_accept=_target_accept(model),
        progressbar=progressbar,
        quiet=not progressbar,
        compute_convergence_checks=False,  # ArviZ would visit all p² entries, one at a time
    )
    sizes = trace["posterior"].sizes if "posterior" in trace.children else {}
    cut_short = (sizes.get("chain"), sizes.get("draw")) != shape
    if cut_short or any(last.isnull().all() for last in _last_draws(trace)):
        raise KeyboardInterrupt  # PyMC swallows it, and returns what it has
    if RECORD_DIM in trace.children.get("constant_data", xr.DataTree()).coords:
        record = current_record(model)
        label = {RECORD_DIM: [record.to_json()]}
        trace["constant_data"] = trace["constant_data"].dataset.assign_coords(label)
        trace.attrs[ATTRIBUTE] = record.checksum
    return trace


@_default_settings()
def sample_unchanged(
    problem: Problem, shape: tuple[int, int], rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    """NUTS on a model as it was built; if it can be, on statistics, whose cost is free of n."""
    twin, sample = problem, problem.sample
    if problem.likelihood.is_plain:
        statistics = CompleteRows(sample.layout, None, sample.known_mean, moments=sample.moments)
        twin = replace(problem, likelihood=statistics)
    model = assemble(twin)
    trace = (sample_model if model.discrete_value_vars else _sample_compiled)(
        model, shape, rng, progressbar
    )
    groups = {name: trace[name].to_dataset() for name in ("posterior", "sample_stats")}
    return write_trace(problem.likelihood, problem.record, **groups)


def _sample_compiled(
    model: pm.Model, shape: tuple[int, int], rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    (chains, draws), compiled, done = shape, compile_model(model), 0
    with progress("Sampling", chains * (TUNING_DRAWS + draws), progressbar) as advance:

        def report(states: list[Any]) -> None:
            nonlocal done
            advance(-done + (done := sum(state.finished_draws for state in states)))

        sampler = nutpie.sample(
            compiled,
            draws=draws,
            tune=TUNING_DRAWS,
            chains=chains,
            cores=min(chains, allowed_threads()),
            seed=int(rng.integers(2**32)),
            target_accept=_target_accept(model),
            save_warmup=False,
            progress_bar=False,
            progress_callback=report,
            blocking=False,  # or nutpie would swallow Ctrl-C
        )
        try:
            trace = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    variables = {}
    for name in (variable.name for variable in reported(model)):
        values = trace["posterior"][name]
        dims = model.named_vars_to_dims.get(name, values.dims[2:])
        variables[name] = ("chain", "draw", *dims), values.values
    coords = {dim: list(labels) for dim, labels in model.coords.items() if labels is not None}
    trace["posterior"] = labelled(variables, coords)
    return trace


def _target_accept(model: pm.Model) -> float:
    """A transform whose posterior has narrow places may ask for shorter steps."""
    transforms = model.rvs_to_transforms.values()
    return max([TARGET_ACCEPT, *(getattr(one, "target_accept", 0) for one in transforms)])


def _last_draws(trace: xr.DataTree) -> xr.DataArray:
    return next(iter(trace["posterior"].data_vars.values())).isel(draw=-1)
