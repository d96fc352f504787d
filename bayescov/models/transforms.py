"""Bijections under which a posterior looks like a standard normal to NUTS.

Their constants are factorised symbolically, so that a model which NUTS never sees pays nothing.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from bayescov.models.distributions.gaussian import half_log_det
from bayescov.numerics import Array, Mask, linalg
from bayescov.traces.record import Box


class Affine(Transform):
    """Onto vectors: ``centre + factor⁻ᵀ z``, for the Cholesky factor of a precision."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, centre: Array, factor: TensorVariable) -> None:
        self.centre, self.factor = centre, factor

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.centre + (value[..., None] * pt.linalg.inv(self.factor)).sum(axis=-2)

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return ((value - self.centre)[..., None] * self.factor).sum(axis=-2)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.zeros(value.shape[:-1]) - half_log_det(self.factor)


class MatrixAffine(Transform):
    """Onto matrices: ``centre + left @ z @ right``, for triangular ``left`` and ``right``."""

    name = "whitened"
    ndim_supp = 2

    def __init__(self, centre: Array, left: Array, right: Array) -> None:
        self.centre, self.left, self.right = centre, left, right

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.centre + pt.as_tensor(self.left) @ value @ self.right

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        left, right = np.linalg.inv(self.left), np.linalg.inv(self.right)
        return pt.as_tensor(left) @ (value - self.centre) @ right

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        rows, cols = self.centre.shape[-2:]
        volume = (cols * linalg.log_det(self.left) + rows * linalg.log_det(self.right)) / 2
        return pt.zeros(value.shape[:-2]) + volume


class Cone(Transform):
    """Onto positive definite matrices: ``root @ L @ L' @ root'``, with L = I at the origin.

    ``step * z`` fills a lower triangle, whose diagonal is then exponentiated. Its leading
    ``inverted`` columns give those of L⁻¹, and the others those of L.
    """

    name = "whitened"
    ndim_supp = 1

    def __init__(self, root: Any, step: Array, inverted: Mask | None = None) -> None:
        self.root, self.p = pt.as_tensor(root), step.shape[-1]
        rows, cols = np.tril_indices(self.p)
        places = np.zeros((self.p, self.p), dtype=int)
        places[rows, cols] = np.arange(len(rows))
        # As tensors, since PyTensor inspects a NumPy index element by element.
        self.rows, self.cols, self.places = map(pt.constant, (rows, cols, places))
        self.on_diagonal = np.diag(places).copy()
        self.step = step[..., rows, cols]
        self.inverted = np.zeros(self.p, dtype=bool) if inverted is None else inverted

    def _flip(self, triangle: TensorVariable) -> TensorVariable:
        """Invert the leading columns; doing so twice restores them."""
        if not self.inverted.any():
            return triangle
        identity, leading = np.eye(self.p), self.inverted[..., None, :]
        first, rest = pt.where(leading, triangle, identity), pt.where(leading, identity, triangle)
        return pt.linalg.solve_triangular(first, rest, lower=True, b_ndim=2)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        packed = value * self.step
        below = packed[..., self.places] * np.tri(self.p, k=-1)
        diagonal = pt.exp(packed[..., self.on_diagonal])[..., None] * np.eye(self.p)
        half = self.root @ self._flip(below + diagonal)
        return half @ half.mT

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        inverse = pt.linalg.inv(self.root)
        triangle = self._flip(pt.linalg.cholesky(inverse @ value @ inverse.mT))
        packed = triangle[..., self.rows, self.cols]
        return packed[..., self.on_diagonal].set(pt.log(packed[..., self.on_diagonal])) / self.step

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        p, remaining = self.p, np.arange(self.p, 0, -1)
        powers = np.where(self.inverted, -remaining - p, remaining + 1)
        constant = p * np.log(2) + np.log(self.step).sum(axis=-1)
        constant = constant + (p + 1) * pt.linalg.slogdet(self.root)[1]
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
        # Near the upper limit it is W⁻¹, not W, that is Wishart-like; anything else leaves funnels.
        root = vectors * np.sqrt(height / (1 - height))[..., None, :]
        self.cone = Cone(root, step, inverted=height > 1 / 2)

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
