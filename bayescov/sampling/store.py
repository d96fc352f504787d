"""Whole draws as the groups of a trace."""

from collections import defaultdict
from threading import Lock
from typing import Any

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
        self.extras: dict[str, Array] = {}
        self._lock = Lock()

    def put(self, rows: slice, block: Gaussians) -> None:
        for group, matrices in enumerate(block.matrices):
            matrices.write_precision(self.precision[rows, group])
        self.means[rows] = block.means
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
        for path, draws in self.extras.items():  # each has a value for a group, or for its columns
            held[path] = (*layout.group_dims, "feature")[: draws.ndim - 1 - layout.pooled], draws
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, (dims, draws) in held.items():
            group, name = path.split("/")
            shape = (chains, -1, *(len(coords[dim]) for dim in dims))
            groups[group][name] = ("chain", "draw", *dims), draws.reshape(shape)
        return {group: labelled(variables, coords) for group, variables in groups.items()}
