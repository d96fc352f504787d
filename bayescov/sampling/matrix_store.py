"""Whole draws as the groups of a trace."""

from collections import defaultdict
from threading import Lock
from typing import Any

import numpy as np
import xarray as xr

from bayescov.data.parameters import Parameters
from bayescov.likelihoods.base import Likelihood
from bayescov.numerics import Array
from bayescov.traces.groups import labelled


class MatrixStore:
    """Takes blocks of draws, from any thread, and keeps them whole."""

    def __init__(self, likelihood: Likelihood, draws: int, with_means: bool) -> None:
        layout, self.likelihood, self.with_means = likelihood.layout, likelihood, with_means
        p = len(layout.columns)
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
        layout, shared = self.likelihood.layout, self.likelihood.shared_dims
        held: dict[str, tuple[tuple[str, ...], Array]] = {
            "posterior/precision": (layout.precision_dims, self.precision)
        }
        if self.with_means:
            held["posterior/mu"] = layout.mean_dims, self.means
        if layout.terms:
            held["posterior/slopes"] = layout.slope_dims, self.slopes
        for path, draws in self.extras.items():  # unless shared, for each pool or for its columns
            own = (*layout.pool_dims, "feature")[: draws.ndim - 1 - layout.pooled]
            held[path] = shared.get(path, own), draws
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, (dims, draws) in held.items():
            group, name = path.split("/")
            shape = (chains, -1, *draws.shape[draws.ndim - len(dims) :])
            groups[group][name] = ("chain", "draw", *dims), draws.reshape(shape)
        return {group: labelled(own, self.likelihood.coords) for group, own in groups.items()}
