"""`score_chain` and `fit_chain` against the oracle, in each form that a chain can take."""

import math
import pickle
import random
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path

import oracle
import pandas as pd
import pyarrow as pa
import pytest

import sqlve
from sqlve import Factor, Impossible, InputError
from sqlve.compiler.chains import dense
from sqlve.sequences import schedule

COLUMNS = ("who", "at", "what")
SYMBOLS = ("u", "v", "w")


@pytest.fixture(params=["columns", "blocks", "rows"])
def form(request, monkeypatch):
    monkeypatch.setattr(schedule, "CHUNK_EVENTS", 20)
    monkeypatch.setattr(schedule, "block_length", lambda *_: 2 if request.param == "blocks" else None)
    if request.param == "blocks":
        monkeypatch.setattr(dense, "GROUPED_CELLS", 0)
    if request.param == "rows":
        monkeypatch.setattr(schedule, "DENSE_STATES", 0)
    return request.param


class Case:
    """A random chain, and events in no order. Small weights make ties, and `least` = 0 makes zeros."""

    def __init__(self, seed, least=1, hidden=True, longest=5):
        rng, self.hidden = random.Random(seed), hidden
        self.states = ("a", "b", "c")[: rng.randint(2, 3)] if hidden else SYMBOLS

        def table(parents, children):
            cells = {}
            for parent in parents:
                weights = [rng.randint(least, 2) for _ in children]
                weights[rng.randrange(len(children))] += 1
                cells |= {(*parent, c): Fraction(w, sum(weights)) for c, w in zip(children, weights)}
            return cells

        each = [(state,) for state in self.states]
        self.tables = [table([()], self.states), table(each, self.states), table(each, SYMBOLS)][: 2 + hidden]
        lengths = [1, longest, *(rng.randint(1, longest) for _ in range(7))]
        self.sequences = [[rng.choice([*SYMBOLS * 2, None]) for _ in range(length)] for length in lengths]
        rows = [(who, 5 * at, what) for who, s in enumerate(self.sequences) for at, what in enumerate(s)]
        rng.shuffle(rows)
        self.events = pa.table(dict(zip(COLUMNS, zip(*rows))))

    def model(self):
        names = [("state",), ("src", "dst"), ("state", "symbol")]
        initial, moves, *emitted = (
            dict(zip(own, map(list, zip(*cells)))) | {"p": list(map(float, cells.values()))}
            for own, cells in zip(names, self.tables)
        )
        return sqlve.chain(moves, 0, initial, *emitted)

    def solutions(self, sequence):
        steps = range(len(sequence))
        scopes = [(0, ("x0",)), *((1, (f"x{t - 1}", f"x{t}")) for t in steps[1:])]
        seen = {f"{'y' if self.hidden else 'x'}{t}": y for t, y in enumerate(sequence) if y is not None}
        domains = {f"x{t}": self.states for t in steps}
        if self.hidden:
            scopes += [(2, (f"x{name[1:]}", name)) for name in seen]
            domains |= {name: (symbol,) for name, symbol in seen.items()}
        factors = [oracle.Table("weights", scope, tuple(self.tables[at].items())) for at, scope in scopes]
        return oracle.solutions(oracle.Network(domains, tuple(factors)), seen), scopes

    def check(self, rows):
        assert len(rows) == len(self.events)
        for who, sequence in enumerate(self.sequences):
            own, (found, _) = [row for row in rows if row["who"] == who], self.solutions(sequence)
            assert [row["at"] for row in own] == [5 * at for at in range(len(sequence))]
            assert {row["status"] for row in own} == {"ok" if found else "impossible"}
            if not found:
                assert {row[name] for row in own for name in row.keys() - {*COLUMNS, "status"}} == {None}
                continue
            names = [f"x{t}" for t in range(len(sequence))]
            for name, row in zip(names, own):
                assert row["log_p"] == pytest.approx(oracle.log(oracle.partition(found)), abs=1e-11)
                shares = oracle.posterior(found, [name])
                for state in self.states:
                    assert row[f"p_{state}"] == pytest.approx(float(shares.get((state,), 0)), abs=1e-11)
            weights = oracle.eliminate(found, names, "max_product")
            assert weights[tuple(row["best"] for row in own)] == max(weights.values())

    def improved(self, prior):
        """The tables after one iteration of Baum-Welch."""
        counts = [Counter() for _ in self.tables]
        for sequence in self.sequences:
            found, scopes = self.solutions(sequence)
            for at, scope in scopes:
                counts[at].update(oracle.posterior(found, scope))
        for own, table in zip(counts, self.tables):
            totals = oracle.collapse(((key[:-1], own[key] + prior) for key in table), sum)
            yield {key: float((own[key] + prior) / totals[key[:-1]]) for key in table if own[key] + prior}


