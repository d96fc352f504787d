"""How a trace describes itself: writing its data and record, and reading them back."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.choice import Family, likelihood_of
from bayescov.likelihoods.complete import CompleteRows
from bayescov.likelihoods.copula import Copula
from bayescov.likelihoods.student import StudentT
from bayescov.numerics import Array
from bayescov.traces.checksum import ATTRIBUTE, checksum, is_stale
from bayescov.traces.record import RECORD_DIM, Record

OBSERVED = ("x", "scatter", "sample_mean")
NOISE = (
    "cell_noise"  # stands for the latent cells in a copula's PyMC model, and in no trace of ours
)

type Variables = dict[str, tuple[tuple[str, ...], Any]]  # dimensions and values, by name


def data_variables(likelihood: Likelihood) -> Variables:
    """The data that a model and its traces hold.

    Rows come without statistics, which ``pm.set_data`` would leave stale.
    """
    layout, rows = likelihood.layout, likelihood.rows
    if rows is None:
        return _statistics(likelihood.sample)
    variables: Variables = {"x": (("row", "feature"), rows.values)}
    if rows.codes is not None:
        variables["y"] = ("row",), rows.codes.astype(np.int32)  # as PyMC holds integers
    if rows.covariates is not None:
        variables["covariates"] = ("row", "covariate"), rows.covariates
    if rows.initial is not None:
        dims = (*layout.class_dims, "initial_row", "feature")
        variables["initial"] = dims, layout.by_class(rows.initial)
    if rows.weights is not None:
        variables["row_weights"] = ("row",), rows.weights
    if layout.terms:
        centres = layout.by_class(likelihood.design.centres)
        variables["centres"] = (*layout.class_dims, "term"), centres
    return variables


def data_checksum(likelihood: Likelihood) -> str:
    return checksum({name: values for name, (_, values) in data_variables(likelihood).items()})


def _statistics(sample: Sample) -> Variables:
    layout = sample.layout
    stacks = {
        "n": (layout.class_dims, sample.counts),
        "scatter": ((*layout.mean_dims, "feature_bis"), sample.centred_scatters),
    }
    if sample.has_means:
        stacks["sample_mean"] = layout.mean_dims, sample.means
    return {name: (dims, np.asarray(layout.by_class(own))) for name, (dims, own) in stacks.items()}


def labelled(variables: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    """A dataset with those of ``coords`` that it uses, and ArviZ's numbers on other dimensions."""
    from arviz_base import rcParams

    dataset, first = xr.Dataset(variables), rcParams["data.index_origin"]
    return dataset.assign_coords(
        {dim: coords.get(str(dim), first + np.arange(size)) for dim, size in dataset.sizes.items()}
    )


def write_trace(likelihood: Likelihood, record: Record, **groups: xr.Dataset) -> xr.DataTree:
    """A trace of the given groups, with the data groups that ``pm.sample`` would give it."""
    variables = {"record": ((RECORD_DIM,), np.zeros(1)), **data_variables(likelihood)}
    observed = {name: variables.pop(name) for name in OBSERVED if name in variables}
    coords = likelihood.layout.coords | {RECORD_DIM: [record.to_json()]}
    groups["observed_data"] = labelled(observed, coords)
    groups["constant_data"] = labelled(variables, coords)
    if likelihood.rows is not None and likelihood.is_plain:  # spares each summary a pass over them
        groups["statistics"] = labelled(_statistics(likelihood.sample), coords)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={ATTRIBUTE: record.checksum}), **groups})


def read_record(trace: xr.DataTree) -> Record:
    if not isinstance(trace, xr.DataTree):
        raise TypeError(
            f"Expected the DataTree that bayescov.sample returns, not a {type(trace).__name__}."
        )
    groups = trace.children
    if not {"observed_data", "constant_data"} <= set(groups) or (
        RECORD_DIM not in groups["constant_data"].coords
    ):
        raise ValueError(
            "This trace lacks the observed_data and constant_data groups of a bayescov model. "
            "Keep them (select draws with .sel or .isel), or wrap the draws with from_draws."
        )
    record = Record.from_json(groups["constant_data"][RECORD_DIM].item())
    # pm.do and pm.observe make a new model with the old record, and move a parameter to the data.
    held = {*groups["constant_data"].data_vars, *groups["observed_data"].data_vars}
    moved = held.intersection(record.variables).difference(OBSERVED)
    return replace(record, changed=True) if moved else record


def read_layout(trace: xr.DataTree) -> Layout:
    layout = read_record(trace).layout
    for name in {"observed_data", "constant_data", "statistics", "digest"} & set(trace.children):
        require_whole(trace.children[name], layout)
    return layout


def require_whole(group: xr.DataTree, layout: Layout) -> None:
    """Values are read by position, so their columns and classes must be the model's, in order."""
    found = group.variables
    for dim, labels in layout.coords.items():
        if dim in found and found[dim].values.tolist() != labels:
            what = {"group": "classes", "term": "terms"}.get(dim, "columns")
            raise ValueError(
                f"This trace's {what} were selected or reordered. Use the whole trace."
            )


def read_centres(trace: xr.DataTree, layout: Layout) -> Array:
    """The (classes, terms) regressors at which the classes have the means ``mu``."""
    if not layout.terms:
        return np.empty((layout.n_classes, 0))
    return np.asarray(trace["constant_data/centres"]).reshape(layout.n_classes, -1)


def read_likelihood(trace: xr.DataTree) -> Likelihood | None:
    """The data that the posterior was fitted to; None if the trace no longer holds them."""
    layout, record = read_layout(trace), read_record(trace)
    p = len(layout.columns)
    known_mean = None if record.known_mean is None else np.array(record.known_mean)
    held = _values(trace, "observed_data") | _values(trace, "constant_data")
    if is_stale(trace, record, held):
        held = {}
    if not (held := held | _values(trace, "statistics")):
        return None
    rows = None
    if "x" in held:
        codes = held["y"].astype(np.intp) if layout.classes else None
        covariates = held["covariates"] if layout.covariates else None
        initial = held["initial"].reshape(-1, layout.lags, p) if layout.lags else None
        rows = Rows(held["x"], False, codes, covariates, initial, held.get("row_weights"))
    if rows is not None and "statistics" not in trace.children:
        rows = replace(rows, has_gaps=bool(np.isnan(rows.history).any()))
        centres = read_centres(trace, layout)
        family: Family = None
        if record.likelihood:
            family = Copula() if layout.is_latent else StudentT(record.likelihood["nu"])
        return replace(likelihood_of(layout, rows, family), known_mean=known_mean, centres=centres)
    counts, scatters = held["n"].ravel(), held["scatter"].reshape(-1, p, p)
    if rows is not None and counts.sum() != len(rows):
        rows = None  # cut since the fit, in a trace that has no checksum
    means = held["sample_mean"].reshape(-1, p) if "sample_mean" in held else None
    moments = tuple(
        Moments(int(n), None if means is None else means[k], scatters[k], layout.columns)
        for k, n in enumerate(counts)
    )
    return CompleteRows(layout, rows, known_mean, moments=moments)


def _values(trace: xr.DataTree, group: str) -> dict[str, Any]:
    if group not in trace.children:
        return {}
    return {str(name): own.values for name, own in trace.children[group].data_vars.items()}


def count_divergences(trace: xr.DataTree) -> int:
    stats = trace.children.get("sample_stats")
    return int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0
