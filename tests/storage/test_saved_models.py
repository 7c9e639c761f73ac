"""Models saved as DuckDB files."""

import gzip
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.model import Stored
from sqlve.model.numbering import Numbered

VERSION_1 = Path(__file__).parents[1] / "data" / "model-v1.duckdb.gz"
VERSION_2 = VERSION_1.with_name("model-v2.duckdb.gz")


def mixed():
    """Weights, every kind of constraint, every type of state, and a shared table."""
    smoothed = {"tier": ["b", "a"], "buys": [True, False], "p": [0.75, 0.4], "rest": [0.25, 0.6]}
    pair = Factor.weights({"n": [2, 0], "p": [3, 0.1]}, ["n"], default=1, name="liked")
    factors = [
        Factor.from_array({"tier": ["b", "a", "très"]}, [0.5, 0.3, 0.2], "tier"),
        Factor.weights(smoothed, ["tier", "buys"], child="buys", default="rest", unseen="uniform"),
        pair,
        pair.on("m"),
        Factor.allowed({"day": [date(2024, 2, 29), date(2023, 1, 1)]}, ["day"]),
        Factor.forbidden({"n": [0], "tier": ["a"]}, ["n", "tier"]),
        Factor.where("n <> m OR tier = 'très'", name="apart"),
        Factor.weights({"p": [2.0]}, []),
    ]
    domains = {"n": [2, 0, 1], "m": [2, 0, 1], "buys": [True, False], 'x"y': ["0", "00", ""]}
    domains |= {"at": [datetime(2024, 1, 1, 12)], "size": [1.5, 1e30], "price": [Decimal("0.10")]}
    return Model(factors, domains, over=["tier", "n"])


def costly():
    whole = Factor.costs({"x": [0, 1], "cost": [2**70, 2**70 + 1]}, ["x"])
    cents = Factor.costs({"y": ["a"], "cost": [Decimal("0.10")]}, ["y"], default=Decimal("0.25"))
    small = Factor.costs({"x": [0], "cost": [-3]}, ["x"], default=0)
    return Model([whole, cents, small], {"y": ["b", "a"]}, upper_bound=2**71)


def facts(model):
    states = [(name, repr(variable.states)) for name, variable in model.variables.items()]
    return states, list(model.domains), model.over, model.upper_bound, list(map(repr, model.factors))


def posteriors(model, **options):
    return {
        (row["variable"], row["state"]): close(row["probability"])
        for row in sqlve.marginals(model, **options)
    }


def test_a_model_comes_back_unchanged(tmp_path):
    sqlve.write(model := mixed(), tmp_path / "it's.DuckDB")
    saved = sqlve.read(tmp_path / "it's.DuckDB")
    assert facts(saved) == facts(model)
    assert posteriors(saved) == posteriors(model)
    assert saved.factors[2].source is saved.factors[3].source
    assert [path.name for path in tmp_path.iterdir()] == ["it's.DuckDB"]


def test_costs_stay_exact(tmp_path):
    sqlve.write(costly(), tmp_path / "m.duckdb")
    saved = sqlve.read(tmp_path / "m.duckdb")
    assert facts(saved) == facts(costly())
    assert sqlve.minimize(saved) == sqlve.Optimum({"y": "a", "x": 0}, 2**70 - 3 + Decimal("0.10"))


def test_a_model_without_factors(tmp_path):
    sqlve.write(Model([], {"x": [1, 2]}, over=[]), tmp_path / "m.duckdb")
    assert facts(sqlve.read(tmp_path / "m.duckdb")) == ([("x", "(1, 2)")], ["x"], (), None, [])


def test_a_file_of_version_1_still_opens(tmp_path):
    (tmp_path / "m.duckdb").write_bytes(gzip.decompress(VERSION_1.read_bytes()))
    saved = sqlve.read(tmp_path / "m.duckdb")
    assert facts(saved)[0] == [*facts(mixed())[0], ("coin", "(0, 1)")]
    assert posteriors(saved) == posteriors(with_copy(mixed()))


def structured():
    """Every kind of factor that version 2 adds, with bins, a number as a value and a numbered name."""
    flu, delays = Numbered("flu", "12"), ["(-inf, 15)", "[15, inf)"]
    days = [date(2024, 2, 29), date(2024, 3, 1)]
    visits = sqlve.sql("SELECT * FROM (VALUES (0), (1), (1), (2)) AS t(a)")
    fees = sqlve.sql("SELECT 'yes' AS treat, -1.5 AS utility")
    factors = [
        Factor.from_array({flu: [False, True]}, [0.9, 0.1], flu),
        Factor.from_array({"delay": delays}, [0.75, 0.25], "delay"),
        Factor.noisy_or("fever", {flu: 0.8}, leak=0.01, name="causes"),
        Factor.noisy_max("day", days, {"delay": {delays[1]: [0.5, 0.5]}, flu: {True: [0, 1]}}, [0.9, 0.1]),
        Factor.weights(visits, ["a"], value=1, duplicates="sum"),
        Factor.all_different(["a", "b"]),
        Factor.define("total", "3 * a + b"),
        Factor.decision("treat", ["no", "yes"], knowing=["fever", "day"]),
        Factor.utilities({flu: [True], "treat": ["no"], "utility": [-100]}, [flu, "treat"], name="harm"),
        Factor.utilities(fees, ["treat"]),
    ]
    return Model(factors, {"a": [0, 1, 2], "b": [0, 1, 2]})


