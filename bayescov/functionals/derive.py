"""From matrix draws to a trace of functionals."""

from collections.abc import Container, Iterable, Mapping
from functools import reduce
from itertools import count
from operator import add
from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Draws, Gaussians, has_matrices
from bayescov.data.labels import listing
from bayescov.data.record import Box
from bayescov.data.sample import Layout
from bayescov.data.trace import labelled, read_layout, read_record
from bayescov.functionals import digest
from bayescov.functionals.base import Coords, Functional
from bayescov.functionals.digest import Digest
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.memory import require_memory
from bayescov.numerics.threads import blocks, thread_map

type Wanted = Functional | Iterable[Functional] | Mapping[str, Functional]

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
    if whole:
        draws = Draws.read(idata, layout, record.known_mean)
        store = FunctionalStore(wanted, layout, record.box, len(draws))
        parts = blocks(len(draws), draws.precision[0].size)
        total = reduce(add, thread_map(lambda part: store.put(part, draws[part]), parts))
        groups = store.groups(total, posterior.sizes["chain"])
    else:
        groups = _stored(idata, wanted, layout)
    groups["posterior"] = groups["posterior"].assign_coords(
        chain=posterior["chain"].values, draw=posterior["draw"].values
    )
    groups |= {name: idata[name].to_dataset() for name in KEPT_GROUPS if name in idata.children}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=idata.attrs), **groups})


def name_all(functionals: Wanted, layout: Layout) -> dict[str, Functional]:
    """Give each functional a distinct name, checking its arguments against the model."""
    if isinstance(functionals, Mapping):
        given: list[tuple[Any, Any]] = list(functionals.items())
    else:
        many = isinstance(functionals, Iterable) and not isinstance(functionals, str)
        given = [(None, one) for one in (functionals if many else [functionals])]  # type: ignore[union-attr]
    if not given:
        raise ValueError("Ask for at least one functional.")
    named: dict[str, Functional] = {}
    for name, functional in given:
        if not isinstance(functional, Functional):
            raise TypeError(f"Expected a functional such as F.log_det(), not {functional!r}.")
        own = functional.name(layout)
        named[_unused(own if name is None else str(name), named)] = functional
    return named


def variable_name(name: str) -> str:
    return name.replace("/", "∕")


class FunctionalStore:
    """Takes blocks of draws, from any thread, and keeps only their functionals."""

    def __init__(
        self, wanted: dict[str, Functional], layout: Layout, box: Box | None, draws: int
    ) -> None:
        self.wanted, self.layout, self.box = wanted, layout, box
        sizes = [functional.size(layout) for functional in wanted.values()]
        require_memory(draws * sum(sizes), "Ask for fewer values in functionals=, or fewer draws.")
        self.values = [np.empty((draws, size)) for size in sizes]

    def keep(self, rows: slice, block: Gaussians) -> None:
        for values, functional in zip(self.values, self.wanted.values(), strict=True):
            values[rows] = functional.value(block)

    def put(self, rows: slice, block: Gaussians) -> Digest:
        self.keep(rows, block)
        return Digest.of(block, self.box, rows.start)

    def groups(self, total: Digest, chains: int) -> dict[str, xr.Dataset]:
        posterior = _posterior(self.wanted, self.values, self.layout, chains)
        return {"posterior": posterior, digest.GROUP: total.to_dataset(self.layout)}


def _posterior(
    wanted: dict[str, Functional], values: list[Array], layout: Layout, chains: int
) -> xr.Dataset:
    probe = _probe(layout)
    variables: dict[str, Any] = {}
    coords: Coords = {}
    for (name, functional), draws in zip(wanted.items(), values, strict=True):
        dims = ["chain", "draw"]
        for dim, labels in functional.coords(layout).items():
            clashes = {other for other in coords if coords[other] != labels}
            dims.append(_unused(dim, clashes | set(wanted)))
            coords[dims[-1]] = labels
        shape = (chains, -1, *(len(coords[dim]) for dim in dims[2:]))
        variables[variable_name(name)] = dims, draws.reshape(shape), _identity(functional, probe)
    return labelled(variables, coords)


def _probe(layout: Layout) -> Gaussians:
    """Fixed parameters with no symmetry. Saved traces depend on them, so they must never change."""
    p, matrices = len(layout.columns), []
    for group in range(len(layout.groups)):
        wave = 1.5 + np.cos(np.arange(p) + group)
        factor = np.diag(wave)
        factor[1:, 0] = wave[:0:-1] / p
        matrices.append(Matrices(factor=factor))
    return Gaussians(layout, matrices, np.sin(np.arange(layout.n_classes * p)).reshape(-1, p))


def _identity(functional: Functional, probe: Gaussians) -> dict[str, Any]:
    """A name and one number, which recognise a functional again without storing its code."""
    value = functional.value(probe)
    check = float(value @ np.sqrt(np.arange(1, len(value) + 1)))
    return {"functional": functional.name(probe.layout), "check": check}


def _stored(idata: xr.DataTree, wanted: dict[str, Functional], layout: Layout) -> dict[str, Any]:
    """The wanted functionals, from a trace that holds nothing else."""
    if digest.GROUP not in idata.children:
        raise ValueError("This trace has no precision draws. Sample again, and keep 'precision'.")
    posterior, kept = idata["posterior"].to_dataset(), idata[digest.GROUP].to_dataset()
    probe, values = _probe(layout), []
    for name, functional in wanted.items():
        identity, labels = _identity(functional, probe), list(functional.coords(layout).values())
        matches = [
            draws.transpose("chain", "draw", ...)
            for draws in posterior.values()
            if draws.attrs.get("functional") == identity["functional"]
            and np.isclose(
                draws.attrs["check"], identity["check"], rtol=1e-7, atol=0, equal_nan=True
            )
            and [draws[dim].values.tolist() for dim in draws.dims[2:]] == labels
        ]
        if not matches:
            raise ValueError(
                f"This trace keeps only {listing(posterior)}, so it cannot give this {name}. "
                "Sample again with it among functionals=, or without functionals= at all."
            )
        values.append(matches[0].values.reshape(-1, functional.size(layout)))
    chains = posterior.sizes["chain"]
    return {"posterior": _posterior(wanted, values, layout, chains), digest.GROUP: kept}


def _unused(name: str, taken: Container[str]) -> str:
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
