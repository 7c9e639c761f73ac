"""Write the scripts in generated/, for the tables of 1_factor_tables.sql."""

from pathlib import Path

import duckdb

import sqlve
from sqlve import Factor, Model

FOLDER = Path(__file__).parent
PARENTS = {"season": [], "rain": ["season"], "sprinkler": ["season"], "grass": ["rain", "sprinkler"]}
LAWN = Model(Factor.weights(name, [*parents, name], child=name) for name, parents in PARENTS.items())
BICYCLE = Model(
    Factor.allowed(name, name.split("_")) for name in ("frame_wheels", "wheels_brakes", "frame_rack")
)


def scripts() -> dict[str, str]:
    with duckdb.connect() as connection, sqlve.connect(connection) as db:
        connection.execute((FOLDER / "1_factor_tables.sql").read_text(encoding="utf-8"))
        lawn = {"evidence": {"grass": "wet"}, "engine": db, "order": ["sprinkler", "season", "rain"]}
        bicycle = {"engine": db, "order": ["rack", "brakes", "wheels", "frame"]}
        plans = {
            "be_bel": sqlve.explain(LAWN, "query", ["rain"], **lawn),
            "be_mpe": sqlve.explain(LAWN, "mpe", **lawn),
            "cte_cons": sqlve.explain(BICYCLE, "solutions", **bicycle),
            "cte_count": sqlve.explain(BICYCLE, "counts", **bicycle),
        }
    return {
        f"{name}.{dialect}.sql": plan.to_sql(dialect)
        for name, plan in plans.items()
        for dialect in ("duckdb", "postgres")
    }


if __name__ == "__main__":
    for file, script in scripts().items():
        (FOLDER / "generated" / file).write_text(script, encoding="utf-8")
