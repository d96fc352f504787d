"""Bijections under which a posterior looks like a standard normal to NUTS."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from bayescov.data.record import Box
from bayescov.models.distributions.normal import half_log_det
from bayescov.numerics import Array, linalg


class Affine(Transform):
    """Onto vectors: ``centre + root @ z``, for a lower-triangular root."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, centre: Array, root: Array) -> None:
        self.centre, self.root = centre, root

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.centre + (value[..., None, :] * self.root).sum(axis=-1)

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return ((value - self.centre)[..., None, :] * linalg.invert_lower(self.root)).sum(axis=-1)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros(value.shape[:-1]) + linalg.log_det(self.root) / 2


class Cone(Transform):
    """Onto positive definite matrices: ``root @ L @ L' @ root'``, with L = I at the origin.

    With y the lower triangle of ``step * z``, L has exp(y_ii) on its diagonal and
    y_ij exp(tilt_i y_ii + tilt_j y_jj) below it.
    """

    name = "whitened"
    ndim_supp = 1

    def __init__(self, root: Array, step: Array, tilt: Array | None = None) -> None:
        self.root, self.p = root, root.shape[-1]
        self.rows, self.cols = np.tril_indices(self.p)
        self.on_diagonal = np.flatnonzero(self.rows == self.cols)
        self.step = np.broadcast_to(step, root.shape)[..., self.rows, self.cols]
        self.tilt = np.zeros(self.p) if tilt is None else tilt

    def _stretch(self, log_diagonal: TensorVariable) -> Any:
        if not self.tilt.any():
            return 1.0
        side = pt.exp(self.tilt * log_diagonal)
        return side[..., :, None] * side[..., None, :]

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        packed = value * self.step
        log_diagonal = packed[..., self.on_diagonal]
        places = np.zeros((self.p, self.p), dtype=int)
        places[self.rows, self.cols] = np.arange(len(self.rows))
        below = packed[..., places] * np.tri(self.p, k=-1) * self._stretch(log_diagonal)
        half = self.root @ (below + pt.exp(log_diagonal)[..., None] * np.eye(self.p))
        return half @ half.mT

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        inverse = np.linalg.inv(self.root)
        factor = pt.linalg.cholesky(inverse @ value @ inverse.mT)
        log_diagonal = pt.log(pt.diagonal(factor, axis1=-2, axis2=-1))
        packed = (factor / self._stretch(log_diagonal))[..., self.rows, self.cols]
        return packed[..., self.on_diagonal].set(log_diagonal) / self.step

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        p = self.p
        powers = np.arange(p + 1, 1, -1) + (p - 1) * self.tilt
        constant = p * np.log(2) + np.log(self.step).sum(axis=-1)
        constant += (p + 1) * np.linalg.slogdet(self.root)[1]
        return constant + (powers * (value * self.step)[..., self.on_diagonal]).sum(axis=-1)


class SpectralBox(Transform):
    """Onto a box of eigenvalues: ``low I + (high - low) W (I + W)⁻¹``, with W from a `Cone`.

    It needs no eigendecomposition, whose gradient fails at ties. The origin maps to the matrix
    with the given descending eigenvalues and eigenvectors.
    """

    name = "boxed"
    ndim_supp = 1

    def __init__(self, box: Box, values: Array, vectors: Array, dof: Array) -> None:
        self.low, self.width, self.p = box.low, box.high - box.low, values.shape[-1]
        self.units = linalg.outer(np.array(box.units))
        height = (values - box.low) / self.width
        rate = self.width * height * (1 - height) * np.sqrt(dof[..., None] + 1)
        step = np.minimum(linalg.outer(np.sqrt(values / rate)), 1)
        # Tilting by height removes the funnel between eigenvalues pressed to the upper limit.
        self.cone = Cone(vectors * np.sqrt(height / (1 - height))[..., None, :], step, height)

    def _parts(self, value: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
        inner = self.cone.backward(value)
        return inner, pt.linalg.cholesky(np.eye(self.p) + inner)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        inner, factor = self._parts(value)
        share = pt.linalg.cho_solve((factor, True), inner, b_ndim=2)
        return (self.low * np.eye(self.p) + self.width * (share + share.mT) / 2) / self.units

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        share = (value * self.units - self.low * np.eye(self.p)) / self.width
        return self.cone.forward(pt.linalg.solve(np.eye(self.p) - share, share, b_ndim=2))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        constant = np.log(self.width / self.units)[np.tril_indices(self.p)].sum()
        squeeze = 2 * (self.p + 1) * half_log_det(self._parts(value)[1])
        return self.cone.log_jac_det(value) + constant - squeeze
