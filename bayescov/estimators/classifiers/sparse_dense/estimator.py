"""Sparse-and-dense LDA with given penalties."""

from dataclasses import replace
from decimal import ROUND_CEILING, Context
from typing import Self

import numpy as np

from bayescov.estimators.base import atomic
from bayescov.estimators.classifiers.sparse_dense.base import SparseDenseBase
from bayescov.estimators.classifiers.sparse_dense.folds import FOLDS, make_splits
from bayescov.estimators.classifiers.sparse_dense.held_out import Grid, HeldOut
from bayescov.estimators.classifiers.sparse_dense.objective import Objective
from bayescov.estimators.classifiers.sparse_dense.rules import LinearRule
from bayescov.estimators.classifiers.training import Training
from bayescov.estimators.duplicates import without_copies
from bayescov.numerics import ArrayLike
from bayescov.numerics.blas import serial_blas
from bayescov.tables.arguments import require_above


class SparseDenseLDA(SparseDenseBase):
    """LDA whose directions are a few large coefficients plus many small ones.

    With θ_k = β_k + δ_k, it minimises (S2.1) of Wang, Ren and Mai::

        Σ_k [θ_k'Σ̂θ_k/2 - m_k'θ_k + λ₂‖β_k‖²] + λ₁ Σ_j ‖δ_·j‖,

    where Σ̂ is the covariance within classes (divisor n - classes) and m_k a class's mean less a
    reference. Probabilities come from an LDA on projections of held-out rows. With more columns
    than rows, no p × p matrix is formed. Constant columns are ignored, and copies of a row, as in a
    bootstrap sample, count once.

    Parameters
    ----------
    lambda1 : float, optional
        The group lasso penalty. If Σ̂ is singular, a small one leaves the objective without a
        minimum and is refused. By default, halfway from there to where δ is zero.
    lambda2 : float, optional
        The ridge penalty; by default half the mean non-zero eigenvalue of Σ̂.
    baseline : class label, optional
        The class whose mean is the reference, as in the paper. By default the reference is the mean
        of all rows, so that the names and order of the classes do not matter.
    standardize : bool
        Whether the penalties act on columns with unit variance within classes.
    priors : (classes,) array or dict, optional
        The classes' probabilities before a row is seen; by default their shares of the rows.
    tol : float
        The largest violation of the optimality conditions, relative to the λ₁ at which δ is zero.
    max_iter : int
        The most sweeps of coordinate descent for one pair of penalties.

    Attributes
    ----------
    sparse_coef_, dense_coef_, directions_ : (directions, p) array
        δ, β and θ, in the data's units.
    direction_classes_ : (directions,) array
        The class of each direction: all but the baseline.
    selected_features_ : list
        The names, or else positions, of the columns where δ is not zero, the strongest first.
    lambda1_, lambda2_ : float
    classes_, priors_ : (classes,) array
    mean_ : (p,) array

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> SparseDenseLDA().fit(X, y).selected_features_[0]
    'flavanoids'
    """

    def __init__(
        self,
        lambda1: float | None = None,
        lambda2: float | None = None,
        baseline: ArrayLike = None,
        standardize: bool = True,
        *,
        priors: ArrayLike = None,
        tol: float = 1e-8,
        max_iter: int = 10_000,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.baseline = baseline
        self.standardize = standardize
        self.priors = priors
        self.tol = tol
        self.max_iter = max_iter

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to a data frame or (n, p) array, and its n class labels."""
        require_above(0, lambda1=None if self.lambda1 == 0 else self.lambda1, lambda2=self.lambda2)
        rows, codes = without_copies(*self._read_training(X, y))
        data, settings = Training.of(rows, codes), self._settings(codes)
        data.refuse_all_constant()
        with serial_blas():
            objective = Objective.of(data, settings)
            self.lambda2_ = float(self.lambda2 or objective.unit_lambda2)
            self.lambda1_ = self._valid_lambda1(objective)
            path = objective.solve(np.array([self.lambda1_]), self.lambda2_)

            # The same λ₁ could have no minimum on fewer rows, so folds take its place in the range.
            fraction = objective.fraction_of(self.lambda1_, self.lambda2_)
            grid = Grid(np.array([fraction]), np.array([self.lambda2_ / objective.unit_lambda2]))
            splits = make_splits(FOLDS, codes, np.arange(len(codes)), self._class_labels)
            held = HeldOut.project(rows, codes, splits, grid, settings)
        path = replace(path, converged=path.converged and held.converged)
        self._keep(objective, path, np.ones(1), LinearRule.fit(held.projections[0], held))
        return self

    def _valid_lambda1(self, objective: Objective) -> float:
        if self.lambda1 is None:
            return float(objective.lambda1_at(0.5, self.lambda2_))
        least = objective.critical_lambda1(enough=self.lambda1)
        if self.lambda1 < least:
            shown = Context(4, ROUND_CEILING).create_decimal(least)
            raise ValueError(
                f"With lambda1={self.lambda1} the objective has no minimum, because the covariance "
                f"is singular. The smallest valid value for these data is {shown:g}. Leave lambda1 "
                "out, or use SparseDenseLDACV."
            )
        return float(self.lambda1)
