"""From a posed problem to a PyMC model, and back while nobody has changed the model."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescov.data.record import RECORD_DIM
from bayescov.data.sample import Sample
from bayescov.data.trace import OBSERVED, data_variables
from bayescov.models.distributions.normal import FactorNormal, IncompleteNormal, ScatterMatrix
from bayescov.models.problem import Problem

_built: WeakKeyDictionary[pm.Model, tuple[Problem, list[object]]] = WeakKeyDictionary()


def assemble(problem: Problem) -> pm.Model:
    sample, layout = problem.sample, problem.sample.layout
    far = problem.far_mode
    data = problem.mean.scatter(sample) if far is None else sample.scatter_about(far)
    data = replace(data, typical=problem.prior.guess(data))
    coords = layout.coords | {RECORD_DIM: [problem.record.to_json()]}
    with pm.Model(coords=coords, model=None) as model:
        given = {name: _add_data(name, *held) for name, held in data_variables(sample).items()}
        problem.prior.add_precision(data)
        if model.named_vars_to_dims.get("precision") != data.dims:
            raise ValueError(f"A prior must add a variable 'precision' with dims={data.dims}.")
        precision = model["precision"]
        factor = pt.linalg.cholesky(precision)
        mean = problem.mean.add_mean(sample, factor, data.typical)
        _add_likelihood(sample, given, mean, precision, factor)
    _built[model] = problem, _identities(model)
    return model


def original_problem(model: pm.Model) -> Problem | None:
    """The problem that a model was built for; None if it has changed since, or is not ours."""
    problem, then = _built.get(model, (None, []))
    now = _identities(model)
    same = len(then) == len(now) and all(a is b for a, b in zip(then, now, strict=True))
    return problem if same else None


def _identities(model: pm.Model) -> list[object]:
    arrays = [variable.get_value(borrow=True) for variable in model.data_vars]
    mappings = (model.named_vars, model.rvs_to_values, model.rvs_to_transforms, model.coords)
    lists = (model.free_RVs, model.observed_RVs, model.potentials, arrays)
    return [item for items in (*(m.values() for m in mappings), *lists) for item in items]


def _add_data(name: str, dims: tuple[str, ...], values: Any) -> Any:
    # PyMC refuses NaN in new data, since it would not impute it; our likelihood leaves it out.
    blank = np.zeros((2,) * values.ndim, values.dtype)
    variable = pm.Data(f"{name}_data" if name in OBSERVED else name, blank, dims=dims, borrow=True)
    variable.set_value(values, borrow=True)
    variable.get_value(borrow=True).flags.writeable = False  # an edit in place would go unseen
    return variable


def _add_likelihood(
    sample: Sample, given: dict[str, Any], mean: Any, precision: Any, factor: Any
) -> None:
    layout = sample.layout
    if sample.rows is not None:
        if layout.classes:
            mean = pt.as_tensor(mean)[given["y"]]
            factor = factor if layout.pooled else factor[given["y"]]
        likelihood = IncompleteNormal if sample.gaps else FactorNormal
        likelihood("x", mean, factor, observed=given["x"], dims=("row", "feature"))
        return
    n, dims = given["n"], (*layout.mean_dims, "feature_bis")
    ScatterMatrix("scatter", precision, n - 1, observed=given["scatter"], dims=dims)
    if mean is not None:
        factor = pt.sqrt(n)[..., None, None] * factor
        FactorNormal("sample_mean", mean, factor, observed=given["sample_mean"], dims=dims[:-1])
