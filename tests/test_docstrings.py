"""The examples in the docstrings run as they are shown."""

import doctest
import importlib
import pkgutil
from pathlib import Path

import pytest

import sqlve
from sqlve import Factor, Model

MODULES = [
    module
    for found in pkgutil.walk_packages(sqlve.__path__, "sqlve.")
    if not found.name.endswith("__main__")
    and ">>>" in Path((module := importlib.import_module(found.name)).__file__).read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_examples(module, weather):
    sizes = Factor.costs({"size": ["S", "L"], "cost": [3, 6]}, ["size"])
    colours = Factor.costs({"colour": ["red", "blue"], "cost": [0, 1]}, ["colour"])
    unlike = Model([Factor.where("a <> b AND b <> c AND a <> c")], dict.fromkeys("abc", (1, 2, 3)))
    models = {"rain": weather, "prices": Model([sizes, colours]), "unlike": unlike}
    failed, attempted = doctest.testmod(module, extraglobs=models, report=False)
    assert attempted and not failed