@pytest.mark.parametrize("written", ["now", "before"])
def test_a_file_of_version_2_opens(tmp_path, written):
    model, path = structured(), tmp_path / "m.duckdb"
    if written == "now":
        sqlve.write(model, path)
    else:
        path.write_bytes(gzip.decompress(VERSION_2.read_bytes()))
    saved, evidence = sqlve.read(path), {"12": True, "delay": 20, "treat": "no"}
    assert facts(saved)[:4] == facts(model)[:4]
    assert [(f.kind, f.scope, f.name) for f in saved.factors] == [
        (f.kind, f.scope, f.name) for f in model.factors
    ]
    for seen in evidence, {"treat": "no"}:
        assert posteriors(saved, evidence=seen) == posteriors(model, evidence=seen)
    assert sqlve.decide(saved).expected_utility == close(sqlve.decide(model).expected_utility)


def with_copy(model):
    coin = Factor.weights(sqlve.sql("SELECT * FROM (VALUES (0, 1), (1, 3)) AS t(coin, p)"), ["coin"])
    return Model([*model.factors, coin], model.domains, model.over)


@pytest.fixture
def walk(connection):
    connection.execute(
        "CREATE TABLE moves AS SELECT range // 2 AS src, range % 5 AS dst, 0.5 AS p FROM range(10)"
    )
    move = Factor.weights("moves", {"x0": "src", "x1": "dst"}, child="x1")
    return Model([Factor.weights({"x0": [1], "p": [1]}, ["x0"]), move, move.on("x1", "x2")])


def test_tables_of_an_engine_are_copied(walk, db, tmp_path):
    sqlve.write(walk, tmp_path / "m.duckdb", engine=db)
    assert posteriors(sqlve.read(tmp_path / "m.duckdb")) == posteriors(walk, engine=db)
    with duckdb.connect(tmp_path / "m.duckdb") as saved:
        assert saved.execute("SELECT count(table_name) FROM sources").fetchall() == [(1,)]


def test_large_tables_stay_in_the_file(walk, db, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlve.storage.loading.FETCHED_ROWS", 5)
    sqlve.write(walk, path := tmp_path / "m.duckdb", engine=db)
    saved, expected = sqlve.read(path), posteriors(walk, engine=db)
    assert isinstance(saved.factors[1].source, Stored) and saved.variables["x2"].states is None
    assert posteriors(saved) == expected
    with sqlve.connect(path) as itself:
        assert posteriors(sqlve.read(path, engine=itself), engine=itself) == expected
    sqlve.write(saved, path)
    assert posteriors(sqlve.read(path)) == expected
    with pytest.raises(InputError, match="cannot read the table"):  # never another model's rows
        sqlve.marginals(saved)


def test_a_database_of_the_user_is_never_replaced(weather, tmp_path):
    sqlve.write(weather, tmp_path / "grown.duckdb")
    for name in ("shop.duckdb", "grown.duckdb"):
        with duckdb.connect(tmp_path / name) as shop:
            shop.execute("CREATE TABLE orders AS SELECT 42 AS n")
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match="more than a saved model"):
            sqlve.write(weather, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_failed_write_keeps_the_old_file(weather, tmp_path):
    sqlve.write(weather, tmp_path / "m.duckdb")
    with pytest.raises(InputError, match="nowhere"):
        sqlve.write(Model([Factor.weights("nowhere", ["x"])]), tmp_path / "m.duckdb")
    assert facts(sqlve.read(tmp_path / "m.duckdb")) == facts(weather)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE model SET format_version = 3", "version 3"),
        ("DROP TABLE model", "model.toml"),
        ("DROP TABLE cells", "damaged"),
        ("UPDATE cells SET states = [7] WHERE source = 0", "damaged"),
        ("UPDATE cells SET value = -1", "negative"),
        ("UPDATE factors SET kind = 'other'", "damaged"),
    ],
)
def test_a_changed_file_is_refused(weather, tmp_path, change, cause):
    sqlve.write(weather, tmp_path / "m.duckdb")
    with duckdb.connect(tmp_path / "m.duckdb") as saved:
        saved.execute(change)
    with pytest.raises(InputError, match=cause):
        sqlve.read(tmp_path / "m.duckdb")
