"""What the conversions to pgmpy and pyAgrum share."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError, listing
from sqlve.formats.dense import dense_tables
from sqlve.model import Model

Tensors = dict[tuple[str, ...], NDArray[np.float64]]

_MAX_AXES = 64  # NumPy's limit


def library(module: str) -> Any:
    """Import on first use: these libraries are optional, and slow to load."""
    try:
        # pyAgrum's extensions warn as they load, and crash later if that warning was made an error.
        with warnings.catch_warnings(action="ignore"):
            return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise InputError(f"cannot import {package} ({error}); run: pip install {package}") from None


def tensors(model: Model) -> list[tuple[tuple[str, ...], NDArray[np.float64]]]:
    """Each factor's scope, and its weights with an axis for each variable. A child comes last."""
    for factor in model.factors:
        if len(factor.scope) > _MAX_AXES:
            raise InputError(f"{factor} has more variables than the {_MAX_AXES} axes of an array")
    return [
        (table.scope, table.values.reshape([len(model.variables[name].states or ()) for name in table.scope]))
        for table in dense_tables(model)
    ]


def markov_tensors(model: Model) -> Tensors:
    """The same product with one table for each scope, none on no variables, and every variable in one.

    pyAgrum refuses a second factor on a scope, and pgmpy counts equal factors once.
    """
    merged: Tensors = {}
    first = next(iter(model.variables))
    for scope, values in tensors(model):
        if not scope:
            scope, values = (first,), np.full(len(model.variables[first].states or ()), values)
        key = tuple(sorted(scope))
        values = values.transpose([scope.index(name) for name in key])
        try:
            with np.errstate(over="raise", under="raise"):
                merged[key] = merged[key] * values if key in merged else values
        except FloatingPointError:
            cause = f"the product of the factors on {listing(key)} is outside the range of a double"
            raise InputError(f"{cause}; rescale them") from None
    used = {name for scope in merged for name in scope}
    for name, variable in model.variables.items():
        if name not in used:
            merged[name,] = np.ones(len(variable.states or ()))
    return merged
