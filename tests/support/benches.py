"""The harness's bench on each engine: how a test stores a table there, and how a script is run."""

import csv
import io
import subprocess
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import servers
from harness import Bench, literal

READ = {
    "boolean": lambda text: text == "t",
    "integer": int,
    "bigint": int,
    "numeric": lambda text: Decimal(text) if "." in text else int(text),
    "double precision": float,
    "date": date.fromisoformat,
    "timestamp without time zone": datetime.fromisoformat,
    "timestamp with time zone": datetime.fromisoformat,
}


class ScriptFailed(Exception):
    pass


class Warehouse(Bench):
    def tuned(self, layout):
        engine = super().tuned(layout)
        engine.tuning = replace(engine.tuning, levels=1, list_rows=0)
        return engine


class PostgresBench(Warehouse):
    script_errors = (ScriptFailed,)

    def __init__(self, url, engine):
        super().__init__(engine.connection, engine)
        self.url = url

    def execute(self, statement):
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def psql(self, script):
        """As it runs by default: it goes on after an error."""
        command = [servers.postgres_program("psql"), "-X", "-q", "--csv", "-t", "-P", "null=\\N", self.url]
        done = subprocess.run(command, input=script.encode(), capture_output=True, check=True)
        return list(csv.reader(io.StringIO(done.stdout.decode(), newline=""))), done.stderr.decode()

    def run(self, plan):
        # \\gdesc repeats the last statement, to list the types of its columns.
        script = (
            plan.to_sql("postgres").rstrip().removesuffix(";")
        )  # that of `score` has none, to suit a view
        lines, errors = self.psql(script + ";\n\\echo ==types\n\\gdesc\n")
        split = lines.index(["==types"])
        if errors:
            assert not lines[:split], "a script that failed must give no answer"
            raise ScriptFailed(errors)
        readers = [READ.get(kind.partition("(")[0], str) for _, kind in lines[split + 1 :]]
        return [
            tuple(
                None if cell == "\\N" else read(cell) for read, cell in zip(readers, row or [""], strict=True)
            )
            for row in lines[:split]
        ]

    def leftovers(self):
        return self.execute("SELECT relname FROM pg_class WHERE relname LIKE 'sqlve%'")


class SparkBench(Warehouse):
    def __init__(self, connection, engine):
        super().__init__(connection, engine)
        self.script_errors = engine.driver.errors

    def source(self, kind, name, rows):
        """Spark reads no nanoseconds from Parquet."""
        types = [pa.timestamp("us", t.tz) if pa.types.is_timestamp(t) else t for t in rows.schema.types]
        return super().source(kind, name, rows.cast(pa.schema(zip(rows.column_names, types))))

    def execute(self, statement):
        return [tuple(row) for row in self.connection.sql(statement).collect()]

    def run(self, plan):
        *steps, last = plan.to_statements("spark")
        try:
            for statement in steps:
                assert not self.execute(statement)
            return [tuple(map(_whole, row)) for row in self.execute(last)]
        finally:
            for name in self.leftovers():
                if len(name.split("_")[1]) == 6:  # a script's tag
                    self.execute(f"DROP TABLE {name}")

    def leftovers(self):
        return [name for _, name, _ in self.execute("SHOW TABLES LIKE 'sqlve*'")]


class TrinoBench(Bench):
    """Plans are made on DuckDB, which holds a copy of each table."""

    only_scripts = True

    def __init__(self, connection, engine, trino):
        from trino.exceptions import TrinoUserError

        super().__init__(connection, engine)
        self.trino, self.script_errors = trino, (TrinoUserError,)

    def execute(self, statement):
        return [tuple(map(_whole, row)) for row in self.trino.cursor().execute(statement).fetchall()]

    def _copy(self, name):
        rows = self.connection.table(name).to_arrow_table()
        types = {kind[0]: kind[1] for kind in self.connection.execute(f"DESCRIBE {name}").fetchall()}
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} ({', '.join(f'{c} {kind}' for c, kind in types.items())})")
        if len(rows):
            listed = (
                ", ".join("NULL" if c is None else literal(c) for c in r.values()) for r in rows.to_pylist()
            )
            self.execute(f"INSERT INTO {name} VALUES ({'), ('.join(listed)})")

    def run(self, plan):
        statements = plan.to_statements("trino")
        for (name,) in self.connection.execute("SHOW TABLES").fetchall():
            if any(f'FROM "{name}"' in text or f"FROM {name}" in text for text in statements):
                self._copy(name)
        return [self.execute(statement) for statement in statements][-1]


class SelectBench(Bench):
    """Every question as one SELECT on DuckDB."""

    only_scripts = True

    def run(self, plan):
        with self.connection.cursor() as cursor:
            cursor.execute(f"CREATE TEMP VIEW answer AS {plan.to_select()}")
            return cursor.execute("FROM answer").fetchall()


def _whole(cell):
    return int(cell) if isinstance(cell, Decimal) and cell.as_tuple().exponent == 0 else cell
