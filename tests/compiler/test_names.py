"""No name of the user's, and no setting of their session, changes an answer."""

import re
from itertools import pairwise

import pyarrow as pa
import pytest
from harness import store

import sqlve
from sqlve import Factor, Model

HIDDEN = ["ctid", "xmin", "tableoid", "rowid", "file_row_number", "T", "A", "B", "S", "sqlve_row"]
AT_ONCE = 12
VERBS = {
    "query": lambda names: [names[:3]],
    "eliminate": lambda names: [names[-3:], "max_product"],
    "marginals": lambda names: [],
    "counts": lambda names: [],
    "count": lambda names: [],
    "probability": lambda names: [{names[0]: 1}],
    "mpe": lambda names: [],
    "marginal_map": lambda names: [names[1::2]],
    "minimize": lambda names: [],
    "best": lambda names: [3],
    "solutions": lambda names: [3],
    "sample": lambda names: [200, 1],
    "score": lambda names: ["named_rows", names[:1], names[1:]],
}


def ask(bench, verb, names):
    """A chain with a factor in memory, a stored one and a predicate, and the plan of a verb on it."""
    states, make = range(8), Factor.costs if verb == "minimize" else Factor.weights
    pairs = [(a, b, 1.0 + (7 * a + 3 * b) % 11 + a / 16) for a in states for b in states]
    columns = dict(zip("xyw", map(list, zip(*pairs))))
    store(bench.connection, "named_pairs", pa.table(columns))
    factors = [
        make("named_pairs" if at == 1 else columns, {one: "x", other: "y"}, value="w")
        for at, (one, other) in enumerate(pairwise(names))
    ]
    model = Model([*factors, Factor.where(f'"{names[0]}" <> "{names[1]}"')])
    args = VERBS[verb](names)
    if verb == "score":
        cells = ", ".join(f'{at % 8} AS "{name}"' for at, name in enumerate(names))
        bench.connection.execute(f"DROP VIEW IF EXISTS named_rows; CREATE VIEW named_rows AS SELECT {cells}")
    return model, args, sqlve.explain(model, verb, *args, engine=bench.tuned("default"))


def cells(result, names):
    """An answer with each variable's name replaced by its position."""
    if isinstance(result, sqlve.Table):
        result = [tuple(row.values()) for row in result.to_rows()]
    elif hasattr(result, "assignment"):
        result = list(result.assignment.items())
    rows = result if isinstance(result, list) else [(result,)]
    plain = [[names.index(cell) if cell in names else cell for cell in row] for row in rows]
    return sorted([round(cell, 9) if isinstance(cell, float) else cell for cell in row] for row in plain)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.engines("postgres")
def test_variables_named_after_the_words_of_the_sql(bench, verb):
    def answers(names):
        model, args, plan = ask(bench, verb, names)
        live = getattr(sqlve, verb)(model, *args, engine=bench.tuned("labels"))
        return cells(live, names), cells(bench.run(plan), names)

    usual = [f"plain{at}" for at in range(AT_ONCE)]
    text = re.sub(r"--.*|'.*?'|\".*?\"", "", ask(bench, verb, usual)[2].to_sql())
    words = {re.sub(r"\d+", "0", word) for word in re.findall(r"\b(?!sqlve_)[a-z]\w*", text)}
    words, expected = [*HIDDEN, *sorted(words - {name.lower() for name in HIDDEN})], answers(usual)
    for start in range(0, len(words), AT_ONCE):
        names = [*words[start : start + AT_ONCE], *usual][:AT_ONCE]
        assert answers(names) == expected, names


@pytest.mark.engines("postgres")
def test_a_variable_named_slot_is_sampled(bench):
    rows = bench.script(Model([Factor.from_array({"slot": range(8)}, [1] * 8)]), "sample", 1000, 1)
    assert len(rows) == 1000
    assert set(rows) == {(state,) for state in range(8)}


@pytest.mark.engines("postgres")
def test_a_view_has_columns_that_no_table_could(bench):
    bench.connection.execute("CREATE VIEW boxes AS SELECT 1 AS xmin, 2 AS ctid, 1::FLOAT8 AS xmax")
    model = Model([Factor.weights("boxes", ["xmin", "ctid"], value="xmax", child="ctid")])
    assert bench.script(model, "solutions") == [(1, 2)]
    assert sqlve.mpe(model, engine=bench.engine).assignment == {"xmin": 1, "ctid": 2}


@pytest.mark.parametrize("form", ["to_sql", "to_select"])
def test_an_export_hides_no_table_of_the_users(connection, db, form):
    connection.execute("CREATE TABLE sqlve_factor_a AS SELECT 1 AS a, 3 AS p UNION ALL SELECT 2, 1")
    for source in "sqlve_factor_a", sqlve.sql("FROM SQLVE_FACTOR_A"):
        text = getattr(sqlve.explain(Model([Factor.weights(source, ["a"])]), "count", engine=db), form)()
        assert [connection.execute(text).fetchall() for _ in range(2)] == [[(2,)]] * 2
        assert connection.execute("SELECT SUM(p) FROM sqlve_factor_a").fetchall() == [(4,)]


@pytest.mark.parametrize("verb", VERBS)
def test_a_script_ignores_the_settings_of_its_session(bench, verb):
    text = ask(bench, verb, ["a", "b", "c", "d"])[2].to_sql()
    with bench.connection.cursor() as cursor:
        expected = cursor.execute(text).fetchall()
        cursor.execute("SET default_order = 'DESC'; SET integer_division = true")
        try:
            found = cursor.execute(text).fetchall()
        finally:
            cursor.execute("RESET default_order; RESET integer_division")
    assert found == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize("predicate", ["a / 2 = 0.5", "ROUND(a / 2, 1) = 0.5"])
def test_an_exported_predicate_divides_in_full(connection, db, predicate):
    connection.execute("CREATE TABLE numbers AS FROM range(3) AS t(a)")
    plan = sqlve.explain(
        Model([Factor.allowed("numbers", ["a"]), Factor.where(predicate)]), "count", engine=db
    )
    assert connection.execute(f"SET integer_division = true; {plan.to_sql()}").fetchall() == [(1,)]