def cells(factor):
    return {factor.source.key(at): p for at, p in enumerate(factor.source.values) if p}


def tables(model):
    return [cells(factor) for factor in (model.initial, model.transitions, model.emissions) if factor]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("seed", "least", "hidden"), [(0, 1, True), (5, 0, True), (2, 0, True), (3, 0, False)]
)
def test_scores_match_the_oracle(engine, form, seed, least, hidden):
    case = Case(seed, least, hidden)
    rows = sqlve.score_chain(case.model(), case.events, *COLUMNS, engine=engine).to_rows()
    case.check(rows)
    for flags in (False, False), (True, False), (False, True):
        fewer = sqlve.score_chain(case.model(), case.events, *COLUMNS, (), *flags, engine=engine).to_rows()
        wanted = rows if any(flags) else [row for row in rows if row["at"] == 0]
        assert fewer == [pytest.approx({name: row[name] for name in fewer[0]}) for row in wanted]
    assert not [name for name in fewer[0] if name.startswith("p_")]


@pytest.mark.engines("postgres", "spark")
@pytest.mark.parametrize("least", [0, 1])
def test_exports_match_the_oracle(bench, engine, form, least):
    if form == "rows" and engine.dialect.name == "spark":
        pytest.skip("Spark cannot group in a recursive query")
    case = Case(5, least, longest=3)
    source = bench.source("table", "visits", case.events)
    plan = sqlve.explain(case.model(), "score_chain", source, *COLUMNS, engine=engine)
    names = ["who", "at", *(f"p_{state}" for state in case.states), "best", "log_p", "status"]
    case.check([dict(zip(names, row, strict=True)) for row in sorted(bench.run(plan))])


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(("seed", "least", "prior"), [(0, 1, 0), (5, 0, 0), (5, 0, 2)])
def test_an_iteration_matches_the_oracle(engine, form, seed, least, prior):
    case = Case(seed, least)
    fitted = sqlve.fit_chain(case.events, *COLUMNS, None, case.model(), prior, 1, engine=engine)
    assert tables(fitted) == [pytest.approx(table) for table in case.improved(prior)]
    each = sqlve.score_chain(fitted, case.events, *COLUMNS, posterior=False, path=False, engine=engine)
    assert fitted.report.log_likelihood == pytest.approx(sum(row["log_p"] for row in each))


@pytest.mark.engines("spark")
@pytest.mark.parametrize("states", [32, 0])
def test_both_verbs_run_on_any_engine(engine, monkeypatch, states):
    monkeypatch.setattr(schedule, "DENSE_STATES", states)
    case = Case(0, longest=2)
    case.check(sqlve.score_chain(case.model(), case.events, *COLUMNS, engine=engine).to_rows())
    fitted = sqlve.fit_chain(case.events, *COLUMNS, start=case.model(), max_iterations=1, engine=engine)
    assert tables(fitted) == [pytest.approx(table) for table in case.improved(0)]


def log_of(*sequences):
    rows = [(who, at, what) for who, sequence in enumerate(sequences) for at, what in enumerate(sequence)]
    return dict(zip(COLUMNS, map(list, zip(*rows))))


def test_a_state_that_has_faded_still_explains_a_late_symbol(form):
    stay = {"src": ["a", "b"], "dst": ["a", "b"], "p": [1, 1]}
    emit = {"state": ["a", "b", "b"], "symbol": ["u", "u", "v"], "p": [1, 1e-5, 1 - 1e-5]}
    model = sqlve.chain(stay, 1, {"a": 0.5, "b": 0.5}, emit)
    rows = sqlve.score_chain(model, log_of("u" * 200 + "v"), *COLUMNS).to_rows()
    assert {(row["best"], round(row["p_b"], 9)) for row in rows} == {("b", 1)}
    assert rows[0]["log_p"] == pytest.approx(math.log(0.5 * (1 - 1e-5)) + 200 * math.log(1e-5))


def test_a_long_sequence_is_cut_into_blocks_that_change_nothing(monkeypatch):
    model, events = Case(0).model(), log_of(random.Random(0).choices(SYMBOLS, k=3000), "uv")
    assert "Blocks: of up to" in str(sqlve.explain(model, "score_chain", events, *COLUMNS))
    cut = sqlve.score_chain(model, events, *COLUMNS, path=False).to_rows()
    monkeypatch.setattr(schedule, "BLOCKED_STATES", 0)
    assert cut == [pytest.approx(row) for row in sqlve.score_chain(model, events, *COLUMNS, path=False)]


