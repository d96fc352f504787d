"""The little that diagnostics need of the matrix draws, kept when those are not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Gaussians
from bayescov.data.layout import Layout
from bayescov.data.record import Box
from bayescov.data.trace import labelled
from bayescov.numerics import Array
from bayescov.numerics.linalg import outer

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
    precision: Array  # (groups, p, p)
    means: Array  # (classes, p)
    clearance: Array  # (some draws, groups, 2)

    @classmethod
    def of(cls, block: Gaussians, box: Box | None, first: int) -> Self:
        """Of a block that starts at draw number ``first``."""
        precision = np.array([group.precision.sum(axis=0) for group in block.matrices])
        gaps = [
            clearances(group.precision, box, first) if box else np.empty((0, 2))
            for group in block.matrices
        ]
        return cls(len(block.means), precision, block.means.sum(axis=0), np.stack(gaps, axis=1))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count,
            self.precision + other.precision,
            self.means + other.means,
            np.concatenate([self.clearance, other.clearance]),
        )

    def to_dataset(self, layout: Layout) -> xr.Dataset:
        variables = {
            "mean_precision": (layout.precision_dims, layout.by_group(self.precision / self.count)),
            "mean_mu": (layout.mean_dims, layout.by_class(self.means / self.count)),
            "bound_pressed": ((), np.int8(is_pressed(self.clearance))),
        }
        return labelled(variables, layout.coords)


def posterior_mean(digest: xr.Dataset, layout: Layout) -> Gaussians:
    p = len(layout.columns)
    precision = digest["mean_precision"].values.reshape(-1, p, p)
    return Gaussians.from_precision(layout, precision, digest["mean_mu"].values.reshape(-1, p))
