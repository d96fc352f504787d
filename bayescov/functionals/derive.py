"""From matrix draws to a trace of functionals."""

from collections.abc import Iterable
from functools import reduce
from operator import add

import numpy as np
import xarray as xr

from bayescov.functionals.naming import Wanted, name_all, variable_name
from bayescov.functionals.storage import FunctionalStore, stored
from bayescov.numerics import Array
from bayescov.numerics.threads import blocks, thread_map
from bayescov.traces.draws import Draws, has_matrices
from bayescov.traces.groups import read_layout, read_record

KEPT_GROUPS = ("sample_stats", "observed_data", "constant_data", "statistics")


def derive(idata: xr.DataTree, functionals: Wanted) -> xr.DataTree:
    """A new trace whose posterior has one variable for each functional.

    Parameters
    ----------
    idata : DataTree
        From `sample`, `from_draws`, or ``pm.sample`` on a bayescov model.
    functionals : Functional, list or dict
        A dict gives the variables their names.

    Returns
    -------
    DataTree
        Any ArviZ function works on it, and so do `summary` and the plots, given the same
        functionals. A ``/`` in a name becomes ``∕``, which NetCDF can store.
    """
    layout, record = read_layout(idata), read_record(idata)
    wanted = name_all(functionals, layout)
    whole, posterior = has_matrices(idata), idata["posterior"]
    if not {"chain", "draw"} <= set(posterior.dims):
        raise ValueError(
            "The posterior needs chain and draw dimensions: select with lists or slices."
        )
    if not posterior.sizes["chain"] * posterior.sizes["draw"]:
        raise ValueError("The posterior has no draws: the selection left none.")
    if whole:
        draws = Draws.read(idata, layout, record.known_mean)
        store = FunctionalStore(wanted, layout, record.box, len(draws))
        parts = blocks(len(draws), draws.precision[0].size)
        total = reduce(add, thread_map(lambda part: store.put(part, draws[part]), parts))
        groups = store.groups(total, posterior.sizes["chain"])
    else:
        groups = stored(idata, wanted, layout)
    groups["posterior"] = groups["posterior"].assign_coords(
        chain=posterior["chain"].values, draw=posterior["draw"].values
    )
    groups["posterior"].attrs |= posterior.attrs
    groups |= {name: idata[name].to_dataset() for name in KEPT_GROUPS if name in idata.children}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=idata.attrs), **groups})


def stacked(derived: xr.DataTree, names: Iterable[str]) -> Array:
    """The (chain, draw, scalars) values of some derived variables."""
    values = [np.asarray(derived["posterior"][variable_name(name)]) for name in names]
    return np.concatenate([own.reshape(*own.shape[:2], -1) for own in values], axis=-1)
