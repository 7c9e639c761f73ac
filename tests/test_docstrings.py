"""The examples in the docstrings run as they are shown."""

import doctest
import importlib
from pathlib import Path

import pytest
from optional import require

import sqlve
from sqlve import Factor, Model

ROOT = Path(sqlve.__file__).parent.parent
MODULES = [  # found by their text, since a driver's module cannot be imported without its extra
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("sqlve/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_examples(module, weather):
    if module.endswith("_objects"):
        require(module.split(".")[-1].removesuffix("_objects"))
    sizes = Factor.costs({"size": ["S", "L"], "cost": [3, 6]}, ["size"])
    colours = Factor.costs({"colour": ["red", "blue"], "cost": [0, 1]}, ["colour"])
    unlike = Model([Factor.where("a <> b AND b <> c AND a <> c")], dict.fromkeys("abc", (1, 2, 3)))
    models = {"rain": weather, "prices": Model([sizes, colours]), "unlike": unlike}
    failed, attempted = doctest.testmod(importlib.import_module(module), extraglobs=models, report=False)
    assert attempted and not failed
