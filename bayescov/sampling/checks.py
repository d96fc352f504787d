"""Warnings about a finished run, each with what to change."""

import warnings

import numpy as np
import xarray as xr

from bayescov.functionals import digest
from bayescov.numerics import Array
from bayescov.numerics.convergence import ess_and_r_hat, mixes_poorly
from bayescov.numerics.linalg import diagonal
from bayescov.traces.draws import has_matrices
from bayescov.traces.groups import count_divergences, read_record
from bayescov.traces.record import RECORD_DIM

WATCHED = ("precision", "mu", "slopes", "nu", "cut_points")
WATCHED_SERIES = 100  # of each variable, evenly spread

type Mixing = tuple[Array, Array]  # ESS and R-hat


def warn_about(trace: xr.DataTree, mixing: Mixing | None) -> None:
    """``mixing`` is None for independent draws."""
    for message in (_divergences(trace), mixing and _mixing(trace, *mixing), _bound(trace)):
        if message:
            warnings.warn(message, stacklevel=3)


def _divergences(trace: xr.DataTree) -> str | None:
    if not (count := count_divergences(trace)):
        return None
    return (
        f"NUTS diverged {count} times, so the draws may be biased. Use a prior that conflicts less "
        "with the data, or run pm.sample(model=model, target_accept=0.99)."
    )


def watched_ess_and_r_hat(trace: xr.DataTree) -> Mixing:
    """Of some series from each variable that says whether a run has converged."""
    variables = list(trace["posterior"].data_vars.values())
    if trace.attrs["sampler"] != "nuts" and has_matrices(trace):
        # What a prior learns matters only through the matrices, whose slowest parts it reports.
        variables = [one for one in variables if one.name in WATCHED]
        if "sample_stats" in trace.children:
            variables += trace["sample_stats"].data_vars.values()
    watched = []
    for variable in variables:
        values = diagonal(variable.values) if "feature_bis" in variable.dims else variable.values
        series = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0).astype(float)
        series = series[:: 1 + len(series) // WATCHED_SERIES]
        watched.append(series[np.ptp(series, axis=(1, 2)) > 0])
    if not sum(map(len, watched)):
        return np.empty(0), np.empty(0)
    return ess_and_r_hat(np.concatenate(watched))


def _mixing(trace: xr.DataTree, ess: Array, r_hat: Array) -> str | None:
    if not mixes_poorly(ess, r_hat, independent=False).any():
        return None
    best = trace.attrs["sampler"].startswith(("nuts", "shrinkage"))
    other = "" if best else ", or try method='nuts'"
    return (
        f"The chains mixed poorly (least ESS {ess.min():.0f}, greatest R-hat {r_hat.max():.3f}). "
        f"Raise draws={other}."
    )


def _bound(trace: xr.DataTree) -> str | None:
    ours = "constant_data" in trace.children and RECORD_DIM in trace["constant_data"].coords
    if not ours or (box := read_record(trace).box) is None:
        return None
    if has_matrices(trace):
        precision = np.asarray(trace["posterior/precision"])
        pressed = digest.is_pressed(
            digest.clearances(precision.reshape(-1, *precision.shape[2:]), box)
        )
    else:
        pressed = bool(trace[digest.GROUP]["bound_pressed"])
    if not pressed:
        return None
    return (
        f"The data press against the prior's bound, which holds the eigenvalues of the precision "
        f"between {box.low:.3g} and {box.high:.3g}. Raise bound=, standardise the columns, or "
        "leave out bound= and sigma= to adapt the prior to the data."
    )
