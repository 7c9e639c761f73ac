"""Counts under a projection whose other variables may be functions of it."""

from itertools import product
from random import Random

import pytest

import sqlve


def cnf(tmp_path, variables, shown, clauses):
    lines = [f"p cnf {variables} {len(clauses)}", f"c ind {' '.join(map(str, shown))} 0"]
    lines += [" ".join(map(str, [*clause, 0])) for clause in clauses]
    (tmp_path / "f.cnf").write_text("\n".join(lines))
    return sqlve.read(tmp_path / "f.cnf")


def xor(out, a, b):
    return [(-out, a, b), (-out, -a, -b), (out, -a, b), (out, a, -b)]


def conjunction(out, a, b):
    return [(-out, a), (-out, b), (out, -a, -b)]


def test_variables_that_are_not_defined_are_not_counted(tmp_path):
    assert sqlve.count(cnf(tmp_path, 3, [1], [(1, 2, 3)])) == 2


def test_a_long_circuit_is_as_narrow_as_without_its_projection(tmp_path):
    inputs = range(1, 81)
    gates = [clause for i in range(2, 81) for clause in xor(79 + i, 78 + i if i > 2 else 1, i)]
    model = cnf(tmp_path, 159, inputs, [*gates, (159,)])
    assert sqlve.count(model) == 2**79
    assert [sum(row.values()) % 2 for row in sqlve.sample(model, 5, seed=1)] == [1] * 5


def test_an_order_that_suits_the_projection_is_followed(tmp_path):
    model = cnf(tmp_path, 4, [1, 2], [*xor(3, 1, 2), (1, 2, 4)])
    assert sqlve.count(model, order=["3", "4", "1", "2"]) == 4


@pytest.mark.parametrize("seed", range(25))
def test_circuits_with_clauses_missing(tmp_path, seed):
    random, clauses = Random(seed), []
    for out in range(5, 10):
        gate = random.choice([xor, conjunction])(out, *random.sample(range(1, out), 2))
        clauses += [clause for clause in gate if random.random() < 0.93]
    clauses.append([random.choice([v, -v]) for v in random.sample(range(1, 10), 2)])
    rows = product([False, True], repeat=9)
    found = {r[:4] for r in rows if all(any(r[abs(v) - 1] == (v > 0) for v in c) for c in clauses)}
    model = cnf(tmp_path, 9, range(1, 5), clauses)
    assert sqlve.count(model) == len(found)
    assert sorted(tuple(row.values()) for row in sqlve.solutions(model)) == sorted(found)
