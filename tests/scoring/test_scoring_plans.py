"""What PostgreSQL's planner makes of a scoring query, and what `score` takes for arguments."""

import numpy as np
import pytest

import sqlve
from sqlve import Factor, InputError, Model

STATES = ["low", "usual", "high"]


def explained(postgres, query):
    return "\n".join(line for (line,) in postgres.execute(f"EXPLAIN (VERBOSE) {query}"))


def test_the_plan_grows_in_step_with_the_targets_states(postgres):
    postgres.execute("CREATE TABLE one_row AS SELECT 1 AS b")

    def model(size):
        return Model([Factor.from_array({"a": range(size), "b": [0, 1]}, [1] * 2 * size)])

    def length(size):
        plan = sqlve.explain(model(size), "score", "one_row", ["a"], engine=postgres.engine)
        return len(explained(postgres, plan.to_sql("postgres")))

    assert length(200) < 2.5 * length(100)
    (row,) = sqlve.score(model(900), "one_row", ["a"], engine=postgres.tuned("default")).to_rows()
    assert (row["best_a"], row["p_a_899"]) == (0, pytest.approx(1 / 900))


@pytest.mark.parametrize("complete", [False, True])
def test_a_scoring_view_uses_an_index_and_is_not_compiled(postgres, complete):
    random, names = np.random.default_rng(0), [f"x{at}" for at in range(10)]
    scopes = [names[at : at + 3] for at in range(8)]
    model = Model(Factor.from_array(dict.fromkeys(scope, STATES), random.random(27)) for scope in scopes)
    cells = ", ".join(f"(ARRAY{STATES})[1 + id / {at + 1} % 4] AS {name}" for at, name in enumerate(names))
    postgres.execute(
        "DROP TABLE IF EXISTS people CASCADE;"
        f"CREATE TABLE people AS SELECT id, {cells} FROM generate_series(1, 68000) AS id;"
        "ALTER TABLE people ADD PRIMARY KEY (id); ANALYZE people"
    )
    options = {"complete": complete, "engine": postgres.tuned("default")}
    plan = sqlve.explain(model, "score", "people", ["x4"], ["id"], **options)
    postgres.execute(f"CREATE VIEW scored AS {plan.to_sql('postgres')}")
    assert "JIT" not in explained(postgres, "SELECT * FROM scored")
    assert "people_pkey" in explained(postgres, "SELECT * FROM scored WHERE id = 26")
    assert postgres.execute("SELECT COUNT(*) FROM scored WHERE status = 'ok'") == [(68000,)]
    postgres.execute("DROP TABLE people CASCADE")


@pytest.mark.parametrize(
    "wrong", [3.5, object(), [["wet"]], np.eye(2), b"wet"], ids=lambda x: type(x).__name__
)
@pytest.mark.parametrize(
    "argument", ["model", "source", "targets", "keep", "columns", "complete", "evidence", "engine", "order"]
)
def test_an_argument_of_the_wrong_type_is_refused(weather, argument, wrong):
    with pytest.raises(InputError):
        sqlve.score(**{"model": weather, "source": {"wet": ["yes"]}, "targets": ["rain"], argument: wrong})


def test_a_path_is_not_a_model():
    with pytest.raises(InputError, match="sqlve.read"):
        sqlve.score("m.bif", {"wet": ["yes"]})
