"""PostgreSQL and Spark, on servers that this starts: beside hand-written SQL, and beside a loop in Python."""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

from timing import header, row

import sqlve

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import servers

MODEL = sqlve.Model([sqlve.Factor.weights("f", ["a", "b"]), sqlve.Factor.weights("g", ["b", "c"])])
SUMMED = "(SELECT b, SUM(p) AS p FROM {} GROUP BY b)"
LOOPED_ROWS = 5000


def timed(function, *arguments):
    start = time.perf_counter()
    answer = function(*arguments)
    return time.perf_counter() - start, answer


def make_tables(execute, numbers, rows):
    """f(a, b) has ten rows for each a, and g(b, c) a tenth as many rows as f."""
    weight, states = "CAST(i * 7919 % 1009 + 1 AS {}) / 1000 AS p", rows // 200
    for name, keys, count in (
        ("f", f"CAST((i - i % 10) / 10 AS INT) AS a, CAST(i * 104729 % {states} AS INT) AS b", rows),
        ("g", "CAST((i - i % 20) / 20 AS INT) AS b, CAST(i % 20 AS INT) AS c", rows // 10),
    ):
        double, source = numbers(count)
        execute(f"CREATE TABLE {name} AS SELECT {keys}, {weight.format(double)} FROM {source}")


def check_by_hand(execute):
    for table, x, y in ("f", "a", "b"), ("g", "b", "c"):
        bad = f"{x} IS NULL OR {y} IS NULL OR p IS NULL OR p < 0 OR p >= CAST('Infinity' AS FLOAT)"
        assert not execute(f"SELECT 1 FROM {table} WHERE {bad} LIMIT 1")
        assert not execute(f"SELECT 1 FROM {table} GROUP BY {x}, {y} HAVING COUNT(*) > 1 LIMIT 1")


def beside_hand_written(name, engine, execute, repeats):
    """The best of some runs of each. The hand-written SQL is the quicker of two joins."""
    questions = {
        "log_partition": (
            lambda: sqlve.log_partition(MODEL, engine=engine),
            f"SELECT LN(SUM(f.p * g.p)) FROM {{}} AS f JOIN {SUMMED.format('g')} AS g USING (b)",
        ),
        "query of c": (
            lambda: sqlve.query(MODEL, ["c"], engine=engine).to_rows()[0]["probability"],
            "SELECT p / SUM(p) OVER () FROM (SELECT c, SUM(f.p * g.p) AS p FROM {} AS f JOIN g USING (b)"
            " GROUP BY c) AS t ORDER BY c",
        ),
    }
    checking = min(timed(check_by_hand, execute)[0] for _ in range(repeats))
    for question, (ask, query) in questions.items():
        joins = [SUMMED.format("f"), *(["f"] if question == "log_partition" else [])]
        hand, expected = min(timed(execute, query.format(f)) for f in joins * repeats)
        ours, answer = min(timed(ask) for _ in range(repeats))
        assert math.isclose(answer, expected[0][0], rel_tol=1e-9)
        row(name, question, ours, checking + hand, ours / (checking + hand), hand)


def table_header(rows):
    print(f"\nA factor of {rows:,} rows and one of {rows // 10:,}, in seconds")
    header("Engine", "Question", "sqlve", "By hand, with the checks", "Ratio", "By hand, unchecked")


def postgres(options):
    rows = options.rows or 10**7
    with servers.postgres() as url, sqlve.connect(url) as engine:

        def execute(statement):
            cursor = engine.connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

        make_tables(execute, lambda n: ("FLOAT8", f"GENERATE_SERIES(0, {n - 1}::BIGINT) AS t(i)"), rows)
        execute("VACUUM ANALYZE")
        execute("SET work_mem = '64MB'; SET jit = off")  # as sqlve has them
        table_header(rows)
        beside_hand_written("PostgreSQL", engine, execute, options.repeats)
        execute("ALTER TABLE f ADD PRIMARY KEY (a, b); ALTER TABLE g ADD PRIMARY KEY (b, c)")
        beside_hand_written("PostgreSQL, with primary keys", engine, execute, options.repeats)


def spark(options):
    rows, settings = options.rows or 5 * 10**7, {"spark.sql.shuffle.partitions": "16"}
    with (
        servers.spark("local-cluster[2,1,2048]", settings=settings) as session,
        sqlve.connect(session) as engine,
    ):

        def execute(statement):
            return session.sql(statement).collect()

        make_tables(execute, lambda n: ("DOUBLE", f"RANGE(0, {n}, 1, 4) AS t(i)"), rows)
        executors = session.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
        table_header(rows)
        beside_hand_written(f"Spark, {executors} executors", engine, execute, options.repeats)


def statements(options):
    """Spark's own count of the SQL that it ran, drops and temporary views included."""
    header("Network", "Statements", "Spark's SQL executions", "Seconds", "Largest difference from DuckDB")
    with servers.spark() as session, sqlve.connect(session) as engine:
        executions = session._jsparkSession.sharedState().statusStore().executionsCount
        for path in options.networks:
            model, before = sqlve.read(path), (engine.statements, executions())
            seconds, found = timed(lambda model=model: sqlve.marginals(model, engine=engine).to_rows())
            expected = sqlve.marginals(model).to_rows()
            off = max(abs(a["probability"] - b["probability"]) for a, b in zip(found, expected, strict=True))
            row(path.name, engine.statements - before[0], executions() - before[1], seconds, off)


def score(options):
    """Rows a second, with 20% gaps and one target. The loop is timed on the first rows, fetching included."""
    import pyarrow.parquet
    import row_contenders

    from sqlve.compiler.sql.syntax import select

    rows, ratios = options.rows or 10**6, []
    header("Network", "sqlve in PostgreSQL", "pyAgrum loop", "Ratio")
    with tempfile.TemporaryDirectory() as folder, servers.postgres() as url, sqlve.connect(url) as engine:
        for path in options.networks:
            work = row_contenders.workload(path, Path(folder), rows, seed=0)
            with engine.exposing("loading", pyarrow.parquet.read_table(work.file)) as loaded:
                engine.save(select({}, loaded), "records", overwrite=True)
            engine.connection.execute("VACUUM ANALYZE records")
            model = work.model()
            ours, scored = timed(
                lambda model=model, work=work: sqlve.score(
                    model, "records", [work.target], ["id"], engine=engine
                )
            )
            theirs, expected = timed(fetch_and_loop, engine.connection, model, work)
            first = scored.columns[f"p_{work.target}_{model.variables[work.target].states[0]}"]
            found = [(r["id"], r[first]) for r in scored.to_rows(LOOPED_ROWS) if r["id"] in expected]
            assert found and all(math.isclose(p, expected[key], abs_tol=1e-9) for key, p in found)
            rates = rows / ours, len(expected) / theirs
            ratios.append(rates[0] / rates[1])
            row(path.name, *(f"{rate:,.0f}" for rate in rates), ratios[-1])
    row("Geometric mean", "", "", geometric_mean(ratios))


def fetch_and_loop(connection, model, work):
    import pyagrum

    inference = pyagrum.LazyPropagation(network := sqlve.to_pyagrum(model))
    inference.addTarget(work.target)
    listed, found = ", ".join(f'"{name}"' for name in work.columns), {}
    for key, *cells in connection.execute(f"SELECT id, {listed} FROM records LIMIT {LOOPED_ROWS}"):
        inference.setEvidence({name: cell for name, cell in zip(work.columns, cells) if cell is not None})
        found[key] = inference.posterior(work.target).tolist()[0]
    del network
    return found


if __name__ == "__main__":
    parts = {part.__name__: part for part in (postgres, spark, statements, score)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("networks", nargs="*", type=Path, help="BIF files, for statements and score")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--repeats", type=int, default=2)
    parsed = parser.parse_args()
    parts[parsed.part](parsed)
