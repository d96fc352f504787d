"""The log-determinant and the entropy."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import Directions, MatrixFunctional, Regime, call, check_side
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, pivots
from bayescov.numerics.matrices import Matrices, Side, SingularError
from bayescov.numerics.pivots import Estimate
from bayescov.tables.labels import Labels


class Determinantal(MatrixFunctional):
    """``slope * log det Σ + intercept``."""

    @abstractmethod
    def line(self, p: int) -> tuple[float, float]: ...

    def regime(self, layout: Layout) -> Regime:
        return Regime("p³", "p³")

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        slope, intercept = self.line(matrices.p)
        return slope * matrices.log_det + intercept

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        if matrix.rank < matrix.p:
            raise SingularError
        directions, core = np.zeros((1, 0), dtype=np.intp), np.zeros((1, 0, 0))
        return Gradient("covariance", directions, core, log_det=self.line(matrix.p)[0])

    def directions(self, columns: Labels) -> Directions:
        return {}

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        slope, intercept = self.line(len(columns))
        return slope * pivots.log_det(estimate, np.sign(slope) * z) + intercept


@dataclass(frozen=True)
class log_det(Determinantal):
    """log det Σ, or with ``of="precision"`` its negative."""

    of: Side = "covariance"

    def __post_init__(self) -> None:
        check_side(self.of)

    def name(self, layout: Layout) -> str:
        return call("log_det", of=self.of)

    def line(self, p: int) -> tuple[float, float]:
        return (1 if self.of == "covariance" else -1), 0


@dataclass(frozen=True)
class entropy(Determinantal):
    """The differential entropy in nats, (p log 2πe + log det Σ) / 2."""

    def name(self, layout: Layout) -> str:
        return "entropy"

    def line(self, p: int) -> tuple[float, float]:
        return 1 / 2, p * (1 + np.log(2 * np.pi)) / 2
