"""Draws of functionals as the groups of a trace: writing them, and finding them again."""

from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.functionals import digest
from bayescov.functionals.base import Coords, Functional
from bayescov.functionals.digest import Digest
from bayescov.functionals.naming import unused, variable_name
from bayescov.numerics import Array
from bayescov.numerics.memory import require_memory
from bayescov.tables.labels import listing
from bayescov.traces.groups import labelled
from bayescov.traces.record import Box


class FunctionalStore:
    """Takes blocks of draws, from any thread, and keeps only their functionals."""

    def __init__(
        self, wanted: dict[str, Functional], layout: Layout, box: Box | None, draws: int
    ) -> None:
        self.wanted, self.layout, self.box = wanted, layout, box
        sizes = [functional.size(layout) for functional in wanted.values()]
        require_memory(draws * sum(sizes), "Ask for fewer values in functionals=, or fewer draws.")
        self.values = [np.empty((draws, size)) for size in sizes]

    def keep(self, rows: slice, block: Parameters) -> None:
        for values, functional in zip(self.values, self.wanted.values(), strict=True):
            values[rows] = functional.value(block)

    def put(self, rows: slice, block: Parameters) -> Digest:
        block = block.standardised() if self.layout.is_latent else block
        self.keep(rows, block)
        return Digest.of(block, self.box, rows.start)

    def groups(self, total: Digest, chains: int) -> dict[str, xr.Dataset]:
        posterior = _posterior(self.wanted, self.values, self.layout, chains)
        return {"posterior": posterior, digest.GROUP: total.to_dataset(self.layout)}


def _posterior(
    wanted: dict[str, Functional], values: list[Array], layout: Layout, chains: int
) -> xr.Dataset:
    probe = Parameters.probe(layout)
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


def _identity(functional: Functional, probe: Parameters) -> dict[str, Any]:
    """What recognises a functional again without storing its code."""
    with np.errstate(all="ignore"):
        value = functional.value(probe)
    check = float(value @ np.sqrt(np.arange(1, len(value) + 1)))
    hashes = functional.hashes(probe.layout.columns)
    return {"functional": functional.name(probe.layout), "check": check, **hashes}


def stored(idata: xr.DataTree, wanted: dict[str, Functional], layout: Layout) -> dict[str, Any]:
    """The wanted functionals, from a trace that holds nothing else."""
    if digest.GROUP not in idata.children:
        raise ValueError("This trace has no precision draws. Sample again, and keep 'precision'.")
    posterior = idata["posterior"].to_dataset().transpose("chain", "draw", ...)
    probe, kept = Parameters.probe(layout), idata[digest.GROUP].to_dataset()
    values = [_find(posterior, name, functional, probe) for name, functional in wanted.items()]
    chains = posterior.sizes["chain"]
    return {"posterior": _posterior(wanted, values, layout, chains), digest.GROUP: kept}


def _find(posterior: xr.Dataset, name: str, functional: Functional, probe: Parameters) -> Array:
    identity, labels = _identity(functional, probe), list(functional.coords(probe.layout).values())
    matches = {
        key: draws.values.reshape(-1, functional.size(probe.layout))
        for key, draws in posterior.items()
        if _agree(draws.attrs, identity)
        and [draws[dim].values.tolist() for dim in draws.dims[2:]] == labels
    }
    if not matches:
        raise ValueError(
            f"This trace keeps only {listing(posterior)}, so it cannot give this {name}. "
            "Sample again with it among functionals=, or without functionals= at all."
        )
    if variable_name(name) in matches and not name.startswith(identity["functional"]):
        return matches[variable_name(name)]  # the user's own name, which no order can change
    first, *others = matches.values()
    if not all(np.allclose(first, other, rtol=1e-9, atol=0, equal_nan=True) for other in others):
        raise ValueError(
            f"This trace does not record which of {listing(matches)} is this {name}. Ask by the "
            "names that you gave them, read them from its posterior group, or sample again."
        )
    return first


def _agree(kept: dict[str, Any], identity: dict[str, Any]) -> bool:
    """A trace may lack a mark, which an earlier release or another PyTensor did not write."""
    return (
        "check" in kept
        and all(kept.get(key, text) == text for key, text in identity.items() if key != "check")
        and bool(np.isclose(kept["check"], identity["check"], rtol=1e-7, atol=0, equal_nan=True))
    )
