"""From a posed problem to a PyMC model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayescov.models.means.slopes import add_slopes
from bayescov.models.model import Model, density_terms, model_data
from bayescov.models.observation import add_rows, add_statistics
from bayescov.models.problem import Problem
from bayescov.traces.checksum import checksum
from bayescov.traces.groups import OBSERVED, data_variables
from bayescov.traces.record import RECORD_DIM


@pytensor.config.change_flags(floatX="float64")  # a precision matrix needs its digits
def assemble(problem: Problem) -> pm.Model:
    sample, layout = problem.sample, problem.sample.layout
    far = problem.far_mode
    data = problem.mean.scatter(sample) if far is None else sample.scatter_about(far)
    data = replace(data, typical=problem.prior.guess(data))
    with Model(coords=problem.likelihood.coords, model=None) as model:
        variables = data_variables(problem.likelihood)
        given = {name: _add_data(name, *held) for name, held in variables.items()}
        problem.prior.add_precision(data)
        if model.named_vars_to_dims.get("precision") != data.dims:
            raise ValueError(f"A prior must add a variable 'precision' with dims={data.dims}.")
        precision = model["precision"]
        factor = pt.linalg.cholesky(precision)
        mean = problem.mean.add_mean(sample, factor, data.typical)
        if problem.likelihood.rows is None:
            add_statistics(layout, given, mean, precision, factor)
        else:
            slopes = add_slopes(sample, data.typical) if layout.terms else None
            add_rows(problem.likelihood, given, mean, slopes, factor)
        record = replace(problem.record, variables=density_terms(model))
        if len(model.data_vars) > len(given):  # a prior's own may have a name that is hashed
            record = replace(record, checksum=checksum(model_data(model)))
        model.add_coord(RECORD_DIM, [record.to_json()])
        _add_data("record", (RECORD_DIM,), np.zeros(1))
    model.layout, model.given, model.has_gaps = layout, tuple(given), sample.missingness is not None
    model.seal(problem)
    return model


def _add_data(name: str, dims: tuple[str, ...], values: Any) -> Any:
    # PyMC refuses NaN in new data, since it would not impute it; our likelihood leaves it out.
    blank = np.zeros((2,) * values.ndim, values.dtype)
    variable = pm.Data(f"{name}_data" if name in OBSERVED else name, blank, dims=dims, borrow=True)
    variable.set_value(values, borrow=True)
    return variable
