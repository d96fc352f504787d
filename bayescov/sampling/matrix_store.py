"""Whole draws as the groups of a trace."""

from collections import defaultdict
from threading import Lock
from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.numerics import Array
from bayescov.traces.groups import labelled


class MatrixStore:
    """Takes blocks of draws, from any thread, and keeps them whole."""

    def __init__(self, layout: Layout, draws: int, with_means: bool) -> None:
        p, self.layout, self.with_means = len(layout.columns), layout, with_means
        self.slopes = np.empty((draws, len(layout.pools), len(layout.terms), p))
        self.precision = np.empty((draws, len(layout.pools), p, p))
        self.means = np.empty((draws, layout.n_classes, p))
        self.extras: dict[str, Array] = {}
        self._lock = Lock()

    def put(self, rows: slice, block: Parameters) -> None:
        for pool, matrices in enumerate(block.matrices):
            matrices.write_precision(self.precision[rows, pool])
        self.means[rows], self.slopes[rows] = block.means, block.slopes
        with self._lock:
            for path, values in block.extras.items():
                if path not in self.extras:
                    self.extras[path] = np.empty((len(self.means), *values.shape[1:]))
                self.extras[path][rows] = values

    def groups(self, chains: int) -> dict[str, xr.Dataset]:
        layout, coords = self.layout, self.layout.coords
        held: dict[str, tuple[tuple[str, ...], Array]] = {
            "posterior/precision": (layout.precision_dims, self.precision)
        }
        if self.with_means:
            held["posterior/mu"] = layout.mean_dims, self.means
        if layout.terms:
            held["posterior/slopes"] = layout.slope_dims, self.slopes
        for path, draws in self.extras.items():  # each has a value for a pool, or for its columns
            held[path] = (*layout.pool_dims, "feature")[: draws.ndim - 1 - layout.pooled], draws
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, (dims, draws) in held.items():
            group, name = path.split("/")
            shape = (chains, -1, *(len(coords[dim]) for dim in dims))
            groups[group][name] = ("chain", "draw", *dims), draws.reshape(shape)
        return {group: labelled(variables, coords) for group, variables in groups.items()}
