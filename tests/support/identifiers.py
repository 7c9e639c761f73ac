"""The names that sqlve's own SQL uses. A user may give any of them to a variable."""

import re
from functools import cache

import sqlve
from sqlve import Factor, Model


@cache
def own_identifiers():
    pair = Factor.weights(sqlve.sql("SELECT 1 AS A, 1 AS B, 1 AS P"), ["A", "B"], "P", child="B")
    model = Model([pair, Factor.from_array({"C": range(8)}, range(8), name="C")])
    asked = [
        ("marginals",),
        ("mpe",),
        ("counts",),
        ("best", 2),
        ("sample", 999, 1),
        ("score", {"A": [1]}, ["B"]),
    ]
    with sqlve.connect() as engine:
        scripts = [sqlve.explain(model, *question, engine=engine).to_sql() for question in asked]
    code = re.sub(r"--.*|'[^']*'|\"[^\"]*\"", "", "\n".join(scripts))
    return sorted(set(re.findall(r"\b[a-z][a-z0-9_]*", code)))
