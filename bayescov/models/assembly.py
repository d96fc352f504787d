"""From a posed problem to a PyMC model, and back while nobody has changed the model."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescov.models.means.slopes import add_slopes
from bayescov.models.observation import add_rows, add_statistics
from bayescov.models.problem import Problem
from bayescov.traces.groups import OBSERVED, data_variables
from bayescov.traces.record import RECORD_DIM, Record

_built: WeakKeyDictionary[pm.Model, tuple[Problem, list[object]]] = WeakKeyDictionary()


class Model(pm.Model):
    """A model whose record says if variables or potentials were added to it.

    The record is all that a trace from ``pm.sample`` keeps of the model.
    """

    def add_named_variable(self, var: Any, dims: Any = None) -> None:
        super().add_named_variable(var, dims)
        if "record" in self.named_vars.keys() - {var.name}:
            self.set_dim(RECORD_DIM, 1, [current_record(self).to_json()])

    def copy(self) -> pm.Model:
        clone = super().copy()
        clone.__class__ = Model
        return clone


def assemble(problem: Problem) -> pm.Model:
    sample, layout = problem.sample, problem.sample.layout
    far = problem.far_mode
    data = problem.mean.scatter(sample) if far is None else sample.scatter_about(far)
    data = replace(data, typical=problem.prior.guess(data))
    with Model(coords=layout.coords, model=None) as model:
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
        record = replace(problem.record, variables=_density_terms(model))
        model.add_coord(RECORD_DIM, [record.to_json()])
        _add_data("record", (RECORD_DIM,), np.zeros(1))
    _built[model] = problem, _identities(model)
    return model


def original_problem(model: pm.Model) -> Problem | None:
    """The problem that a model was built for; None if it has changed since, or is not ours."""
    problem, then = _built.get(model, (None, []))
    now = _identities(model)
    same = len(then) == len(now) and all(a is b for a, b in zip(then, now, strict=True))
    return problem if same else None


def current_record(model: pm.Model) -> Record:
    """The record of one of our models or of a copy, marked if it now has another density."""
    record = Record.from_json(model.coords[RECORD_DIM][0])
    return replace(record, changed=record.changed or _density_terms(model) != record.variables)


def _density_terms(model: pm.Model) -> list[str]:
    """The names of the free variables, the observed ones and the potentials."""
    others = {variable.name for variable in model.deterministics + model.data_vars}
    return sorted(model.named_vars.keys() - others)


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
