"""Free variables that NUTS starts near their posterior and explores on its scale.

The start is part of the distribution, because a model with an ``initval`` cannot go through
``pm.compute_log_likelihood``.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from bayescov.data.layout import Layout
from bayescov.data.scatter import Scatter
from bayescov.models.transforms import Affine, Cone
from bayescov.numerics import Array


class InitialPointRV(SymbolicRandomVariable):
    """A distribution unchanged but for its starting point."""

    _print_name = ("Anchored", r"\operatorname{Anchored}")


class InitialPoint(Continuous):
    """Defining this tells PyMC the density and the starting point of an `InitialPointRV`."""

    rv_type = InitialPointRV

    def logp(value, prior: Any, start: Any, summed: Any) -> TensorVariable:
        logp = pm.logp(prior, value, warn_rvs=False)
        return logp.sum(axis=tuple(range(-int(summed.data), 0)))

    def support_point(rv, prior: Any, start: Any, summed: Any) -> TensorVariable:
        return start


def add_with_initial_point(
    name: str, prior: TensorVariable, start: Array, transform: Transform, dims: tuple[str, ...]
) -> TensorVariable:
    """Add ``prior``, repeated to the shape of ``start``, to the current model."""
    if prior.ndim < start.ndim:
        prior = change_dist_size(prior, start.shape[: start.ndim - prior.ndim], expand=True)
    own = prior.owner.op.ndim_supp
    joint = max(own, transform.ndim_supp or 0)
    # The last input is the number of further axes that the transform treats as one value.
    inputs = [prior, pt.as_tensor(start), pt.constant(joint - own)]
    op = InitialPointRV(inputs, [pt.specify_shape(prior, start.shape)], ndim_supp=joint)
    return pm.modelcontext(None).register_rv(
        op(*inputs), name, dims=dims, default_transform=transform
    )


def add_whitened_precision(prior: TensorVariable, data: Scatter) -> TensorVariable:
    drop, guess = data.layout.by_pool, data.typical
    step = 1 / np.sqrt((data.dof[:, None, None] + data.p) * (1 + np.eye(data.p)))
    transform = Cone(pt.linalg.cholesky(drop(guess)), drop(step))
    return add_with_initial_point("precision", prior, drop(guess), transform, data.dims)


def add_whitened_mean(
    prior: TensorVariable, centres: Array, precisions: Array, layout: Layout
) -> TensorVariable:
    centres, root = layout.by_class(centres), pt.linalg.cholesky(layout.by_class(precisions))
    return add_with_initial_point("mu", prior, centres, Affine(centres, root), layout.mean_dims)