def test_an_unknown_symbol_marks_its_sequence_alone(form):
    scores = sqlve.score_chain(Case(0).model(), log_of("uv", "uv?uv", "w"), *COLUMNS)
    assert [row["status"] for row in scores] == ["ok"] * 2 + ["unknown_state"] * 5 + ["ok"]
    assert [row["best"] is None for row in scores] == [False] * 2 + [True] * 5 + [False]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("who", "at", "message"),
    [
        ([1, 2, 2], [7, 7, 7], "same order.*\n  who=2, at=7$"),
        ([1, None, 2], [1, 2, 3], "NULL.*\n  who=NULL, at=2$"),
        ([1, 1, 2], [1, None, 3], "NULL.*\n  who=1, at=NULL$"),
        ([1, 1, 2], [1, math.nan, 3], "NULL"),
    ],
)
def test_events_without_a_place_are_refused(bench, engine, who, at, message):
    events, model = pa.table({"who": who, "at": at, "what": list("uvw")}), Case(0).model()
    with pytest.raises(InputError, match=message):
        sqlve.score_chain(model, events, *COLUMNS, engine=engine)
    with pytest.raises(InputError, match=message):
        sqlve.fit_chain(events, *COLUMNS, engine=engine)


def test_a_view_checks_the_rows_that_it_finds(connection, db):
    connection.execute("CREATE TABLE visits AS SELECT 1 AS who, 1 AS at, 'u' AS what")
    plan = sqlve.explain(
        Case(0).model(), "score_chain", "visits", id="who", order="at", symbol="what", engine=db
    )
    connection.execute(f"CREATE VIEW decoded AS {plan.to_select()}")
    assert connection.execute("SELECT status FROM decoded").fetchall() == [("ok",)]
    connection.execute("INSERT INTO visits FROM visits")
    with pytest.raises(Exception, match="same order"):
        connection.execute("FROM decoded").fetchall()


def test_google_accepts_the_script(bigquery, connection, db, form):
    connection.register("events", Case(5, 0).events).execute("CREATE TABLE visits AS FROM events")
    connection.unregister("events")
    plan = sqlve.explain(Case(5, 0).model(), "score_chain", "visits", *COLUMNS, engine=db)
    if form == "rows":
        with pytest.raises(sqlve.TooLarge, match="cannot group"):
            plan.to_sql("bigquery")
    else:
        bigquery.analyze(plan.to_statements("bigquery"), connection)


@pytest.mark.parametrize(
    "places",
    [("9", "10"), ("-0.5", "1e1"), ("2024-01-02T09:00", "2024-01-02 10:00:00"), ("9" * 18, "1" + "0" * 18)],
)
def test_the_order_in_a_csv_file_is_by_value(tmp_path, places):
    (path := tmp_path / "log.csv").write_text(f"who,at,what\n1,{places[1]},v\n1,{places[0]},u\n")
    assert tables(sqlve.fit_chain(path, *COLUMNS)) == [{("u",): 1}, {("u", "v"): 1}]
    path.write_text("who,at,what\n1,1/2/2024,v\n")
    with pytest.raises(InputError, match="'1/2/2024', so it has no clear order"):
        sqlve.fit_chain(path, *COLUMNS)


def test_later_columns_of_the_order_break_ties():
    events = {"who": [1, 1, 1], "day": [2, 1, 1], "at": [0, 2, 1], "what": list("wvu"), "status": [3, 2, 1]}
    scores = sqlve.score_chain(Case(0).model(), events, "who", ["day", "at"], "what", keep=["status"])
    assert [row["status_2"] for row in scores] == [1, 2, 3]


def test_ordered_categories_keep_their_order():
    months = pd.Categorical(["Feb", "Jan"], ["Jan", "Feb"], ordered=True)
    events = pd.DataFrame({"who": 1, "at": months, "what": ["v", "u"]})
    assert tables(sqlve.fit_chain(events, *COLUMNS)) == [{("u",): 1}, {("u", "v"): 1}]


def test_no_events_give_no_rows(form):
    assert len(sqlve.score_chain(Case(0).model(), Case(0).events.slice(0, 0), *COLUMNS)) == 0


def test_symbols_are_counted_as_states():
    fitted = sqlve.fit_chain(log_of("uuv", "vw", "u"), *COLUMNS)
    moves = {("u", "u"): 0.5, ("u", "v"): 0.5, ("v", "w"): 1}
    assert tables(fitted) == [pytest.approx({("u",): 2 / 3, ("v",): 1 / 3}), moves]
    longer = sqlve.chain(fitted.transitions, 3, fitted.initial)
    assert sqlve.probability(longer, {"x3": "u"}, evidence={"x2": "w"}) == pytest.approx(1 / 3)
    assert tables(sqlve.fit_chain(log_of("u", "v"), *COLUMNS)) == [{("u",): 0.5, ("v",): 0.5}, {}]


