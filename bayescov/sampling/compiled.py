"""Compiling a model's density once for all models of the same shape.

PyMC builds data and hyperparameters into the code that it compiles. Here every real constant
is lifted out as data of a flat stand-in model, whose compiled form can then be given new ones.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.tensor import TensorVariable

from bayescov.models.pymc_internals import toposort
from bayescov.numerics import Array
from bayescov.traces.groups import NOISE

KEPT_SHAPES = 16
UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer=None)

_compiled: dict[Hashable, Any] = {}


def reported(model: pm.Model) -> list[Any]:
    return [one for one in model.free_RVs + model.deterministics if one.name != NOISE]


def compile_model(model: pm.Model) -> Any:
    """A nutpie model that reports the free and deterministic variables of a continuous model."""
    shown = reported(model)
    names = [variable.name for variable in shown]
    free, outputs = _flatten(model, [model.logp(), *model.replace_rvs_by_values(shown)])
    fixed, structure = _split(free, outputs)
    values = pytensor.function([], fixed, mode=UNCOMPILED)()
    data = np.concatenate([value.ravel() for value in values if value.dtype == "float64"])
    built_in = tuple(value.tobytes() for value in values if value.dtype != "float64")
    key = (tuple(names), structure, built_in, tuple(value.shape for value in values))
    if key not in _compiled:
        if len(_compiled) == KEPT_SHAPES:
            del _compiled[next(iter(_compiled))]
        _compiled[key] = _compile(free, outputs, dict(zip(fixed, values, strict=True)), names)
    return _compiled[key].with_data(bayescov_data=data)


def _flatten(model: pm.Model, outputs: list[Any]) -> tuple[TensorVariable, list[Any]]:
    """The outputs as functions of one vector, which is zero at the model's initial point."""
    start = model.initial_point(random_seed=0)
    free = pt.vector("free", shape=(sum(value.size for value in start.values()),))
    swaps, first = {}, 0
    for variable in model.value_vars:
        origin = start[variable.name]
        own = free[first : (first := first + origin.size)].reshape(origin.shape)
        swaps[variable] = variable.type.filter_variable(pt.constant(origin, dtype="float64") + own)
    return free, graph_replace(outputs, swaps, strict=False)


def _split(free: TensorVariable, outputs: list[Any]) -> tuple[list[TensorVariable], Hashable]:
    """The largest tensors that do not depend on ``free``, and a key to the graph built on them."""
    places: dict[Any, Hashable] = {free: free.type}
    fixed: dict[TensorVariable, int] = {}

    def place(variable: Any) -> Hashable:
        if variable in places:
            return places[variable]
        if isinstance(variable, TensorVariable):
            return "fixed", fixed.setdefault(variable, len(fixed)), variable.type
        return repr(variable.data)

    steps: list[Hashable] = []
    for node in toposort(outputs):
        tensors = all(isinstance(output, TensorVariable) for output in node.outputs)
        if not tensors or any(variable in places for variable in node.inputs):
            steps.append((node.op, *map(place, node.inputs)))
            places |= {output: (len(steps), output.index) for output in node.outputs}
    key = (*steps, *map(place, outputs))
    return list(fixed), key


def _compile(
    free: TensorVariable, outputs: list[Any], fixed: dict[TensorVariable, Array], names: list[str]
) -> Any:
    with pm.Model(model=None) as flat:
        swaps = {free: free.type.filter_variable(pm.Flat("bayescov_free", shape=free.type.shape))}
        # One array for all, since nutpie takes seconds to compile the handling of each.
        size = sum(value.size for value in fixed.values() if value.dtype == "float64")
        data, first = pm.Data("bayescov_data", np.zeros(size), shape=(size,)), 0
        for part, value in fixed.items():
            held = pt.constant(value)
            if value.dtype == "float64":
                held = data[first : (first := first + value.size)].reshape(value.shape)
            swaps[part] = part.type.filter_variable(held)
        logp, *reported = graph_replace(outputs, swaps, strict=False)
        pm.Potential("bayescov_density", logp)
        for name, value in zip(names, reported, strict=True):
            pm.Deterministic(name, value)
    return nutpie.compile_pymc_model(flat, var_names=names)
