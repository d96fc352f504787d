"""A PyMC model that knows the problem it was built for, and whether it has changed since."""

import time
from dataclasses import replace
from traceback import walk_stack
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import ancestors

from bayescov.data.layout import Layout
from bayescov.data.replacement import read_replacement
from bayescov.models.problem import Problem
from bayescov.numerics import ArrayLike
from bayescov.tables.labels import listing
from bayescov.traces.checksum import checksum
from bayescov.traces.groups import NOISE, OBSERVED
from bayescov.traces.record import RECORD_DIM, Record

KEPT_REPLACEMENTS = 16


class Model(pm.Model):
    """It keeps its record current, since that is all that ``pm.sample`` keeps of a model."""

    problem: Problem | None = None
    layout: Layout
    given: tuple[str, ...] = ()  # the data variables that it was built with, by `_trace_name`
    has_gaps = False  # whether its likelihood can leave out empty cells
    _as_built: tuple[object, ...] = ()

    def seal(self, problem: Problem | None) -> None:
        """Note that the model, as it now stands, has this problem's posterior."""
        self.problem, self._as_built = problem, _identities(self)
        for name, values in model_data(self).items():
            if name in self.given:
                values.flags.writeable = False  # an edit in place would go unseen

    def copy(self) -> pm.Model:
        clone = super().copy()
        clone.__class__ = Model
        clone.layout, clone.given, clone.has_gaps = self.layout, self.given, self.has_gaps
        clone.seal(original_problem(self))
        return clone

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self.seal(original_problem(self))

    def add_named_variable(self, var: Any, dims: Any = None) -> None:
        super().add_named_variable(var, dims)
        if "record" in self.named_vars.keys() - {var.name}:
            self.set_dim(RECORD_DIM, 1, [current_record(self).to_json()])

    def set_data(self, name: str, values: ArrayLike, coords: Any = None) -> None:
        """As in PyMC, but a table is checked as the first was, and aligned by name."""
        what = _trace_name(self[name])
        if self[name] not in self.data_vars or what not in self.given or what == "centres":
            super().set_data(name, values, coords)
            return
        before = _record(self)
        values = read_replacement(what, values, self.layout, self.has_gaps, model_data(self))
        super().set_data(name, np.zeros_like(values), coords)  # PyMC would mask NaN, and round
        self[name].set_value(values, borrow=True)
        replaced = [*before.replaced[-KEPT_REPLACEMENTS:], (time.time(), before.checksum)]
        record = replace(current_record(self), replaced=replaced)
        self.set_dim(RECORD_DIM, 1, [record.to_json()])

    def compile_fn(self, outs: Any, *, inputs: Any = None, **options: Any) -> Any:
        """As in PyMC, whose posterior predictive would take the prior for what a trace lacks."""
        predictive = pm.sample_posterior_predictive.__code__
        for frame in (frame for frame, _ in walk_stack(None) if frame.f_code is predictive):
            drawn = set(ancestors(outs, blockers=inputs)).difference(inputs)
            built = set(_record(self).variables).difference(
                frame.f_locals["sample_vars"] or (), [NOISE]
            )
            if lacking := [rv.name for rv in self.free_RVs if rv in drawn and rv.name in built]:
                raise ValueError(
                    f"This trace has no draws of {listing(lacking)}, so new rows would come from "
                    "the prior. Use a whole trace: sample without functionals=, and do not derive."
                )
        return super().compile_fn(outs, inputs=inputs, **options)


def original_problem(model: pm.Model) -> Problem | None:
    """The problem that a model was built for; None if it has changed since, or is not ours."""
    if not isinstance(model, Model):
        return None
    then, now = model._as_built, _identities(model)
    same = len(then) == len(now) and all(a is b for a, b in zip(then, now, strict=True))
    return model.problem if same else None


def current_record(model: pm.Model) -> Record:
    """The record of one of our models or of a copy, for its present density and data."""
    record = _record(model)
    changed = record.changed or density_terms(model) != record.variables
    return replace(record, changed=changed, checksum=checksum(model_data(model)))


def density_terms(model: pm.Model) -> list[str]:
    """The names of the free variables, the observed ones and the potentials."""
    others = {variable.name for variable in model.deterministics + model.data_vars}
    return sorted(model.named_vars.keys() - others)


def model_data(model: pm.Model) -> dict[str, Any]:
    """The values of a model's ``pm.Data``, under the names that they have in a trace."""
    return {
        _trace_name(one): one.get_value(borrow=True) if hasattr(one, "get_value") else one.data
        for one in model.data_vars
    }


def _record(model: pm.Model) -> Record:
    return Record.from_json(model.coords[RECORD_DIM][0])


def _trace_name(variable: Any) -> str:
    name = variable.name.removesuffix("_data")
    return name if name in OBSERVED else variable.name


def _identities(model: pm.Model) -> tuple[object, ...]:
    mappings = (model.named_vars, model.rvs_to_values, model.rvs_to_transforms, model.coords)
    lists = (model.free_RVs, model.observed_RVs, model.potentials, model_data(model).values())
    return tuple(item for items in (*(m.values() for m in mappings), *lists) for item in items)
