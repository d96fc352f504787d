"""Draws from any other model, as a trace of ours."""

import numpy as np
import pandas as pd
import xarray as xr
from arviz_base import rcParams

from bayescov.data.intake import read_means, read_sample
from bayescov.likelihoods.choice import likelihood_of
from bayescov.models.problem import refuse_degenerate
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks, thread_map
from bayescov.tables.labels import Labels, column_names, finite
from bayescov.tables.table import read_rows
from bayescov.traces.groups import data_checksum, labelled, write_trace
from bayescov.traces.record import Record

SYMMETRY_TOLERANCE = 1e-5  # on the correlation scale; single precision passes


def from_draws(
    data: ArrayLike,
    precision: ArrayLike = None,
    covariance: ArrayLike = None,
    mean: ArrayLike = None,
) -> xr.DataTree:
    """Wrap matrix draws from another model, so that functionals and diagnostics work on them.

    Parameters
    ----------
    data : data frame, (n, p) array or Moments
        What the model was fitted to.
    precision, covariance : (chain, draw, p, p) or (draw, p, p) array
        One of the two. DataArrays and data frames are aligned with the columns by name.
    mean : float, (p,) array, or draws, optional
        The known mean, or its draws. By default it is taken to be unknown.
    """
    if (precision is None) == (covariance is None):
        raise TypeError("Pass either precision= or covariance=.")
    likelihood = likelihood_of(*read_sample(data))
    refuse_degenerate(likelihood.sample)
    layout, what = likelihood.layout, "precision" if covariance is None else "covariance"
    matrices = _read_draws(precision if covariance is None else covariance, layout.columns, 2, what)
    matrices = _as_precision(matrices, what)
    variables = {"precision": (("chain", "draw", *layout.precision_dims), matrices)}
    if np.ndim(mean) > 1:
        means = _read_draws(mean, layout.columns, 1, "mean")
        if means.shape[:2] != matrices.shape[:2]:
            raise ValueError(f"mean must have as many chains and draws as {what}.")
        variables["mu"] = ("chain", "draw", *layout.mean_dims), means
    elif mean is not None:
        likelihood = likelihood.with_mean(read_means(mean, layout, "mean"))
    fields = likelihood.record_fields | {"checksum": data_checksum(likelihood)}
    record = Record.of(likelihood.sample, "not recorded", **fields)
    trace = write_trace(likelihood, record, posterior=labelled(variables, layout.coords))
    trace.attrs["sampler"] = "external"
    return trace


def _as_precision(draws: Array, of: str) -> Array:
    """Check draws of Σ or Ω, and overwrite them with exactly symmetric precision matrices."""
    stack, p = draws.reshape(-1, *draws.shape[-2:]), draws.shape[-1]

    def convert(part: slice) -> bool:
        block = stack[part]
        try:
            factor = linalg.cholesky(block)
        except np.linalg.LinAlgError:
            return False
        limit = linalg.outer(np.sqrt(SYMMETRY_TOLERANCE * linalg.diagonal(block)))
        symmetric = bool((block - block.mT < limit).all())
        # The factor of one matrix gives the other, whichever of the two it is.
        other = Matrices(factor=factor)
        block[:] = linalg.symmetrize(block) if of == "precision" else other.covariance
        return symmetric

    if not all([*thread_map(convert, blocks(len(stack), p * p))]):
        raise ValueError(f"Every draw of {of} must be symmetric and positive definite.")
    return stack.reshape(draws.shape)


def _read_draws(draws: ArrayLike, columns: Labels, axes: int, what: str) -> Array:
    """As (chain, draw) and ``axes`` more axes in column order."""
    values, core = finite(_aligned(draws, columns, axes, what), what), (len(columns),) * axes
    if values.shape[-axes:] != core or values.ndim - axes not in (1, 2):
        raise ValueError(f"{what} must have shape {('chain', 'draw', *core)}, not {values.shape}.")
    return values if values.ndim == axes + 2 else values[None]


def _aligned(draws: ArrayLike, columns: Labels, axes: int, what: str) -> ArrayLike:
    if isinstance(draws, list | tuple) and draws and np.ndim(draws[0]) >= axes:
        return [_aligned(one, columns, axes, what) for one in draws]
    if isinstance(draws, pd.Series):
        return columns.vector(draws, what)
    if column_names(draws) is not None:
        return columns.matrix(draws, what) if axes == 2 else read_rows(draws, columns, what)
    if not isinstance(draws, xr.DataArray):
        return draws
    draws = draws.transpose("chain", "draw", "sample", ..., missing_dims="ignore")
    for dim in set(draws.dims[-axes:]) & set(draws.indexes):
        names = draws[dim].values.tolist()
        if names != list(range(first := rcParams["data.index_origin"], first + len(names))):
            draws = draws.isel({dim: columns.order(names, what)})
        elif names != list(columns) and set(names) == set(columns):
            # ArviZ gives these labels to any dimension that has none.
            raise ValueError(
                f"The labels of {what} could be positions or the data's names, which "
                "are in another order. Pass its .values for positions, or sort the data's columns."
            )
    return draws
