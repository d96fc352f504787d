"""How a trace describes itself: writing its data and record, and reading them back."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.completion import summarise
from bayescov.data.labels import Labels
from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.record import RECORD_DIM, Record
from bayescov.data.sample import Sample

OBSERVED = ("x", "scatter", "sample_mean")
STATISTICS = ("n", "scatter", "sample_mean")


def data_variables(sample: Sample) -> dict[str, tuple[tuple[str, ...], Any]]:
    """Dimensions and values of the data that a model and its traces hold, by name.

    Rows come without statistics, which ``pm.set_data`` would leave stale.
    """
    layout = sample.layout
    variables: dict[str, tuple[tuple[str, ...], Any]] = {"record": ((RECORD_DIM,), np.zeros(1))}
    if sample.rows is not None:
        variables["x"] = ("row", "feature"), sample.rows
        if sample.codes is not None:
            variables["y"] = ("row",), sample.codes.astype(np.int32)  # as PyMC holds integers
        return variables
    statistics = {
        "n": (layout.class_dims, sample.counts),
        "scatter": ((*layout.mean_dims, "feature_bis"), sample.centred_scatters),
    }
    if sample.has_means:
        statistics["sample_mean"] = layout.mean_dims, sample.means
    for name, (dims, stack) in statistics.items():
        variables[name] = dims, np.asarray(layout.by_class(stack))
    return variables


def labelled(variables: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    """A dataset with those of ``coords`` that it uses, and 0, 1, ... on other dimensions."""
    dataset = xr.Dataset(variables)
    return dataset.assign_coords(
        {dim: coords.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()}
    )


def write_trace(sample: Sample, record: Record, **groups: xr.Dataset) -> xr.DataTree:
    """A trace of the given groups, with the data groups that ``pm.sample`` would give it."""
    variables = data_variables(sample)
    observed = {name: variables.pop(name) for name in OBSERVED if name in variables}
    coords = sample.layout.coords | {RECORD_DIM: [record.to_json()]}
    groups["observed_data"] = labelled(observed, coords)
    groups["constant_data"] = labelled(variables, coords)
    if sample.rows is not None and not sample.gaps:  # spares each summary a pass over the rows
        statistics = data_variables(replace(sample, rows=None))
        groups["statistics"] = labelled({name: statistics[name] for name in STATISTICS}, coords)
    return xr.DataTree.from_dict(groups)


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
    return Record.from_json(groups["constant_data"][RECORD_DIM].item())


def read_layout(trace: xr.DataTree) -> Layout:
    record = read_record(trace)
    classes = None if record.classes is None else Labels.of(record.classes, "class")
    layout = Layout(Labels.of(record.columns), classes, record.pooled)
    for name in {"observed_data", "constant_data", "statistics", "digest"} & set(trace.children):
        require_whole(trace.children[name], layout)
    return layout


def require_whole(group: xr.DataTree, layout: Layout) -> None:
    """Values are read by position, so their columns and classes must be the model's, in order."""
    found = group.variables
    for dim, labels in layout.coords.items():
        if dim in found and found[dim].values.tolist() != labels:
            what = "classes" if dim == "group" else "columns"
            raise ValueError(
                f"This trace's {what} were selected or reordered. Use the whole trace."
            )


def read_sample(trace: xr.DataTree) -> Sample:
    layout, record = read_layout(trace), read_record(trace)
    known_mean = None if record.known_mean is None else np.array(record.known_mean)
    observed, constant = (
        trace.children[f"{name}_data"].dataset for name in ("observed", "constant")
    )
    rows = observed["x"].values if "x" in observed else None
    codes = constant["y"].values.astype(np.intp) if rows is not None and layout.classes else None
    if "statistics" in trace.children:
        observed = constant = trace.children["statistics"].dataset
        if rows is not None and constant["n"].sum() != len(rows):
            rows = codes = None  # cut or replaced since the fit, so not the posterior's
    elif rows is not None:
        return summarise(layout, rows, codes, known_mean, record.graph)
    p, counts = len(layout.columns), constant["n"].values.ravel()
    scatters = observed["scatter"].values.reshape(-1, p, p)
    means = observed["sample_mean"].values.reshape(-1, p) if "sample_mean" in observed else None
    moments = tuple(
        Moments(int(n), None if means is None else means[k], scatters[k], layout.columns)
        for k, n in enumerate(counts)
    )
    return Sample(layout, moments, known_mean, rows, codes)


def count_divergences(trace: xr.DataTree) -> int:
    stats = trace.children.get("sample_stats")
    return int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0
