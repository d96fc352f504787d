"""Draws of functionals as the groups of a trace: writing them, and finding them again."""

from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Gaussians
from bayescov.data.labels import listing
from bayescov.data.layout import Layout
from bayescov.data.record import Box
from bayescov.data.trace import labelled
from bayescov.functionals import digest
from bayescov.functionals.base import Coords, Functional
from bayescov.functionals.digest import Digest
from bayescov.functionals.naming import unused, variable_name
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.memory import require_memory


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
            dims.append(unused(dim, clashes | set(wanted)))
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


def stored(idata: xr.DataTree, wanted: dict[str, Functional], layout: Layout) -> dict[str, Any]:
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
