"""The little that diagnostics need of the matrix draws, kept when those are not."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters, fixed_means, pool_matrices
from bayescov.numerics import Array
from bayescov.numerics.linalg import outer
from bayescov.traces.groups import labelled
from bayescov.traces.record import Box

GROUP = "digest"
SPECTRUM_EVERY = 16  # draws; eigenvalues cost more than the draws do
PRESSED_WITHIN = 2.4  # posterior deviations; a normal that has lost 1% to a limit is this near it


def clearances(precision: Array, box: Box, first: int = 0) -> Array:
    """Log distances of some draws' extreme eigenvalues from the low and the high limit."""
    some = precision[-first % SPECTRUM_EVERY :: SPECTRUM_EVERY]
    spectrum = np.linalg.eigvalsh(some * outer(np.array(box.units)))
    return np.log(np.stack([spectrum[..., 0] / box.low, box.high / spectrum[..., -1]], axis=-1))


def is_pressed(clearance: Array) -> bool:
    """Whether (draws, ...) clearances pile up against a limit."""
    if len(clearance) < 2:
        return False
    return bool((clearance.mean(axis=0) < PRESSED_WITHIN * clearance.std(axis=0)).any())


@dataclass(frozen=True, eq=False)
class Digest:
    """Sums of the draws, and their clearances from the prior's bound. Digests of blocks add up."""

    count: int
    precision: Array  # (pools, p, p)
    means: Array  # (classes, p)
    slopes: Array  # (pools, terms, p)
    clearance: Array  # (some draws, pools, 2)

    @classmethod
    def of(cls, block: Parameters, box: Box | None, first: int) -> Self:
        """Of a block that starts at draw number ``first``."""
        precision = np.array([pool.precision.sum(axis=0) for pool in block.matrices])
        gaps = [
            clearances(pool.precision, box, first) if box else np.empty((0, 2))
            for pool in block.matrices
        ]
        sums = precision, block.means.sum(axis=0), block.slopes.sum(axis=0)
        return cls(len(block.means), *sums, np.stack(gaps, axis=1))

    @classmethod
    def of_mean(cls, layout: Layout, precision: Array) -> Self:
        """Of draws that are known only by the mean of their precision."""
        mean = Parameters.without_slopes(layout, pool_matrices(precision), fixed_means(layout))
        return cls(1, precision, mean.means, mean.slopes, np.empty((0, len(precision), 2)))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.precision + other.precision,
            self.means + other.means,
            self.slopes + other.slopes,
            np.concatenate([self.clearance, other.clearance]),
        )

    def to_dataset(self, layout: Layout) -> xr.Dataset:
        variables = {
            "mean_precision": (layout.precision_dims, layout.by_pool(self.precision / self.count)),
            "mean_mu": (layout.mean_dims, layout.by_class(self.means / self.count)),
            "bound_pressed": ((), np.int8(is_pressed(self.clearance))),
        }
        if layout.terms:
            variables["mean_slopes"] = layout.slope_dims, layout.by_pool(self.slopes / self.count)
        return labelled(variables, layout.coords)


def posterior_mean(digest: xr.Dataset, estimate: Parameters) -> Parameters:
    """With the shapes and centres of an ``estimate``."""
    p, slopes = len(estimate.layout.columns), estimate.slopes
    matrices = pool_matrices(digest["mean_precision"].values.reshape(-1, p, p))
    if estimate.layout.terms:
        slopes = digest["mean_slopes"].values.reshape(slopes.shape)
    means = digest["mean_mu"].values.reshape(-1, p)
    return replace(estimate, matrices=matrices, means=means, slopes=slopes)
