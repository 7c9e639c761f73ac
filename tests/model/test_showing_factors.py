"""Factors as tables for a person."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

ROWS = {"sky": ["clear", "clear", "grey"], "lawn": ["dry", "wet", "wet"], "chance": [0.75, 0.25, 1.0]}
SHOWN = {"x": ROWS["sky"], "y": ROWS["lawn"], "p": ROWS["chance"]}
LINES = ["x      y       p", "clear  dry  0.75", "clear  wet  0.25", "grey   wet     1"]


def lawn(source):
    return Factor.weights(source, {"x": "sky", "y": "lawn"}, "chance", child="y")


def columns(factor, **options):
    return factor.to_pandas(**options).to_dict("list")


@pytest.mark.parametrize("kind", ["memory", "csv", "parquet"])
def test_a_factor_prints_as_a_table_and_is_its_title_in_a_message(tmp_path, kind):
    (tmp_path / "t.csv").write_text("sky;lawn;chance\nclear;dry;0,75\nclear;wet;25%\ngrey;wet;1\n")
    pq.write_table(pa.table(ROWS), tmp_path / "t.parquet")
    factor = lawn(ROWS if kind == "memory" else tmp_path / f"t.{kind}")
    assert str(factor).splitlines() == [f"{factor}", *LINES]
    assert f"{factor}".startswith("P(y | x)")
    assert columns(factor) == SHOWN


@pytest.mark.engines("postgres")
def test_a_stored_table_is_read_from_its_engine(engine):
    query = sqlve.sql("SELECT * FROM (VALUES ('b', 'x'), ('a', 'y'), ('b', 'z')) AS t(k, other)")
    counted = Factor.weights(query, ["k"], value=1, duplicates="sum", name="counts")
    assert columns(counted, engine=engine) == {"k": ["a", "b"], "p": [1, 2]}
    assert sqlve.show(Model([counted]), "counts", 1, engine=engine).to_rows() == [{"k": "a", "p": 1}]


def test_a_table_in_an_unknown_engine_prints_where_to_look():
    assert "pass that to sqlve.show" in str(lawn("no_such_table"))
    with pytest.raises(InputError, match="no_such_table"):
        lawn("no_such_table").to_pandas()


def test_only_the_first_rows_are_read_to_print():
    endless = Factor.weights(sqlve.sql("SELECT range AS n, 1.0 AS p FROM range(1000000000000)"), ["n"])
    assert str(endless).splitlines()[-2:] == ["19  1", "... and more rows"]
    assert str(Factor.allowed({"n": range(5000)}, ["n"])).endswith("\n19\n... 5,000 rows in all")


def test_an_edited_table_goes_back_into_the_model(weather, engine):
    frame = weather.factor("wet").to_pandas()
    frame.loc[frame.rain == "no", "p"] = 0.5
    changed = weather.replace(Factor.weights(frame, ["rain", "wet"], child="wet"))
    assert sqlve.probability(changed, {"wet": "yes"}, engine=engine) == close(0.2 * 0.9 + 0.8 * 0.5)


def test_a_fitted_table_lists_the_states_that_only_the_prior_weighs(engine):
    model = sqlve.fit({"y": ["x"], "x": []}, {"x": [0, 0, 1], "y": ["a", "a", "b"]}, prior=1, engine=engine)
    found = columns(model.factor("y"))
    assert (found["x"], found["y"]) == ([0, 0, 1, 1], ["a", "b", "a", "b"])
    assert found["p"] == pytest.approx([3 / 4, 1 / 4, 1 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("factor", "rows", "last_line"),
    [
        (Factor.costs({"a": [1], "cost": [2]}, ["a"], default=7), {"a": [1], "cost": [2]}, "row costs 7."),
        (Factor.weights({"p": [1], "v": [2]}, ["p"], "v", default=3), {"p_2": [1], "p": [2]}, "weighs 3."),
        (Factor.forbidden({"a": [True]}, ["a"]), {"a": [True]}, "These rows are forbidden."),
        (Factor.allowed({"a": []}, ["a"]), {"a": []}, "a"),
        (Factor.from_array({}, 4), {"p": [4]}, "4"),
        (Factor.utilities({"a": ["x"], "utility": [-2]}, ["a"]), {"a": ["x"], "utility": [-2]}, "-2"),
        (Factor.decision("go", ["yes", "no"], ["sky"]), {"go": ["yes", "no"]}, "no"),
        (Factor.where("a < b", name="order"), {"rule": ["a < b"]}, "a < b"),
    ],
    ids=repr,
)
def test_every_kind_of_factor_shows_what_defines_it(factor, rows, last_line):
    assert columns(factor) == rows
    assert str(factor).endswith(last_line)


def test_a_noisy_factor_shows_its_parameters_however_many_parents_it_has():
    frame = Factor.noisy_or("fever", {f"c{n}": 0.25 for n in range(100)}, leak=0.5).to_pandas()
    acting = frame[frame.effect & (frame.p > 0)]
    assert list(acting.p) == [0.25] * 100 + [0.5]
    assert list(acting.cause.isna()) == [False] * 100 + [True]


def test_labels_cannot_drive_a_terminal_or_a_page():
    factor = Factor.allowed({"a": ["<b>\x1b[2J"]}, ["a"], name="<i>\x1b")
    assert "\x1b" not in str(factor)
    assert factor._repr_html_().count("<") == 2


def test_show_lists_the_factors_and_what_a_rule_permits(engine):
    stored = Factor.weights(sqlve.sql("SELECT range AS a, 1 AS p FROM range(3)"), ["a"], name="prior")
    model = Model([stored, Factor.where("a < b", name="order"), Factor.where("a > 0")], {"b": [1, 2]})
    assert [row["name"] for row in sqlve.show(model, engine=engine)] == ["prior", "order", "a > 0"]
    permitted = {(row["a"], row["b"]) for row in sqlve.show(model, "order", engine=engine)}
    assert permitted == {(0, 1), (0, 2), (1, 2)}


def test_show_lists_a_definition_and_a_rule_on_its_values(engine):
    rules = [Factor.define("total", "2 * a + b"), Factor.where("total > 1", name="large")]
    model = Model([*rules, Factor.all_different(["a", "b"], name="apart")], {"a": [0, 1], "b": [0, 1]})

    def rows(name):
        return sorted(tuple(row.values()) for row in sqlve.show(model, name, engine=engine))

    assert rows("total") == [(0, 0, 0), (0, 1, 1), (1, 0, 2), (1, 1, 3)]
    assert (rows("large"), rows("apart")) == ([(2,), (3,)], [(0, 1), (1, 0)])
    assert str(model.factor("apart")) == "apart\nall_different(a, b)"


def test_an_intervention_sets_a_distribution(weather, engine):
    changed = weather.do({"wet": {"no": 0.25, "yes": 0.75}})
    found = sqlve.marginals(changed, evidence={"rain": "no"}, engine=engine)
    assert list(found["wet"].items()) == [("yes", close(0.75)), ("no", close(0.25))]
    assert sqlve.probability(weather.do({"rain": {"no": 1}}), {"wet": "yes"}, engine=engine) == close(0.1)


def test_a_distribution_on_stored_states_loses_none_of_its_shares(engine):
    prior = Factor.weights(sqlve.sql("SELECT range AS a, 0.5 AS p FROM range(2)"), ["a"], child="a")
    changed = Model([prior]).do({"a": {0: 0.25, 7: 0.75}})
    assert dict(sqlve.marginals(changed, engine=engine)["a"]) == {0: close(0.25), 7: close(0.75)}


@pytest.mark.parametrize(
    ("chances", "message"),
    [
        ({"yes": 0.5, "no": 0.2}, "do not sum to 1"),
        ({"yes": 1.5, "no": -0.5}, "negative"),
        ({"yes": 0.5, "No": 0.5}, "rain has no state 'No'"),
        ({"yes": "1"}, "must be a finite number"),
        ({}, "no state of rain any probability"),
    ],
)
def test_what_is_no_distribution_is_refused(weather, chances, message):
    with pytest.raises(InputError, match=message):
        weather.do({"rain": chances})
