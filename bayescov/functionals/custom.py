"""A user's own functional, differentiated by PyTensor."""

from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np

from bayescov.data.labels import Labels
from bayescov.data.layout import Layout
from bayescov.functionals.base import Coords, MatrixFunctional, check_side
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array
from bayescov.numerics.linalg import symmetrize
from bayescov.numerics.matrices import Matrices, Side

_ONE_CALLER = RLock()  # a compiled PyTensor function keeps its inputs in shared storage


class custom(MatrixFunctional):
    """Any differentiable function of Σ or Ω.

    Parameters
    ----------
    fn : callable
        Takes the (p, p) matrix as a PyTensor tensor, and returns a scalar or a vector.
    of : "covariance" or "precision"
    name : str, optional
        By default the function's own.

    Examples
    --------
    >>> variance_ratio = custom(lambda sigma: sigma[0, 0] / sigma[1, 1], name="variance_ratio")
    """

    def __init__(
        self, fn: Callable[[Any], Any], of: Side = "covariance", name: str | None = None
    ) -> None:
        check_side(of)
        own = getattr(fn, "__name__", "")
        self.fn, self.of, self.title = fn, of, name or (own if own.isidentifier() else "custom")
        self._compiled: dict[int, tuple[Any, Any, tuple[int, ...]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def name(self, layout: Layout) -> str:
        return self.title

    def labels(self, columns: Labels) -> Coords:
        _, _, shape = self._functions(len(columns))
        return {"component": list(range(shape[0]))} if shape else {}

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        values, _, _ = self._functions(matrices.p)
        with _ONE_CALLER:
            found = values(self._argument(matrices).reshape(-1, matrices.p, matrices.p))
            if matrices.rank == matrices.p:
                return found
            nudged = values(self._argument(matrices, 1000).reshape(-1, matrices.p, matrices.p))
        # A function that needs the missing inverse depends on the ridge that stands in for it.
        return np.where(np.isclose(found, nudged, rtol=1e-4, atol=0), found, np.nan)

    def _argument(self, matrices: Matrices, ridge: float = 1) -> Array:
        matrix = matrices.get(self.of)
        return matrix * (1 + ridge * 1e-11 * (matrices.rank < matrices.p) * np.eye(matrices.p))

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        _, slope, _ = self._functions(matrix.p)
        with _ONE_CALLER:
            slopes = [slope(self._argument(matrix), pick) for pick in np.eye(self.width(columns))]
        return Gradient.dense(self.of, symmetrize(np.array(slopes)))

    def _functions(self, p: int) -> tuple[Any, Any, tuple[int, ...]]:
        with _ONE_CALLER:
            if p not in self._compiled:
                self._compiled[p] = self._compile(p)
            return self._compiled[p]

    def _compile(self, p: int) -> tuple[Any, Any, tuple[int, ...]]:
        """Values for a stack, the gradient of a weighted sum of them, and one value's shape."""
        import pytensor
        import pytensor.tensor as pt
        from pytensor.graph.replace import vectorize_graph

        matrix, stack = pt.dmatrix("matrix"), pt.dtensor3("stack")
        try:
            value = pt.as_tensor(self.fn(pt.specify_shape(matrix, (p, p))))
        except (TypeError, AttributeError, NotImplementedError, np.linalg.LinAlgError) as error:
            raise TypeError(
                f"custom could not apply {self.title} to a PyTensor matrix. "
                f"Write it with pytensor.tensor in place of NumPy. ({error})"
            ) from error
        if value.ndim > 1:
            raise ValueError(f"{self.title} must return a scalar or a vector, not a matrix.")
        weights = pt.dvector("weights")
        gradient = pytensor.grad((value.ravel() * weights).sum(), matrix)
        # Batched NumPy is fast enough here, and starts at once where a compiler takes seconds.
        mode = pytensor.compile.Mode(linker="py", optimizer="fast_compile")
        values = pytensor.function([stack], vectorize_graph(value, {matrix: stack}), mode=mode)
        slope = pytensor.function([matrix, weights], gradient, mode=mode)
        with np.errstate(all="ignore"):
            return values, slope, values(np.eye(p)[None]).shape[1:]