def test_a_gap_is_a_step():
    fitted = sqlve.fit_chain(log_of("uvu", "uv", ["u", None, "u", None]), *COLUMNS, tolerance=1e-12)
    assert fitted.report.rows == 7
    assert cells(fitted.transitions)["u", "v"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("prior", [0, 1])
def test_a_large_sparse_chain_needs_no_dense_table(prior):
    size = 3000
    fitted = sqlve.fit_chain(log_of(range(size), [0, 2]), *COLUMNS, prior=prior)
    assert len(fitted.transitions.source) == size
    rows = sqlve.score_chain(fitted, log_of([0, None, 3], [0, 5]), *COLUMNS, posterior=False).to_rows()
    assert rows[1]["best"] == 2
    start = (2 + prior) / (2 + size * prior)
    assert rows[-1]["log_p"] == (pytest.approx(math.log(start / (2 + size))) if prior else None)


def test_baum_welch_finds_hidden_states():
    rng = random.Random(1)
    events = log_of(*(rng.choices("uv", k=8) + rng.choices("wx", k=8) for _ in range(20)))
    fitted = sqlve.fit_chain(events, *COLUMNS, states=["one", "two"], prior=0.1, tolerance=1e-5)
    history = fitted.report.history
    assert fitted.report.converged
    assert list(history) == sorted(history)
    decoded = {(row["at"] < 8, row["best"]) for row in sqlve.score_chain(fitted, events, *COLUMNS)}
    assert decoded in ({(True, "one"), (False, "two")}, {(True, "two"), (False, "one")})


@pytest.mark.parametrize(("suffix", "states"), list(product([".duckdb", ".bif"], [None, ["a", "b"]])))
def test_a_fitted_chain_saves_and_opens_as_a_chain(tmp_path, suffix, states):
    events = log_of("uuv", "vw", "u")
    fitted = sqlve.fit_chain(events, *COLUMNS, states, prior=1, max_iterations=2)
    sqlve.write(fitted, path := tmp_path / f"chain{suffix}")
    assert tables(sqlve.read(path)) == [pytest.approx(table) for table in tables(fitted)]
    assert pickle.loads(pickle.dumps(fitted)).report == fitted.report


def test_tables_in_the_engine_serve(connection, db):
    connection.execute("CREATE TABLE moves AS FROM (VALUES ('u', 'v', 1), ('v', 'u', 1)) AS t(src, dst, p)")
    model = sqlve.chain("moves", 5, {"u": 1})
    scores = sqlve.score_chain(model, log_of([None, None, "u"]), *COLUMNS, engine=db)
    assert [row["best"] for row in scores] == list("uvu")


def test_bad_arguments_are_named(weather):
    events, model = log_of("uv"), Case(0).model()
    odd = sqlve.chain(model.transitions, 2, model.initial).replace(
        Factor.from_array({"x1": ["a", "b", "c"], "x2": ["a"]}, [1, 1, 1], "x2")
    )
    for other in weather, odd:
        with pytest.raises(InputError, match="not a chain"):
            sqlve.score_chain(other, events, *COLUMNS)
    with pytest.raises(InputError, match="'[?]'"):
        sqlve.fit_chain(log_of("u?"), *COLUMNS, start=model)
    with pytest.raises(Impossible, match="sequence 1 is impossible"):
        sqlve.fit_chain(log_of("uv", "vu"), *COLUMNS, start=sqlve.fit_chain(events, *COLUMNS))
    with pytest.raises(InputError, match="states must be"):
        sqlve.fit_chain(events, *COLUMNS, states=0)


def test_the_commands_go_from_a_file_to_decoded_sequences(cli, connection):
    Path("log.csv").write_text("who,at,what\n1,9,u\n1,10,v\n2,1,u\n2,2,\n")
    columns = "log.csv", "--id", "who", "--order", "at", "--symbol", "what"
    cli("fit-chain", *columns, "-o", "chain.duckdb")
    assert [row["best"] for row in cli.json("score-chain", "chain.duckdb", *columns)] == list("uvuv")
    assert len(cli.json("score-chain", "chain.duckdb", *columns, "--no-posterior", "--no-path")) == 2
    assert "Events: 4" in cli("explain", "chain.duckdb", "score-chain", *columns, "--analyze")
    query = cli("sql", "chain.duckdb", "score-chain", *columns, "--select", "--no-posterior")
    assert [row[2] for row in connection.execute(query).fetchall()].count("v") == 2
    assert "--id" in cli.error(2, "sql", "chain.duckdb", "score-chain", "log.csv")
