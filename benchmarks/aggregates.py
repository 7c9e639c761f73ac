"""Time `aggregate`, planning included, beside the engine's own plan for the same SELECT.

    python benchmarks/aggregates.py CORPUS [--tpch FOLDER] [--postgres URL]

CORPUS has `cases.jsonl` and `joins/`. FOLDER has the Parquet files of `tpchgen-cli parquet`, and a `.sql`
file for each query. The tables are loaded into a schema that is dropped at the end.
"""

import argparse
import io
import json
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean

import duckdb
from pyarrow import csv

import sqlve

SCHEMA = "sqlve_benchmark"


@contextmanager
def on_duckdb(files, _):
    with duckdb.connect() as connection:
        for path in files:
            connection.execute(f"CREATE TABLE {path.stem} AS FROM read_parquet(?)", [str(path)])
        yield connection, connection.interrupt, duckdb.InterruptException


@contextmanager
def on_postgres(files, url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {SCHEMA}; SET search_path = {SCHEMA}")
        try:
            connection.execute(
                "CREATE FUNCTION year(timestamp) RETURNS int IMMUTABLE RETURN EXTRACT(YEAR FROM $1)"
            )
            for path in files:
                rows = duckdb.read_parquet(str(path))
                columns = ", ".join(f'"{n.lower()}" {kind}' for n, kind in zip(rows.columns, rows.types))
                connection.execute(f"CREATE UNLOGGED TABLE {path.stem} ({columns})")
                with connection.cursor().copy(f"COPY {path.stem} FROM STDIN (FORMAT CSV)") as copy:
                    for batch in rows.to_arrow_table().to_batches(100_000):
                        csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=False))
                        copy.write(text.getvalue())
                connection.execute(f"VACUUM ANALYZE {path.stem}")
            yield connection, connection.cancel_safe, psycopg.errors.QueryCanceled
        finally:
            connection.execute(f"DROP SCHEMA {SCHEMA} CASCADE")


def timed(work, cancel, stopped, limit):
    """The best of a few runs, or None if one is stopped at the limit."""
    times = []
    while len(times) < 3 and sum(times) < 0.5:
        timer, start = threading.Timer(limit, cancel), time.perf_counter()
        timer.start()
        try:
            work()
        except stopped:
            return None
        finally:
            timer.cancel()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(title, opened, queries, limit):
    gains, slow = [], []
    with opened as (connection, cancel, stopped), sqlve.connect(connection) as engine:
        sqlve.aggregate("SELECT 1.5 AS warm", engine).to_rows()  # imports are no part of a query's time
        print(f"\n| {title} | Engine, s | sqlve, s | Eliminated |\n|---|---:|---:|---|")
        for name, sql in queries.items():
            try:
                is_eliminated = sqlve.explain(sql, "aggregate", engine=engine).eliminated
            except sqlve.EngineError:
                print(f"| {name} | not in its dialect | | |")
                continue
            theirs = timed(lambda sql=sql: connection.execute(sql).fetchall(), cancel, stopped, limit)
            if theirs is None and not is_eliminated:
                print(f"| {name} | over {limit:g} | the same statement | no |")
                gains += [1] * name.startswith("fan/")
                continue
            ours = timed(lambda sql=sql: sqlve.aggregate(sql, engine).to_rows(), cancel, (), 600)
            shown = f"over {limit:g}" if theirs is None else f"{theirs:.3f}"
            print(f"| {name} | {shown} | {ours:.3f} | {'yes' if is_eliminated else 'no'} |", flush=True)
            if name.startswith("fan/") and (theirs or limit) >= 1:
                gains.append((theirs or limit) / ours)
            if theirs is not None and ours > 1.3 * theirs + 0.05:
                slow.append(name)
    if gains:
        print(
            f"\nAt least {geometric_mean(gains):.0f} times as fast on the {len(gains)} that take it a second."
        )
    print(f"\nOver 1.3 times its time plus 50 ms: {', '.join(slow) or 'none'}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tpch", type=Path)
    parser.add_argument("--postgres")
    parser.add_argument("--limit", type=float, default=6, help="seconds at which the engine is stopped")
    parser.add_argument("--match", default="", help="a pattern for the names of the queries")
    options = parser.parse_args()
    cases = map(json.loads, (options.corpus / "cases.jsonl").read_text().splitlines())
    suites = {
        options.corpus / "joins": {c["id"].removeprefix("joins/"): c["sql"] for c in cases if "sql" in c}
    }
    if options.tpch:
        suites[options.tpch] = {f"tpch/{p.stem}": p.read_text() for p in sorted(options.tpch.glob("*.sql"))}
    for title, opening in [("DuckDB", on_duckdb), *[("PostgreSQL", on_postgres)] * bool(options.postgres)]:
        for folder, queries in suites.items():
            if chosen := {name: sql for name, sql in queries.items() if re.search(options.match, name)}:
                compare(
                    title, opening(sorted(folder.glob("*.parquet")), options.postgres), chosen, options.limit
                )


if __name__ == "__main__":
    main()
