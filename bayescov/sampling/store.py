"""Whole draws as the posterior group of a trace."""

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Gaussians
from bayescov.data.layout import Layout
from bayescov.data.trace import labelled
from bayescov.numerics import Array


class MatrixStore:
    """Takes blocks of draws, from any thread, and keeps them whole."""

    def __init__(self, layout: Layout, draws: int, with_means: bool) -> None:
        p, self.layout, self.with_means = len(layout.columns), layout, with_means
        self.precision = np.empty((draws, len(layout.groups), p, p))
        self.means = np.empty((draws, layout.n_classes, p))

    def put(self, rows: slice, block: Gaussians) -> None:
        for group, matrices in enumerate(block.matrices):
            matrices.write_precision(self.precision[rows, group])
        self.means[rows] = block.means

    def posterior(self, chains: int) -> xr.Dataset:
        layout, coords = self.layout, self.layout.coords
        held: dict[str, tuple[tuple[str, ...], Array]] = {
            "precision": (layout.precision_dims, self.precision)
        }
        if self.with_means:
            held["mu"] = layout.mean_dims, self.means
        variables = {
            name: (
                ("chain", "draw", *dims),
                draws.reshape(chains, -1, *(len(coords[d]) for d in dims)),
            )
            for name, (dims, draws) in held.items()
        }
        return labelled(variables, coords)
