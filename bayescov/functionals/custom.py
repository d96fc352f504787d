"""A user's own functional, differentiated by PyTensor."""

from collections.abc import Callable
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import Coords, MatrixFunctional, check_side, fingerprint
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array
from bayescov.numerics.linalg import symmetrize
from bayescov.numerics.matrices import Matrices, Side
from bayescov.tables.labels import Labels

_ONE_CALLER = RLock()  # a compiled PyTensor function keeps its inputs in shared storage


class Compiled(NamedTuple):
    values: Callable[[Array], Array]  # of a stack of matrices
    slope: Callable[[Array, Array], Array]  # of a weighted sum of one matrix's values
    shape: tuple[int, ...]  # of one matrix's values
    hashes: dict[str, str]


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

    is_smooth = False

    def __init__(
        self, fn: Callable[[Any], Any], of: Side = "covariance", name: str | None = None
    ) -> None:
        check_side(of)
        own = getattr(fn, "__name__", "")
        self.fn, self.of, self.title = fn, of, name or (own if own.isidentifier() else "custom")
        self._compiled: dict[int, Compiled] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def name(self, layout: Layout) -> str:
        return self.title

    def labels(self, columns: Labels) -> Coords:
        shape = self._functions(len(columns)).shape
        return {"component": list(range(shape[0]))} if shape else {}

    def hashes(self, columns: Labels) -> dict[str, str]:
        return self._functions(len(columns)).hashes

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        values = self._functions(matrices.p).values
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
        slope = self._functions(matrix.p).slope
        with _ONE_CALLER:
            slopes = [slope(self._argument(matrix), pick) for pick in np.eye(self.width(columns))]
        return Gradient.dense(self.of, symmetrize(np.array(slopes)))

    def _functions(self, p: int) -> Compiled:
        with _ONE_CALLER:
            if p not in self._compiled:
                self._compiled[p] = self._compile(p)
            return self._compiled[p]

    def _compile(self, p: int) -> Compiled:
        import pytensor
        import pytensor.tensor as pt
        from pytensor.graph import vectorize_graph

        matrix, stack = pt.dmatrix("matrix"), pt.dtensor3("stack")
        try:
            value = pt.as_tensor(self.fn(pt.specify_shape(matrix, (p, p)))).astype("float64")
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
        # An indicator's gradient is zero, and uses neither input.
        slope = pytensor.function([matrix, weights], gradient, mode=mode, on_unused_input="ignore")
        with np.errstate(all="ignore"):
            return Compiled(values, slope, values(np.eye(p)[None]).shape[1:], _hashes(value))


def _hashes(value: Any) -> dict[str, str]:
    """Another PyTensor may build another graph for one expression, so each has its own key."""
    import pytensor

    inputs = pytensor.graph.graph_inputs([value])
    constants = [one.data for one in inputs if isinstance(one, pytensor.tensor.TensorConstant)]
    expression = pytensor.dprint(value, file="str")  # which abbreviates the constants
    return {f"pytensor {pytensor.__version__}": fingerprint(*constants, text=expression)}
