"""Reading a trace's draws of the parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters, fixed_means, pool_matrices
from bayescov.numerics import Array
from bayescov.traces.groups import read_centres, require_whole


def has_matrices(trace: xr.DataTree) -> bool:
    """Whether a trace holds whole precision matrices, rather than only functionals of them."""
    if "posterior" not in trace.children:
        raise ValueError("This trace has no posterior group.")
    posterior = trace["posterior"]
    return "precision" in posterior and "feature_bis" in posterior["precision"].dims


@dataclass(frozen=True, eq=False)
class Draws:
    """All of a trace's draws, chain after chain. The shapes are those of `Parameters`."""

    layout: Layout
    precision: Array  # (draws, pools, p, p)
    means: Array
    slopes: Array
    centres: Array

    @classmethod
    def read(cls, trace: xr.DataTree, layout: Layout, known_mean: object) -> Self:
        require_whole(trace.children["posterior"], layout)
        posterior, p = trace.children["posterior"].dataset, len(layout.columns)
        count, pools = posterior.sizes["chain"] * posterior.sizes["draw"], len(layout.pools)
        held = trace.children["constant_data"].data_vars

        def read(name: str, dims: tuple[str, ...], shape: tuple[int, ...], fixed: object) -> Array:
            if name in held:  # by pm.do
                fixed = np.reshape(held[name].values, shape) if held[name].ndim else held[name]
            if name not in posterior:
                return np.broadcast_to(np.asarray(fixed, dtype=float), (count, *shape))
            return posterior[name].transpose("chain", "draw", *dims).values.reshape(count, *shape)

        return cls(
            layout,
            read("precision", layout.precision_dims, (pools, p, p), np.nan),
            read("mu", layout.mean_dims, (layout.n_classes, p), fixed_means(layout, known_mean)),
            read("slopes", layout.slope_dims, (pools, len(layout.terms), p), np.nan)
            if layout.terms
            else np.empty((count, pools, 0, p)),
            read_centres(trace, layout),
        )

    def __len__(self) -> int:
        return len(self.precision)

    def __getitem__(self, block: slice) -> Parameters:
        matrices = pool_matrices(self.precision[block])
        return Parameters(
            self.layout, matrices, self.means[block], self.slopes[block], self.centres
        )
